/*
 * The CPU time that each tick stands for, while the period changes. A change starts the timers
 * afresh, so the first tick after it also stands for the part of a period that the change cut
 * short.
 */
#pragma once

#include "base/macros.h"

/* Set `period`, and `since` when the timers start. Times are on the monotonic clock. */
struct pace {
    int64_t period;
    int64_t since;
    int64_t cut_short;
    int64_t former_period;
};

void pace_change(struct pace *pace, int64_t period, int64_t now);
int64_t pace_weight(const struct pace *pace, int64_t time);
