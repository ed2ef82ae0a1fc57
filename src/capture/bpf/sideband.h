/*
 * Follows fork, exec, mmap and exit through perf's side-band records. Watching a thread covers all
 * that it starts later, and nothing else on the machine.
 */
#pragma once

#include "capture/bpf/perf_event.h"
#include "capture/sampler.h"

struct sideband_ring {
    uint32_t cpu;
    int fd; /* readable once a quarter is full */
    struct perf_event_mmap_page *page;
};

struct sideband {
    VECTOR(struct sideband_ring) rings;
    size_t ring_size;
    fd_vector watches;
    VECTOR(struct process_event) pending; /* by time; each owns its strings */
    size_t delivered;
};

/* A sideband that is `{0}`, or whose init failed, can be deinited too. */
MUST_USE struct error *sideband_init(struct sideband *sideband, const u32_vector *cpus);
void sideband_deinit(struct sideband *sideband);

/*
 * Watches every thread of a process. That takes a descriptor for each thread on each CPU; when too
 * many are in use the error is ERROR_TOO_LARGE.
 */
MUST_USE struct error *sideband_watch(struct sideband *sideband, int proc, uint32_t pid);
MUST_USE struct error *sideband_watch_machine(struct sideband *sideband);

/* Moves the kernel's records into the queue. */
void sideband_collect(struct sideband *sideband);
/* Hands the sink the queued events up to and including `time`. */
void sideband_deliver(struct sideband *sideband, int64_t time, const struct sampler_sink *sink);
