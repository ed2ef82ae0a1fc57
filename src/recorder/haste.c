#include "recorder/haste.h"

#define THRIFTY_WAIT (500 * MILLISECOND)
#define USUAL_WAIT (100 * MILLISECOND)
/* For a while after a snapshot that needed the live process. */
#define URGENT_WAIT (20 * MILLISECOND)
#define LEARNING_TIME (500 * MILLISECOND)
/* And after one that came too late even so. */
#define HURRIED_WAIT (2 * MILLISECOND)
#define HURRIED_TIME (5 * SECOND)
/* A runtime that is younger may well end before long. */
#define STARTING_TIME (5 * SECOND)
/* Without a lateness, a thrifty wait doubles this often. */
#define CALMING_TIME SECOND

static bool is_within(int64_t time, int64_t span, int64_t now)
{
    return time && now - time < span;
}

static int64_t calmed_wait(const struct haste *haste, int64_t now)
{
    if (!haste->late_at)
        return THRIFTY_WAIT;
    int64_t doublings = MIN(MAX(now - haste->late_at, 0) / CALMING_TIME, 8);
    return MIN(haste->wait_then << doublings, THRIFTY_WAIT);
}

int64_t haste_choose_wait(struct haste *haste, struct haste_signs signs, int64_t now)
{
    bool is_learning = is_within(signs.learnt_at, LEARNING_TIME, now);
    if (!haste->is_thrifty) {
        if (is_within(signs.late_at, HURRIED_TIME, now))
            return HURRIED_WAIT;
        return is_learning ? URGENT_WAIT : USUAL_WAIT;
    }
    if (signs.late_at != haste->late_at) {
        haste->wait_then = MAX(calmed_wait(haste, now) / 4, URGENT_WAIT);
        haste->late_at = signs.late_at;
    }
    bool is_starting = is_within(signs.runtime_begun_at, STARTING_TIME, now);
    if (is_starting && is_learning)
        return URGENT_WAIT;
    return MIN(calmed_wait(haste, now), is_starting ? USUAL_WAIT : THRIFTY_WAIT);
}

bool haste_should_settle(struct haste *haste, int64_t runtime_begun_at, int64_t now)
{
    /* So about that part of a process's life is left, and the cost is logarithmic in its length. */
    int64_t interval = MAX((now - runtime_begun_at) / 16, 40 * MILLISECOND);
    if (haste->is_thrifty || !runtime_begun_at ||
        now - MAX(haste->settled_at, runtime_begun_at) < interval)
        return false;
    haste->settled_at = now;
    return true;
}
