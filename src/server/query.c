#include "server/query.h"

#include "base/clock.h"
#include "base/units.h"
#include "formats/format.h"

#define DEFAULT_RANGE (SECOND * 60 * 60)

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

/* Every flag is a parameter, so `json` is one, though the answer is JSON without it. */
static bool is_scope_parameter(const char *name)
{
    return is_among(name, (const char *const[]){"query", "type", "from", "to", "json", NULL});
}

struct error *scope_check_parameters(const struct request *request, const char *const *others)
{
    vector_for_each(parameter, &request->parameters) {
        if (!is_scope_parameter(parameter->name) && !is_among(parameter->name, others))
            return error_create(ERROR_USAGE, "%s takes no parameter \"%s\"", request->path,
                                parameter->name);
    }
    return NULL;
}

struct error *scope_read(const struct request *request, enum scope_default fallback,
                         struct scope *scope)
{
    struct store_query *query = &scope->query;
    const char *selector = request_parameter(request, "query");
    if (selector) {
        TRY(error_wrap(selector_parse(selector, &scope->selector), "query"));
        query->selector = &scope->selector;
    }
    bool recent = fallback == SCOPE_RECENT_CPU;
    query->type = request_parameter(request, "type");
    if (!query->type && recent)
        query->type = TYPE_CPU;
    query->to = recent ? request->arrival : INT64_MAX;
    TRY(request_time(request, "to", &query->to));
    query->from = recent && query->to > DEFAULT_RANGE ? query->to - DEFAULT_RANGE : 0;
    TRY(request_time(request, "from", &query->from));
    if (query->from > query->to)
        return error_create(ERROR_USAGE, "from (%s) is later than to (%s)",
                            format_time(query->from).text, format_time(query->to).text);
    return NULL;
}

void scope_deinit(struct scope *scope)
{
    selector_deinit(&scope->selector);
}

/* The result has one type, so that is its default. */
static struct error *load(const struct request *request, struct profile *profile)
{
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(request, SCOPE_RECENT_CPU, &scope));
    return store_merge(request->store, &scope.query, profile);
}

const struct analysis *analysis_at_path(const char *path)
{
    static const char prefix[] = "/api/v1/";
    return span_starts_with(span_of(path), prefix) ? analysis_find(path + strlen(prefix)) : NULL;
}

struct error *handle_analysis(const struct request *request, struct response *response)
{
    const struct analysis *analysis = analysis_at_path(request->path);
    struct analysis_request question = {.rendering = RENDER_JSON};
    vector_for_each(parameter, &request->parameters) {
        if (!is_scope_parameter(parameter->name))
            TRY(analysis_request_set(analysis, parameter->name, parameter->value, &question));
    }
    TRY(analysis_check(analysis, &question));
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(load(request, &profile));
    response->content_type = "application/json";
    return analysis_run(analysis, &question, &profile, &response->body);
}

static struct error *read_switch(const struct request *request, const char *name, bool *value)
{
    vector_for_each(parameter, &request->parameters) {
        const char *text = parameter->value && *parameter->value ? parameter->value : "true";
        if (strcmp(parameter->name, name) == 0)
            TRY(error_wrap(parse_switch(text, value), "%s", name));
    }
    return NULL;
}

struct error *handle_export(const struct request *request, struct response *response)
{
    static const char *const names[] = {"format", "where",       "focus",       "ignore",
                                        "hide",   "hide_native", "hide_kernel", NULL};
    TRY(scope_check_parameters(request, names));
    const struct format *format = NULL;
    TRY(format_choose_writer(request_parameter(request, "format"), NULL, &pprof_format, &format));
    struct filter_request filter = {
        .where = request_parameter(request, "where"),
        .focus = request_parameter(request, "focus"),
        .ignore = request_parameter(request, "ignore"),
        .hide = request_parameter(request, "hide"),
    };
    TRY(read_switch(request, "hide_native", &filter.hide_native));
    TRY(read_switch(request, "hide_kernel", &filter.hide_kernel));
    TRY(filter_check(&filter));

    CLEANUP(profile_deinit) struct profile profile = {0};
    CLEANUP(profile_deinit) struct profile storage = {0};
    const struct profile *filtered = NULL;
    TRY(load(request, &profile));
    TRY(filter_apply(&filter, &profile, &storage, &filtered));
    response->content_type = format->media_type;
    response->download_extension = format->extensions[0] ? format->extensions[0] : "";
    struct write_options options = {.title = request_parameter(request, "query")};
    return format_write(format, filtered, &options, &response->body);
}
