/* What is known of stored profiles without reading their samples, and the answers made from it. */
#pragma once

#include "store/store.h"

struct digest {
    int64_t profiles;
    int64_t total;
    int64_t duration;   /* their sum */
    int64_t period;     /* the largest */
    int64_t first_seen; /* the earliest one's time */
    int64_t last_seen;
    int64_t end; /* the latest time plus duration */
};

typedef VECTOR(struct digest) digest_vector;

struct digest digest_of_one(int64_t time, int64_t total, int64_t duration, int64_t period);
/* `{0}` is the digest of no profiles. */
void digest_add(struct digest *sum, const struct digest *more);

/* What tells one series from another. */
struct series_name {
    const series_label_vector *labels;
    struct span type;
    struct span unit;
};

/*
 * Appends a series, with copies of its texts, that is not yet weighed. `parts` are in order of
 * time, and not empty. Unless `step` is 0 it gets points, and no part may cross `origin` plus a
 * multiple of that.
 */
void series_list_add(struct series_list *list, struct series_name name, const digest_vector *parts,
                     int64_t origin, int64_t step);

/*
 * Weighs the series, and gives the empty `result` the type, times and period of their merge. Their
 * profiles come to `sum`. `unit` is the one that their values must be brought to.
 */
MUST_USE struct error *series_list_describe(struct series_list *list, const struct digest *sum,
                                            const struct store_query *query, struct profile *result,
                                            const char **unit);
