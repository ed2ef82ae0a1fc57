/*
 * Tries a sampler for real. That happens in a process of its own, so a seccomp filter that kills or
 * a call that hangs is only a result. Call these before any thread is started.
 */
#pragma once

#include "base/strbuf.h"
#include "profile/profile.h"

struct trial_result {
    char fault[1024]; /* empty if the sampler worked */
    bool was_killed;
    uint64_t stacks;
    uint64_t truncated;
    uint64_t kernel_frames, named_kernel_frames;
    uint64_t runtime_frames;
};

struct trial {
    struct trial_result result;
    struct strbuf messages; /* the lines that a recording would have printed */
};

void trial_deinit(struct trial *trial);
/* With a `pid`, takes one stack of each of its threads. With 0, samples a busy child of our own. */
void trial_run(const char *sampler, int64_t frequency, uint32_t pid, struct trial *trial);

/* Standard error, kept in memory from `begin` to `end`. */
struct held_messages {
    int file, original;
};

struct held_messages held_messages_begin(void);
/* Appends the lines, without the program's name before each. */
void held_messages_end(struct held_messages *held, struct strbuf *lines);
