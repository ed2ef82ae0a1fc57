/*
 * The sample labels that name one trace or span. Nearly every value is new, so sums that keep them
 * are hardly smaller than their parts.
 */
#pragma once

#include "profile/profile.h"

bool is_span_id_key(struct span key);

/*
 * The id in `into` of a label set of `from`, without its trace and span ids. The two may be one
 * profile.
 */
uint32_t labels_without_ids(struct profile *into, const struct profile *from, uint32_t label_set);
