/* Lets a minute's worth of events through at once, and refills evenly. Thread-safe. */
#pragma once

#include <stdatomic.h>

#include "base/macros.h"

/* Set `per_minute`, where 0 means no limit, and leave the rest zero. */
struct rate_limit {
    int64_t per_minute;
    _Atomic int64_t full_at; /* when the whole allowance is back */
};

/* Counts one event at the monotonic time `now` and returns 0; or returns how long it must wait. */
int64_t rate_limit_take(struct rate_limit *limit, int64_t now);
