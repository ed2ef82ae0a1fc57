/*
 * The sample labels that name one trace or span. Nearly every value is new, so sums that keep them
 * are hardly smaller than their parts.
 */
#pragma once

#include "profile/profile.h"

bool is_span_id_key(struct span key);
/* Whether one of the label set's trace and span ids is among `ids`, as span_id_equal has it. */
bool labels_have_id(const struct profile *profile, uint32_t label_set, const text_vector *ids);

/*
 * The id in `into` of a label set of `from`, without its trace and span ids. The two may be one
 * profile.
 */
uint32_t labels_without_ids(struct profile *into, const struct profile *from, uint32_t label_set);
