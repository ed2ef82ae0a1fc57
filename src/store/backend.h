/*
 * What a kind of store implements. To add one: make a folder, put a `struct store` first in its own
 * struct, point that at a const table of these operations, and give it an open function. Checking
 * an upload and choosing its columns happen before it gets here, so all stores agree on those.
 */
#pragma once

#include "store/columns.h"
#include "store/store.h"

/* An upload that is within every limit. */
struct checked_upload {
    const struct profile *profile;
    series_label_vector labels; /* sorted by key; no repeats, no empty values */
    column_vector columns;
    int64_t time;
    const char *idempotency_key;
    struct profile *given_up, *timeline;
    const struct checked_upload *next; /* to be stored with this one or not at all; or NULL */
};

/* Each keeps the promises of the function in store.h with its name. */
struct store_operations {
    struct error *(*add)(struct store *store, const struct checked_upload *upload);
    struct error *(*merge)(struct store *store, const struct store_query *query,
                           struct profile *result);
    /* For store_borrow; NULL if it has nothing to lend. */
    struct error *(*lend)(struct store *store, const struct store_query *query,
                          struct store_loan *loan);
    /* A step of 0 asks for no points. The caller weighs the levels. */
    struct error *(*list)(struct store *store, const struct store_query *query, int64_t step,
                          struct series_list *list);
    struct error *(*outline)(struct store *store, struct store_outline *outline);
    void (*close)(struct store *store);
    bool takes_any_time; /* it drops nothing, so a time far ahead can do no harm */
};

struct store {
    const struct store_operations *operations;
};

/* The start of the query's first step. A step of 0 gives `from`. */
static inline int64_t store_query_origin(const struct store_query *query, int64_t step)
{
    return query->from - (step && query->aligns_steps ? query->from % step : 0);
}

/* Whether the query's selector takes a series with these labels. */
MUST_USE struct error *store_query_match(const struct store_query *query,
                                         const struct series_label *labels, size_t count,
                                         bool *matches);
