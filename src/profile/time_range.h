/* A part of a timeline, in nanoseconds from its start. */
#pragma once

#include "base/units.h"
#include "profile/profile.h"

struct time_range {
    int64_t from;
    int64_t to; /* not itself within; INT64_MAX if it runs to the end */
};

#define WHOLE_TIME ((struct time_range){0, INT64_MAX})

/* "1.5s..2s", "..300ms" or "1m.."; NULL or "" is the whole. Faults are ERROR_USAGE. */
MUST_USE struct error *time_range_parse(const char *text, struct time_range *range);
/* As time_range_parse reads it: seconds, as exactly as they need. */
struct short_text time_range_format(struct time_range range);

static inline bool time_range_is_whole(struct time_range range)
{
    return !range.from && range.to == INT64_MAX;
}

/*
 * Copies that part into `into`, which must be empty. A sample that lies across an end gives its
 * share, so ranges that meet add up exactly. Samples with no time are left out; if there are no
 * others, that is ERROR_USAGE. The result starts where the range does.
 */
MUST_USE struct error *time_range_cut(struct time_range range, const struct profile *from,
                                      struct profile *into);
