/* list_labels: the labels of series and of samples, and what each value of one accounts for. */
#include "analysis/summary.h"
#include "analysis/table.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "mcp/link.h"
#include "mcp/samples.h"
#include "query/series_run.h"
#include "store/columns.h"
#include "store/span_ids.h"

#define USUAL_VALUES_OF_EACH 6
#define USUAL_VALUES_OF_ONE 40

struct row {
    struct span key, value;
    int64_t total;
    /* These are for a label of series. */
    int64_t sum, divisor; /* of a rate per replica: over seconds, or for a level over profiles */
    int64_t first_seen, last_seen;
    bool is_of_samples;
};

struct work {
    const char *key; /* or NULL for all */
    struct samples samples;
    struct series_list list;
    struct summary summary;
    struct measure measure;
    int64_t total;
    VECTOR(struct row) rows; /* by kind and key, then the largest first */
};

static void work_deinit(struct work *work)
{
    vector_deinit(&work->rows);
    summary_deinit(&work->summary);
    series_list_deinit(&work->list);
    samples_deinit(&work->samples);
}

static int compare_keys(const struct row *a, const struct row *b)
{
    int order = COMPARE(a->is_of_samples, b->is_of_samples);
    return order ? order : span_compare(a->key, b->key);
}

static int compare_values(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    int order = compare_keys(a, b);
    return order ? order : span_compare(a->value, b->value);
}

static int compare_totals(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    int order = compare_keys(a, b);
    order = order ? order : COMPARE(b->total, a->total);
    return order ? order : span_compare(a->value, b->value);
}

static void sum_rows(struct work *work)
{
    vector_sort(&work->rows, compare_values);
    size_t count = 0;
    vector_for_each(row, &work->rows) {
        struct row *last = count ? &work->rows.items[count - 1] : NULL;
        if (!last || compare_values(last, row) != 0) {
            work->rows.items[count++] = *row;
            continue;
        }
        value_add(&last->total, row->total);
        /* One series that has no durations leaves the value without a rate. */
        value_add(&last->divisor, last->divisor && row->divisor ? row->divisor : -last->divisor);
        value_add(&last->sum, row->sum);
        last->first_seen = MIN(last->first_seen, row->first_seen);
        last->last_seen = MAX(last->last_seen, row->last_seen);
    }
    work->rows.count = count;
}

static struct error *list_series_labels(struct store *store, struct work *work)
{
    const struct store_query *query = &work->samples.scope.query;
    TRY(store_list(store, query, &work->list));
    const char *unit;
    TRY(series_run_unit(series_run_of(&work->list), query->type, &unit));
    work->measure = measure_of_stored(query->type, unit);
    work->total = series_run_total(series_run_of(&work->list), query->type, unit);
    vector_for_each(series, &work->list.series) {
        struct row row = {
            .total = series_run_total((struct series_run){series, 1}, query->type, unit),
            .sum = value_convert(series->total, series->unit, unit),
            .divisor = type_is_level(query->type) ? series->profiles * SECOND : series->duration,
            .first_seen = series->first_seen,
            .last_seen = series->last_seen,
        };
        for (size_t i = 0; i < series->label_count; i++) {
            row.key = span_of(series->labels[i].key);
            row.value = span_of(series->labels[i].value);
            if (!work->key || span_is(row.key, work->key))
                vector_push(&work->rows, row);
        }
    }
    sum_rows(work);
    return NULL;
}

static bool is_filtered(const struct call *call)
{
    return question_text(&call->question, "where") || question_text(&call->question, "focus");
}

static struct error *list_sample_labels(struct call *call, struct work *work)
{
    struct samples *samples = &work->samples;
    samples->scope.query.drops_ids &= !work->key || !is_span_id_key(span_of(work->key));
    TRY(store_borrow(call->question.store, &samples->scope.query, &samples->loan));
    samples->filtered = &samples->loan.profile;
    if (is_filtered(call))
        TRY(samples_filter(call, samples, 1));
    summary_build(samples->filtered, 0, &work->summary);
    if (work->key || is_filtered(call)) {
        work->measure = work->summary.modules.measure;
        work->total = work->summary.modules.total;
    }
    vector_for_each(label, &work->summary.labels) {
        if (!work->key || span_is(label->key, work->key))
            vector_push(&work->rows,
                        (struct row){label->key, label->text, label->total, .is_of_samples = true});
    }
    return NULL;
}

static void write_keys(const struct work *work, size_t limit, struct strbuf *out)
{
    const struct row *end = work->rows.items + work->rows.count;
    for (const struct row *first = work->rows.items, *row = first; first < end; first = row) {
        if (first == work->rows.items || first->is_of_samples != first[-1].is_of_samples)
            strbuf_add_text(out, first->is_of_samples
                                     ? "Labels of samples, for where:\n"
                                     : "Labels of series, for query and group_by:\n");
        strbuf_add_text(out, "  ");
        text_add_printable(out, first->key);
        for (; row < end && compare_keys(first, row) == 0; row++) {
            if ((size_t)(row - first) >= limit)
                continue;
            strbuf_add_text(out, row == first ? ": " : ", ");
            add_short(out, row->value);
            strbuf_printf(out, " (%s)", share_format(row->total, work->total).text);
        }
        if ((size_t)(row - first) > limit)
            strbuf_printf(out, " and %zu more", (size_t)(row - first) - limit);
        strbuf_add_char(out, '\n');
    }
}

/* A value that was there for only a part of the time cannot be judged by its total. */
static void add_presence(const struct work *work, const struct row *row, struct strbuf *out)
{
    int64_t first = INT64_MAX;
    int64_t last = 0;
    vector_for_each(series, &work->list.series) {
        first = MIN(first, series->first_seen);
        last = MAX(last, series->last_seen);
    }
    int64_t slack = MAX((last - first) / 10, 60 * SECOND);
    if (row->first_seen > first + slack)
        strbuf_printf(out, "  (from %s)", format_time(row->first_seen).text);
    if (row->last_seen < last - slack)
        strbuf_printf(out, "  (until %s)", format_time(row->last_seen).text);
}

static void write_values(const struct work *work, size_t limit, struct strbuf *out)
{
    struct table table = {out, RENDER_SHORT_TEXT, work->measure, work->total};
    size_t shown = MIN(limit, work->rows.count);
    bool has_rates = false;
    bool is_level = type_is_level(work->samples.scope.query.type);
    for (size_t i = 0; i < shown; i++) {
        table_fit(&table, work->rows.items[i].total);
        has_rates |= work->rows.items[i].divisor > 0;
    }
    table_add_title(&table);
    strbuf_add_char(out, '\n');
    table_add_value_heading(&table, "total");
    table_add_share_heading(&table, "total%");
    if (has_rates)
        table_add_value_heading(&table, is_level ? "each" : "rate");
    add_printable(out, work->key);
    strbuf_add_char(out, '\n');
    for (size_t i = 0; i < shown; i++) {
        const struct row *row = &work->rows.items[i];
        table_add_value(&table, row->total);
        table_add_share(&table, row->total);
        if (row->divisor >= SECOND)
            table_add_value(&table, (int64_t)((__int128)row->sum * SECOND / row->divisor));
        else if (has_rates)
            table_add_blank_value(&table);
        add_short(out, row->value);
        if (!row->is_of_samples)
            add_presence(work, row, out);
        strbuf_add_char(out, '\n');
    }
    if (shown < work->rows.count)
        strbuf_printf(out, "%zu smaller values are not shown\n", work->rows.count - shown);
    if (has_rates)
        strbuf_add_text(
            out, is_level
                     ? "total: the mean over the whole range; each: one replica's while it ran\n"
                     : "rate: per second and replica\n");
    if (has_rates && work->rows.count > 1 && strcmp(work->key, LABEL_HOST) == 0)
        strbuf_add_text(out,
                        "A busier host is not a slower one: find_regressions with normalize=share, "
                        "query ending host=H and base ending host!=H, tests H against the rest.\n");
    if (work->rows.items[0].is_of_samples)
        strbuf_add_text(out, "It is a label of samples: narrow by it with where, not query.\n");
}

static struct error *render(void *context, const char *limit, struct strbuf *out)
{
    const struct work *work = context;
    size_t count;
    TRY(analysis_limit(&(struct analysis_request){.limit = limit},
                       work->key ? USUAL_VALUES_OF_ONE : USUAL_VALUES_OF_EACH, &count));
    (work->key ? write_values : write_keys)(work, count, out);
    return NULL;
}

static struct error *refuse_key(const struct work *work)
{
    CLEANUP(vector_deinit) text_vector keys = {0};
    series_run_keys(series_run_of(&work->list), &keys);
    vector_for_each(label, &work->summary.labels)
        vector_push(&keys, label->key.data);
    texts_make_distinct(&keys);
    CLEANUP(strbuf_deinit) struct strbuf known = {0};
    add_some(&known, &keys, USUAL_VALUES_OF_ONE);
    return error_create(ERROR_NOT_FOUND, "there is no label \"%s\"; there are %s", work->key,
                        strbuf_text(&known));
}

struct error *answer_labels(struct call *call)
{
    TRY(call_choose_type(call));
    CLEANUP(work_deinit) struct work work = {question_text(&call->question, "key")};
    TRY(scope_read(&call->question, SCOPE_RECENT_CPU, &work.samples.scope));
    TRY(call_introduce(call, "", &work.samples.scope));
    TRY(list_series_labels(call->question.store, &work));
    bool is_of_series = work.key && work.rows.count;
    if (is_filtered(call) && is_of_series)
        return error_create(ERROR_USAGE,
                            "where and focus are for labels of samples; to split them by %s, call "
                            "series with group_by",
                            work.key);
    if (is_filtered(call))
        work.rows.count = 0;
    if (!is_of_series)
        TRY(list_sample_labels(call, &work));
    if (!work.rows.count && !work.key)
        return error_create(
            ERROR_NOT_FOUND,
            "these samples have no labels; for those of series, leave out where and focus");
    if (!work.rows.count)
        return refuse_key(&work);
    vector_sort(&work.rows, compare_totals);
    CLEANUP(strbuf_deinit) struct strbuf link = {0};
    link_begin(call, "explore", &work.samples.scope, &link);
    link_add(&link, "group_by", is_of_series ? work.key : NULL);
    link_write(call, &link, &call->foot);
    return call_fit(call, render, &work);
}
