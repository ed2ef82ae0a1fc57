/*
 * Decides when a thread is due a sample. Plain arithmetic.
 *
 * We look at each thread once a period, and one that we find on a CPU is taken to have been there
 * since the last look. That is unbiased, however short its bursts are. It is also noisy, and blind
 * to a CPU that is shared. So what the samples add up to is held within a few periods of what the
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

/* It was found ready to run, `elapsed` after it could last have been. */
static inline void account_see(struct account *account, int64_t period, int64_t elapsed,
                               bool is_on_cpu)
{
    int64_t slack = ACCOUNT_SLACK * account_step(period);
    int64_t unclaimed = account->balance - account->due + period / 2;
    int64_t arrears = unclaimed - elapsed - slack;
    int64_t wanted = elapsed + MAX(MIN(arrears, elapsed), 0);
    /* One that waits for a CPU may have waited all along. */
    int64_t most = unclaimed + (is_on_cpu ? slack : period / 2);
    account->due += MAX(MIN(wanted, most), 0);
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
