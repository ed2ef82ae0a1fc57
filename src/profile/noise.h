/*
 * How far two measurements of the same thing may differ by chance. docs/comparing.md explains the
 * model: samples fall at random, and the machine's speed varies between runs.
 */
#pragma once

#include "profile/profile.h"

enum side {
    SIDE_BASE,
    SIDE_NEW,
    SIDE_COUNT
};

/* One amount, as each side has it. */
struct pair {
    double of[SIDE_COUNT];
};

static inline void pair_add(struct pair *sum, struct pair pair)
{
    sum->of[SIDE_BASE] += pair.of[SIDE_BASE];
    sum->of[SIDE_NEW] += pair.of[SIDE_NEW];
}

static inline double pair_growth(struct pair pair)
{
    return pair.of[SIDE_NEW] - pair.of[SIDE_BASE];
}

enum count_source {
    COUNT_NONE,    /* nothing says that the values were sampled, so they are taken as exact */
    COUNT_COLUMN,  /* the type `samples` */
    COUNT_PERIOD,  /* the values over their grain, or the profile's period */
    COUNT_DIVISOR, /* the values over their greatest common divisor */
    COUNT_GUESS,   /* the values over a small one of them, as if that were one sample */
};

struct sampling {
    enum count_source source;
    double samples; /* behind the column; 0 with COUNT_NONE */
    double busy;    /* the share of one clock's ticks that gave a sample; 0 if that is not known */
};

/* Whether the profile's `samples` and its period are those of CPU time, and `type` is another. */
bool ticks_count_other_type(const struct profile *profile, struct span type);
/* The column must have no negative value. */
struct sampling sampling_of(const struct profile *profile, size_t column);

struct noise {
    struct pair total;
    struct sampling sampling[SIDE_COUNT];
    double drift;      /* the share by which a whole run may differ from another */
    double deviations; /* how many standard deviations chance is allowed */
};

/* Sets `deviations`, so that chance passes in any one of `tests` only once in 40 comparisons. */
void noise_allow_for(struct noise *noise, size_t tests);
/* Whether chance could have made that part of the totals differ as much as it does. */
bool noise_explains(const struct noise *noise, struct pair part);
/* The same for the part's share of its side's total, which the machine's speed leaves alone. */
bool noise_explains_share(const struct noise *noise, struct pair part);
/* The least growth of a part of BASE that chance does not explain. */
double noise_least_growth(const struct noise *noise, double base);
