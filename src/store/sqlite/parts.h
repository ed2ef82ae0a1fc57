/*
 * A series' profiles within a range, as the fewest stored vectors that hold each of them once:
 * roll-ups where there are any that fit, and single profiles between those.
 */
#pragma once

#include "store/digest.h"
#include "store/sqlite/database.h"
#include "store/sqlite/entries.h"

struct part {
    struct digest digest;
    int64_t id; /* in `rollups` or in `vectors` */
    int64_t dictionary;
    int64_t scale;
    bool is_rollup;
    bool lacks_ids; /* some of its samples have lost a trace or span id */
};

typedef VECTOR(struct part) part_vector;

struct part_range {
    int64_t series;
    int64_t from, to;
    int64_t step;   /* unless 0, no part crosses `origin` plus a multiple of this */
    int64_t origin; /* not after `from` */
    bool needs_ids; /* no part lacks ids */
};

/* Appends them in order of time. A roll-up gives one for each dictionary, and those are adjacent.
 */
MUST_USE struct error *parts_select(struct database *database, struct part_range range,
                                    part_vector *parts);

/* A single profile, from a row of `profiles` that begins with these. */
#define PART_COLUMNS "time, total, duration, period, vector, dictionary, scale"
#define PART_COLUMN_COUNT 7
struct part part_of_row(const struct rows *rows);

/* Replaces the contents of `entries` with the part's vector, whose values are not yet scaled. */
MUST_USE struct error *part_read(struct database *database, struct packer *packer,
                                 const struct part *part, entry_vector *entries);
