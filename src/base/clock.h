/* Clocks. Every time and duration in the program is an int64_t of nanoseconds. */
#pragma once

#include "base/macros.h"

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static inline int64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t clock_monotonic(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* Since the Unix epoch. */
static inline int64_t clock_wall(void)
{
    return clock_read(CLOCK_REALTIME);
}
