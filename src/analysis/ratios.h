/*
 * Instructions per cycle and miss rates, from types that are named as perf names its events. Two
 * types make a ratio only if they count on the same PMU, and in the same of user space and kernel.
 */
#pragma once

#include "base/units.h"
#include "profile/profile.h"

enum {
    MAX_RATIOS = 8,
};

enum ratio_kind {
    RATIO_PLAIN,
    RATIO_SHARE,
    RATIO_PER_THOUSAND,
};

struct ratio {
    const char *name, *heading;
    enum ratio_kind kind;
    size_t over, under; /* columns */
};

struct ratios {
    struct ratio items[MAX_RATIOS];
    size_t count;
};

/* Whether it is one of perf's usual events. Ratios are shown only beside those. */
bool type_is_event(struct span type);
/* The first MAX_RATIOS that the profile's types make. */
struct ratios ratios_find(const struct profile *profile);

const char *ratio_kind_name(enum ratio_kind kind);
/* NAN if nothing was counted under it. */
double ratio_of(const struct ratio *ratio, int64_t over, int64_t under);
/* "1.25", "3.1%", or "-". */
struct short_text ratio_format(const struct ratio *ratio, double value);
