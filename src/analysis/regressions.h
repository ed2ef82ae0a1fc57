/*
 * Which functions grew, and where.
 *
 * A growth counts if it is over the threshold and noise does not explain it. Every caller of a
 * function that grew has grown too, so the deepest is named first, its samples are set aside, and
 * the others are named only if what is left of their growth still counts. A wait ends at its
 * waiter.
 */
#pragma once

#include "profile/comparison.h"

#define MAX_REGRESSIONS 50
#define MAX_ROUTES 8 /* for one regression */
#define MAX_ROUTE_LENGTH 32

/* A line of callers through which a function grew. */
struct growth_route {
    uint32_t callers[MAX_ROUTE_LENGTH]; /* frames, the nearest first */
    size_t length;
    struct pair total; /* the function's, when called that way */
};

struct regression {
    uint32_t frame; /* 0 for the whole profile, when no one function explains its growth */
    struct pair self, total;
    struct wait_totals waits;               /* how those in its total changed */
    struct growth_route routes[MAX_ROUTES]; /* the largest first; none if no caller stands out */
    size_t route_count;
};

struct regressions {
    const struct comparison *comparison; /* borrowed */
    double threshold;                    /* a share of BASE's total */
    struct noise noise;                  /* allows for the functions tested */
    size_t tested;                       /* functions large enough to pass the threshold */
    VECTOR(struct regression) list;      /* the largest growth first */
    bool has_more;                       /* than MAX_REGRESSIONS */
};

/* `regressions` must be zeroed. */
void regressions_find(const struct comparison *comparison, double threshold,
                      struct regressions *regressions);
void regressions_deinit(struct regressions *regressions);
