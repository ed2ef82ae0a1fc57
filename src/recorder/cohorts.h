/*
 * A cohort is the processes that have the same labels. It gets a profile for each window and
 * language, which lasts for as much of the window as it had a process.
 *
 * A process that shows no runtime may be about to load one, or be the script that starts it. So
 * until it has proved itself, its samples are LANGUAGE_UNDECIDED, and take their cohort's language.
 *
 * All of this needs the recorder's lock. Times are on the monotonic clock.
 */
#pragma once

#include "base/clock.h"
#include "recorder/recorder.h"
#include "recorder/tally.h"

/* At once. Beyond it, processes share the cohort of SERVICE_OTHER. */
#define MAX_COHORTS 1024
#define SERVICE_OTHER "[other]"
/* How long a new cohort's profiles may wait for a runtime to show itself. */
#define LANGUAGE_PATIENCE (2 * SECOND)

/* Where a cohort has several, the later speaks for it. */
enum language {
    LANGUAGE_UNDECIDED,
    LANGUAGE_NATIVE,
    LANGUAGE_RUST,
    LANGUAGE_GO,
    LANGUAGE_RUNTIME, /* plus the runtime's enum frame_kind */
};

/* What is known of one member. */
struct presence {
    int64_t from, to;
    uint32_t language; /* as far as it shows */
    bool is_sure;      /* of that language */
};

struct cohort {
    uint32_t id; /* never 0 */
    struct strbuf labels;
    size_t users; /* counted by whoever holds on to it */

    int64_t created;
    struct presence window; /* of all its members together; `to` is 0 if it has had none */
    uint32_t language;      /* the best in the last window that showed one */
    bool is_sure;
    service_profile_vector waiting; /* for their language */
};

/* `{0}` is an empty one. */
struct cohort_table {
    struct map by_labels;
    uint32_t last_id;
    uint32_t overflow; /* the id of the cohort for those that found no room; or 0 */
};

struct window {
    int64_t from, to;
    int64_t epoch; /* added to a time, gives it since the epoch */
    int64_t period;
    bool is_last;
};

/* A profile that is yet to be filled with the samples of some tasks. */
struct portion {
    struct service_profile entry;
    bool has_samples;
    struct cohort *undecided; /* if its language is not yet known */
};

struct division {
    VECTOR(struct portion) portions;
    u32_vector by_task; /* indexes of `portions`; empty if there are no cohorts */
};

void cohort_table_deinit(struct cohort_table *table);
/* Finds it, or adds it. `found` yields to `given`. Without users, it lasts out the window. */
struct cohort *cohort_table_find(struct cohort_table *table, struct span given, struct span found);
/* Call it for each member when that leaves, and at the end of each window. */
void cohort_note(struct cohort *cohort, struct presence presence);

/* Ends the window. `division` must be `{0}`. */
void cohort_table_divide(struct cohort_table *table, const struct window *window,
                         const struct tally *tally, struct division *division);
/* Takes the division, once it is filled, and appends the profiles that need not wait. */
void cohort_table_collect(struct cohort_table *table, struct division *division,
                          service_profile_vector *profiles);
