/*
 * CPython's walker. It finds the thread in each interpreter's list, which works whether or not it
 * holds the GIL and with any C library, and follows its frames.
 *
 * From 3.11, each call of the evaluation loop leaves a record on the machine stack, whose address
 * is the anchor of the frames that it runs. For older versions, see hosts.c.
 */
#pragma once

#include "runtimes/python/objects.h"

enum {
    /* From 3.12, frames with this owner or a later one stand for an entry from C. */
    OWNED_BY_C = 3,
    /* Pointers to code have tags in their low bits from 3.14. */
    CODE_TAGS = 7,
    LONGEST_CODE = 1 << 28,

    /* After this many other threads, we try the places where a thread may keep its own state. */
    LONG_SEARCH = 32,
    GUESSES = 8,
    /* From the thread pointer: glibc's first value of a key. Each has two words. */
    FIRST_KEY_VALUE = ARCH_ARM64 ? 0x118 - 0x740 : 0x318,
};

WALKER_FUNCTION int enter_interpreter(struct walker *walker, __u64 interpreter)
{
    WALKER_ENTER(walker);
    const struct python_offsets *at = &layout_of(walker)->at;
    struct python_state *state = state_of(walker);
    state->interpreter = interpreter;
    state->next_interpreter = walker_read_u64(walker, interpreter + at->interpreter_next);
    state->next_thread = walker_read_u64(walker, interpreter + at->interpreter_threads);
    return interpreter ? WALKER_ON : WALKER_DONE;
}

/* Loads a thread state, and begins on its frames if it is this thread's. False if it is none. */
WALKER_FUNCTION int try_thread(struct walker *walker, __u64 thread)
{
    WALKER_ENTER(walker);
    const struct python_offsets *at = &layout_of(walker)->at;
    struct python_state *state = state_of(walker);
    if (!walker_load(walker, SLOT_OTHER, thread, layout_of(walker)->thread_size) ||
        walker_u64(walker, SLOT_OTHER, at->thread_interpreter) != state->interpreter)
        return false;
    if (!arch_is_thread(walker_u64(walker, SLOT_OTHER, at->thread_id), walker->thread_pointer))
        return true;
    /* The main interpreter is the last, and the first with frames is the one that runs. */
    if (state->next_interpreter && at->interpreter_gil && !walker->frames)
        walker_report(walker, REPORT_NOTE, PYTHON_NOTE_GIL, 0,
                      walker_read_u64(walker, state->interpreter + at->interpreter_gil));
    state->thread = thread;
    state->frames_before = walker->frames;
    state->cframe = at->thread_cframe ? walker_u64(walker, SLOT_OTHER, at->thread_cframe) : 0;
    state->frame = at->thread_cframe ? walker_read_u64(walker, state->cframe + at->cframe_frame)
                                     : walker_u64(walker, SLOT_OTHER, at->thread_frame);
    return true;
}

WALKER_FUNCTION int walker_begin(struct walker *walker)
{
    WALKER_ENTER(walker);
    const struct python_layout *layout = layout_of(walker);
    struct python_state *state = state_of(walker);
    state->code_type = walker->bias + layout->code_type;
    __u64 list = walker->bias + layout->runtime + layout->at.runtime_interpreters;
    int status = enter_interpreter(walker, walker_read_u64(walker, list));
    if (status == WALKER_ON && !state->next_interpreter)
        try_thread(walker, walker->hint);
    walker->hint = 0;
    return status;
}

WALKER_INLINE __u64 in_frame(struct walker *walker, __u32 offset)
{
    return state_of(walker)->frame - state_of(walker)->loaded_from + offset;
}

/* From 3.11 a frame usually lies just after its caller, so one read brings several. */
WALKER_INLINE bool load_frame(struct walker *walker)
{
    struct python_state *state = state_of(walker);
    __u64 end = state->frame + layout_of(walker)->frame_size;
    if (state->frame >= state->loaded_from && end <= state->loaded_to)
        return true;
    __u64 page = state->frame & ~4095ULL;
    __u64 start = end - page < WALKER_OBJECT_SIZE ? page : end - WALKER_OBJECT_SIZE;
    state->loaded_from = layout_of(walker)->minor >= 11 ? start : state->frame;
    state->loaded_to = end;
    return walker_load(walker, SLOT_FRAME, state->loaded_from, end - state->loaded_from);
}

/* The offset of the instruction that the loaded frame is at, in bytes. */
WALKER_FUNCTION __u64 find_position(struct walker *walker)
{
    WALKER_ENTER(walker);
    const struct python_layout *layout = layout_of(walker);
    const struct python_offsets *at = &layout->at;
    __s64 position;
    if (layout->minor <= 10) {
        position = (__s32)walker_u32(walker, SLOT_FRAME, in_frame(walker, at->frame_position));
        position *= layout->minor == 10 ? 2 : 1;
    } else {
        __u64 start = state_of(walker)->code + at->code_instructions;
        /* Free-threaded builds give each thread a copy to specialise. Their count comes first. */
        __u64 copy = at->code_copies
                         ? walker_u32(walker, SLOT_FRAME, in_frame(walker, at->frame_copy_index))
                         : 0;
        if (copy)
            start = walker_read_u64(walker,
                                    walker_u64(walker, SLOT_CODE, at->code_copies) + 8 + copy * 8);
        position =
            (__s64)(walker_u64(walker, SLOT_FRAME, in_frame(walker, at->frame_position)) - start);
    }
    /* A frame that has not begun is just before its first instruction. */
    return position < -2 || position > LONGEST_CODE ? LONGEST_CODE : position < 0 ? 0 : position;
}

WALKER_FUNCTION int add_frame(struct walker *walker)
{
    WALKER_ENTER(walker);
    const struct python_offsets *at = &layout_of(walker)->at;
    struct python_state *state = state_of(walker);
    __u64 code =
        walker_u64(walker, SLOT_FRAME, in_frame(walker, at->frame_code)) & ~(__u64)CODE_TAGS;
    if (!code || (code != state->code && !load_code(walker, code)))
        return false;
    __u64 class_name = find_class_name(walker);
    if (code != state->code || class_name != state->class_name)
        state->identity = identify_code(walker, class_name);
    state->code = code;
    state->class_name = class_name;
    /* From 3.13, a frame of the interpreter's own checks what __init__ returns. */
    if (walker_u32(walker, SLOT_CODE, at->code_first_line) ||
        walker_u64(walker, SLOT_CODE, at->code_name) !=
            walker_u64(walker, SLOT_CODE, at->code_file))
        walker_add_frame(walker, state->identity, find_position(walker), 0);
    return true;
}

/* For 3.11. False unless the loop that called this one is at `caller`, as it must be. */
WALKER_FUNCTION int leave_cframe(struct walker *walker, __u64 caller)
{
    WALKER_ENTER(walker);
    const struct python_offsets *at = &layout_of(walker)->at;
    struct python_state *state = state_of(walker);
    walker_add_anchor(walker, state->cframe);
    state->cframe = walker_read_u64(walker, state->cframe + at->cframe_previous);
    return walker_read_u64(walker, state->cframe + at->cframe_frame) == caller;
}

WALKER_FUNCTION int step_over_frame(struct walker *walker)
{
    WALKER_ENTER(walker);
    const struct python_offsets *at = &layout_of(walker)->at;
    struct python_state *state = state_of(walker);
    if (!load_frame(walker))
        return WALKER_TORN;
    __u64 caller = walker_u64(walker, SLOT_FRAME, in_frame(walker, at->frame_previous));
    if (at->frame_owner &&
        walker_u8(walker, SLOT_FRAME, in_frame(walker, at->frame_owner)) >= OWNED_BY_C)
        walker_add_anchor(walker, state->frame);
    else if (!add_frame(walker))
        return WALKER_TORN;
    if (caller == state->frame ||
        (at->frame_is_entry &&
         walker_u8(walker, SLOT_FRAME, in_frame(walker, at->frame_is_entry)) &&
         !leave_cframe(walker, caller)))
        return WALKER_TORN;
    state->frame = caller;
    /* A state without frames may be one that the thread has had before, so then look further. */
    if (!caller && walker->frames != state->frames_before) {
        walker->hint = state->thread;
        state->next_thread = 0;
    }
    return WALKER_ON;
}

/* The first keys, and the program's own thread-local variables. What is found there is checked. */
WALKER_INLINE void guess_thread(struct walker *walker, __u64 guess)
{
    __u64 variable = ARCH_ARM64 ? 16 + (guess - GUESSES) * 8 : (GUESSES - 1 - guess) * 8;
    __u64 offset = guess < GUESSES ? FIRST_KEY_VALUE + guess * 16 : variable;
    try_thread(walker, walker_read_u64(walker, walker->thread_pointer + offset));
}

WALKER_FUNCTION int walker_step(struct walker *walker)
{
    WALKER_ENTER(walker);
    struct python_state *state = state_of(walker);
    if (state->frame)
        return step_over_frame(walker);
    /* The newest interpreter is first, and was called from an older one, if from any. */
    if (!state->next_thread)
        return enter_interpreter(walker, state->next_interpreter);
    __u64 guess = state->searched++ - LONG_SEARCH;
    if (guess < 2ULL * GUESSES) {
        guess_thread(walker, guess);
        return WALKER_ON;
    }
    if (!try_thread(walker, state->next_thread))
        return WALKER_TORN;
    state->next_thread = walker_u64(walker, SLOT_OTHER, layout_of(walker)->at.thread_next);
    return WALKER_ON;
}
