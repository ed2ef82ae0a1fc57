/*
 * One stack of every thread of some processes. None is stopped, so the stacks are not of one
 * instant; each is of one instant of its own thread.
 */
#pragma once

#include "capture/snapshot.h"
#include "recorder/recorder.h"

struct dumped_thread {
    uint32_t tid;
    char name[TASK_NAME_SIZE];
    enum thread_state state;
    char *fault; /* why it has no stack; NULL if it has one, or had exited before we came */
};

struct dumped_process {
    uint32_t pid, parent;
    struct strbuf command; /* see procfs_add_command_line */
    VECTOR(struct dumped_thread) threads;
};

/* `{0}` is an empty one. */
struct dump {
    VECTOR(struct dumped_process) processes; /* each is followed by its descendants */
    struct profile profile;                  /* a sample a thread, with a `tid` label */
    struct recorder_counts counts;
    int64_t time; /* since the epoch */
};

void dump_deinit(struct dump *dump);
/* Uses `sampler`, `frequency`, `children` and `interpreter_frames` of the options. */
MUST_USE struct error *dump_take(const struct recorder_options *options, const u32_vector *pids,
                                 struct dump *dump);
