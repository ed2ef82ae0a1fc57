/*
 * The user-space half of waits.bpf.h. That reports a wait when it ends, so this counts what has
 * passed of those that have not, and takes it off when they do.
 */
#pragma once

#include "base/map.h"
#include "capture/bpf/perf_event.h"
#include "capture/bpf/wire.h"
#include "capture/sampler.h"

struct sampler_bpf;

/* `{0}` is one that is not in use. */
struct waits {
    struct sampler_bpf *program; /* borrowed */
    struct bpf_link *switches, *wakings, *listing;
    fd_vector nudgers;
    VECTOR(void *) nudger_pages;
    int64_t started, stopped; /* or 0 */
    int64_t settled_at;
    /* How far each thread's wait has been counted, as of the last two settlings. */
    struct map counted, counted_before;
    int64_t listed_at, listed_before; /* when those were; or earlier, if a listing failed */
};

/* Reads a thread that is off the CPU. The snapshot is valid until the next call. */
struct waits_reader {
    void *context;
    void (*drain)(void *context);
    MUST_USE struct error *(*read)(void *context, uint32_t pid, uint32_t tid,
                                   enum blocked_outcome *outcome, struct snapshot *snapshot,
                                   struct wait_call *call);
};

/* Before the program is loaded; whether or not waits are wanted. */
void waits_configure(struct sampler_bpf *program, const struct sampler_options *options);
MUST_USE struct error *waits_attach(struct waits *waits, struct sampler_bpf *program,
                                    const u32_vector *cpus);
void waits_deinit(struct waits *waits);

/* 0 stops it for good. These do nothing unless it is attached. */
void waits_set_period(struct waits *waits, int64_t period);
/* Gives the snapshot of a wait its time and weight. False if none of it is left to count. */
bool waits_weigh(const struct waits *waits, const struct wire_wait *wait,
                 struct snapshot *snapshot);
/* See `settle` of struct sampler_type. */
void waits_settle(struct waits *waits, const struct sampler_options *options,
                  const struct waits_reader *reader, bool is_last);
