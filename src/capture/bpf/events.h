/* The user-space half of events.bpf.h: opens each event on each CPU. */
#pragma once

#include "capture/bpf/perf_event.h"
#include "capture/event_spec.h"

struct sampler_bpf;

struct open_event {
    size_t index; /* in the specs */
    int fd, link;
    struct perf_event_mmap_page *log; /* of a counter, where the kernel notes its throttling */
};

/* `{0}` has none. */
struct events {
    const struct event_specs *specs;
    struct sampler_bpf *program;
    VECTOR(struct open_event) open;
};

/* Before the program is loaded. `specs` may be NULL, and is borrowed. */
void events_configure(struct events *events, struct sampler_bpf *program,
                      const struct event_specs *specs);
/* They begin stopped. One that this machine lacks is ERROR_UNSUPPORTED, which names those it has.
 */
MUST_USE struct error *events_open(struct events *events, const u32_vector *cpus, int64_t period);
void events_deinit(struct events *events);

/* On stopping, it says which counters could not count all the time. */
void events_set_running(struct events *events, bool running);
/* An event without a period of its own is sampled about once in this time, at most. */
void events_set_period(struct events *events, int64_t period);

/* Whether the kernel would sample it for us. */
bool event_works(const struct event_spec *spec);
