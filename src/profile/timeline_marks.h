/* What a lane's stretches add up to: nested slices, and the marks that a viewer shows. */
#pragma once

#include "profile/timeline.h"

/* A time for which one function, or one region, stayed on the stack. */
struct timed_call {
    int64_t begin, end;
    uint32_t stack; /* that ends in it, as it was first seen */
    uint32_t depth; /* 0 at the root */
};

typedef VECTOR(struct timed_call) timed_call_vector;

/*
 * The stack that is taken to last from one stretch to the next: the callers that they share, if
 * they are so near that sampling explains the gap. Else 0.
 */
uint32_t timeline_bridge(const struct timeline *timeline, const struct stretch *before,
                         const struct stretch *after);

/*
 * Replaces the contents of `calls` with those of a track, in order of their beginnings and callers
 * first. Stretches that meet, or are bridged, share the calls that have the same names. Only the
 * outer `most_depth` frames count. Returns false, with only some of them, if there would be more
 * than `most_calls`.
 */
bool timeline_nest(const struct timeline *timeline, struct stretch_list track, size_t most_depth,
                   size_t most_calls, timed_call_vector *calls);

enum mark_kind {
    MARK_GC,   /* neighbouring samples of garbage collection, as one */
    MARK_LOCK, /* a wait for the GIL or the GVL */
    MARK_WAIT, /* any other */
    MARK_REGION,
    MARK_INSTANT, /* one of the program's own markers */
    MARK_KIND_COUNT,
};

struct mark {
    int64_t begin, end;
    int64_t count;    /* of an instant, how often it was set then; else its samples, or 1 */
    struct span name; /* valid as long as the profile */
    uint32_t stack;
    uint32_t depth; /* of a region */
    enum mark_kind kind;
};

typedef VECTOR(struct mark) mark_vector;

/* Regions nested deeper than this, or beyond this many on one thread, make no marks. */
#define MOST_REGION_DEPTH 256
#define MOST_REGIONS 16000000

/*
 * Replaces the contents of `marks` with the lane's: collections and waits, then regions, then
 * instants, each in order of time, and the outer of two first. Samples with no time make none.
 * Returns false if there were more than MOST_REGIONS.
 */
bool timeline_marks(const struct timeline *timeline, const struct lane *lane, mark_vector *marks);
