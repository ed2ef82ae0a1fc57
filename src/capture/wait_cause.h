/* Works out from user space what a thread that is still off the CPU waits for. */
#pragma once

#include "capture/snapshot.h"
#include "capture/wait_call.h"

/* `proc` is from procfs_open. The result's `queued` is 0. */
struct wait wait_explain(int proc, uint32_t tid, const struct wait_call *call,
                         enum thread_state state);
