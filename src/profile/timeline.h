/*
 * A profile's samples as they lie in time, a lane for each thread. The timeline analysis, the
 * writers of timed formats and time ranges all start here, so they place every sample alike.
 *
 * A sample says when it ended and how long it stands for (recorded.h). Sampled lengths are
 * estimates, so they may overlap. A stretch is what is left when they must not: it holds its
 * sample's moment, gives way to the one before it, and makes that up afterwards if there is room.
 * So a wait that was measured keeps its true place. Its sample's values are never changed.
 *
 * Times here are nanoseconds from the profile's start, from 0 to TIMELINE_MAX_TIME.
 */
#pragma once

#include "profile/profile.h"
#include "profile/wait_reason.h"

#define TIMELINE_MAX_TIME (INT64_C(1) << 61)
/* Work that is done for each sample looks at no more frames than these, from the root. */
#define TIMELINE_OUTER_FRAMES 1024
/* For formats that need an id where there is none. It is above any that Linux gives. */
#define FIRST_MADE_UP_ID 1000000000

/* What a thread was doing. The first are the kinds of frame, for running such code. */
enum activity {
    ACTIVITY_LIBRARY = FRAME_KIND_COUNT, /* native code that is not the program's own file */
    ACTIVITY_GC,
    ACTIVITY_WAIT, /* plus an enum wait_reason */
    ACTIVITY_COUNT = ACTIVITY_WAIT + WAIT_REASON_COUNT,
};

/* "python", "library", "gc", "lock", "run queue" and so on. */
struct span activity_name(enum activity activity);

enum track {
    TRACK_CODE,    /* running and waiting */
    TRACK_POINTS,  /* samples that take no time, such as page faults and allocations */
    TRACK_REGIONS, /* these are never cut, so each is as long as its value */
    TRACK_MARKERS,
    TRACK_COUNT,
};

struct stretch {
    int64_t begin, end;
    int64_t length;  /* the time that it stands for, which `end - begin` only approaches */
    uint32_t sample; /* an index */
    uint32_t stack;
    uint32_t lane;
    uint8_t track;    /* enum track */
    uint8_t activity; /* enum activity */
    bool in_gc;       /* even if it waits there */
    bool is_timed;    /* false if its place is made up */
};

/* In order of time, and none overlapping. */
struct stretch_list {
    struct stretch *items;
    size_t count;
};

/* Threads are told apart by their ids, and by their names only where those are missing. */
struct lane {
    struct label pid, tid;    /* the key is 0 if the samples have none */
    uint32_t process, thread; /* strings: the latest names */
    struct stretch_list tracks[TRACK_COUNT];
    /* It is no thread, but the last steps in the kernel of some whose ids Linux had taken back. */
    bool is_exiting;
};

/* `{0}` can be deinited. It borrows the profile. */
struct timeline {
    const struct profile *profile;
    VECTOR(struct lane) lanes; /* by process, then by thread; those with no id last */
    VECTOR(struct stretch) stretches;
    u32_vector outer; /* by stack id: that stack, cut to TIMELINE_OUTER_FRAMES */
    int64_t duration; /* every timed stretch lies within it */
    int64_t period;   /* of the sampling; 0 if lengths were measured */
    size_t untimed;   /* samples that have no time */
    bool has_waits;   /* they were recorded, so a short gap is only time that no sample fell in */
    bool has_cpu;
    size_t cpu; /* the column of that type, if it has it */
};

bool profile_has_times(const struct profile *profile);

/* Leaves out the samples that have no time. */
void timeline_build(const struct profile *profile, struct timeline *timeline);
/*
 * Gives those a place too, for formats that need one: end to end after the others, like stacks
 * together. Each is as long as its value in `column`, at a microsecond a unit if that is no time.
 */
void timeline_build_whole(const struct profile *profile, size_t column, struct timeline *timeline);
void timeline_deinit(struct timeline *timeline);

/* A value in that column as nanoseconds; 0 if its unit is no time. */
int64_t value_in_nanoseconds(const struct profile *profile, size_t column, int64_t value);
/* Whether a frame ends a wait's stack, and for what. */
bool frame_is_wait(const struct profile *profile, const struct frame *frame,
                   enum wait_reason *reason);

static inline bool stretch_waits(const struct stretch *stretch)
{
    return stretch->activity >= ACTIVITY_WAIT;
}

/*
 * How much of `value`, spread evenly over the stretch, comes before `time`. So the parts in ranges
 * that meet add up to the whole, exactly.
 */
static inline int64_t stretch_part_before(const struct stretch *stretch, int64_t value,
                                          int64_t time)
{
    if (time <= stretch->begin)
        return 0;
    if (time >= stretch->end)
        return value;
    return (int64_t)((__int128)value * (time - stretch->begin) / (stretch->end - stretch->begin));
}

static inline int64_t stretch_part(const struct stretch *stretch, int64_t value, int64_t from,
                                   int64_t to)
{
    return stretch_part_before(stretch, value, to) - stretch_part_before(stretch, value, from);
}
