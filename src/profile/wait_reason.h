/* Why a thread was off the CPU. BPF programs include this too. */
#pragma once

enum wait_reason {
#define WAIT(name, frame) WAIT_##name,
#include "profile/waits.def"
#undef WAIT
    WAIT_REASON_COUNT,
};

/* The name of the FRAME_MARKER that ends the stack of such a wait. */
static inline const char *wait_reason_frame(enum wait_reason reason)
{
    static const char *const frames[] = {
#define WAIT(name, frame) frame,
#include "profile/waits.def"
#undef WAIT
    };
    return frames[reason];
}
