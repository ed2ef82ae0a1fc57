/* An upload's samples with their times, which the memory store keeps beside their sums. */
#pragma once

#include "store/backend.h"

/*
 * Fills the empty `timeline`, with every type in the unit in which it is stored. Leaves it empty if
 * the upload has no times.
 */
void kept_timeline_take(const struct checked_upload *upload, struct profile *timeline);
/* Lends it, with `type` as its default. False if it has no such type. */
bool kept_timeline_lend(const struct profile *timeline, const char *type, struct store_loan *loan);
