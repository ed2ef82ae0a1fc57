/* What can be told of some listed series together, without reading their stacks. */
#pragma once

#include "analysis/selector.h"
#include "profile/measure.h"
#include "store/store.h"

#define LABEL_HOST "host"
#define LABEL_LANGUAGE "language"
#define LABEL_VERSION "version"

/* Adjacent series of a list, which it borrows. vector_for_each takes one. */
struct series_run {
    const struct series *items;
    size_t count;
};

typedef VECTOR(struct series_run) series_run_vector;

static inline struct series_run series_run_of(const struct series_list *list)
{
    return (struct series_run){list->series.items, list->series.count};
}

/* The value of that label, or "". */
const char *series_label(const struct series *series, const char *key);
/*
 * Sorts the list, and appends a run for each service, in order of name. Levels are weighed again,
 * as if each service had been listed alone.
 */
void series_list_split(struct series_list *list, series_run_vector *services);

/* These fill an empty vector, in order and without repeats. */
void series_run_keys(struct series_run run, text_vector *keys);
void series_run_types(struct series_run run, text_vector *types);
void series_run_values(struct series_run run, const char *key, text_vector *values);
/* Sorts the texts, and drops the repeats. */
void texts_make_distinct(text_vector *texts);
/* Writes an array of the first `limit`. */
void texts_add_json(const text_vector *texts, size_t limit, struct json_writer *json);

bool series_run_has_type(struct series_run run, const char *type);
int64_t series_run_last_seen(struct series_run run);
/* Lower for a type that says more about what a service costs; `cpu` is 0. */
size_t type_rank(const char *type);
/* The type of the lowest rank, and then name, among the series seen since then; or NULL. */
const char *series_run_main_type(struct series_run run, int64_t since);

/* The stored unit in which that type's series can be added. If there is none, it is ERROR_USAGE. */
MUST_USE struct error *series_run_unit(struct series_run run, const char *type, const char **unit);
/* It borrows both. */
struct measure measure_of_stored(const char *type, const char *unit);
/* `to` must be what `from` has in common with some unit. */
int64_t value_convert(int64_t value, const char *from, const char *to);
/*
 * The total that a merge would have of the series of that type which can be had in `unit`. Of some
 * of the series that were weighed together, it is their part of that total.
 */
int64_t series_run_total(struct series_run run, const char *type, const char *unit);
/* Whether the series counts in that total. */
bool series_is_in(const struct series *series, const char *type, const char *unit);

/* store_borrow, of only the series that also pass these matchers. */
MUST_USE struct error *series_merge_narrowed(struct store *store, const struct store_query *query,
                                             const struct matcher *matchers, size_t count,
                                             struct store_loan *result);
