#include "cli/ask.h"

#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "store/rates.h"

const struct option_spec common_flags[] = {COMMON_PARAMETERS(PARAMETER_FLAG){0}};

const struct option_spec ask_flags[] = {
    {"json", 0, OPTION_SWITCH, offsetof(struct ask_settings, json), .help = "Answer in JSON"},
    {"output", 'o', OPTION_TEXT, offsetof(struct ask_settings, output), "FILE", "-",
     "Write the answer here"},
    {0},
};

const struct option_spec base_flags[] = {
    {"base-from", 0, OPTION_TEXT, offsetof(struct ask_settings, base_from), "TIME", NULL,
     "The start of BASE's range, if it is not NEW's"},
    {"base-to", 0, OPTION_TEXT, offsetof(struct ask_settings, base_to), "TIME", NULL, "Its end"},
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

static struct remote remote_of(const struct ask_settings *settings)
{
    const struct filter_request *filter = &settings->request.filter;
    struct remote remote = settings->remote;
    remote.keeps_times = filter_needs_times(filter);
    remote.drops_ids = !store_filter_needs_ids(filter->where) && !filter_has_ids(filter);
    remote.trace = filter->trace;
    remote.span = filter->span;
    return remote;
}

struct error *ask(const struct analysis *analysis, const struct ask_settings *settings,
                  const text_vector *sources)
{
    struct analysis_request request = settings->request;
    request.rendering = choose_rendering(settings);
    TRY(analysis_check(analysis, &request));
    TRY(file_check_writable(settings->output));
    CLEANUP(profile_deinit) struct profile profile = {0};
    struct remote remote = remote_of(settings);
    remote.keeps_times |= analysis->shows_times;
    remote.drops_ids &= !analysis_reads_ids(analysis, &request);
    remote.wants_ratios = analysis == &top_analysis;
    TRY(sources_load(sources, &remote, request.type, &profile));
    TRY(filter_check_ids(&request.filter, &profile, request.type));
    CLEANUP(profile_deinit) struct profile storage = {0};
    const struct profile *filtered;
    struct filter_request filter = analysis_take_filter(analysis, &request);
    TRY(ask_filter(&filter, &profile, &storage, &filtered));
    CLEANUP(strbuf_deinit) struct strbuf answer = {0};
    TRY(analysis_run(analysis, &request, filtered, &answer));
    return file_write(settings->output, strbuf_span(&answer));
}

static struct error *check_ranges(const struct ask_settings *settings, const text_vector *operands)
{
    if ((settings->base_from || settings->base_to) &&
        !source_is_selector(operands->items[SIDE_BASE]))
        return error_create(ERROR_USAGE, "--base-from and --base-to need a selector as BASE");
    if ((settings->remote.from || settings->remote.to) && !sources_have_selector(operands))
        return error_create(ERROR_USAGE, RANGE_NEEDS_SELECTOR);
    TRY(time_flag_check("base-from", settings->base_from));
    return time_flag_check("base-to", settings->base_to);
}

static struct error *load_side(const struct ask_settings *settings, const text_vector *operands,
                               const char *type, enum side side, struct profile *profile)
{
    struct remote remote = remote_of(settings);
    remote.is_side = true;
    if (side == SIDE_BASE && (settings->base_from || settings->base_to)) {
        remote.from = settings->base_from;
        remote.to = settings->base_to;
    }
    TRY(sources_load(&(text_vector){operands->items + side, 1}, &remote, type, profile));
    if (sources_have_selector(operands) && !source_is_selector(operands->items[side]))
        profile->duration = replica_rate_divisor(type, profile->duration);
    return NULL;
}

static const char *title_of(const char *source)
{
    return source_is_selector(source) ? source : path_basename(source);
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
    char *title = xasprintf("%s → %s", title_of(paths[SIDE_BASE]), title_of(paths[SIDE_NEW]));
    struct analysis_request request = settings->request;
    request.rendering = choose_rendering(settings);
    request.title = title;
    if (sources_have_selector(operands))
        rates_complete_request(&request);
    TRY(check_ranges(settings, operands));
    TRY(analysis_check(analysis, &request));
    TRY(file_check_writable(settings->output));
    CLEANUP(profile_deinit) struct profile base = {0};
    CLEANUP(profile_deinit) struct profile new = {0};
    TRY(load_side(settings, operands, request.type, SIDE_BASE, &base));
    TRY(load_side(settings, operands, request.type, SIDE_NEW, &new));
    CLEANUP(strbuf_deinit) struct strbuf answer = {0};
    bool failed;
    TRY(analysis_compare(analysis, &request, &base, &new, &answer, &failed));
    TRY(file_write(settings->output, strbuf_span(&answer)));
    *status = failed ? EXIT_REGRESSION : 0;
    return NULL;
}
