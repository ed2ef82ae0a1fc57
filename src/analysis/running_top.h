/*
 * The sum of a run of `top` answers, beside the latest of them. It keeps rows and no stacks, and at
 * most RUNNING_TOP_MAX_ROWS beyond the latest answer's, so it can be added to for ever.
 */
#pragma once

#include "analysis/top.h"

enum {
    RUNNING_TOP_MAX_ROWS = 20000, /* beyond this, the smaller half are forgotten */
};

/* The four values of a row. */
enum running_column {
    RUNNING_CURRENT_SELF,
    RUNNING_CURRENT_TOTAL,
    RUNNING_SELF,
    RUNNING_TOTAL,
    RUNNING_COLUMN_COUNT,
};

struct running_row {
    struct span name, function; /* as in struct top_row */
    uint32_t frame;
    int64_t values[RUNNING_COLUMN_COUNT];
};

typedef VECTOR(struct running_row) running_row_vector;

/* `{0}` is an empty one. */
struct running_top {
    enum top_grouping by;
    int64_t current_total, total;
    int64_t no_stack;
    int64_t forgotten; /* the self of the rows that had no room; it stays in `total` */
    running_row_vector rows;
    struct interner keys;  /* row N has key N + 1 */
    struct profile frames; /* holds the rows' text and frames, and the one type */
};

/* Leaves it empty and usable. */
void running_top_deinit(struct running_top *running);
/* Every `latest` must have the same type and grouping. */
void running_top_add(struct running_top *running, const struct top *latest);

/* What follows needs at least one running_top_add, and is valid until the next. */

struct measure running_top_measure(const struct running_top *running);
/* The rows, with the largest of that column first. The caller deinits them. */
running_row_vector running_top_sorted(const struct running_top *running, enum running_column by);
/* The sum as an ordinary answer. `top` must be zeroed. */
void running_top_sum(const struct running_top *running, struct top *top);
