/*
 * Turns the marker library's records (marker_records.h), which may be any bytes at all, into
 * markers and stretches of time in regions.
 *
 * Whatever the bytes, a lane's stretches never overlap, and lie between `from` and `until`; and it
 * is never said to have lost more calls than there have been nanoseconds.
 */
#pragma once

#include "base/strbuf.h"
#include "capture/gauge.h"
#include "capture/shim/marker_records.h"

/* One lane, as far as it has been read. `{0}` is one that has never been used. */
struct marker_thread {
    bool is_unknown; /* set it if the lane has a past that is none of our business */
    struct marker_state state;
    struct strbuf names; /* as they follow a state */
    uint32_t depth;
    uint16_t starts[MARKER_MAX_DEPTH + 1];
    int64_t counted_until;
    uint64_t lost;

    /* These are lowered as things change, so that a sink may keep what it has worked out. */
    uint32_t unchanged_depth;
    bool is_same_thread;
};

/* It happened in the thread's open regions, unless it was lost. */
struct marker_event {
    enum gauge gauge;
    bool is_lost;
    struct span name; /* of a marker that was not lost */
    int64_t time;     /* when it ended */
    int64_t weight;
};

struct marker_reader {
    void (*sink)(void *context, struct marker_thread *thread, const struct marker_event *event);
    void *context;
    int64_t from, until;           /* what lies outside is left out */
    int64_t now;                   /* a later time is damage */
    int64_t clock_offset, granted; /* see channel.h */

    /* These are added to. */
    uint64_t markers, regions;
    uint64_t lost;    /* calls */
    uint64_t damaged; /* runs of records, and states */
};

void marker_thread_deinit(struct marker_thread *thread);
struct span marker_thread_region(const struct marker_thread *thread, uint32_t depth);

void marker_reader_read(struct marker_reader *reader, struct marker_thread *thread,
                        struct span records);
/* Takes the lane's state, which was copied before the records that have been read since. */
void marker_reader_catch_up(struct marker_reader *reader, struct marker_thread *thread,
                            struct span state);
/* Counts the open regions up to `time`. */
void marker_reader_settle(struct marker_reader *reader, struct marker_thread *thread, int64_t time);
