#include "server/series.h"

#include "analysis/top.h"
#include "base/clock.h"
#include "profile/function_name.h"
#include "query/series_run.h"
#include "server/query.h"
#include "store/columns.h"

enum {
    USUAL_STEPS = 120,
    MAX_STEPS = 2000,
    MAX_POINTS = 200000,
    MAX_MERGED_POINTS = 2000,
};

struct point {
    const char *group; /* the label's value, or "" */
    int64_t time;
    int64_t value;
    int64_t duration; /* the sum of its profiles' */
    int64_t self;     /* for a function alone */
};

struct chart {
    struct scope scope;
    struct filter_request filter;
    int64_t start; /* of the first step; before the range if the steps are aligned */
    int64_t step;
    const char *group_by; /* or NULL */
    char *function;       /* its whole name, or NULL */
    struct series_list list;
    const char *unit; /* as stored */
    struct measure measure;
    VECTOR(struct point) points; /* by group, then time */
};

static void chart_deinit(struct chart *chart)
{
    scope_deinit(&chart->scope);
    free(chart->function);
    series_list_deinit(&chart->list);
    vector_deinit(&chart->points);
}

static int64_t count_steps(int64_t range, int64_t step)
{
    return range / step + (range % step != 0);
}

static int64_t usual_step(int64_t range)
{
    static const int64_t seconds[] = {10, 30, 60, 300, 900, 3600, 21600};
    for (size_t i = 0; i < ARRAY_SIZE(seconds); i++) {
        if (count_steps(range, seconds[i] * SECOND) <= USUAL_STEPS)
            return seconds[i] * SECOND;
    }
    const int64_t day = 86400 * SECOND;
    return count_steps(range, USUAL_STEPS * day) * day;
}

static struct error *choose_step(const char *given, int64_t range, int64_t *step)
{
    *step = usual_step(range);
    if (given)
        TRY(error_wrap(parse_duration(given, step), "step"));
    if (*step <= 0 || *step % SECOND)
        return error_create(ERROR_USAGE, "step: give a whole number of seconds, 1 or more");
    if (count_steps(range, *step) > MAX_STEPS)
        return error_create(
            ERROR_USAGE, "the range has %s steps, and the limit is %s; give a longer step",
            format_count(count_steps(range, *step)).text, format_count(MAX_STEPS).text);
    return NULL;
}

/* A step that holds now one profile of a series and now two would make a steady load zigzag. */
static struct error *fit_step(struct store *store, const struct store_query *query, int64_t *step)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(store_list(store, query, &list));
    const struct series *busiest = NULL;
    vector_for_each(series, &list.series) {
        if (!busiest || series->profiles > busiest->profiles)
            busiest = series;
    }
    int64_t length = busiest ? busiest->duration / busiest->profiles : 0;
    if (length < SECOND || length > query->to - query->from)
        return NULL;
    length = (length - SECOND / 2) / SECOND * SECOND + SECOND;
    if (length < INT64_MAX - *step)
        *step = count_steps(*step, length) * length;
    return NULL;
}

static struct error *list_steps(const struct request *request, struct chart *chart)
{
    struct store_query query = chart->scope.query;
    const char *step = request_parameter(request, "step");
    TRY(choose_step(step, query.to - query.from, &chart->step));
    bool aligns = false;
    TRY(request_switch(request, "align", &aligns));
    if (aligns && !step)
        TRY(fit_step(request->store, &query, &chart->step));
    int64_t missing = aligns && query.from > 0 ? query.from % chart->step : 0;
    chart->start = query.from - missing;
    if (missing) {
        struct store_query head = query;
        head.to = query.from += MIN(chart->step - missing, query.to - query.from);
        TRY(store_list_steps(request->store, &head, chart->step, &chart->list));
    }
    return store_list_steps(request->store, &query, chart->step, &chart->list);
}

static int compare_points(const void *left, const void *right)
{
    const struct point *a = left;
    const struct point *b = right;
    int order = strcmp(a->group, b->group);
    return order ? order : COMPARE(a->time, b->time);
}

static void sum_points(struct chart *chart)
{
    vector_for_each(series, &chart->list.series) {
        const char *group = chart->group_by ? series_label(series, chart->group_by) : "";
        for (size_t i = 0; i < series->point_count; i++) {
            struct series_point point = series->points[i];
            int64_t value = value_convert(point.value, series->unit, chart->unit);
            point.time -= (point.time - chart->start) % chart->step;
            vector_push(&chart->points, (struct point){group, point.time, value, point.duration});
        }
    }
    vector_sort(&chart->points, compare_points);
    struct point *points = chart->points.items;
    size_t kept = 0;
    for (size_t i = 0; i < chart->points.count; i++) {
        if (kept && compare_points(&points[kept - 1], &points[i]) == 0) {
            value_add(&points[kept - 1].value, points[i].value);
            value_add(&points[kept - 1].duration, points[i].duration);
        } else {
            points[kept++] = points[i];
        }
    }
    chart->points.count = kept;
}

static struct error *name_function(struct store *store, const char *wanted, struct chart *chart)
{
    CLEANUP(store_loan_deinit) struct store_loan whole = {0};
    TRY(store_borrow(store, &chart->scope.query, &whole));
    CLEANUP(profile_deinit) struct profile storage = {0};
    const struct profile *filtered;
    TRY(filter_apply(&chart->filter, &whole.profile, &storage, &filtered));
    uint32_t name;
    TRY(function_find(filtered, 0, span_of(wanted), NAME_OR_PART, &name));
    chart->function = xstrdup(profile_text(filtered, name));
    return NULL;
}

static void measure_function(const struct profile *profile, const char *name, struct point *point)
{
    CLEANUP(top_deinit) struct top top = {0};
    top_build(profile, 0, TOP_BY_FUNCTION, &top);
    point->value = 0;
    vector_for_each(row, &top.rows) {
        if (span_is(row->name, name)) {
            point->value = row->total;
            point->self = row->self;
        }
    }
}

static struct error *merge_point(struct store *store, const struct chart *chart,
                                 struct point *point)
{
    struct store_query query = chart->scope.query;
    query.from = MAX(query.from, point->time);
    query.to = point->time + MIN(chart->step, query.to - point->time);
    CLEANUP(store_loan_deinit) struct store_loan loan = {0};
    TRY(series_merge_labelled(store, &query, &(struct series_label){chart->group_by, point->group},
                              chart->group_by != NULL, &loan));
    CLEANUP(profile_deinit) struct profile storage = {0};
    const struct profile *filtered;
    TRY(filter_apply(&chart->filter, &loan.profile, &storage, &filtered));
    if (chart->function)
        measure_function(filtered, chart->function, point);
    else
        point->value = profile_total(filtered, 0);
    const char *unit = profile_text(filtered, filtered->types.items[0].unit);
    point->value = value_convert(point->value, unit, chart->unit);
    point->self = value_convert(point->self, unit, chart->unit);
    return NULL;
}

static void write_chart(const struct chart *chart, struct json_writer *json)
{
    static const struct measure seconds = {.in_millionths = true};
    json_add_string(json_key(json, "type"), chart->measure.type);
    json_add_string(json_key(json, "unit"), chart->measure.unit);
    json_add_bool(json_key(json, "is_level"), type_is_level(chart->scope.query.type));
    json_add_int(json_key(json, "from"), chart->start / SECOND);
    json_add_int(json_key(json, "to"), chart->scope.query.to / SECOND);
    json_add_int(json_key(json, "step"), chart->step / SECOND);
    if (chart->group_by)
        json_add_text(json_key(json, "group_by"), chart->group_by);
    if (chart->function)
        json_add_text(json_key(json, "function"), chart->function);
    json_begin_array(json_key(json, "series"));
    const struct point *points = chart->points.items;
    for (size_t i = 0; i < chart->points.count;) {
        const char *group = points[i].group;
        json_begin_object(json);
        json_add_text(json_key(json, "name"), group);
        json_begin_array(json_key(json, "points"));
        for (; i < chart->points.count && strcmp(points[i].group, group) == 0; i++) {
            json_begin_object(json);
            json_add_int(json_key(json, "time"), points[i].time / SECOND);
            measure_add_json(&chart->measure, "value", points[i].value, json);
            if (chart->function)
                measure_add_json(&chart->measure, "self", points[i].self, json);
            measure_add_json(&seconds, "duration", points[i].duration / MICROSECOND, json);
            json_end_object(json);
        }
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

struct error *handle_series(const struct request *request, struct response *response)
{
    static const char *const names[] = {FILTER_NAMES, "step",     "align",
                                        "group_by",   "function", NULL};
    TRY(scope_check_parameters(request, names));
    CLEANUP(chart_deinit) struct chart chart = {.group_by = request_parameter(request, "group_by")};
    TRY(scope_read(request, SCOPE_RECENT_CPU, &chart.scope));
    TRY(scope_read_filter(request, &chart.filter));
    const struct store_query *query = &chart.scope.query;
    TRY(list_steps(request, &chart));
    TRY(series_run_unit(series_run_of(&chart.list), query->type, &chart.unit));
    chart.measure = measure_of_stored(query->type, chart.unit);
    sum_points(&chart);

    const char *function = request_parameter(request, "function");
    bool needs_stacks = function || filter_drops_samples(&chart.filter);
    int64_t limit = needs_stacks ? MAX_MERGED_POINTS : MAX_POINTS;
    if ((int64_t)chart.points.count > limit)
        return error_create(ERROR_USAGE,
                            "the answer has %s points, and the limit is %s; give a longer step or "
                            "a narrower selector",
                            format_count((int64_t)chart.points.count).text,
                            format_count(limit).text);
    if (function && chart.points.count)
        TRY(name_function(request->store, function, &chart));
    for (size_t i = 0; needs_stacks && i < chart.points.count; i++)
        TRY(merge_point(request->store, &chart, &chart.points.items[i]));
    struct json_writer json = response_begin_json(response);
    write_chart(&chart, &json);
    response_end_json(&json);
    return NULL;
}
