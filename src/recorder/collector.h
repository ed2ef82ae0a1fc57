/* The sampler's sink: unwinds each snapshot into the tally. For one thread at a time. */
#pragma once

#include "recorder/labelling.h"
#include "recorder/listener.h"
#include "recorder/recorder.h"
#include "recorder/tally.h"
#include "runtimes/tracer.h"

struct collector {
    struct recorder_options options;
    struct process_table processes;
    struct cohort_table cohorts;
    struct labelling labelling;
    struct listener listener;
    struct context_labeller contexts;
    struct tally tally;
    struct recorder_counts counts;
    struct tracer tracer;
    /* While it is set, processes that are found wait for collector_read_postponed. */
    bool postpones;
    VECTOR(struct process_event) postponed;
};

/* Borrows `proc`. The collector must not move afterwards. */
struct sampler_sink collector_init(struct collector *collector,
                                   const struct recorder_options *options, int proc);
void collector_deinit(struct collector *collector);
void collector_read_postponed(struct collector *collector);
/* Counts the stack that was built in the tally, as `count` samples that ended at `time`. */
void collector_count(struct collector *collector, uint32_t task, uint64_t count, int64_t weight,
                     int64_t time);
/* Ends the window: gives up its tally, and says which profile each task belongs in. */
struct tally collector_take(struct collector *collector, const struct window *window,
                            struct division *division);
