#include "cli/ask.h"

#include <unistd.h>

#include "base/file.h"

const struct option_spec common_flags[] = {COMMON_PARAMETERS(PARAMETER_FLAG){0}};

const struct option_spec ask_flags[] = {
    {"json", 0, OPTION_SWITCH, offsetof(struct ask_settings, json), .help = "Answer in JSON"},
    {"output", 'o', OPTION_TEXT, offsetof(struct ask_settings, output), "FILE", "-",
     "Write the answer here"},
    {0},
};

bool wants_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(fd) && !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static enum rendering choose_rendering(const struct ask_settings *settings)
{
    if (settings->json)
        return RENDER_JSON;
    bool coloured = strcmp(settings->output, "-") == 0 && wants_colour(STDOUT_FILENO);
    return coloured ? RENDER_COLOURED_TEXT : RENDER_TEXT;
}

struct error *ask(const struct analysis *analysis, const struct ask_settings *settings,
                  const text_vector *sources)
{
    struct analysis_request request = settings->request;
    request.rendering = choose_rendering(settings);
    TRY(analysis_check(analysis, &request));
    TRY(file_check_writable(settings->output));
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(sources_load(sources, &profile));
    CLEANUP(strbuf_deinit) struct strbuf answer = {0};
    TRY(analysis_run(analysis, &request, &profile, &answer));
    return file_write(settings->output, strbuf_span(&answer));
}
