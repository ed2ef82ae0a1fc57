/*
 * How long snapshots may wait to be unwound. Names of generated code are read from the live
 * process, so waiting can lose them. But each waking finds the caches cold, and at 99 Hz costs more
 * than the samples that it handles.
 *
 * A recording is short, and wants every name. A thrifty recorder hurries only for a runtime that is
 * starting, or for as long as waiting does lose names.
 */
#pragma once

#include "base/clock.h"

/* `{0}` is a new one. */
struct haste {
    bool is_thrifty;
    int64_t settled_at; /* see haste_should_settle */
    /* These are for a thrifty one. */
    int64_t late_at, wait_then; /* the last lateness that it saw, and the wait that it chose then */
};

/* When each last happened, or 0. See `struct trace` for the first two. */
struct haste_signs {
    int64_t late_at, learnt_at;
    int64_t runtime_begun_at;
};

int64_t haste_choose_wait(struct haste *haste, struct haste_signs signs, int64_t now);
/*
 * Whether to count now what has passed of waits that have not ended. Those that end with their
 * process would otherwise be read too late for their frames. An agent does so in each interval.
 */
bool haste_should_settle(struct haste *haste, int64_t runtime_begun_at, int64_t now);
