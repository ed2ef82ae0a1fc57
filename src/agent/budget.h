/*
 * Chooses how often to sample, so that the agent's own CPU time stays within its budget. It is
 * only arithmetic: the caller measures, and acts. docs/agent.md gives the rules.
 */
#pragma once

#include "base/clock.h"

/* About 1 Hz. At exactly that, a tick would keep step with whatever runs once a second. */
#define BUDGET_LONGEST_PERIOD (971 * MILLISECOND)

enum {
    /* It stops after this many reviews in a row that were over budget at the longest period. */
    BUDGET_PATIENCE = 6,
};

struct budget {
    double limit; /* a share of the CPU that is watched */
    int64_t asked_period;

    int64_t period; /* the one to sample at */
    double share;   /* what it cost, at the last review */
    double debt;    /* CPU time that was spent beyond the limit, and has not been made up for */
    int failures;   /* in a row, at the longest period */
};

enum budget_verdict {
    BUDGET_STEADY,
    BUDGET_SLOWER,
    BUDGET_FASTER,
    BUDGET_STOP,
};

struct budget budget_init(double limit, int64_t period);
/* The agent used `cost` of CPU time, while the CPUs that it watches offered `capacity`. */
enum budget_verdict budget_review(struct budget *budget, int64_t cost, int64_t capacity);
