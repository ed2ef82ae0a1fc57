/*
 * Roll-ups: the sums of a series' profiles over aligned spans of time.
 *
 * The one invariant: a roll-up holds exactly the series' profiles in its span. Whoever adds or
 * deletes a profile drops the roll-ups over it in the same transaction. Any may be missing, at a
 * cost in speed alone.
 */
#pragma once

#include "store/sqlite/database.h"

/* Call it in each transaction that deletes profiles, which must all be earlier than `time`. */
MUST_USE struct error *rollups_drop_before(struct database *database, int64_t time);
