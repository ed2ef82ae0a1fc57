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
 * Appends a series, with copies of its texts, and returns it. `parts` are in order of time, and not
 * empty. Unless `step` is 0 it gets points, and no part may cross `from` plus a multiple of that.
 */
struct series series_list_add(struct series_list *list, struct series_name name,
                              const digest_vector *parts, int64_t from, int64_t step);

/*
 * Gives the empty `result` the type, times and period of a merge of these series, whose profiles
 * come to `sum`. `unit` is the one that their values must be brought to.
 */
MUST_USE struct error *series_list_describe(const struct series_list *list,
                                            const struct digest *sum,
                                            const struct store_query *query, struct profile *result,
                                            const char **unit);
