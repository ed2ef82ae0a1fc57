#include "server/rate_limit.h"

#include "base/clock.h"

#define MINUTE (60 * SECOND)

int64_t rate_limit_take(struct rate_limit *limit, int64_t now)
{
    if (!limit->per_minute)
        return 0;
    int64_t full_at = atomic_load(&limit->full_at);
    for (;;) {
        int64_t next = MAX(full_at, now) + MINUTE / limit->per_minute;
        if (next - now > MINUTE)
            return next - now - MINUTE;
        if (atomic_compare_exchange_weak(&limit->full_at, &full_at, next))
            return 0;
    }
}
