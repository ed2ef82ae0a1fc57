/* The querier's methods that answer from the list of series, and read no stacks. */
#include "base/clock.h"
#include "query/series_run.h"
#include "server/querier_call.h"
#include "server/rpc.h"

#define MAX_STEPS 100000

/* The values of the label `key`; or all keys, if that is NULL. */
static void gather_texts(const struct series_list *list, const char *key, text_vector *texts)
{
    if (key)
        series_run_values(series_run_of(list), key, texts);
    else
        series_run_keys(series_run_of(list), texts);
}

struct error *querier_profile_types(const struct call *call, struct strbuf *out)
{
    static const uint32_t fields_of_parts[] = {2, 4, 5, 6, 7};
    CLEANUP(series_list_deinit) struct series_list list = {0};
    CLEANUP(vector_deinit) text_vector ids = {0};
    TRY(call_list(call, 0, &list));
    gather_texts(&list, LABEL_PROFILE_TYPE, &ids);
    vector_for_each(id, &ids) {
        size_t start = pb_begin(out, 1);
        struct span rest = span_of(*id);
        struct span part;
        rpc_add_string(out, 1, rest);
        for (size_t i = 0; i < ARRAY_SIZE(fields_of_parts) && span_split(&rest, ':', &part); i++)
            rpc_add_string(out, fields_of_parts[i], part);
        pb_end(out, start);
    }
    return NULL;
}

static struct error *add_names(const struct call *call, const char *key, struct strbuf *out)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    CLEANUP(vector_deinit) text_vector texts = {0};
    TRY(call_list(call, 0, &list));
    gather_texts(&list, key, &texts);
    vector_for_each(text, &texts)
        rpc_add_string(out, 1, span_of(*text));
    return NULL;
}

struct error *querier_label_names(const struct call *call, struct strbuf *out)
{
    return add_names(call, NULL, out);
}

struct error *querier_label_values(const struct call *call, struct strbuf *out)
{
    if (!*call->name)
        return error_create(ERROR_USAGE, "name is required: the label whose values to list");
    return add_names(call, call->name, out);
}

static bool is_among(const char *key, const text_vector *keys)
{
    vector_for_each(other, keys) {
        if (strcmp(key, *other) == 0)
            return true;
    }
    return false;
}

/* Appends the labels with those keys as field 1. NULL stands for all keys. */
static void add_labels(const struct series *series, const text_vector *keys, struct strbuf *out)
{
    for (size_t i = 0; i < series->label_count; i++) {
        if (keys && !is_among(series->labels[i].key, keys))
            continue;
        size_t start = pb_begin(out, 1);
        rpc_add_string(out, RPC_LABEL_NAME, span_of(series->labels[i].key));
        rpc_add_string(out, RPC_LABEL_VALUE, span_of(series->labels[i].value));
        pb_end(out, start);
    }
}

struct error *querier_series(const struct call *call, struct strbuf *out)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    CLEANUP(interner_deinit) struct interner seen = {0};
    TRY(call_list(call, 0, &list));
    vector_for_each(series, &list.series) {
        CLEANUP(strbuf_deinit) struct strbuf labels = {0};
        add_labels(series, call->keys.count ? &call->keys : NULL, &labels);
        size_t known = interner_count(&seen);
        if (interner_add(&seen, strbuf_span(&labels)) == known)
            pb_add_bytes(out, 2, strbuf_span(&labels));
    }
    return NULL;
}

/* One series' part in one point of its group. */
struct share {
    uint32_t group;
    int64_t group_total;
    int64_t time;
    double value;
    int64_t profiles;
};

typedef VECTOR(struct share) share_vector;

/* The largest group first. */
static int compare_shares(const void *left, const void *right)
{
    const struct share *a = left;
    const struct share *b = right;
    if (a->group_total != b->group_total)
        return COMPARE(b->group_total, a->group_total);
    return a->group != b->group ? COMPARE(a->group, b->group) : COMPARE(a->time, b->time);
}

/* A group is its labels, as they are written. */
static void gather_shares(const struct call *call, const struct series_list *list,
                          struct interner *groups, share_vector *shares)
{
    CLEANUP(freep) int64_t *totals = xcalloc(list->series.count + 1, sizeof(*totals));
    vector_for_each(series, &list->series) {
        CLEANUP(strbuf_deinit) struct strbuf labels = {0};
        add_labels(series, &call->keys, &labels);
        uint32_t group = interner_add(groups, strbuf_span(&labels));
        bool needs_sum = call->aggregation == CALL_AGGREGATION_AVERAGE;
        for (size_t i = 0; i < series->point_count; i++) {
            struct series_point point = series->points[i];
            double value = (double)(needs_sum ? point.total : point.value);
            vector_push(shares, (struct share){group, 0, point.time, value, point.profiles});
            value_add(&totals[group], point.value);
        }
    }
    vector_for_each(share, shares)
        share->group_total = totals[share->group];
    vector_sort(shares, compare_shares);
}

/* Writes the point that begins at `first`, and returns the index of the next. */
static size_t add_point(const struct call *call, const share_vector *shares, size_t first,
                        struct strbuf *out)
{
    struct share sum = shares->items[first];
    size_t end = first + 1;
    for (; end < shares->count && compare_shares(&sum, &shares->items[end]) == 0; end++) {
        sum.value += shares->items[end].value;
        sum.profiles += shares->items[end].profiles;
    }
    if (call->aggregation == CALL_AGGREGATION_AVERAGE)
        sum.value /= (double)sum.profiles;
    uint64_t bits;
    memcpy(&bits, &sum.value, sizeof(bits));
    size_t start = pb_begin(out, 2);
    pb_add_fixed64(out, 1, bits);
    pb_add_number(out, 2, (uint64_t)(sum.time / MILLISECOND));
    pb_end(out, start);
    return end;
}

struct error *querier_select_series(const struct call *call, struct strbuf *out)
{
    if (call->call_site.count)
        return error_create(ERROR_UNSUPPORTED,
                            "stack_trace_selector is not implemented for series");
    if (!(call->step >= 0.001 && call->step <= 1e9))
        return error_create(ERROR_USAGE, "step must be from 0.001 to 1000000000 seconds");
    int64_t step = (int64_t)(call->step * 1000 + 0.5) * MILLISECOND;
    int64_t end = call->to == INT64_MAX ? clock_wall() : call->to - MILLISECOND;
    if ((end - call->from) / step > MAX_STEPS)
        return error_create(ERROR_USAGE,
                            "the range has more than the limit of %d steps; give a longer step or "
                            "a shorter range",
                            MAX_STEPS);
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(call_list(call, step, &list));
    vector_for_each(series, &list.series) {
        if (strcmp(series->unit, list.series.items->unit) != 0)
            return error_create(ERROR_USAGE, "the type \"%s\" has two units, %s and %s",
                                series->type, list.series.items->unit, series->unit);
    }
    CLEANUP(interner_deinit) struct interner groups = {0};
    CLEANUP(vector_deinit) share_vector shares = {0};
    gather_shares(call, &list, &groups, &shares);
    int64_t room = call->limit > 0 ? call->limit : INT64_MAX;
    for (size_t i = 0; i < shares.count && room; room--) {
        uint32_t group = shares.items[i].group;
        size_t start = pb_begin(out, 1);
        strbuf_add_span(out, interner_get(&groups, group));
        while (i < shares.count && shares.items[i].group == group)
            i = add_point(call, &shares, i, out);
        pb_end(out, start);
    }
    return NULL;
}
