/* ptrace shows nothing of the kernel's stack, so one frame stands for it: the system call. */
#pragma once

#include "base/span.h"

enum {
    /* The kernel's own results for a call that a signal cut short, which no program sees. */
    RESTART_FIRST = 512,
    RESTART_UNLESS_HANDLED = 514,
    RESTART_BY_OTHER_CALL = 516,
    RESTART_LAST = 516,
};

/* What stands for the call in a snapshot's kernel frames. */
uint64_t system_call_address(int64_t number);
/* Such as "sys_read". Never empty. */
struct span system_call_name(uint64_t address);
/* Whether a thread is mostly asleep in it. */
bool system_call_waits(int64_t number);
bool system_call_was_interrupted(int64_t result);
