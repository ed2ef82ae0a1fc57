/*
 * The names by which the frames of two profiles match. Most match by their own; but an address in a
 * name means something only within one build, or one run, and must not pass for a new function.
 */
#pragma once

#include "base/strbuf.h"
#include "profile/noise.h"

/* `{0}` is an empty one. */
struct matching {
    struct interner unlike_modules; /* whose addresses do not carry over from BASE to NEW */
};

void matching_build(const struct profile *const profiles[SIDE_COUNT],
                    const size_t columns[SIDE_COUNT], struct matching *matching);
void matching_deinit(struct matching *matching);

/*
 * Replaces the contents of `name` with the name that the frame matches by. Returns true if that is
 * `[MODULE]`, standing for all of the module's unnamed functions.
 */
bool matching_name(const struct matching *matching, const struct profile *profile,
                   const struct frame *frame, struct strbuf *name);
