/* Gives a tally's addresses their names, which makes it profiles. For one thread at a time. */
#pragma once

#include "capture/sampler.h"
#include "recorder/name_cache.h"
#include "recorder/recorder.h"
#include "recorder/tally.h"

struct namer {
    /* Set these, and leave the rest zero. */
    struct sampler *sampler; /* borrowed */
    struct gauges gauges;
    int64_t epoch; /* see struct window */

    struct name_cache native;
    struct map kernel; /* ids in `kernel_names`, by address */
    struct interner kernel_names;
    int64_t kernel_since;
};

/* These two change the users of modules, so they need the recorder's lock. */
void namer_deinit(struct namer *namer);
/* Holds the modules that `tally` needs, and lets go of those that no process maps any more. */
void namer_prepare(struct namer *namer, const struct tally *tally);

/*
 * Optional, after the prepare and without the lock. It looks up native names a module at a time, so
 * that if memory is short no two modules' tables push each other out again and again.
 */
void namer_look_up(struct namer *namer, const struct tally *tally);

/*
 * Adds to a profile from gauges_begin_profile the samples of the tasks whose entry in `by_task` is
 * `wanted`, or all if that is NULL. Returns how many have a frame without a name.
 */
uint64_t namer_run(struct namer *namer, const struct tally *tally, const uint32_t *by_task,
                   uint32_t wanted, struct profile *profile);
