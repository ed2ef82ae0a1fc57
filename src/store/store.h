/*
 * Where profiles are kept. Every function but store_close may be called from many threads at once.
 *
 * A series is one sample type of one set of labels. An upload adds a profile, at one instant, to a
 * series for each of its types. Its stacks, values and sample labels are kept whole; its comments
 * and the times of its single samples are not kept.
 */
#pragma once

#include "profile/profile.h"
#include "profile/recorded.h"

#define LABEL_SERVICE "service"
/* The year 2200. A range must be able to end after any profile, and times stop in 2262. */
#define STORE_LATEST_TIME INT64_C(7258118400000000000)

enum {
    STORE_MAX_LABELS = 64,
    STORE_MAX_TYPES = 64,
    STORE_MAX_SAMPLES_WITH_IDS = 2000000, /* distinct ones, in a merge from disk that keeps ids */
    STORE_MAX_NAME = 128,                 /* bytes in a label's key, a type's name or a unit */
    STORE_MAX_VALUE = 1024,               /* bytes in a label's value or an idempotency key */
};

struct selector;
struct store;

struct series_label {
    const char *key;
    const char *value;
};

typedef VECTOR(struct series_label) series_label_vector;

struct upload {
    const struct profile *profile;
    /* LABEL_SERVICE is required. A repeated key takes its last value; an empty value is none. */
    const struct series_label *labels;
    size_t label_count;
    int64_t time;
    /* Or NULL. A service's later uploads with the same key succeed and store nothing. */
    const char *idempotency_key;
    /* Or NULL. `profile` again, to spare the store a copy: it may leave it empty, even in failing.
     */
    struct profile *given_up;
    /* Or NULL. The same samples with their times, likewise given up. See `keeps_times`. */
    struct profile *timeline;
};

/* The profiles with `from <= time < to`, of the series that match. */
struct store_query {
    const struct selector *selector; /* NULL matches all */
    const char *type;                /* NULL matches all, except in store_merge */
    int64_t from;
    int64_t to;
    /* Merge without trace and span ids. If samples have any, only this keeps a long range quick. */
    bool drops_ids;
    /* Or NULL. With ids, merge only the samples whose labels match: there may be very many. */
    const struct selector *where;
    /*
     * For store_borrow, from a store for files: if the query selects one upload, and that has
     * times, lend it whole, with every type and label, and `type` as its default. Several are
     * ERROR_USAGE.
     */
    bool keeps_times;
    bool for_rate; /* the merge's duration is that of series_rate_divisor */
    /* Steps start at multiples of their length, and not at `from`; so the first may be partial. */
    bool aligns_steps;
    /*
     * Unless it is empty: only the profiles that have a sample with one of these trace or span ids,
     * and in a merge only those samples. A store must make this quick over any range.
     */
    text_vector ids;
};

/* What one series holds within one step of a range. */
struct series_point {
    int64_t time;     /* the step's start */
    int64_t value;    /* an amount's sum; or a level's mean times its weight in the step, rounded */
    int64_t total;    /* the plain sum, also for a level */
    int64_t profiles; /* at least 1 */
    int64_t duration; /* the sum of theirs */
};

/* What one series holds within a query's range. */
struct series {
    const struct series_label *labels; /* sorted by key */
    size_t label_count;
    const char *type;
    const char *unit;
    int64_t profiles; /* at least 1 */
    int64_t total;    /* the plain sum, also for a level */
    int64_t duration; /* how long it was recorded for: the sum of its profiles' durations */
    int64_t first_seen;
    int64_t last_seen;
    double weight; /* of a level's mean among the series listed with it (levels.h); else 1 */
    /* From store_list_steps alone: the steps that have a profile, in order of time. */
    struct series_point *points;
    size_t point_count;
    int64_t step;
};

/* `{0}` is an empty one. */
struct series_list {
    VECTOR(struct series) series;
    struct arena arena;
};

struct default_type {
    const char *service;
    const char *type;
    bool has_times; /* which `keeps_times` would give */
};

/* What can be said at once of all that a store holds. `{0}` is an empty one. */
struct store_outline {
    bool has_profiles;
    int64_t first_seen;
    int64_t last_seen;
    /* Of each service's last upload, if this kind of store keeps that. They last as long as it. */
    VECTOR(struct default_type) default_types;
};

void store_outline_deinit(struct store_outline *outline);
void series_list_deinit(struct series_list *list);
/* The value of that label, or "". */
const char *series_label_value(const struct series_label *labels, size_t count, const char *key);

/* Whether a selector on sample labels needs what `drops_ids` drops. Takes NULL, and bad ones. */
bool store_filter_needs_ids(const char *where);

/* Says whether an upload could carry these labels, so that a fault is found before the work. */
MUST_USE struct error *store_check_labels(const struct series_label *labels, size_t count);

/*
 * Returns once the upload is durable. A failure stores none of it: ERROR_SYSTEM may pass on a
 * retry, and other kinds are the upload's fault.
 */
MUST_USE struct error *store_add(struct store *store, const struct upload *upload);
/* The same for several uploads, of which all are stored or none. */
MUST_USE struct error *store_add_all(struct store *store, const struct upload *uploads,
                                     size_t count);

/*
 * Merges what the query selects into `result`, which must be empty, and gives it that one type even
 * if nothing is selected. Amounts add up. Levels are averaged and added, as levels.h says.
 * It sees each upload whole or not at all, and holds none up.
 */
MUST_USE struct error *store_merge(struct store *store, const struct store_query *query,
                                   struct profile *result);

/* A merge that is only to be read, and not after the store is closed. `{0}` is an empty one. */
struct store_loan {
    struct profile profile;
    bool is_lent; /* its tables are the store's */
};

/* The same as store_merge, but without a copy where the store holds the answer as it is. */
MUST_USE struct error *store_borrow(struct store *store, const struct store_query *query,
                                    struct store_loan *loan);
void store_loan_deinit(struct store_loan *loan);

/* Appends the series that have a profile in the range, in no particular order. */
MUST_USE struct error *store_list(struct store *store, const struct store_query *query,
                                  struct series_list *list);
/* The same, with each series' points. `step` must be positive, and `from` not negative. */
MUST_USE struct error *store_list_steps(struct store *store, const struct store_query *query,
                                        int64_t step, struct series_list *list);

/* `outline` must be empty. */
MUST_USE struct error *store_outline(struct store *store, struct store_outline *outline);

void store_close(struct store *store);
DEFINE_POINTER_CLEANUP(struct store, store_close)
