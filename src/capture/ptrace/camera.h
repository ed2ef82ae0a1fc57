/* Takes the snapshots of threads that are not running: ones that we stopped, and blocked ones. */
#pragma once

#include "capture/ptrace/tasks.h"
#include "capture/stack_copy.h"
#include "capture/target_memory.h"

/* `{0}` is a new one. A snapshot points into it, until the next is taken. */
struct camera {
    struct stack_copy stacks;
    struct strbuf report;
    struct target_cache memory;
    uint64_t kernel_frame;
};

/* The thread is in one of our stops, and its `registers` have been read. */
void camera_take_stopped(struct camera *camera, const struct tasks *tasks, struct thread *thread,
                         struct snapshot *snapshot);
/* It is in that system call, and has no stack of its own: it execs, or exits. */
void camera_take_stackless(struct camera *camera, const struct tasks *tasks,
                           const struct thread *thread, int64_t call, struct snapshot *snapshot);
/* It is blocked in `call`. The snapshot is sound only if it has had no CPU by the time we return.
 */
void camera_take_waiting(struct camera *camera, const struct tasks *tasks, struct thread *thread,
                         const struct task_call *call, struct snapshot *snapshot);
/* Neither stops nor wakes it. */
MUST_USE struct error *camera_take_blocked(struct camera *camera, struct tasks *tasks,
                                           struct thread *thread, enum blocked_outcome *outcome,
                                           struct snapshot *snapshot);
