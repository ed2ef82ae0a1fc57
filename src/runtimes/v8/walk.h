/*
 * V8's walker. A closure may be moved within a millisecond, and its place reused, so this notes
 * which function each frame's closure stands for. All else is left to step.c, which looks these
 * notes up by frame pointer: one that is spurious does no harm, and it can do without a missing
 * one.
 */
#pragma once

#include "capture/arch.h"
#include "capture/walker.h"
#include "runtimes/v8/layout.h"

enum {
    /* The first four slots are used as one. */
    V8_STACK_WINDOW = 2048,
    V8_SLOT_ISOLATE = 0, /* before the stack is */
    V8_SLOT_CLOSURES = 4,
    V8_SLOT_SHARED = 5,
    /* Functions that call each other were often made together, so one read may bring several. */
    V8_LOOK_BEHIND = 256,
    V8_FRAME_HEAD = 16 - V8_FP_LOWEST,
    V8_FRAMES_A_STEP = 8,
    V8_LARGEST_STACK = 64 << 20,
};

struct v8_window {
    __u64 start, size;
};

struct v8_walk {
    __u64 fp, pc;
    __u64 epoch;
    struct v8_window stack, closures, shareds;
    __u64 script, script_id;
};

_Static_assert(sizeof(struct v8_walk) <= WALKER_STATE_SIZE, "it is the walker's state");
_Static_assert(sizeof(struct v8_layout) <= WALKER_LAYOUT_SIZE, "it is the walker's layout");
_Static_assert(V8_STACK_WINDOW + 8 <= V8_SLOT_CLOSURES * (WALKER_OBJECT_SIZE + 8), "they overlap");

#define V8_ENTER(walker)                                     \
    WALKER_ENTER(walker);                                    \
    const struct v8_layout *layout __attribute__((unused)) = \
        (const struct v8_layout *)(walker)->layout;          \
    struct v8_walk *walk = (struct v8_walk *)(walker)->state

WALKER_INLINE bool v8_window_holds(const struct v8_window *window, __u64 address, __u64 size)
{
    return address >= window->start && address + size <= window->start + window->size;
}

/* Brings an object into a slot, with its neighbours on the same page. */
WALKER_INLINE bool v8_load(struct walker *walker, unsigned slot, struct v8_window *window,
                           __u64 address, __u64 size)
{
    if (v8_window_holds(window, address, size))
        return true;
    __u64 into_page = address % ARCH_PAGE_SIZE;
    __u64 start = address - (into_page < V8_LOOK_BEHIND ? into_page : V8_LOOK_BEHIND);
    __u64 room = ((address + size - 1) | (ARCH_PAGE_SIZE - 1)) + 1 - start;
    *window = (struct v8_window){start, room < WALKER_OBJECT_SIZE ? room : WALKER_OBJECT_SIZE};
    if (walker_load(walker, slot, start, window->size))
        return true;
    window->size = 0;
    return false;
}

WALKER_FUNCTION int v8_load_frame(struct walker *walker)
{
    V8_ENTER(walker);
    __u64 start = walk->fp + V8_FP_LOWEST;
    walk->stack = (struct v8_window){start, V8_STACK_WINDOW};
    if (walker_read(walker, walker->objects, V8_STACK_WINDOW, start))
        return true;
    walk->stack.size = V8_FRAME_HEAD;
    return walker_read(walker, walker->objects, V8_FRAME_HEAD, start);
}

WALKER_INLINE __u64 v8_frame_word(const struct walker *walker, const struct v8_walk *walk,
                                  int offset)
{
    __u64 at = (walk->fp + offset - walk->stack.start) & (V8_STACK_WINDOW - 1);
    return walker_word_at((const __u8 *)walker->objects + at);
}

WALKER_FUNCTION int v8_note_closure(struct walker *walker, __u64 closure)
{
    V8_ENTER(walker);
    __u64 field = closure - 1 + layout->closure_shared;
    if (!v8_load(walker, V8_SLOT_CLOSURES, &walk->closures, field, 8))
        return 0;
    __u64 shared = walker_u64(walker, V8_SLOT_CLOSURES, field - walk->closures.start);
    __u64 size = layout->shared_flags + (layout->has_unique_ids ? 12 : 8);
    if (!v8_is_pointer(shared) ||
        !v8_load(walker, V8_SLOT_SHARED, &walk->shareds, shared - 1, size))
        return 0;
    __u64 at = shared - 1 - walk->shareds.start;
    __u32 stamp = walker_u32(walker, V8_SLOT_SHARED, at + size - 4);
    if (!layout->has_unique_ids) {
        __u64 script = walker_u64(walker, V8_SLOT_SHARED, at + layout->shared_script);
        if (!v8_is_pointer(script))
            return 0;
        if (script != walk->script)
            walk->script_id = walker_read_u64(walker, script - 1 + V8_SCRIPT_ID) >> 32;
        walk->script = script;
        stamp = v8_stamp_of(walk->script_id, stamp);
    }
    __u64 height = (walk->fp - walker->registers[ARCH_SP]) / 8;
    walker_add_frame(walker, shared | height >> V8_DETAIL_BITS << V8_ADDRESS_BITS, stamp, height);
    return 0;
}

WALKER_INLINE bool v8_is_above(__u64 fp, __u64 floor)
{
    return fp - floor < V8_LARGEST_STACK && !(fp & 7);
}

/* Whether the hint is an isolate that is running JavaScript on this thread's stack. */
WALKER_INLINE bool v8_load_isolate(struct walker *walker, const struct v8_layout *layout)
{
    __u64 sp = walker->registers[ARCH_SP];
    __u64 span = layout->first_entry_frame - layout->exit_frame;
    if (!walker->hint ||
        !walker_load(walker, V8_SLOT_ISOLATE, walker->hint + layout->exit_frame, span + 8))
        return false;
    __u64 entry = walker_u64(walker, V8_SLOT_ISOLATE, span);
    return v8_is_above(entry, sp) &&
           (walker->thread_pointer < sp || entry < walker->thread_pointer);
}

/* The hint is the thread's isolate, as its root register had it in an earlier sample. */
WALKER_FUNCTION int walker_begin(struct walker *walker)
{
    V8_ENTER(walker);
    __u64 sp = walker->registers[ARCH_SP];
    walk->fp = walker->registers[ARCH_FP];
    walk->pc = walker->pc + 1;
    if (!v8_load_isolate(walker, layout))
        return v8_is_above(walk->fp, sp) ? WALKER_ON : WALKER_DONE;
    /* Native code may use the frame pointer for something else. */
    __u64 exit = walker_u64(walker, V8_SLOT_ISOLATE, 0);
    if (v8_is_above(exit, sp))
        walk->fp = exit;
    __u32 collections;
    if (layout->collections && walker_read(walker, &collections, sizeof(collections),
                                           walker->hint + layout->collections)) {
        __u64 isolate = walker_mix(walker_mix(walker->salt, walker_thread(walker)), walker->hint);
        walk->epoch = walker_mix(isolate, collections) | 1;
        walker_add_anchor(walker, walk->epoch);
        /* A collection marks before it frees. A fault wakes user space, to read what is waiting. */
        if (!walker_is_known(walk->epoch))
            walker_add_fault(walker, walker->hint);
    }
    return v8_is_above(walk->fp, sp) ? WALKER_ON : WALKER_DONE;
}

WALKER_INLINE bool v8_is_site_known(const struct walker *walker, const struct v8_walk *walk)
{
    __u64 bytecode = v8_frame_word(walker, walk, V8_FP_BYTECODE);
    return walk->epoch && (walker_is_known(v8_site_key(walk->epoch, walk->pc, 0)) ||
                           (v8_is_pointer(bytecode) &&
                            walker_is_known(v8_site_key(walk->epoch, walk->pc, bytecode))));
}

WALKER_FUNCTION int v8_take_hint(struct walker *walker)
{
    V8_ENTER(walker);
    __u64 root = walker->registers[V8_ROOT_REGISTER];
    if (root != walker->hint &&
        walker_read_u64(walker, root + layout->first_entry_frame) == walk->fp)
        walker->hint = root;
    return 0;
}

WALKER_INLINE int v8_take_frame(struct walker *walker, struct v8_walk *walk)
{
    if (!v8_window_holds(&walk->stack, walk->fp + V8_FP_LOWEST, V8_FRAME_HEAD) &&
        !v8_load_frame(walker))
        return WALKER_DONE;
    __u64 marker = v8_frame_word(walker, walk, V8_FP_MARKER);
    __u64 closure = v8_frame_word(walker, walk, V8_FP_CLOSURE);
    __u64 next = v8_frame_word(walker, walk, v8_is_entry(marker) ? V8_FP_OUTER_EXIT : 0);
    if (v8_is_pointer(marker) && v8_is_pointer(closure) && !v8_is_site_known(walker, walk))
        v8_note_closure(walker, closure);
    if (!next && v8_is_entry(marker))
        v8_take_hint(walker);
    if (!v8_is_above(next, walk->fp + 16))
        return WALKER_DONE;
    walk->pc = v8_frame_word(walker, walk, V8_FP_RETURN);
    walk->fp = next;
    return WALKER_ON;
}

/* A call costs more than a known frame does, so a step takes several. */
WALKER_FUNCTION int walker_step(struct walker *walker)
{
    V8_ENTER(walker);
    WALKER_LOOP
    for (int i = 0; i < V8_FRAMES_A_STEP; i++)
        if (v8_take_frame(walker, walk) != WALKER_ON)
            return WALKER_DONE;
    return WALKER_ON;
}
