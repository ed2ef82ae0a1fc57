/* series: a cost over time, in as many steps as fit. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/units.h"
#include "mcp/link.h"
#include "mcp/samples.h"
#include "query/chart.h"
#include "query/listing_text.h"
#include "query/series_run.h"
#include "store/columns.h"

#define USUAL_GROUPS 5
#define USUAL_STEPS 30
#define ROW_TOKENS 39
#define MORE_ROW_TOKENS 8 /* for a function, and for a group */
#define FEWEST_STEPS 3
#define NOTE_TOKENS 160

/* The shortest usual step that makes no more than that many. */
static int64_t choose_step(int64_t length, int64_t steps)
{
    static const int64_t seconds[] = {10,   30,   60,   120,   300,   600,  900,
                                      1800, 3600, 7200, 10800, 21600, 43200};
    int64_t least = length / SECOND / MAX(steps, 1);
    for (size_t i = 0; i < ARRAY_SIZE(seconds); i++) {
        if (seconds[i] >= least)
            return seconds[i];
    }
    return (least + 86399) / 86400 * 86400;
}

static struct error *count_groups(const struct series_list *list, const char *key, int64_t *count)
{
    CLEANUP(vector_deinit) text_vector texts = {0};
    series_run_values(series_run_of(list), key, &texts);
    *count = (int64_t)texts.count;
    if (texts.count)
        return NULL;
    CLEANUP(strbuf_deinit) struct strbuf keys = {0};
    series_run_keys(series_run_of(list), &texts);
    add_some(&keys, &texts, STORE_MAX_LABELS);
    return error_create(ERROR_USAGE,
                        "group_by: the series have no label \"%s\", only %s. For a label of "
                        "samples, use list_labels with key, or where",
                        key, strbuf_text(&keys));
}

static void replace(struct call *call, const char *name, int64_t value)
{
    CLEANUP(freep) char *text = xasprintf("%" PRId64, value);
    call_take(call, name);
    call_set_default(call, name, text);
}

/* Leaves room for a few steps of each, and returns how many series there will be. */
static struct error *plan_groups(struct call *call, const struct series_list *list, int64_t rows,
                                 int64_t *groups)
{
    const char *group_by = question_text(&call->question, "group_by");
    if (!group_by)
        return NULL;
    TRY(count_groups(list, group_by, groups));
    int64_t limit = USUAL_GROUPS;
    TRY(question_count(&call->question, "limit", 0, INT32_MAX, &limit));
    limit =
        MIN(MIN(limit ? limit : *groups, CHART_MAX_KEPT_GROUPS), MAX(rows / FEWEST_STEPS - 1, 1));
    replace(call, "limit", limit);
    *groups = MIN(*groups, limit + 1);
    return NULL;
}

/* Cutting the answer would lose the latest steps and the last groups, so it is made to fit. */
static struct error *plan(struct call *call, const struct scope *scope)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(store_list(call->question.store, &scope->query, &list));
    size_t row = ROW_TOKENS + (question_text(&call->question, "function") ? MORE_ROW_TOKENS : 0) +
                 (question_text(&call->question, "group_by") ? MORE_ROW_TOKENS : 0);
    size_t room = call_room(call);
    int64_t rows = (int64_t)((room - MIN(room, NOTE_TOKENS)) / row);
    int64_t groups = 1;
    TRY(plan_groups(call, &list, rows, &groups));

    int64_t first = INT64_MAX;
    vector_for_each(series, &list.series)
        first = MIN(first, series->first_seen);
    int64_t range = scope->query.to - scope->query.from;
    int64_t length = MAX(series_run_last_seen(series_run_of(&list)) - first, 0);
    int64_t steps = MAX(rows / groups - 1, 1);
    const char *given = question_text(&call->question, "step");
    int64_t step = 0;
    if (given)
        TRY(error_wrap(parse_duration(given, &step), "step"));
    if (given && (step <= 0 || length / step <= steps))
        return NULL;
    step = choose_step(length, given || call->fills_budget ? steps : MIN(steps, USUAL_STEPS));
    step = MAX(step, choose_step(range, CHART_MAX_STEPS / 2));
    if (given)
        strbuf_printf(&call->head, "(the step is longer than was asked, to fit max_tokens=%zu)\n",
                      call->budget);
    replace(call, "step", chart_fit_step(&list, range, step * SECOND) / SECOND);
    return NULL;
}

static void describe(const struct chart *chart, struct strbuf *out)
{
    add_printable(out, chart->scope.query.type);
    strbuf_printf(out, ": %s the profiles dated in each %s from time",
                  type_is_level(chart->scope.query.type) ? "the mean in" : "the sum over",
                  format_duration(chart->step).text);
    if ((chart->scope.query.to - chart->start) % chart->step >= SECOND)
        strbuf_add_text(out, "; the range ends within the last");
    if (type_is_level(chart->scope.query.type))
        strbuf_add_text(out, "\nreplicas are added, each for the part of the step that it ran");
    else if (chart->points.count && chart->points.items[0].duration)
        strbuf_add_text(
            out, "\nduration: the time recorded, on all replicas; rate: value per second of that");
    if (chart->function) {
        strbuf_add_text(out, "\nvalue is the total of ");
        add_short(out, span_of(chart->function));
    }
    strbuf_add_char(out, '\n');
}

struct error *answer_series(struct call *call)
{
    TRY(call_choose_type(call));
    CLEANUP(samples_deinit) struct samples samples = {0};
    TRY(scope_read(&call->question, SCOPE_RECENT_CPU, &samples.scope));
    bool names_functions =
        question_text(&call->question, "focus") || question_text(&call->question, "ignore");
    if (names_functions || question_text(&call->question, "where")) {
        TRY(samples_load(call, "", &samples));
        TRY(samples_filter(call, &samples, 1));
    } else {
        TRY(call_introduce(call, "", &samples.scope));
    }
    TRY(plan(call, &samples.scope));
    CLEANUP(chart_deinit) struct chart chart = {0};
    TRY(chart_build(&call->question, &chart));

    CLEANUP(strbuf_deinit) struct strbuf link = {0};
    link_begin(call, chart.function ? "function" : "explore", &chart.scope, &link);
    if (chart.function)
        link_add_function(&link, span_of(chart.function));
    link_copy(call, "group_by", &link);
    link_write(call, &link, &call->foot);
    describe(&chart, &call->head);
    /* The head has its name, shortened. */
    CLEANUP(strbuf_deinit) struct strbuf answer = {0};
    chart_write_json(&chart, &answer);
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    TRY(listing_render(strbuf_span(&answer), &text));
    struct span rows = strbuf_span(&text);
    if (chart.function)
        span_split(&rows, '\n', &(struct span){0});
    strbuf_add_span(&call->body, rows);
    return NULL;
}
