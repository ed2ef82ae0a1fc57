/*
 * One run of V8's CPU profiler: the whole of a .cpuprofile, or gathered from a trace's events.
 * `{0}` is an empty one. Times are in nanoseconds.
 */
#pragma once

#include "formats/frame_tree.h"

/* How many of a node's samples fell on a line. */
struct v8_ticks {
    uint32_t node;
    uint32_t line; /* 0 for `hitCount`, which covers all of the node's lines */
    int64_t count;
};

struct v8_profile {
    uint32_t labels; /* for every sample; the caller sets it */

    struct frame_tree tree;
    VECTOR(struct v8_ticks) hits, line_ticks;
    i64_vector samples; /* node ids */
    i64_vector lines;   /* of each sample, in traces */
    i64_vector deltas;  /* from the sample before, or from `start` */
    i64_vector times;   /* in place of deltas, in the legacy layout */
    int64_t start, end;
};

void v8_profile_deinit(struct v8_profile *v8);

/*
 * Reads an object that holds a profile or the next piece of one, either directly or under
 * `cpuProfile` or `profile`. Frames go into `profile`, and faults into `json`.
 */
void v8_profile_parse(struct v8_profile *v8, struct json_reader *json, struct profile *profile);

/*
 * Adds the types, samples and duration of `count` profiles to the reader's, which has no types yet.
 * `json` is what they were parsed from; this moves it.
 */
MUST_USE struct error *v8_profiles_add(struct v8_profile *profiles, size_t count,
                                       struct reader *reader, struct json_reader *json);
