/*
 * Nothing is removed or changed before the store is closed. So a query holds the lock only to note
 * which columns there are, and an upload only to add its own, which it has made beforehand.
 */
#include "store/memory/memory_store.h"

#include <pthread.h>

#include "analysis/filter.h"
#include "base/units.h"
#include "profile/merge.h"
#include "store/levels.h"
#include "store/memory/kept.h"
#include "store/memory/kept_timeline.h"
#include "store/span_ids.h"
#include "store/totals.h"

typedef VECTOR(struct kept_upload *) kept_vector;

struct memory_store {
    struct store base;
    pthread_mutex_t lock; /* for what follows */
    kept_vector uploads;
    struct interner receipts; /* a service, a NUL and an idempotency key */
    size_t limit;
    size_t room; /* what is left of it */
};

/* One column's share of a merge. */
struct term {
    const struct kept_column *column;
    size_t series; /* its index in the list */
};

typedef VECTOR(struct term) term_vector;

static struct memory_store *memory_store_of(struct store *store)
{
    return (struct memory_store *)store;
}

/* Empty if it has no key. */
static struct span receipt_of(const struct checked_upload *upload, struct strbuf *storage)
{
    strbuf_set_length(storage, 0);
    if (upload->idempotency_key) {
        strbuf_add_text(
            storage, series_label_value(upload->labels.items, upload->labels.count, LABEL_SERVICE));
        strbuf_add_char(storage, '\0');
        strbuf_add_text(storage, upload->idempotency_key);
    }
    return strbuf_span(storage);
}

/* Called with the lock. Takes out of `made` those that it keeps. */
static struct error *commit(struct memory_store *store, const struct checked_upload *upload,
                            kept_vector *made)
{
    CLEANUP(strbuf_deinit) struct strbuf storage = {0};
    CLEANUP(interner_deinit) struct interner receipts = {0};
    CLEANUP(vector_deinit) VECTOR(size_t) fresh = {0};
    size_t size = 0;
    for (size_t i = 0; upload; upload = upload->next, i++) {
        struct span receipt = receipt_of(upload, &storage);
        if (receipt.length && (interner_find(&store->receipts, receipt, &(uint32_t){0}) ||
                               interner_find(&receipts, receipt, &(uint32_t){0})))
            continue;
        interner_add(&receipts, receipt);
        vector_push(&fresh, i);
        size += made->items[i]->size + receipt.length;
    }
    if (size > store->room)
        return error_create(ERROR_TOO_LARGE,
                            "the profile takes %s in memory, and only %s is left of the %s that "
                            "uploads may add; name its file on the command line instead",
                            format_size((int64_t)size).text, format_size((int64_t)store->room).text,
                            format_size((int64_t)store->limit).text);
    store->room -= size;
    vector_for_each(receipt, &receipts.spans)
        interner_add(&store->receipts, *receipt);
    vector_for_each(index, &fresh)
        vector_push(&store->uploads, MOVE(made->items[*index]));
    return NULL;
}

static void kept_vector_deinit(kept_vector *uploads)
{
    vector_for_each(kept, uploads) {
        if (*kept)
            kept_upload_destroy(*kept);
    }
    vector_deinit(uploads);
}

static struct error *add(struct store *base, const struct checked_upload *uploads)
{
    struct memory_store *store = memory_store_of(base);
    CLEANUP(kept_vector_deinit) kept_vector made = {0};
    for (const struct checked_upload *upload = uploads; upload; upload = upload->next)
        vector_push(&made, kept_upload_create(upload));
    pthread_mutex_lock(&store->lock);
    struct error *error = commit(store, uploads, &made);
    pthread_mutex_unlock(&store->lock);
    return error;
}

/* The caller deinits the vector alone. */
static kept_vector snapshot(struct store *base)
{
    struct memory_store *store = memory_store_of(base);
    kept_vector uploads = {0};
    pthread_mutex_lock(&store->lock);
    vector_append(&uploads, store->uploads.items, store->uploads.count);
    pthread_mutex_unlock(&store->lock);
    return uploads;
}

static int compare_series(const struct kept_column *a, const struct kept_column *b)
{
    const series_label_vector *ours = &a->upload->labels;
    const series_label_vector *theirs = &b->upload->labels;
    int order = COMPARE(ours->count, theirs->count);
    for (size_t i = 0; !order && i < ours->count; i++) {
        order = strcmp(ours->items[i].key, theirs->items[i].key);
        order = order ? order : strcmp(ours->items[i].value, theirs->items[i].value);
    }
    order = order ? order : strcmp(a->type, b->type);
    return order ? order : strcmp(a->unit, b->unit);
}

static int compare_terms(const void *left, const void *right)
{
    const struct kept_column *a = ((const struct term *)left)->column;
    const struct kept_column *b = ((const struct term *)right)->column;
    int order = compare_series(a, b);
    return order ? order : COMPARE(a->digest.first_seen, b->digest.first_seen);
}

static bool has_wanted_id(const struct kept_column *column, const text_vector *ids)
{
    const struct profile *profile = &column->profile;
    for (size_t i = 0; i < profile->samples.count && column->upload->has_ids; i++) {
        if (profile->values.items[i] &&
            labels_have_id(profile, profile->samples.items[i].labels, ids))
            return true;
    }
    return false;
}

/* Sorted by series, and then by time. */
static struct error *select_terms(struct store *store, const struct store_query *query,
                                  term_vector *terms)
{
    CLEANUP(vector_deinit) kept_vector uploads = snapshot(store);
    vector_for_each(kept, &uploads) {
        bool matches = false;
        TRY(store_query_match(query, (*kept)->labels.items, (*kept)->labels.count, &matches));
        vector_for_each(column, &(*kept)->columns) {
            int64_t time = column->digest.first_seen;
            if (matches && time >= query->from && time < query->to &&
                (!query->type || strcmp(column->type, query->type) == 0) &&
                (!query->ids.count || has_wanted_id(column, &query->ids)))
                vector_push(terms, (struct term){column});
        }
    }
    vector_sort(terms, compare_terms);
    return NULL;
}

static struct error *select_series(struct store *store, const struct store_query *query,
                                   int64_t step, struct series_list *list, term_vector *terms)
{
    TRY(select_terms(store, query, terms));
    CLEANUP(vector_deinit) digest_vector parts = {0};
    for (size_t first = 0, end = 0; first < terms->count; first = end) {
        const struct kept_column *column = terms->items[first].column;
        parts.count = 0;
        while (end < terms->count && compare_series(column, terms->items[end].column) == 0)
            vector_push(&parts, terms->items[end++].column->digest);
        struct series_name name = {&column->upload->labels, span_of(column->type),
                                   span_of(column->unit)};
        series_list_add(list, name, &parts, store_query_origin(query, step), step);
        for (size_t i = first; i < end; i++)
            terms->items[i].series = list->series.count - 1;
    }
    return NULL;
}

static struct error *list(struct store *store, const struct store_query *query, int64_t step,
                          struct series_list *series)
{
    CLEANUP(vector_deinit) term_vector terms = {0};
    return select_series(store, query, step, series, &terms);
}

#define LEFT_OUT UINT32_MAX

/* By label set of `from`: its id in `result`, or LEFT_OUT. */
static struct error *translate_labels(const struct store_query *query,
                                      struct profile_copier *copier, uint32_t *ids)
{
    const struct profile *from = copier->from;
    for (uint32_t id = 0; id < interner_count(&from->label_sets); id++) {
        bool matches = !query->ids.count || labels_have_id(from, id, &query->ids);
        if (matches && query->where && !query->drops_ids)
            TRY(filter_match_labels(query->where, from, profile_labels(from, id), &matches));
        if (!matches)
            ids[id] = LEFT_OUT;
        else if (query->drops_ids)
            ids[id] = labels_without_ids(copier->into, from, id);
        else
            ids[id] = profile_copy_sample(copier, (struct sample){.labels = id}).labels;
    }
    return NULL;
}

/* Sums under keys that have the result's label set in their upper half, and its stack below. */
static struct error *add_term(const struct store_query *query, const struct term *term,
                              const struct series *series, const char *unit, struct totals *totals,
                              struct profile *result)
{
    const struct profile *from = &term->column->profile;
    CLEANUP(profile_copier_deinit) struct profile_copier copier = profile_copier_init(result, from);
    CLEANUP(freep)
    uint32_t *label_sets = xcalloc(interner_count(&from->label_sets), sizeof(*label_sets));
    TRY(translate_labels(query, &copier, label_sets));
    struct conversion conversion = unit_conversion(term->column->unit, unit);
    int64_t divisor = value_multiply(series_divisor(series), conversion.over);
    for (size_t i = 0; i < from->samples.count; i++) {
        struct sample sample = from->samples.items[i];
        uint64_t labels = label_sets[sample.labels];
        if (labels == LEFT_OUT)
            continue;
        uint32_t stack = profile_copy_sample(&copier, (struct sample){sample.stack}).stack;
        total_add(totals_at(totals, labels << 32 | stack),
                  value_multiply(from->values.items[i], conversion.times), divisor, series->weight);
    }
    return NULL;
}

static bool is_whole_answer(const struct store_query *query, const term_vector *terms)
{
    return terms->count == 1 && !query->ids.count &&
           (query->drops_ids ? !terms->items[0].column->upload->has_ids : !query->where);
}

/* With a NULL `is_lent`, the result is always the caller's own. */
static struct error *answer(struct store *store, const struct store_query *query,
                            struct profile *result, bool *is_lent)
{
    CLEANUP(series_list_deinit) struct series_list series = {0};
    CLEANUP(vector_deinit) term_vector terms = {0};
    TRY(select_series(store, query, 0, &series, &terms));
    struct digest sum = {0};
    vector_for_each(term, &terms)
        digest_add(&sum, &term->column->digest);
    const char *unit = NULL;
    TRY(series_list_describe(&series, &sum, query, result, &unit));
    if (is_lent && is_whole_answer(query, &terms)) {
        int64_t duration = result->duration;
        profile_deinit(result);
        *result = terms.items[0].column->profile;
        result->duration = duration;
        *is_lent = true;
        return NULL;
    }
    CLEANUP(totals_deinit) struct totals totals = {0};
    vector_for_each(term, &terms)
        TRY(add_term(query, term, &series.series.items[term->series], unit, &totals, result));
    totals_round(&totals);
    vector_for_each(total, &totals.list) {
        struct sample sample = {(uint32_t)total->key, (uint32_t)(total->key >> 32)};
        if (total->whole)
            *profile_add_sample(result, sample) = total->whole;
    }
    return NULL;
}

static struct error *merge(struct store *store, const struct store_query *query,
                           struct profile *result)
{
    return answer(store, query, result, NULL);
}

static struct error *lend(struct store *store, const struct store_query *query,
                          struct store_loan *loan)
{
    CLEANUP(vector_deinit) term_vector terms = {0};
    if (query->keeps_times)
        TRY(select_terms(store, query, &terms));
    vector_for_each(term, &terms) {
        const struct profile *timeline = &term->column->upload->timeline;
        if (timeline->samples.count && terms.count > 1)
            return error_create(ERROR_USAGE,
                                "times are those of one file, and the query selects %zu; choose "
                                "one, as in service=\"%s\"",
                                terms.count, term->column->upload->default_type.service);
        if (kept_timeline_lend(timeline, query->type, loan))
            return NULL;
    }
    return answer(store, query, &loan->profile, &loan->is_lent);
}

static struct error *outline(struct store *store, struct store_outline *result)
{
    CLEANUP(vector_deinit) kept_vector uploads = snapshot(store);
    CLEANUP(interner_deinit) struct interner services = {0};
    struct digest sum = {0};
    vector_for_each(kept, &uploads) {
        if (!(*kept)->columns.count)
            continue;
        digest_add(&sum, &(*kept)->columns.items[0].digest);
        uint32_t number = interner_add(&services, span_of((*kept)->default_type.service));
        vector_resize(&result->default_types, interner_count(&services) - 1);
        result->default_types.items[number - 1] = (*kept)->default_type;
    }
    result->has_profiles = sum.profiles;
    result->first_seen = sum.first_seen;
    result->last_seen = sum.last_seen;
    return NULL;
}

static void close_store(struct store *base)
{
    struct memory_store *store = memory_store_of(base);
    kept_vector_deinit(&store->uploads);
    interner_deinit(&store->receipts);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

static const struct store_operations operations = {
    .add = add,
    .merge = merge,
    .lend = lend,
    .list = list,
    .outline = outline,
    .close = close_store,
    .takes_any_time = true,
};

struct store *memory_store_create(void)
{
    struct memory_store *store = xmalloc(sizeof(*store));
    *store = (struct memory_store){.base = {&operations}, .limit = INT64_MAX, .room = INT64_MAX};
    pthread_mutex_init(&store->lock, NULL);
    return &store->base;
}

void memory_store_limit(struct store *store, size_t room)
{
    struct memory_store *memory = memory_store_of(store);
    pthread_mutex_lock(&memory->lock);
    memory->limit = memory->room = room;
    pthread_mutex_unlock(&memory->lock);
}
