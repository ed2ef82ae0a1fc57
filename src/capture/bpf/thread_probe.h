/*
 * Snapshots of threads that are off the CPU, which no tick can give. The thread is neither stopped
 * nor woken: a BPF program reads its registers, we read its memory, and the program then confirms
 * that it has not run in between.
 */
#pragma once

#include "capture/sampler.h"
#include "capture/wait_call.h"

struct thread_probe;

/* `namespace` is the inode number of our PID namespace. */
MUST_USE struct error *thread_probe_create(uint32_t namespace, struct thread_probe **probe);
void thread_probe_destroy(struct thread_probe *probe);

struct probed_thread {
    uint32_t pid, tid;
    int32_t goroutine_slot;
    const struct walker_setup *walker; /* or NULL */
    struct context_setup context;
};

/* If the outcome is BLOCKED_TAKEN, `snapshot` is valid until the next call. */
MUST_USE struct error *thread_probe_snapshot(struct thread_probe *probe,
                                             const struct probed_thread *thread,
                                             enum blocked_outcome *outcome,
                                             struct snapshot *snapshot);
/* The system call that the thread of that snapshot is in. */
struct wait_call thread_probe_call(const struct thread_probe *probe);
