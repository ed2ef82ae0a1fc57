/* Finding a trace or a span in a store, for someone who may know nothing but its id. */
#pragma once

#include "analysis/span_choice.h"
#include "query/question.h"

/*
 * Sets `first` and `last` to the times of the profiles, of any type, that the query selects. It has
 * the choice's id. If none has the query's type, the error is an ERROR_NOT_FOUND that says where
 * the id is instead, or why it may be nowhere.
 */
MUST_USE struct error *id_search(const struct question *question, const struct span_choice *choice,
                                 const struct store_query *query, int64_t *first, int64_t *last);
