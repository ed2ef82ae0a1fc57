/*
 * What the marker library puts in its channel (layout.h).
 *
 * A thread's state is kept in its lane whether or not anybody listens. It is also the first record
 * of each block, and the first after any call that went unrecorded. So a reader can begin anywhere,
 * and the state's running totals tell it exactly how much it has missed.
 */
#pragma once

#include "capture/shim/layout.h"

enum {
    MARKER_RECORDS_VERSION = 1,
    MARKER_MAX_NAME = 100, /* bytes */
    MARKER_MAX_DEPTH = 32, /* one more region, MARKER_TOO_DEEP, stands for all that lie deeper */
};

#define MARKER_TOO_DEEP "[truncated]"

enum marker_counter {
    COUNTER_UNBALANCED, /* ends without a beginning, and regions that a thread left open */
    COUNTER_TOO_DEEP,
    COUNTER_CUT_NAMES,
    COUNTER_REFUSED, /* calls by a thread without a lane, or by a handler that interrupted a call */
};

/* The totals are of the lane, and go on from one of its threads to the next. */
struct marker_state {
    uint64_t serial;  /* how many markers, beginnings and ends there have been */
    uint64_t markers; /* how many of those were markers */
    uint64_t inside;  /* nanoseconds in regions before `since`, as far as they were timed */
    int64_t since; /* when the regions last changed; 0 if that was before the header's `granted` */
    uint32_t tid;  /* in its own namespace */
    uint32_t names_size;
    char thread[SHIM_NAME_SIZE];
    /* The names of the open regions follow, the outermost first, each with its NUL. */
};

#define MARKER_MAX_NAMES_SIZE (MARKER_MAX_DEPTH * (MARKER_MAX_NAME + 1) + sizeof(MARKER_TOO_DEEP))

enum marker_record_kind {
    RECORD_STATE = 1,
    RECORD_BEGIN,
    RECORD_END,
    RECORD_MARKER,
};

/* A state or a name follows. Records are not aligned. */
struct marker_record {
    uint16_t kind;
    uint16_t size;   /* of what follows */
    uint32_t serial; /* the low half of the state's, before this call */
    int64_t time;
};
