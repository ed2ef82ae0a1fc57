/*
 * The books of one thread's time off the CPU. Plain arithmetic.
 *
 * The kernel says how long a thread ran and how long it was queued, so the rest was spent blocked.
 * That fixes the totals, and looks only share them out. A thread that has not run between two looks
 * spent all that time in one wait. Otherwise the wait that a look finds stands for the time since
 * the last, as in account.h; and short waits make up for arrears, since those come from waits that
 * were too short to be found.
 */
#pragma once

#include "capture/ptrace/account.h"
#include "capture/ptrace/task_files.h"

/* Each balance is what the kernel has accounted, less what samples stand for. */
struct wait_account {
    /* While the thread is not blocked, this also has what the kernel has yet to account. */
    int64_t blocked;
    int64_t woken, preempted; /* in the run queue, by how it came there */
    int64_t stopped;          /* by us */

    int64_t booked_at;
    struct task_times times; /* then */
    uint64_t sleeps;         /* likewise, with our stops */
    uint64_t unwoken;        /* sleeps of its own that no arrival has ended yet */
};

/* What one booking added. */
struct wait_entry {
    int64_t blocked;
    int64_t first_wake; /* the share of `woken` that falls to one sleep */
    bool has_slept;
};

#define WAIT_BRIEF_RUN (50 * MICROSECOND)

static inline struct wait_entry wait_account_book(struct wait_account *account, int64_t now,
                                                  struct task_times times, uint64_t sleeps,
                                                  bool is_blocked)
{
    /* A thread that execs takes the first one's id, and so its counts may go back. */
    int64_t run = MAX(times.run - account->times.run, 0);
    int64_t queued = MAX(times.waited - account->times.waited, 0);
    int64_t arrivals = MAX((int64_t)(times.arrivals - account->times.arrivals), 0);
    account->unwoken += sleeps - MIN(account->sleeps, sleeps);
    int64_t wakes = MIN(MAX((int64_t)account->unwoken - is_blocked, 0), arrivals);
    /* One that hardly ran was preempted on its way into a wait or out, and no sample will find it.
     */
    if (wakes && run < arrivals * WAIT_BRIEF_RUN)
        wakes = arrivals;
    struct wait_entry entry = {now - account->booked_at - run - queued,
                               wakes ? queued / arrivals : 0, account->unwoken || is_blocked};
    account->blocked += entry.blocked;
    account->woken += entry.first_wake * wakes;
    account->preempted += queued - entry.first_wake * wakes;
    account->unwoken = is_blocked ? 1 : account->unwoken > (uint64_t)wakes;
    account->booked_at = now;
    account->times = times;
    account->sleeps = MAX(account->sleeps, sleeps);
    return entry;
}

/* What is owed beyond a wait that stands for `elapsed`, and beyond what chance would explain. */
static inline int64_t wait_account_arrears(const struct wait_account *account, int64_t period,
                                           int64_t elapsed)
{
    return MAX(account->blocked - elapsed - ACCOUNT_SLACK * account_step(period), 0);
}

/* What a new wait stands for, if it was found `elapsed` after one could last have been. */
static inline int64_t wait_account_claim(const struct wait_account *account, int64_t period,
                                         int64_t elapsed)
{
    int64_t slack = ACCOUNT_SLACK * account_step(period);
    int64_t wanted = elapsed + MIN(wait_account_arrears(account, period, elapsed), elapsed);
    return MAX(MIN(wanted, account->blocked + MAX(slack, elapsed)), 0);
}

/* Takes whole periods off a balance. A `phase` at random below one rounds without bias. */
static inline int64_t wait_account_take(int64_t *balance, int64_t period, int64_t phase)
{
    int64_t taken = MAX(*balance + phase % period, 0) / period * period;
    *balance -= taken;
    return taken;
}
