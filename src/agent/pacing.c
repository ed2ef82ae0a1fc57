#include "agent/pacing.h"

void pacing_note_answer(struct pacing *pacing, int64_t now)
{
    pacing->backoff = 0;
    pacing->gap = MAX(pacing->gap - pacing->gap / 32, PACING_LEAST_GAP);
    pacing->backlog_at = now + pacing->gap;
}

void pacing_note_failure(struct pacing *pacing, int64_t now, int64_t retry_after, bool is_over_rate,
                         uint64_t random)
{
    pacing->backoff = MIN(MAX(2 * pacing->backoff, PACING_FIRST_BACKOFF), PACING_LONGEST_BACKOFF);
    /* So that a fleet that lost its server together does not come back together. */
    int64_t jitter = (int64_t)(random % (uint64_t)(pacing->backoff / 2));
    pacing->asked_until = now + MIN(retry_after, PACING_LONGEST_RETRY_AFTER);
    pacing->retry_at =
        retry_after ? pacing->asked_until + jitter / 4 : now + pacing->backoff - jitter;
    /* The limit may be shared with other agents, so a backlog settles below it. */
    if (is_over_rate)
        pacing->gap = MIN(2 * MAX(pacing->gap, PACING_LEAST_GAP), PACING_LONGEST_BACKOFF);
}
