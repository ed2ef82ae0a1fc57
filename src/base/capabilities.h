/*
 * Linux's capabilities, as masks of CAPABILITY(CAP_NAME). Each thread has its own, and can give up
 * only those. So the process makes one plan, which every thread then follows for itself.
 */
#pragma once

#include <linux/capability.h>

#include "base/error.h"

#define CAPABILITY(number) (UINT64_C(1) << (number))

/* Those that this thread can use now. */
uint64_t capabilities_effective(void);

/* Says which to keep. Call it before any thread is started. Nothing is given up yet. */
void capabilities_plan(uint64_t kept);
/*
 * This thread, and those that it starts, give up all others for good: no exec brings them back.
 * Without a plan it does nothing. thread_start calls it in each new thread.
 */
MUST_USE struct error *capabilities_drop(void);
