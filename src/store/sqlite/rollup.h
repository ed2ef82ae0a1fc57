/*
 * Roll-ups: the sums of a series' profiles over aligned spans of time, one for each dictionary.
 *
 * The one invariant: a span's roll-ups hold exactly the series' profiles in it. Whoever adds or
 * deletes a profile drops the roll-ups over it in the same transaction. Any span may lack them, at
 * a cost in speed alone.
 */
#pragma once

#include "base/clock.h"
#include "store/sqlite/blob.h"
#include "store/sqlite/dictionary_cache.h"

/*
 * Every period stores the service's stacks again, and a query reads each period that it touches. It
 * is also the longest span.
 */
#define DICTIONARY_PERIOD (SECOND * 60 * 60 * 24 * 28)

struct due_series {
    int64_t id;
    int64_t time; /* of its latest upload: more are likely to land near it */
};

/* Keeps track of which series to roll up. It belongs to the writer. `{0}` is a new one. */
struct roller {
    struct map uploads; /* by series, how many since it was last due */
    VECTOR(struct due_series) due;
};

void roller_deinit(struct roller *roller);

/* Call it in each transaction that adds a profile. */
MUST_USE struct error *roller_note_profile(struct roller *roller, struct database *database,
                                           int64_t series, int64_t time);
/*
 * Does a bounded amount of work for each series that is due, in a transaction of its own. A failure
 * loses nothing, so it is only logged. Spans that start before `horizon` are left alone: they are
 * about to lose profiles.
 */
void roller_run(struct roller *roller, struct database *database, struct dictionary_cache *cache,
                struct packer *packer, int64_t horizon);
