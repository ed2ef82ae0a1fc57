/*
 * Decides when a thread is due a sample. Plain arithmetic.
 *
 * We look at each thread once a period, and one that we find on a CPU is taken to have been there
 * since the last look. That is unbiased, however short its bursts are. It is also noisy, so
 * what the samples add up to is held within a few periods of what the
 * kernel has accounted. Giving each sample all the time since the last would be exact too, but
 * would put the end of one burst on the start of the next.
 */
#pragma once

#include "base/clock.h"

struct account {
    int64_t balance; /* what the kernel has accounted, less what samples stand for */
    int64_t due;     /* each whole period of this is a sample; it starts at random below one */
};

enum {
    ACCOUNT_SLACK = 4,      /* steps, either way */
    ACCOUNT_MOST_OWED = 24, /* beyond that, samples will not catch up */
};

/* A period; but the scheduler is no finer than this, however often we look. */
static inline int64_t account_step(int64_t period)
{
    return MAX(period, MILLISECOND);
}

static inline bool account_is_in_arrears(const struct account *account, int64_t period)
{
    return account->balance > ACCOUNT_SLACK * account_step(period);
}

/* Many threads' slack can add up. Then all of a process's, or a family's, are leant on alike. */
enum lean {
    LEAN_LESS = -1,
    LEAN_NONE,
    LEAN_MORE,
};

/* It was found running, `elapsed` after it could last have been. */
static inline void account_see(struct account *account, int64_t period, int64_t elapsed,
                               enum lean lean)
{
    int64_t slack = ACCOUNT_SLACK * account_step(period);
    int64_t unclaimed = account->balance - account->due + period / 2;
    int64_t arrears = unclaimed - elapsed - slack;
    int64_t wanted = elapsed + lean * elapsed / 4 + MAX(MIN(arrears, elapsed), 0);
    account->due += MAX(MIN(wanted, unclaimed + slack), 0);
}

/* Takes the samples that are due. Unless they are then taken off the balance, others make up. */
static inline uint64_t account_take(struct account *account, int64_t period)
{
    int64_t count = account->due / period;
    account->due -= count * period;
    return (uint64_t)count;
}

/* Gives up on what samples will not catch up with. */
static inline void account_write_off(struct account *account, int64_t period)
{
    if (account->balance > ACCOUNT_MOST_OWED * account_step(period))
        account->balance = 0;
}
