/* The commands that say what a server holds: services, types, labels and series. */
#include "analysis/filter.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/sources.h"
#include "query/listing_text.h"

struct settings {
    struct remote remote;
    const char *query;
    const char *type;
    bool json;
    bool volume;
    const char *group_by;
    const char *function;
    const char *step;
    const char *limit;
    struct filter_request filter;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec listing_flags[] = {
    {"query", 0, OPTION_TEXT, FIELD(query), "SELECTOR", NULL, "Only the series that match"},
    {"type", 0, OPTION_TEXT, FIELD(type), "NAME", NULL, "Only the series of this sample type"},
    {0},
};

static const struct option_spec labels_flags[] = {
    {"volume", 0, OPTION_SWITCH, FIELD(volume), .help = "Count the series and profiles of each"},
    {0},
};

static const struct option_spec series_flags[] = {
    {"group-by", 0, OPTION_TEXT, FIELD(group_by), "KEY", NULL, "A series for each of its values"},
    {"limit", 0, OPTION_TEXT, FIELD(limit), "N", NULL, "Add all but the N largest groups together"},
    {"function", 0, OPTION_TEXT, FIELD(function), "NAME", NULL, "Only this function's values"},
    {"step", 0, OPTION_TEXT, FIELD(step), "DURATION", NULL,
     "The time that a point covers (default: for 120 points at most)"},
    {"type", 0, OPTION_TEXT, FIELD(type), "NAME", NULL, "The sample type (default: cpu)"},
    {0},
};

#define FILTER_FLAG(name, field, kind, argument, help) \
    {name, 0, OPTION_##kind, FIELD(field), argument, NULL, help},

static const struct option_spec filter_flags[] = {FILTER_PARAMETERS(FILTER_FLAG){0}};

static const struct option_spec json_flags[] = {
    {"json", 0, OPTION_SWITCH, FIELD(json), .help = "Answer in JSON"},
    {0},
};

static void add_filter(const struct filter_request *filter, struct strbuf *target)
{
    url_add_parameter(target, "where", filter->where);
    url_add_parameter(target, "trace", filter->trace);
    url_add_parameter(target, "span", filter->span);
    url_add_parameter(target, "hide_idle", filter->hide_idle ? "true" : NULL);
    url_add_parameter(target, "focus", filter->focus);
    url_add_parameter(target, "ignore", filter->ignore);
    url_add_parameter(target, "hide", filter->hide);
    url_add_parameter(target, "hide_native", filter->hide_native ? "true" : NULL);
    url_add_parameter(target, "hide_kernel", filter->hide_kernel ? "true" : NULL);
    url_add_parameter(target, "hide_inlined", filter->hide_inlined ? "true" : NULL);
}

static struct error *list(const struct settings *settings, const char *route, const char *selector,
                          const char *key)
{
    CLEANUP(strbuf_deinit) struct strbuf target = {0};
    strbuf_printf(&target, "/api/v1/%s", route);
    TRY(remote_add_scope(&settings->remote, selector, settings->type, &target));
    url_add_parameter(&target, "key", key);
    url_add_parameter(&target, "group_by", settings->group_by);
    url_add_parameter(&target, "function", settings->function);
    url_add_parameter(&target, "step", settings->step);
    url_add_parameter(&target, "limit", settings->limit);
    add_filter(&settings->filter, &target);
    CLEANUP(strbuf_deinit) struct strbuf answer = {0};
    TRY(client_get(&settings->remote.client, strbuf_text(&target), &answer));
    /* Also for --json, since this finds out whether the answer is a listing at all. */
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    TRY(listing_render(strbuf_span(&answer), &text));
    if (!text.length && !settings->json)
        log_message("the server holds nothing that matches");
    return file_write("-", strbuf_span(settings->json ? &answer : &text));
}

static struct error *check_operands(const text_vector *operands, size_t most)
{
    if (operands->count <= most)
        return NULL;
    return error_create(ERROR_USAGE, "\"%s\" is one operand too many", operands->items[most]);
}

static struct error *run_services(const void *opaque, const text_vector *operands,
                                  int *status UNUSED)
{
    const struct settings *settings = opaque;
    TRY(check_operands(operands, 0));
    return list(settings, "services", settings->query, NULL);
}

static struct error *run_types(const void *opaque, const text_vector *operands, int *status UNUSED)
{
    const struct settings *settings = opaque;
    TRY(check_operands(operands, 0));
    return list(settings, "types", settings->query, NULL);
}

static struct error *run_labels(const void *opaque, const text_vector *operands, int *status UNUSED)
{
    const struct settings *settings = opaque;
    TRY(check_operands(operands, 1));
    return list(settings, settings->volume ? "volume" : "labels", settings->query,
                operands->count ? operands->items[0] : NULL);
}

static struct error *run_series(const void *opaque, const text_vector *operands, int *status UNUSED)
{
    const struct settings *settings = opaque;
    if (filter_needs_times(&settings->filter))
        return error_create(ERROR_USAGE,
                            "--during is for a file's timeline; a series takes --from and --to");
    TRY(check_operands(operands, 1));
    if (!operands->count)
        return error_create(ERROR_USAGE, "give a selector, such as '{service=\"cart\"}' or '{}'");
    return list(settings, "series", operands->items[0], NULL);
}

/* clang-format off */
#define OPTION_GROUPS(...) \
    (const struct option_group[]){ \
        __VA_ARGS__, {json_flags, 0}, REMOTE_OPTION_GROUPS(FIELD(remote)), {0}}
/* clang-format on */

#define RANGE_HELP "Without --from and --to, it covers all that the server holds."

const struct command services_command = {
    .name = "services",
    .summary = "List the services that a server has profiles of",
    .details = RANGE_HELP,
    .options.groups = OPTION_GROUPS({listing_flags, 0}),
    .settings_size = sizeof(struct settings),
    .run = run_services,
};

const struct command types_command = {
    .name = "types",
    .summary = "List the sample types that a server holds",
    .details = RANGE_HELP,
    .options.groups = OPTION_GROUPS({listing_flags, 0}),
    .settings_size = sizeof(struct settings),
    .run = run_types,
};

const struct command labels_command = {
    .name = "labels",
    .summary = "List a server's label keys, or the values of one",
    .operands = "[KEY]",
    .details = "With --volume, the keys with the most values, or the values with the most\n"
               "series, come first; the total is of --type, else of cpu.\n\n" RANGE_HELP,
    .options.groups = OPTION_GROUPS({labels_flags, 0}, {listing_flags, 0}),
    .settings_size = sizeof(struct settings),
    .run = run_labels,
};

const struct command series_command = {
    .name = "series",
    .summary = "Show a total, or a function's part of it, over time",
    .operands = "SELECTOR",
    .details = "The range is the last hour unless told. A step without a profile is left out.",
    .options.groups = OPTION_GROUPS({series_flags, 0}, {filter_flags, 0}),
    .settings_size = sizeof(struct settings),
    .run = run_series,
};
