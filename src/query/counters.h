/* Merges a perf event together with the others that `top` needs for its ratios. */
#pragma once

#include "store/store.h"

/*
 * Follows store_borrow of `query`, and adds those types to the loan. The one that was asked for
 * stays the first, and the default. It does nothing unless that is an event.
 */
MUST_USE struct error *counters_add_to_loan(struct store *store, const struct store_query *query,
                                            struct store_loan *loan);
