#include "cli/ask.h"

#include <unistd.h>

#include "base/file.h"
#include "base/log.h"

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

struct error *ask_filter(const struct filter_request *request, const struct profile *profile,
                         struct profile *storage, const struct profile **result)
{
    TRY(filter_apply(request, profile, storage, result));
    if (profile->samples.count && !(*result)->samples.count) {
        CLEANUP(freep) char *message = filter_explain_emptiness(request, profile);
        log_message("%s", message);
    }
    return NULL;
}

struct error *ask(const struct analysis *analysis, const struct ask_settings *settings,
                  const text_vector *sources)
{
    struct analysis_request request = settings->request;
    request.rendering = choose_rendering(settings);
    TRY(analysis_check(analysis, &request));
    TRY(file_check_writable(settings->output));
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(sources_load(sources, request.type, &profile));
    CLEANUP(profile_deinit) struct profile storage = {0};
    const struct profile *filtered;
    TRY(ask_filter(&request.filter, &profile, &storage, &filtered));
    request.filter = (struct filter_request){0};
    CLEANUP(strbuf_deinit) struct strbuf answer = {0};
    TRY(analysis_run(analysis, &request, filtered, &answer));
    return file_write(settings->output, strbuf_span(&answer));
}

static struct error *load_side(const text_vector *operands, enum side side, struct profile *profile)
{
    return sources_load(&(text_vector){operands->items + side, 1}, NULL, profile);
}

struct error *ask_both(const struct analysis *analysis, const struct ask_settings *settings,
                       const text_vector *operands, int *status)
{
    if (operands->count != SIDE_COUNT)
        return error_create(ERROR_USAGE, "%s takes two profiles, BASE and NEW, but was given %zu",
                            analysis->name, operands->count);
    const char *const *paths = operands->items;
    if (strcmp(paths[SIDE_BASE], "-") == 0 && strcmp(paths[SIDE_NEW], "-") == 0)
        return error_create(ERROR_USAGE, "only one side can be standard input");
    CLEANUP(freep)
    char *title =
        xasprintf("%s → %s", path_basename(paths[SIDE_BASE]), path_basename(paths[SIDE_NEW]));
    struct analysis_request request = settings->request;
    request.rendering = choose_rendering(settings);
    request.title = title;
    TRY(analysis_check(analysis, &request));
    TRY(file_check_writable(settings->output));
    CLEANUP(profile_deinit) struct profile base = {0};
    CLEANUP(profile_deinit) struct profile new = {0};
    TRY(load_side(operands, SIDE_BASE, &base));
    TRY(load_side(operands, SIDE_NEW, &new));
    CLEANUP(strbuf_deinit) struct strbuf answer = {0};
    bool failed;
    TRY(analysis_compare(analysis, &request, &base, &new, &answer, &failed));
    TRY(file_write(settings->output, strbuf_span(&answer)));
    *status = failed ? EXIT_REGRESSION : 0;
    return NULL;
}
