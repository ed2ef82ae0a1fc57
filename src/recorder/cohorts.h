/*
 * A cohort is the processes that have the same labels. It gets a profile for each window and
 * language, which lasts for as much of the window as it had a process.
 *
 * A process that shows no runtime may be about to load one, or be the script that starts it. So
 * until it has proved itself, its samples are LANGUAGE_UNDECIDED, and take their cohort's language.
 *
 * Processes that wait for a ruling (judge.h) are in a provisional cohort, which has their facts
 * for labels. Its profiles are held until the ruling names the cohort that they belong to.
 *
 * All of this needs the recorder's lock. Times are on the monotonic clock.
 */
#pragma once

#include "base/clock.h"
#include "recorder/builds.h"
#include "recorder/judge.h"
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

/* A profile that is yet to be filled with the samples of some tasks, or to get its labels. */
struct portion {
    struct service_profile entry;
    bool has_samples;
    struct cohort *undecided; /* if its labels are not yet known; then these will decide them: */
    uint32_t language;
    struct build_id build;
};

typedef VECTOR(struct portion) portion_vector;

struct cohort {
    uint32_t id; /* never 0 */
    struct strbuf labels;
    size_t users; /* counted by whoever holds on to it */

    int64_t created;
    struct presence window; /* of all its members together; `to` is 0 if it has had none */
    uint32_t language;      /* the best in the last window that showed one */
    bool is_sure;
    bool wants_build; /* it has no version */
    struct builds builds;
    portion_vector waiting;

    bool is_provisional;
    enum ruling ruling;       /* on a provisional one, for this window */
    struct cohort *successor; /* with RULING_KEEP */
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

struct division {
    portion_vector portions;
    u32_vector by_task; /* indexes of `portions`, or UINT32_MAX; empty if there are no cohorts */
};

const char *language_name(uint32_t language);

void cohort_table_deinit(struct cohort_table *table);
/* Finds it, or adds it. `found` yields to `given`. Without users, it lasts out the window. */
struct cohort *cohort_table_find(struct cohort_table *table, struct span given, struct span found);
struct cohort *cohort_table_find_provisional(struct cohort_table *table, struct span given,
                                             struct span facts);
/* Call it for each member when that leaves, and at the end of each window. */
void cohort_note(struct cohort *cohort, struct presence presence);

/* Gets this window's ruling on each provisional cohort. Call it just before dividing. */
void cohort_table_judge(struct cohort_table *table, const struct window *window,
                        struct judge *judge, struct span given);
/* Ends the window. `division` must be `{0}`. */
void cohort_table_divide(struct cohort_table *table, const struct window *window,
                         const struct tally *tally, struct division *division);
/* Takes the division, once it is filled, and appends the profiles that need not wait. */
void cohort_table_collect(struct cohort_table *table, struct division *division,
                          service_profile_vector *profiles);
