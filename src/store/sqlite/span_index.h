/*
 * Which uploads have a trace or span id, without reading them.
 *
 * Ids are random, so an index sorted by id would have a page rewritten for each one. Instead an
 * upload appends a list of its ids' hashes. When enough lists have gathered they become a run,
 * which is split by hash into pages. A search reads the lists, and one page of each run.
 */
#pragma once

#include "store/sqlite/dictionary_cache.h"
#include "store/sqlite/parts.h"

/* Call it in the transaction that adds the profile. */
MUST_USE struct error *span_index_add(struct database *database, const struct profile *profile,
                                      int64_t time, int64_t dictionary);

struct found_part {
    int64_t series;
    struct part part;
};

typedef VECTOR(struct found_part) found_vector;

/*
 * Fills an empty `found` with the profiles in the query's range, of any series, that have a sample
 * with one of its ids. They are sorted by series, and then by time.
 */
MUST_USE struct error *span_index_find(struct database *database, struct dictionary_cache *cache,
                                       const struct store_query *query, found_vector *found);
/* Appends those of one series. */
void found_parts_of(const found_vector *found, int64_t series, part_vector *parts);
