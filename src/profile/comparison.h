/*
 * Two profiles laid over each other: one tree of stacks, merged by function name, with each side's
 * amounts on a common scale. Diffs, checks and differential flame graphs are all read from this.
 */
#pragma once

#include "profile/measure.h"
#include "profile/noise.h"
#include "profile/waiting.h"

enum normalization {
    NORMALIZE_NONE,
    NORMALIZE_RATE,  /* each side over its duration in seconds */
    NORMALIZE_SHARE, /* NEW scaled to BASE's total */
    NORMALIZATION_COUNT,
};

/* "none", "rate" or "share". */
const char *normalization_name(enum normalization normalization);
/* "BASE" or "NEW". */
const char *side_name(enum side side);

struct comparison {
    /*
     * Has one frame for each function, so a frame id stands for a function. Its one column is the
     * width to draw a stack with: both sides together, in no unit.
     */
    struct profile profile;
    struct measure measure; /* of what comparison_value returns */
    enum normalization normalization;
    const char *rate_basis; /* set directly: what a rate is per, if not the second */
    /* By stack id, with the whole at 0. Samples without a stack are under MARKER_NO_STACK. */
    struct pair *self, *total;
    struct waited *waits; /* likewise; NULL if neither side has any */
    struct pair *own;     /* likewise: `self`, but with each wait at its waiter */
    bool *is_outermost;   /* by stack id: its function is not also among its callers */
    struct noise noise;   /* allows for as many tests as there are functions */
    bool is_narrowed;  /* set directly: waits were left out, so an empty NEW was still recorded */
    u32_vector notes;  /* strings: what was assumed or changed, for the user to know */
    double resolution; /* values are rounded to multiples of this */
};

/*
 * Compares the type called `type`; if that is NULL or "", the default type of either side that the
 * other has too, or else any that they share. Unlike types or units, negative values, and a rate
 * without durations are errors. A side may be empty. `comparison` must be zeroed, borrows nothing,
 * and needs its deinit in any case.
 */
MUST_USE struct error *comparison_build(const struct profile *const profiles[SIDE_COUNT],
                                        const char *type, enum normalization normalization,
                                        struct comparison *comparison);
void comparison_deinit(struct comparison *comparison);
PRINTF_LIKE(2, 3) void comparison_add_note(struct comparison *comparison, const char *format, ...);

/* An amount as a value of the comparison's measure. */
int64_t comparison_value(const struct comparison *comparison, double amount);
/* For people: "1.25 s"; and, as a change, "+1.25 s". */
struct short_text comparison_format(const struct comparison *comparison, double amount);
struct short_text comparison_format_change(const struct comparison *comparison, double change);
/* "+12.5%" of `whole`, or "-" if that is 0. */
struct short_text format_change_share(double change, double whole);
/* Appends "cpu: 1.00 s -> 1.25 s (+25.0%)" and the normalization. The type may be any bytes. */
void comparison_describe(const struct comparison *comparison, struct strbuf *out);

/* Writes the member `key`: {"base", "new", "change", "share", "noise"}. */
void comparison_add_json(const struct comparison *comparison, const struct noise *noise,
                         const char *key, struct pair part, struct json_writer *json);
/* Writes the members with which every result of a comparison begins. */
void comparison_add_json_header(const struct comparison *comparison, struct json_writer *json);
