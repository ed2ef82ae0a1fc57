#include "store/store.h"

#include <ctype.h>

#include "analysis/selector.h"
#include "base/clock.h"
#include "base/units.h"
#include "store/backend.h"
#include "store/levels.h"
#include "store/span_ids.h"

void store_outline_deinit(struct store_outline *outline)
{
    vector_deinit(&outline->default_types);
}

void series_list_deinit(struct series_list *list)
{
    vector_deinit(&list->series);
    arena_deinit(&list->arena);
}

const char *series_label_value(const struct series_label *labels, size_t count, const char *key)
{
    for (size_t i = count; i--;) {
        if (strcmp(labels[i].key, key) == 0)
            return labels[i].value;
    }
    return "";
}

struct error *store_query_match(const struct store_query *query, const struct series_label *labels,
                                size_t count, bool *matches)
{
    *matches = true;
    if (!query->selector)
        return NULL;
    CLEANUP(vector_deinit) VECTOR(struct label_pair) pairs = {0};
    for (size_t i = 0; i < count; i++)
        vector_push(&pairs, (struct label_pair){span_of(labels[i].key), span_of(labels[i].value)});
    return selector_match(query->selector, pairs.items, count, matches);
}

bool store_filter_needs_ids(const char *where)
{
    CLEANUP(selector_deinit) struct selector selector = {0};
    CLEANUP(error_destroyp) struct error *error = where ? selector_parse(where, &selector) : NULL;
    if (error)
        return false;
    vector_for_each(matcher, &selector.matchers) {
        if (is_span_id_key(matcher->key))
            return true;
    }
    return false;
}

static bool is_key(const char *text)
{
    const char *at = text;
    while (isalnum((unsigned char)*at) || (uint8_t)*at >= 0x80 || (*at && strchr("_.-/:", *at)))
        at++;
    return at != text && !*at;
}

/* Keys are those that a selector can spell without quotes. */
static struct error *check_label(struct series_label label)
{
    if (strlen(label.key) > STORE_MAX_NAME)
        return error_create(ERROR_USAGE, "the label key \"%.32s...\" is longer than %d bytes",
                            label.key, STORE_MAX_NAME);
    if (!is_key(label.key))
        return error_create(
            ERROR_USAGE,
            "\"%s\" is not a label key: use letters, digits and any of _ . - / :", label.key);
    if (strlen(label.value) > STORE_MAX_VALUE)
        return error_create(ERROR_USAGE, "the value of the label \"%s\" is longer than %d bytes",
                            label.key, STORE_MAX_VALUE);
    return NULL;
}

struct error *store_check_labels(const struct series_label *labels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        TRY(check_label(labels[i]));
    return NULL;
}

static int compare_keys(const void *left, const void *right)
{
    const struct series_label *a = left;
    const struct series_label *b = right;
    return strcmp(a->key, b->key);
}

static struct error *choose_labels(const struct upload *upload, series_label_vector *labels)
{
    CLEANUP(interner_deinit) struct interner seen = {0};
    for (size_t i = upload->label_count; i--;) {
        struct series_label label = upload->labels[i];
        TRY(check_label(label));
        size_t known = interner_count(&seen);
        if (interner_add(&seen, span_of(label.key)) == known && *label.value)
            vector_push(labels, label);
    }
    if (labels->count > STORE_MAX_LABELS)
        return error_create(ERROR_USAGE, "the upload has %zu labels; the limit is %d",
                            labels->count, STORE_MAX_LABELS);
    if (!*series_label_value(labels->items, labels->count, LABEL_SERVICE))
        return error_create(ERROR_USAGE, "the upload names no service");
    vector_sort(labels, compare_keys);
    return NULL;
}

typedef VECTOR(struct checked_upload) checked_vector;

static void checked_vector_deinit(checked_vector *uploads)
{
    vector_for_each(upload, uploads) {
        vector_deinit(&upload->labels);
        vector_deinit(&upload->columns);
    }
    vector_deinit(uploads);
}

static struct error *check_upload(const struct store *store, const struct upload *upload,
                                  struct checked_upload *checked)
{
    if (upload->time < 0)
        return error_create(ERROR_USAGE, "the upload's time is before 1970");
    /* It would outlast the retention, and push the present out of a full store. */
    if (upload->time >
        (store->operations->takes_any_time ? STORE_LATEST_TIME : clock_wall() + 86400 * SECOND))
        return error_create(
            ERROR_USAGE,
            "the upload's time, %s, is more than a day ahead; check the sender's clock",
            format_time(upload->time).text);
    if (upload->idempotency_key && strlen(upload->idempotency_key) > STORE_MAX_VALUE)
        return error_create(ERROR_USAGE, "the idempotency key is longer than %d bytes",
                            STORE_MAX_VALUE);
    checked->profile = upload->profile;
    checked->given_up = upload->given_up;
    checked->timeline = upload->timeline;
    checked->time = upload->time;
    checked->idempotency_key = upload->idempotency_key;
    TRY(choose_labels(upload, &checked->labels));
    return columns_choose(upload->profile, &checked->columns);
}

struct error *store_add_all(struct store *store, const struct upload *uploads, size_t count)
{
    CLEANUP(checked_vector_deinit) checked_vector checked = {0};
    vector_resize(&checked, count);
    for (size_t i = 0; i < count; i++) {
        TRY(check_upload(store, &uploads[i], &checked.items[i]));
        checked.items[i].next = i + 1 < count ? &checked.items[i + 1] : NULL;
    }
    return count ? store->operations->add(store, checked.items) : NULL;
}

struct error *store_add(struct store *store, const struct upload *upload)
{
    return store_add_all(store, upload, 1);
}

struct error *store_merge(struct store *store, const struct store_query *query,
                          struct profile *result)
{
    return store->operations->merge(store, query, result);
}

struct error *store_borrow(struct store *store, const struct store_query *query,
                           struct store_loan *loan)
{
    return store->operations->lend ? store->operations->lend(store, query, loan)
                                   : store_merge(store, query, &loan->profile);
}

void store_loan_deinit(struct store_loan *loan)
{
    if (!loan->is_lent)
        profile_deinit(&loan->profile);
    *loan = (struct store_loan){0};
}

static struct error *list_weighed(struct store *store, const struct store_query *query,
                                  int64_t step, struct series_list *list)
{
    size_t first = list->series.count;
    TRY(store->operations->list(store, query, step, list));
    if (list->series.count > first)
        levels_weigh(list->series.items + first, list->series.count - first);
    return NULL;
}

struct error *store_list(struct store *store, const struct store_query *query,
                         struct series_list *list)
{
    return list_weighed(store, query, 0, list);
}

struct error *store_list_steps(struct store *store, const struct store_query *query, int64_t step,
                               struct series_list *list)
{
    if (step <= 0)
        return error_create(ERROR_USAGE, "the step must be longer than 0");
    if (query->from < 0)
        return error_create(ERROR_USAGE, "the range starts before 1970");
    return list_weighed(store, query, step, list);
}

struct error *store_outline(struct store *store, struct store_outline *outline)
{
    return store->operations->outline(store, outline);
}

void store_close(struct store *store)
{
    store->operations->close(store);
}
