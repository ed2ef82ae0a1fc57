#include "query/scope.h"

#include "base/clock.h"
#include "base/units.h"
#include "query/id_search.h"
#include "query/series_run.h"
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

struct error *scope_check_parameters(const struct question *question, const char *const *others)
{
    vector_for_each(parameter, &question->parameters) {
        if (!is_scope_parameter(parameter->name) && !is_among(parameter->name, others))
            return error_create(ERROR_USAGE, "%s takes no parameter \"%s\"", question->name,
                                parameter->name);
    }
    return NULL;
}

/* The parameters that a scope is read from. */
struct scope_names {
    const char *selector, *from, *to;
};

static const struct scope_names own_names = {"query", "from", "to"};
static const struct scope_names base_names = {"base", "base_from", "base_to"};

static bool has_times(const struct question *question, struct scope_names names)
{
    return question_text(question, names.from) || question_text(question, names.to);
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

static struct error *choose_times_of_id(const struct question *question, struct scope_names names,
                                        struct scope *scope)
{
    struct store_query *query = &scope->query;
    query->ids = (text_vector){&scope->id, 1};
    query->drops_ids = false;
    int64_t first = 0;
    int64_t last = 0;
    TRY(id_search(question, &scope->choice, query, &first, &last));
    if (!question_text(question, names.from))
        query->from = first / SECOND * SECOND;
    if (!question_text(question, names.to))
        query->to = (last / SECOND + 1) * SECOND;
    return NULL;
}

static struct error *read_named_scope(const struct question *question, struct scope_names names,
                                      enum scope_default fallback, struct scope *scope)
{
    struct store_query *query = &scope->query;
    const char *selector = question_text(question, names.selector);
    if (selector) {
        TRY(error_wrap(selector_parse(selector, &scope->selector), "%s", names.selector));
        query->selector = &scope->selector;
        scope->selector_text = selector;
    }
    const char *where = question_text(question, "where");
    if (where) {
        TRY(error_wrap(selector_parse(where, &scope->where), "where"));
        query->where = &scope->where;
    }
    query->drops_ids = !store_filter_needs_ids(where);
    query->keeps_times = question_text(question, "during");
    bool recent = fallback == SCOPE_RECENT_CPU || fallback == SCOPE_RECENT;
    query->type = question_text(question, "type");
    if (!query->type && fallback == SCOPE_RECENT_CPU)
        query->type = TYPE_CPU;
    TRY(span_choice_parse(question_text(question, "trace"), question_text(question, "span"),
                          &scope->choice));
    scope->id = span_choice_id(&scope->choice);
    /* Files are wanted whatever their age, and so is an id. */
    if (scope->id) {
        fallback = SCOPE_EVERYTHING;
        recent = false;
    } else if (question->is_of_files && !has_times(question, names)) {
        return choose_all_stored(question->store, query);
    }
    query->to = fallback == SCOPE_EVERYTHING ? INT64_MAX : question->now;
    TRY(question_time(question, names.to, &query->to));
    query->from = recent && query->to > DEFAULT_RANGE ? query->to - DEFAULT_RANGE : 0;
    TRY(question_time(question, names.from, &query->from));
    if (query->from > query->to)
        return error_create(ERROR_USAGE, "%s (%s) is later than %s (%s)", names.from,
                            format_time(query->from).text, names.to, format_time(query->to).text);
    /* Nothing is stored before 1970, and the length of a range must not overflow. */
    query->from = MAX(query->from, 0);
    query->to = MAX(query->to, 0);
    return scope->id ? choose_times_of_id(question, names, scope) : NULL;
}

struct error *scope_read(const struct question *question, enum scope_default fallback,
                         struct scope *scope)
{
    return read_named_scope(question, own_names, fallback, scope);
}

void scope_deinit(struct scope *scope)
{
    selector_deinit(&scope->selector);
    selector_deinit(&scope->where);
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

struct error *scope_read_side(const struct question *question, enum side side, struct scope *scope)
{
    struct scope_names names = own_names;
    if (side == SIDE_BASE && question_text(question, "base"))
        names.selector = "base";
    if (side == SIDE_BASE && has_times(question, base_names))
        names = (struct scope_names){names.selector, base_names.from, base_names.to};
    TRY(read_named_scope(question, names, SCOPE_RECENT_CPU, scope));
    if (!question->is_of_files && !has_times(question, names) && !scope->id)
        TRY(choose_latest_hour(question->store, &scope->query));
    scope->query.for_rate = true;
    return NULL;
}

struct error *scope_read_filter(const struct question *question, struct filter_request *filter)
{
    filter->where = question_text(question, "where");
    filter->trace = question_text(question, "trace");
    filter->span = question_text(question, "span");
    TRY(question_switch(question, "hide_idle", &filter->hide_idle));
    filter->focus = question_text(question, "focus");
    filter->ignore = question_text(question, "ignore");
    filter->during = question_text(question, "during");
    filter->hide = question_text(question, "hide");
    TRY(question_switch(question, "hide_native", &filter->hide_native));
    TRY(question_switch(question, "hide_kernel", &filter->hide_kernel));
    TRY(question_switch(question, "hide_inlined", &filter->hide_inlined));
    return filter_check(filter);
}

static bool is_base_parameter(const char *name)
{
    return is_among(name, (const char *const[]){"base", "base_from", "base_to", NULL});
}

struct error *scope_read_analysis(const struct question *question, const struct analysis *analysis,
                                  struct analysis_request *request)
{
    request->source_paths = question->source_paths;
    vector_for_each(parameter, &question->parameters) {
        if (!is_scope_parameter(parameter->name) &&
            !(analysis->compare && is_base_parameter(parameter->name)))
            TRY(analysis_request_set(analysis, parameter->name, parameter->value, request));
    }
    if (analysis->compare) {
        request->type = question_text(question, "type");
        rates_complete_request(request);
    }
    TRY(analysis_check(analysis, request));
    if (analysis->compare && !question_text(question, "base") && !has_times(question, base_names))
        return error_create(ERROR_USAGE, "%s needs base, base_from or base_to, to compare with",
                            analysis->name);
    return NULL;
}
