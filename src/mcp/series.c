/* series: a cost over time, in as many steps as fit. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/units.h"
#include "mcp/link.h"
#include "mcp/samples.h"
#include "profile/short_name.h"
#include "query/chart.h"
#include "query/listing_text.h"
#include "query/series_run.h"
#include "store/columns.h"

#define USUAL_GROUPS 5
#define USUAL_STEPS 30
#define ROW_TOKENS 33
#define FUNCTION_ROW_TOKENS 8 /* more */
#define NOTE_TOKENS 120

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

static struct error *plan(struct call *call, const struct scope *scope)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(store_list(call->question.store, &scope->query, &list));
    const char *group_by = question_text(&call->question, "group_by");
    int64_t groups = 1;
    if (group_by) {
        CLEANUP(vector_deinit) text_vector texts = {0};
        series_run_values(series_run_of(&list), group_by, &texts);
        if (!texts.count) {
            CLEANUP(strbuf_deinit) struct strbuf keys = {0};
            series_run_keys(series_run_of(&list), &texts);
            add_some(&keys, &texts, STORE_MAX_LABELS);
            return error_create(ERROR_USAGE,
                                "group_by: the series have no label \"%s\", only %s. For a label "
                                "of samples, use list_labels with key, or where",
                                group_by, strbuf_text(&keys));
        }
        int64_t limit = USUAL_GROUPS;
        TRY(question_count(&call->question, "limit", 0, INT32_MAX, &limit));
        call_set_default(call, "limit", format_count(USUAL_GROUPS).text);
        groups = limit ? MIN((int64_t)texts.count, limit + 1) : (int64_t)texts.count;
    }
    size_t row = ROW_TOKENS +
                 (question_text(&call->question, "function") ? FUNCTION_ROW_TOKENS : 0) +
                 (group_by ? 6 : 0);
    int64_t steps = (int64_t)((call_room(call) - NOTE_TOKENS) / row) / groups - 1;
    int64_t step = choose_step(scope->query.to - scope->query.from,
                               call->fills_budget ? steps : MIN(steps, USUAL_STEPS));
    CLEANUP(freep)
    char *text = xasprintf(
        "%" PRId64,
        chart_fit_step(&list, scope->query.to - scope->query.from, step * SECOND) / SECOND);
    call_set_default(call, "step", text);
    return NULL;
}

static void describe(const struct chart *chart, struct strbuf *out)
{
    add_printable(out, chart->scope.query.type);
    strbuf_printf(out, ": %s each step of %s that has profiles",
                  type_is_level(chart->scope.query.type) ? "the mean in" : "the sum over",
                  format_duration(chart->step).text);
    if ((chart->scope.query.to - chart->start) % chart->step >= SECOND)
        strbuf_add_text(out, "; the range ends within the last");
    if (chart->points.count && chart->points.items[0].duration)
        strbuf_add_text(out, "\nduration is the time recorded, summed over replicas");
    if (chart->function) {
        CLEANUP(strbuf_deinit) struct strbuf name = {0};
        name_add_short(&name, span_of(chart->function));
        strbuf_add_text(out, "\nvalue is the total of ");
        add_printable(out, strbuf_text(&name));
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
