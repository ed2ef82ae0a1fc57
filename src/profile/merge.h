/* Moving things from one profile to another. */
#pragma once

#include "profile/profile.h"

/*
 * Adds every sample of `from` to `into`; nothing is cut. An `into` without types takes those of
 * `from`. Otherwise both must have the same types in the same units, in any order: if not, the
 * error (ERROR_INPUT) names both sides and `into` is unchanged. Either may lack TYPE_MARKERS and
 * TYPE_REGIONS, which `into` then gains.
 *
 * The result starts at the earlier start, lasts the sum of the durations, and has the larger period
 * and grains, and the comments of both.
 */
MUST_USE struct error *profile_merge(struct profile *into, const struct profile *from);

struct mapped_column {
    size_t column;
    bool needs_scaling;
};

/* Where the values of one profile go in another. `{0}` can be deinited. */
struct column_map {
    struct mapped_column *items;
    size_t count;
};

/* The first step of profile_merge, and all of it that can fail. */
MUST_USE struct error *column_map_init(struct profile *into, const struct profile *from,
                                       struct column_map *map);
void column_map_deinit(struct column_map *map);
/* Adds a row of `from` to a sample whose ids are those of `into`. */
void column_map_add(const struct column_map *map, const int64_t *values, struct sample sample,
                    struct profile *into);

/*
 * Translates ids of `from` to ids of `into`, adding there only what is asked for. `from` must not
 * change meanwhile.
 */
struct profile_copier {
    struct profile *into;
    const struct profile *from;
    /* Set directly, before copying stacks: by frame id, true to leave that frame out. */
    const bool *hidden;

    uint32_t *strings, *frames, *stacks, *label_sets; /* by old id: the new id plus one, or 0 */
    u32_vector pending;
    VECTOR(struct label) labels;
};

struct profile_copier profile_copier_init(struct profile *into, const struct profile *from);
void profile_copier_deinit(struct profile_copier *copier);

/*
 * Copies the frames of these stacks ahead of their samples, hidden or not. Looking many up at once
 * is quicker, since the waits for memory overlap.
 */
void profile_copy_frames(struct profile_copier *copier, const u32_vector *stacks);
/* The sample with the stack and labels that it has in `into`. It is not added there. */
struct sample profile_copy_sample(struct profile_copier *copier, struct sample sample);
/* Merges all but the samples, as profile_merge does; gives `into` the types if it has none. */
void profile_copy_header(struct profile_copier *copier);
