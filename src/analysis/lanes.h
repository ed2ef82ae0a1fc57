/* A range of a timeline, summed into columns. Its size depends on the options, not on the file. */
#pragma once

#include "profile/time_range.h"
#include "profile/timeline_marks.h"

enum {
    LANES_MOST_WIDTH = 4096,
    LANES_MOST_CELLS = 131072, /* lanes times columns */
    LANES_REGION_ROWS = 4,
    LANES_LONGEST = 5,
};

struct lanes_options {
    struct time_range range;
    size_t width; /* from 1 to LANES_MOST_WIDTH */
    size_t limit; /* of lanes; 0 for as many as LANES_MOST_CELLS allows */
};

/* One region or instant; or several that are narrower than a column, and begin in the same one. */
struct badge {
    int64_t begin, end;
    int64_t count;
    struct span name; /* the first's */
    bool is_mixed;    /* not all have that name */
};

typedef VECTOR(struct badge) badge_vector;

struct activity_times {
    int64_t of[ACTIVITY_COUNT];
    int64_t running, waiting;
};

struct lane_picture {
    const struct lane *lane;
    struct activity_times times;
    int64_t *cells[ACTIVITY_COUNT]; /* nanoseconds by column; NULL if there are none */
    uint32_t *functions;            /* by column: the name in the longest stretch there, or 0 */
    badge_vector regions[LANES_REGION_ROWS];
    size_t deeper_regions;
    badge_vector instants;
};

struct long_mark {
    struct mark mark;
    const struct lane *lane;
    uint32_t function; /* string: where it waited; 0 for other kinds */
};

/* Longest first. */
struct longest {
    struct long_mark items[LANES_LONGEST];
    size_t count;
};

/* `{0}` can be deinited. It borrows the profile. */
struct lanes {
    struct timeline timeline;
    struct time_range range; /* its end is a time, even if none was given */
    size_t width;
    struct activity_times times;          /* of all lanes */
    VECTOR(struct lane_picture) pictures; /* of those that ran longest, in the timeline's order */
    size_t omitted;
    struct activity_times omitted_times;
    struct activity_times exiting_times; /* of the lanes that are no thread, and have no picture */
    struct longest waits, collections, regions; /* among the pictures */
};

/* A range that begins after the timeline's end is ERROR_USAGE. */
MUST_USE struct error *lanes_build(const struct profile *profile,
                                   const struct lanes_options *options, struct lanes *lanes);
void lanes_deinit(struct lanes *lanes);

/* When that column begins. `width` gives the range's end. */
static inline int64_t lanes_edge(const struct lanes *lanes, size_t column)
{
    __int128 length = lanes->range.to - lanes->range.from;
    return lanes->range.from + (int64_t)((length * column + lanes->width - 1) / lanes->width);
}

/* The column that has that time, or the nearest. */
static inline size_t lanes_column(const struct lanes *lanes, int64_t time)
{
    time = MIN(MAX(time, lanes->range.from), lanes->range.to - 1);
    return (size_t)((__int128)(time - lanes->range.from) * lanes->width /
                    (lanes->range.to - lanes->range.from));
}

/* Writes the selector on sample labels that keeps just that lane. `out` must be empty. */
void lane_add_selector(const struct timeline *timeline, const struct lane *lane,
                       struct strbuf *out);
