#include "query/chart.h"

#include "analysis/top.h"
#include "base/clock.h"
#include "profile/function_name.h"
#include "query/series_run.h"
#include "store/columns.h"

enum {
    USUAL_STEPS = 120,
    USUAL_MERGED_STEPS = 40, /* for a chart of groups whose points each cost a merge */
    MAX_POINTS = 200000,
    MAX_MERGED_POINTS = 2000,
};

void chart_deinit(struct chart *chart)
{
    scope_deinit(&chart->scope);
    free(chart->function);
    series_list_deinit(&chart->list);
    vector_deinit(&chart->kept);
    vector_deinit(&chart->points);
}

static int64_t count_steps(int64_t range, int64_t step)
{
    return range / step + (range % step != 0);
}

static int64_t usual_step(int64_t range, int64_t steps)
{
    static const int64_t seconds[] = {10, 30, 60, 300, 900, 3600, 21600};
    for (size_t i = 0; i < ARRAY_SIZE(seconds); i++) {
        if (count_steps(range, seconds[i] * SECOND) <= steps)
            return seconds[i] * SECOND;
    }
    const int64_t day = 86400 * SECOND;
    return count_steps(range, steps * day) * day;
}

static struct error *choose_step(const char *given, int64_t range, int64_t *step)
{
    if (given)
        TRY(error_wrap(parse_duration(given, step), "step"));
    if (*step <= 0 || *step % SECOND)
        return error_create(ERROR_USAGE, "step: give a whole number of seconds, 1 or more");
    if (count_steps(range, *step) > CHART_MAX_STEPS)
        return error_create(
            ERROR_USAGE, "the range has %s steps, and the limit is %s; give a longer step",
            format_count(count_steps(range, *step)).text, format_count(CHART_MAX_STEPS).text);
    return NULL;
}

int64_t chart_fit_step(const struct series_list *list, int64_t range, int64_t step)
{
    const struct series *busiest = NULL;
    vector_for_each(series, &list->series) {
        if (!busiest || series->profiles > busiest->profiles)
            busiest = series;
    }
    int64_t length = busiest ? busiest->duration / busiest->profiles : 0;
    if (length < SECOND || length > range)
        return step;
    length = (length - SECOND / 2) / SECOND * SECOND + SECOND;
    return length < INT64_MAX - step ? count_steps(step, length) * length : step;
}

static bool needs_stacks(const struct question *question, const struct chart *chart)
{
    return question_text(question, "function") || filter_drops_samples(&chart->filter);
}

static struct error *list_steps(const struct question *question, struct chart *chart)
{
    struct store_query query = chart->scope.query;
    const char *step = question_text(question, "step");
    bool aligns = false;
    TRY(question_switch(question, "align", &aligns));
    bool is_costly = aligns && chart->group_by && needs_stacks(question, chart);
    chart->step = usual_step(query.to - query.from, is_costly ? USUAL_MERGED_STEPS : USUAL_STEPS);
    TRY(choose_step(step, query.to - query.from, &chart->step));
    if (aligns && !step) {
        CLEANUP(series_list_deinit) struct series_list list = {0};
        TRY(store_list(question->store, &query, &list));
        chart->step = chart_fit_step(&list, query.to - query.from, chart->step);
    }
    query.aligns_steps = aligns;
    chart->start = query.from - (aligns && query.from > 0 ? query.from % chart->step : 0);
    return store_list_steps(question->store, &query, chart->step, &chart->list);
}

static int compare_groups(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : COMPARE(!a, !b);
}

static int compare_points(const void *left, const void *right)
{
    const struct chart_point *a = left;
    const struct chart_point *b = right;
    int order = compare_groups(a->group, b->group);
    return order ? order : COMPARE(a->time, b->time);
}

static void list_points(struct chart *chart)
{
    vector_for_each(series, &chart->list.series) {
        const char *group = chart->group_by ? series_label(series, chart->group_by) : "";
        for (size_t i = 0; i < series->point_count; i++) {
            struct series_point point = series->points[i];
            int64_t value = value_convert(point.value, series->unit, chart->unit);
            vector_push(&chart->points,
                        (struct chart_point){group, point.time, value, point.duration});
        }
    }
}

static void sum_points(struct chart *chart)
{
    vector_sort(&chart->points, compare_points);
    struct chart_point *points = chart->points.items;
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

static void measure_function(const struct profile *profile, const char *name,
                             struct chart_point *point)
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

static struct error *merge_group(struct store *store, const struct chart *chart, const char *group,
                                 const struct store_query *query, struct store_loan *loan)
{
    CLEANUP(vector_deinit) VECTOR(struct matcher) matchers = {0};
    if (chart->group_by && group)
        vector_push(&matchers, (struct matcher){span_of(chart->group_by), span_of(group)});
    for (size_t i = 0; chart->group_by && !group && i < chart->kept.count; i++)
        vector_push(&matchers, (struct matcher){span_of(chart->group_by),
                                                span_of(chart->kept.items[i]), .negated = true});
    return series_merge_narrowed(store, query, matchers.items, matchers.count, loan);
}

static int64_t value_scale(int64_t value, int64_t times, int64_t over)
{
    __int128 scaled = (__int128)value * times / over;
    return (int64_t)MAX(MIN(scaled, INT64_MAX), INT64_MIN);
}

/* Over `length` from the point's time, within the range. */
static struct error *merge_point(const struct question *question, const struct chart *chart,
                                 int64_t length, struct chart_point *point)
{
    TRY(question_check_wanted(question));
    struct store_query query = chart->scope.query;
    query.from = MAX(query.from, point->time);
    query.to = point->time + MIN(length, query.to - point->time);
    CLEANUP(store_loan_deinit) struct store_loan loan = {0};
    TRY(merge_group(question->store, chart, point->group, &query, &loan));
    CLEANUP(profile_deinit) struct profile storage = {0};
    const struct profile *filtered;
    TRY(filter_apply(&chart->filter, &loan.profile, &storage, &filtered));
    int64_t listed = point->value;
    if (chart->function)
        measure_function(filtered, chart->function, point);
    else
        point->value = profile_total(filtered, 0);
    const char *unit = profile_text(filtered, filtered->types.items[0].unit);
    int64_t merged = value_convert(profile_total(&loan.profile, 0), unit, chart->unit);
    /* Merged alone, a level seems to last the whole step, though it may have given way to another.
     */
    if (type_is_level(query.type) && merged && merged != listed) {
        point->value = value_scale(point->value, listed, merged);
        point->self = value_scale(point->self, listed, merged);
    }
    point->value = value_convert(point->value, unit, chart->unit);
    point->self = value_convert(point->self, unit, chart->unit);
    return NULL;
}

static struct error *check_size(size_t count, int64_t limit, const char *what)
{
    if ((int64_t)count <= limit)
        return NULL;
    return error_create(
        ERROR_USAGE,
        "the answer has %s %s, and the limit is %s; give a longer step or a narrower selector",
        format_count((int64_t)count).text, what, format_count(limit).text);
}

static int compare_values(const void *left, const void *right)
{
    const struct chart_point *a = left;
    const struct chart_point *b = right;
    int order = COMPARE(value_magnitude(b->value), value_magnitude(a->value));
    return order ? order : compare_points(a, b);
}

/* Keeps the largest groups, and gives the rest one series, unless they have nothing. */
static struct error *limit_groups(const struct question *question, size_t limit,
                                  struct chart *chart)
{
    CLEANUP(vector_deinit) VECTOR(struct chart_point) wholes = {0};
    vector_for_each(point, &chart->points) {
        if (!wholes.count || strcmp(vector_last(&wholes).group, point->group) != 0)
            vector_push(&wholes, (struct chart_point){point->group, chart->start});
        value_add(&vector_last(&wholes).value, point->value);
    }
    bool merges = needs_stacks(question, chart);
    TRY(check_size(merges ? wholes.count : 0, MAX_MERGED_POINTS, "groups"));
    for (size_t i = 0; merges && i < wholes.count; i++)
        TRY(merge_point(question, chart, INT64_MAX, &wholes.items[i]));
    vector_sort(&wholes, compare_values);
    while (wholes.count > 1 && !vector_last(&wholes).value)
        wholes.count--;
    for (size_t i = 0; i < MIN(limit, wholes.count); i++)
        vector_push(&chart->kept, wholes.items[i].group);
    chart->others = wholes.count - chart->kept.count;

    size_t count = 0;
    vector_for_each(point, &chart->points) {
        bool is_kept = false;
        vector_for_each(group, &chart->kept)
            is_kept |= strcmp(*group, point->group) == 0;
        point->group = is_kept ? point->group : NULL;
        if (is_kept || chart->others)
            chart->points.items[count++] = *point;
    }
    chart->points.count = count;
    sum_points(chart);
    return NULL;
}

void chart_write_json(const struct chart *chart, struct strbuf *out)
{
    struct json_writer *json = &(struct json_writer){out};
    json_begin_object(json);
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
    const struct chart_point *points = chart->points.items;
    for (size_t i = 0; i < chart->points.count;) {
        const char *group = points[i].group;
        json_begin_object(json);
        json_add_text(json_key(json, "name"), group ? group : "");
        if (!group)
            json_add_int(json_key(json, "others"), (int64_t)chart->others);
        json_begin_array(json_key(json, "points"));
        for (; i < chart->points.count && compare_groups(points[i].group, group) == 0; i++) {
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
    json_end_object(json);
}

struct error *chart_build(const struct question *question, struct chart *chart)
{
    static const char *const names[] = {FILTER_NAMES, "step",     "align", "group_by",
                                        "limit",      "function", NULL};
    TRY(scope_check_parameters(question, names));
    chart->group_by = question_text(question, "group_by");
    int64_t limit = 0;
    TRY(question_count(question, "limit", 0, CHART_MAX_KEPT_GROUPS, &limit));
    TRY(scope_read(question, SCOPE_RECENT_CPU, &chart->scope));
    TRY(scope_read_filter(question, &chart->filter));
    const char *type = chart->scope.query.type;
    TRY(list_steps(question, chart));
    TRY(series_run_unit(series_run_of(&chart->list), type, &chart->unit));
    chart->measure = measure_of_stored(type, chart->unit);
    list_points(chart);
    sum_points(chart);

    const char *function = question_text(question, "function");
    if (function && chart->points.count)
        TRY(name_function(question->store, function, chart));
    if (limit && chart->group_by)
        TRY(limit_groups(question, (size_t)limit, chart));
    bool merges = needs_stacks(question, chart);
    TRY(check_size(chart->points.count, merges ? MAX_MERGED_POINTS : MAX_POINTS, "points"));
    for (size_t i = 0; merges && i < chart->points.count; i++)
        TRY(merge_point(question, chart, chart->step, &chart->points.items[i]));
    return NULL;
}

struct error *chart_answer(const struct question *question, struct strbuf *out)
{
    CLEANUP(chart_deinit) struct chart chart = {0};
    TRY(chart_build(question, &chart));
    chart_write_json(&chart, out);
    return NULL;
}
