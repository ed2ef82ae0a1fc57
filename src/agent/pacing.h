/* When the outbox may send next. Times are monotonic, and given by the caller. */
#pragma once

#include "base/clock.h"

#define PACING_FIRST_BACKOFF (250 * MILLISECOND)
#define PACING_LONGEST_BACKOFF (10 * SECOND)
#define PACING_LONGEST_RETRY_AFTER (3600 * SECOND)
/* Between the profiles of a backlog, which would otherwise take all our CPU and the server's. */
#define PACING_LEAST_GAP (20 * MILLISECOND)

/* `{0}` may send at once. */
struct pacing {
    int64_t asked_until; /* nothing goes before this, as the server asked */
    int64_t retry_at;    /* nor before this, unless we are ending */
    int64_t backlog_at;  /* and only fresh profiles before this */
    int64_t backoff;
    int64_t gap;
};

/* The server took a profile, or rejected it for good. */
void pacing_note_answer(struct pacing *pacing, int64_t now);
/* `retry_after` is 0 unless the server named a wait. `random` is any number, for the jitter. */
void pacing_note_failure(struct pacing *pacing, int64_t now, int64_t retry_after, bool is_over_rate,
                         uint64_t random);
