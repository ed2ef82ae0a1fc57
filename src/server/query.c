#include "server/query.h"

#include "analysis/excerpt.h"
#include "base/clock.h"
#include "base/units.h"
#include "formats/format.h"
#include "query/series_run.h"
#include "server/server.h"
#include "store/rates.h"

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

/* The parameters that a scope is read from. */
struct scope_names {
    const char *selector, *from, *to;
};

static const struct scope_names own_names = {"query", "from", "to"};

static bool has_times(const struct request *request, struct scope_names names)
{
    return request_parameter(request, names.from) || request_parameter(request, names.to);
}

/* Whole seconds, as the answers give them. */
static struct error *choose_all_stored(struct store *store, struct store_query *query)
{
    CLEANUP(store_outline_deinit) struct store_outline outline = {0};
    TRY(store_outline(store, &outline));
    query->from = outline.first_seen / SECOND * SECOND;
    query->to = (outline.last_seen / SECOND + 1) * SECOND;
    return NULL;
}

static struct error *read_named_scope(const struct request *request, struct scope_names names,
                                      enum scope_default fallback, struct scope *scope)
{
    struct store_query *query = &scope->query;
    const char *selector = request_parameter(request, names.selector);
    if (selector) {
        TRY(error_wrap(selector_parse(selector, &scope->selector), "%s", names.selector));
        query->selector = &scope->selector;
    }
    const char *where = request_parameter(request, "where");
    if (where) {
        TRY(error_wrap(selector_parse(where, &scope->where), "where"));
        query->where = &scope->where;
    }
    query->drops_ids = !store_filter_needs_ids(where);
    bool recent = fallback == SCOPE_RECENT_CPU || fallback == SCOPE_RECENT;
    query->type = request_parameter(request, "type");
    if (!query->type && fallback == SCOPE_RECENT_CPU)
        query->type = TYPE_CPU;
    /* Files are wanted whatever their age. */
    if (request->server->is_view && !has_times(request, names))
        return choose_all_stored(request->store, query);
    query->to = fallback == SCOPE_EVERYTHING ? INT64_MAX : request->arrival;
    TRY(request_time(request, names.to, &query->to));
    query->from = recent && query->to > DEFAULT_RANGE ? query->to - DEFAULT_RANGE : 0;
    TRY(request_time(request, names.from, &query->from));
    if (query->from > query->to)
        return error_create(ERROR_USAGE, "%s (%s) is later than %s (%s)", names.from,
                            format_time(query->from).text, names.to, format_time(query->to).text);
    return NULL;
}

struct error *scope_read(const struct request *request, enum scope_default fallback,
                         struct scope *scope)
{
    return read_named_scope(request, own_names, fallback, scope);
}

void scope_deinit(struct scope *scope)
{
    selector_deinit(&scope->selector);
    selector_deinit(&scope->where);
}

/* The result has one type, so that is its default. */
static struct error *load(const struct request *request, struct store_loan *loan)
{
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(request, SCOPE_RECENT_CPU, &scope));
    return store_borrow(request->store, &scope.query, loan);
}

const struct analysis *analysis_at_path(const char *path)
{
    static const char prefix[] = "/api/v1/";
    return span_starts_with(span_of(path), prefix) ? analysis_find(path + strlen(prefix)) : NULL;
}

/* Sets the range to the hour that ends with the latest profile that the query selects. */
static struct error *choose_latest_hour(struct store *store, struct store_query *query)
{
    query->from = 0;
    /* One host whose clock is far ahead must not decide it. */
    query->to = clock_wall() + 60 * SECOND;
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(store_list(store, query, &list));
    int64_t end = series_run_last_seen(series_run_of(&list));
    value_add(&end, 1);
    query->from = MAX(end - DEFAULT_RANGE, 0);
    query->to = end;
    return NULL;
}

static struct error *merge_side(const struct request *request, struct scope_names names,
                                struct store_query *query, struct store_loan *loan)
{
    if (!request->server->is_view && !has_times(request, names))
        TRY(choose_latest_hour(request->store, query));
    query->for_rate = true;
    return store_borrow(request->store, query, loan);
}

/* What BASE is not told, it takes from NEW: its selector, or its range. */
static struct error *load_side(const struct request *request, enum side side,
                               struct store_loan *loan)
{
    struct scope_names names = own_names;
    if (side == SIDE_BASE && request_parameter(request, "base"))
        names.selector = "base";
    if (side == SIDE_BASE &&
        (request_parameter(request, "base_from") || request_parameter(request, "base_to")))
        names = (struct scope_names){names.selector, "base_from", "base_to"};
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(read_named_scope(request, names, SCOPE_RECENT_CPU, &scope));
    return merge_side(request, names, &scope.query, loan);
}

static bool is_base_parameter(const char *name)
{
    return is_among(name, (const char *const[]){"base", "base_from", "base_to", NULL});
}

static struct error *answer_comparison(const struct request *request,
                                       const struct analysis *analysis,
                                       const struct analysis_request *question,
                                       struct response *response)
{
    if (!request_parameter(request, "base") && !request_parameter(request, "base_from") &&
        !request_parameter(request, "base_to"))
        return error_create(ERROR_USAGE, "%s needs base, base_from or base_to, to compare with",
                            analysis->name);
    CLEANUP(store_loan_deinit) struct store_loan base = {0};
    CLEANUP(store_loan_deinit) struct store_loan new = {0};
    TRY(load_side(request, SIDE_BASE, &base));
    TRY(load_side(request, SIDE_NEW, &new));
    TRY(analysis_compare(analysis, question, &base.profile, &new.profile, &response->body,
                         &(bool){false}));
    const char *format = request_parameter(request, "format");
    const struct format *picture = format ? format_find_picture(format, NULL) : NULL;
    response->content_type = picture ? picture->media_type : "application/json";
    response->download_extension = picture ? picture->extensions[0] : NULL;
    return NULL;
}

struct error *handle_analysis(const struct request *request, struct response *response)
{
    const struct analysis *analysis = analysis_at_path(request->path);
    struct analysis_request question = {.rendering = RENDER_JSON,
                                        .source_paths = request->server->source_paths};
    vector_for_each(parameter, &request->parameters) {
        if (!is_scope_parameter(parameter->name) &&
            !(analysis->compare && is_base_parameter(parameter->name)))
            TRY(analysis_request_set(analysis, parameter->name, parameter->value, &question));
    }
    if (analysis->compare) {
        question.type = request_parameter(request, "type");
        rates_complete_request(&question);
    }
    TRY(analysis_check(analysis, &question));
    if (analysis->compare)
        return answer_comparison(request, analysis, &question, response);
    CLEANUP(store_loan_deinit) struct store_loan loan = {0};
    TRY(load(request, &loan));
    response->content_type = "application/json";
    return analysis_run(analysis, &question, &loan.profile, &response->body);
}

struct error *scope_read_filter(const struct request *request, struct filter_request *filter)
{
    filter->where = request_parameter(request, "where");
    filter->focus = request_parameter(request, "focus");
    filter->ignore = request_parameter(request, "ignore");
    filter->hide = request_parameter(request, "hide");
    TRY(request_switch(request, "hide_native", &filter->hide_native));
    TRY(request_switch(request, "hide_kernel", &filter->hide_kernel));
    TRY(request_switch(request, "hide_inlined", &filter->hide_inlined));
    return filter_check(filter);
}

static struct error *load_export(const struct request *request, struct store_loan *loan)
{
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(request, SCOPE_RECENT_CPU, &scope));
    scope.query.drops_ids = false; /* a file is to hold all that was uploaded */
    TRY(request_switch(request, "drop_ids", &scope.query.drops_ids));
    bool comparable = false;
    TRY(request_switch(request, "comparable", &comparable));
    return comparable ? merge_side(request, own_names, &scope.query, loan)
                      : store_borrow(request->store, &scope.query, loan);
}

struct error *handle_export(const struct request *request, struct response *response)
{
    static const char *const names[] = {FILTER_NAMES, "format",     "function", "path",
                                        "invert",     "comparable", "drop_ids", NULL};
    TRY(scope_check_parameters(request, names));
    const struct format *format = NULL;
    TRY(format_choose_writer(request_parameter(request, "format"), NULL, &pprof_format, &format));
    struct analysis_request view = {
        .function = request_parameter(request, "function"),
        .path = request_parameter(request, "path"),
        .title = request_parameter(request, "query"),
    };
    TRY(request_switch(request, "invert", &view.invert));
    TRY(scope_read_filter(request, &view.filter));

    CLEANUP(store_loan_deinit) struct store_loan loan = {0};
    CLEANUP(profile_deinit) struct profile storage = {0};
    const struct profile *filtered = NULL;
    TRY(load_export(request, &loan));
    TRY(filter_apply(&view.filter, &loan.profile, &storage, &filtered));
    response->content_type = format->media_type;
    response->download_extension = format->extensions[0] ? format->extensions[0] : "";
    return excerpt_write(&view, format, filtered, &response->body);
}
