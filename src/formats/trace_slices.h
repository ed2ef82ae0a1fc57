/*
 * Nests a trace's timed events into stacks with self times. Events may come in any order.
 * `{0}` is an empty set. Times are in nanoseconds.
 */
#pragma once

#include "formats/reader.h"

/* Times and lengths must be within this of 0, so that their sums and differences are in range. */
#define SLICE_MAX_TIME 3000000000000000000

enum slice_kind {
    SLICE_WHOLE,
    SLICE_UNFINISHED, /* it lasts as long as its parent, or else its thread */
    SLICE_BEGIN,      /* which becomes one of the above, if an end is found for it or not */
    SLICE_END,
};

struct slice {
    int64_t start, end;
    int64_t order;   /* settles ties; trace_slices_push sets it */
    uint32_t thread; /* from 0 */
    uint32_t frame;  /* 0 for an end */
    uint32_t name;   /* string; an end may have none */
    enum slice_kind kind;
};

struct trace_slices {
    VECTOR(struct slice) slices;
    int64_t children_first; /* above 0 if whole events are mostly written as they end */
    int64_t origin;         /* the time at which the profile starts; the caller sets it */
};

void trace_slices_deinit(struct trace_slices *slices);
/* Call it in the file's order. `end` is `start` unless the slice is whole. */
void trace_slices_push(struct trace_slices *slices, struct slice slice);

/*
 * Adds the type `time` and its samples to the reader's profile, as the default, and reports the
 * events that did not fit. `labels` has each thread's label set.
 */
MUST_USE struct error *trace_slices_add(struct trace_slices *slices, const uint32_t *labels,
                                        struct reader *reader);
