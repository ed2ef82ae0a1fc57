/*
 * Which occurrences of a perf event on one CPU are sampled, and what each stands for. Plain
 * arithmetic, which BPF programs include.
 *
 * Occurrences are taken in blocks, and one of each block, at random, stands for it all. A block's
 * size depends only on what came before, so totals are unbiased. It is 1 while the event is rare,
 * and doubles each time that samples get another EVENT_BURST ahead of their rate.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum {
    EVENT_BURST = 32,
    EVENT_MOST_DOUBLINGS = 24,
    EVENT_SCALE_ONE = 1024,
    EVENT_SCALE_TIME = 250000000, /* nanoseconds over which a counter's share is judged */
};

/* Set by user space. */
struct event_rate {
    __u64 spacing;    /* the nanoseconds between samples, in the long run */
    __u32 least;      /* a block's size */
    __u32 is_counter; /* rather than a software event */
};

struct event_pace {
    __u64 paid_until; /* when the samples so far will be within their rate */
    __u64 size, left, chosen;
    __u64 turn; /* the last occurrence's thread and jiffy, as one number */

    __u64 enabled, running; /* a counter's times, when `scale` was last judged in full */
    __u64 scale;
};

/*
 * Counts one that has the turn of the last and is not to be sampled, which takes neither the clock
 * nor a search for its target. Any other is left to event_pace_take.
 */
static inline bool event_pace_skip(struct event_pace *pace, __u64 turn)
{
    if (pace->turn != turn || !pace->left || pace->left - 1 == pace->chosen)
        return false;
    pace->left--;
    return true;
}

/* How many occurrences this one stands for; 0 if it is not to be sampled. */
static inline __u64 event_pace_take(struct event_pace *pace, const struct event_rate *rate,
                                    __u64 now, __u32 random, __u64 turn)
{
    __u64 paid_until = pace->paid_until > now ? pace->paid_until : now;
    __u64 doublings = (paid_until - now) / (EVENT_BURST * rate->spacing);
    __u64 size = (__u64)rate->least
                 << (doublings < EVENT_MOST_DOUBLINGS ? doublings : EVENT_MOST_DOUBLINGS);
    /*
     * A block that a storm has left would hide the rare events after it. Within a turn only the
     * chosen one comes here, so to end a block then would lose it more often than the others.
     */
    if (!pace->left || (turn != pace->turn && size < pace->size / 2)) {
        pace->size = pace->left = size;
        pace->chosen = random % size;
        pace->paid_until = paid_until + rate->spacing;
    }
    pace->turn = turn;
    return --pace->left == pace->chosen ? pace->size : 0;
}

/* A counter that takes turns with others has counted for only `running` of the time `enabled`. */
static inline __u64 event_pace_scale(struct event_pace *pace, __u64 count, __u64 enabled,
                                     __u64 running)
{
    __u64 whole = enabled - pace->enabled;
    __u64 part = running - pace->running;
    if (whole >= EVENT_SCALE_TIME || !pace->enabled)
        pace->scale = part && part < whole ? whole * EVENT_SCALE_ONE / part : EVENT_SCALE_ONE;
    if (whole >= EVENT_SCALE_TIME) {
        pace->enabled = enabled;
        pace->running = running;
    }
    return (count * pace->scale + EVENT_SCALE_ONE / 2) / EVENT_SCALE_ONE;
}
