/*
 * Sums by key, of amounts or of levels' means. A mean is seldom whole, so fractions are carried
 * along and rounded only at the end, in a way that keeps the grand total: rounding each by itself
 * would erase a long tail of stacks that were each seen in few snapshots.
 */
#pragma once

#include "profile/profile.h"

struct total {
    uint64_t key;
    int64_t whole;
    double fraction; /* not negative */
};

/* `{0}` is an empty one. */
struct totals {
    VECTOR(struct total) list; /* in order of first sight */
    struct map places;         /* key to its index in `list`, plus one */
    u32_vector small_places;   /* the same for small keys, which index it */
};

/* Leaves it empty and usable. */
void totals_deinit(struct totals *totals);

/* The key's total, which starts at 0. Valid until the next call. */
struct total *totals_at(struct totals *totals, uint64_t key);

/* Adds `value / divisor * weight`. The weight is from 0 to 1. */
void total_add(struct total *total, int64_t value, int64_t divisor, double weight);

/* Rounds each total down or up, those with the largest fractions up, and clears the fractions. */
void totals_round(struct totals *totals);
