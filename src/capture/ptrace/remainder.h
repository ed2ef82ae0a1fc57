/*
 * The rest of a transfer that our stop cut short.
 *
 * The kernel takes a stop for a signal: a blocking write that has moved some of its bytes returns
 * their number, and cannot be restarted. So the thread makes further calls, of the same kind so as
 * to pass its seccomp filter, and is then told their sum. This works out those calls.
 */
#pragma once

#include "capture/ptrace/registers.h"

enum destination {
    TO_OTHER,
    TO_SOCKET,
    TO_TCP,
};

struct remainder {
    struct system_call whole;
    const struct transfer *transfer;
    uint64_t done, wanted; /* in the call's own unit */
    uint64_t asked;        /* by the latest call */
    uint64_t scratch;      /* free stack, for a vector that we have to make up */
    enum destination destination;
    int64_t failure;  /* if not 0, the thread is told this in place of `done` */
    bool has_sigpipe; /* which the whole would not have raised, and must not be delivered */
};

/*
 * False unless the call gave less than it would have without a signal. That is never so if it was
 * not to block, or is of a kind that returns whatever is at hand.
 */
bool remainder_init(struct remainder *remainder, const struct task_files *thread,
                    struct registers *registers);
/* The next call to make; false if there is none. */
bool remainder_next(struct remainder *remainder, uint32_t tid, struct system_call *call);
/* Takes what that call gave. False if the whole would have ended there. */
bool remainder_add(struct remainder *remainder, struct task_files *thread, int64_t result);

static inline int64_t remainder_result(const struct remainder *remainder)
{
    return remainder->failure ? remainder->failure : (int64_t)remainder->done;
}
