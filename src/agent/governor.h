/*
 * Measures what the agent costs, in CPU and in memory, and holds it to its limits by changing the
 * recorder's rate. It says what it does on standard error, but never in a flood.
 */
#pragma once

#include "agent/budget.h"
#include "recorder/recorder.h"

#define GOVERNOR_LEAST_MEMORY MiB(64)

struct governor_options {
    double max_overhead; /* a share of the CPU that is watched */
    size_t max_memory;
    /* A server runs in this process. Its CPU is left out, and its memory never stops sampling. */
    bool shares_process;
    const char *cgroup; /* borrowed; the one that is watched, or NULL for ours */
    bool watches_all;   /* every process in our PID namespace, rather than a command */
};

struct own_thread {
    uint32_t id;
    int64_t cpu; /* as last read */
};

struct governor {
    struct governor_options options;
    struct budget budget;
    double cpus;                       /* that are watched */
    VECTOR(struct own_thread) threads; /* only if the process is shared */

    int64_t reviewed_at, cost_then;
    uint64_t backlog_then;
    int reviews;
    int memory_failures; /* in a row */
    uint64_t slowdowns;  /* from the full rate */
};

/* Call it once the agent's threads run, and before any others do. */
void governor_init(struct governor *governor, const struct governor_options *options,
                   int64_t period);
void governor_deinit(struct governor *governor);

/* The CPU time of the agent's threads. */
int64_t governor_cpu(struct governor *governor);
/* Resident memory, and what the kernel holds for us. */
size_t governor_memory(const struct recorder_counts *counts);
/*
 * Judges the time since the last review. Returns false, having said why, if sampling must stop.
 * `backlog` is the number of profiles that wait from earlier intervals.
 */
bool governor_review(struct governor *governor, struct recorder *recorder, uint64_t backlog);
