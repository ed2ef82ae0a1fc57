/*
 * Puts each sampled process in its cohort, or leaves it out: gathers its facts, at most once for
 * each program that it runs, and asks the judge. All of this needs the recorder's lock.
 */
#pragma once

#include "recorder/processes.h"

/* Set the three pointers, and leave the rest zero. */
struct labelling {
    const struct recorder_options *options;
    struct process_table *processes;
    struct cohort_table *cohorts;
    struct map places; /* struct strbuf, by a snapshot's `cgroups` or a hash of the paths */
    uint64_t revision; /* the judge's, at the end of the last window */
};

void labelling_deinit(struct labelling *labelling);

/*
 * Fills in the task's cohort, language and build; false if the process is excluded. For samples
 * that were lost, the snapshot has only a time and a weight.
 */
bool labelling_take(struct labelling *labelling, struct process *process,
                    const struct snapshot *snapshot, struct tally *tally, struct task *task);
/* Applies the event, but keeps the files of excluded processes from being opened. */
void labelling_apply(struct labelling *labelling, const struct process_event *event);
/* Once a window is divided: asks again wherever the ruling may have changed. */
void labelling_review(struct labelling *labelling);
