/*
 * Finds the channels of the shims in targets, keeps up their leases, and has them read; see shim.h.
 * A command's processes bring theirs to the door. Any others are searched for, in the processes
 * that have mapped a file with a shim in it.
 *
 * All of this needs the recorder's lock. Only listener_apply may be called from the sampler's sink.
 */
#pragma once

#include "capture/shim/door.h"
#include "capture/snapshot.h"
#include "recorder/shim.h"

enum {
    MAX_SHIMS = 512,
};

/* Set `collector`, and leave the rest zero. */
struct listener {
    struct collector *collector;
    int64_t started; /* 0 while it does not listen */
    int64_t polled_at;
    int64_t period;    /* the sampler's, if that has been changed; reading slows with it */
    int64_t allowance; /* bytes of records that may be read */
    struct door *door;
    uint32_t command;
    VECTOR(struct arrival) arrivals;
    VECTOR(struct shim) shims;
    struct shim_usage usage;
};

void listener_deinit(struct listener *listener);
/* Opens the door, if one was advertised. */
void listener_expect_command(struct listener *listener, uint32_t pid);

/* Does nothing unless the recorder's options ask for it. */
void listener_start(struct listener *listener, int64_t time);
/* Call it at least once a second. */
void listener_poll(struct listener *listener);
/* Call it just before the tally is taken, for a window that ends at `time`. */
void listener_settle(struct listener *listener, int64_t time);
void listener_stop(struct listener *listener, int64_t time);
/* Call it before the event is applied to the processes. */
void listener_apply(struct listener *listener, const struct process_event *event);
