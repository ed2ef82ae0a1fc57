/*
 * V8's code has no unwind rules. It keeps a frame pointer, but not in a prologue or an epilogue,
 * and many builtins build a frame only on their slow paths, if at all.
 */
#pragma once

#include "binary/binary.h"

enum v8_shape_kind {
    V8_FRAMED,      /* the frame pointer is this frame's; also the answer when in doubt */
    V8_ON_STACK,    /* it is the caller's, and the return address is `where` words up the stack */
    V8_IN_REGISTER, /* likewise, but that is in the register numbered `where` */
};

struct v8_shape {
    uint8_t kind, where;
};

/*
 * Follows the code from `pc` until it builds a frame, drops one, or leaves. A jump through a
 * register may be a switch and not a way out, so check that there is a return address where the
 * answer says. In `compiled` JavaScript, few instructions are followed, since only its first and
 * last few lack a frame.
 */
struct v8_shape v8_find_shape(struct region code, uint64_t pc, bool compiled);
