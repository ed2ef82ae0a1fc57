/* Gives a tally's addresses their names, which makes it profiles. For one thread at a time. */
#pragma once

#include "capture/sampler.h"
#include "recorder/recorder.h"
#include "recorder/tally.h"

struct namer {
    struct sampler *sampler; /* borrowed; set it, and leave the rest zero */
    struct map symbolizers;  /* by module; each counts as a user of it */
};

/* These two change the users of modules, so they need the recorder's lock. */
void namer_deinit(struct namer *namer);
/* Holds the modules that `tally` needs, and lets go of those that no process maps any more. */
void namer_prepare(struct namer *namer, const struct tally *tally);

/* Appends a profile for each service. Returns how many samples have a frame without a name. */
uint64_t namer_run(struct namer *namer, const struct tally *tally, int64_t period,
                   service_profile_vector *profiles);
/* Appends an empty profile with the types of a recording. */
struct profile *service_profiles_add(service_profile_vector *profiles, const char *service,
                                     int64_t period);
