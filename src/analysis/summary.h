/* The facts that `info` shows. Values are those of one column. */
#pragma once

#include "analysis/top.h"

/* The ways in which a sample's stack can fall short. */
enum gap {
    GAP_TRUNCATED,
    GAP_LOST,
    GAP_UNNAMED, /* its leaf is known only by address or module */
    GAP_NO_STACK,
    GAP_COUNT,
};

struct label_value {
    struct span key;
    struct span text; /* a number is in decimal, as --where matches it */
    int64_t total;
};

struct summary {
    struct top modules; /* which also has the profile, the measure and the total */
    int64_t samples;    /* as a type of that name counts them; else the entries of the profile */
    size_t stacks;      /* distinct ones that samples have */
    size_t functions;   /* distinct names in those */
    uint32_t max_depth;
    double mean_depth; /* weighted by value */
    int64_t gaps[GAP_COUNT];
    struct pauses pauses;
    VECTOR(struct label_value) labels; /* by key, then the largest first */
    struct interner numbers;
};

/* `summary` must be zeroed. */
void summary_build(const struct profile *profile, size_t column, struct summary *summary);
void summary_deinit(struct summary *summary);
