/*
 * HotSpot's walker. It copies the frames that a mounted virtual thread has yet to thaw, for
 * chunks.c. The report has an anchor, which is the ContinuationEntry; and then for each chunk, the
 * innermost first, a frame whose number is its size in bytes, and parts that hold those bytes.
 */
#pragma once

#include "capture/arch.h"
#include "capture/walker.h"
#include "runtimes/hotspot/chunk_layout.h"

enum {
    JVM_THREAD_REGISTER = 15,
    JVM_AT_SAFEPOINT = 2, /* SafepointSynchronize::_synchronized */
    JVM_LARGEST_STACK = 1 << 30,
};

struct chunk_walk {
    __u64 heap_base, safepoints;
    __u64 continuation, next;
    __u64 from, left; /* of the chunk at hand */
    __u64 chunks, bytes;
};

_Static_assert(sizeof(struct chunk_walk) <= WALKER_STATE_SIZE, "it is the walker's state");
_Static_assert(sizeof(struct chunk_layout) <= WALKER_LAYOUT_SIZE, "it is the walker's layout");

#define JVM_ENTER(walker)                                       \
    WALKER_ENTER(walker);                                       \
    const struct chunk_layout *layout __attribute__((unused)) = \
        (const struct chunk_layout *)(walker)->layout;          \
    struct chunk_walk *walk __attribute__((unused)) = (struct chunk_walk *)(walker)->state

/* Java code keeps its JavaThread in a register. Other code gets the one that was last seen. */
WALKER_FUNCTION __u64 jvm_find_thread(struct walker *walker)
{
    JVM_ENTER(walker);
    __u64 thread = walker->registers[JVM_THREAD_REGISTER];
    if (thread == walker->hint || thread % 8 || !(thread >> 20) || thread >> ARCH_ADDRESS_BITS)
        return walker->hint;
    __u64 depth =
        walker_read_u64(walker, thread + layout->thread_stack_base) - walker->registers[ARCH_SP];
    if (depth >= JVM_LARGEST_STACK)
        return walker->hint;
    __u64 size = walker_read_u64(walker, thread + layout->thread_stack_size);
    if (depth < size && size <= JVM_LARGEST_STACK)
        walker->hint = thread;
    return walker->hint;
}

/* The object that a field of the loaded one refers to. */
WALKER_FUNCTION __u64 jvm_reference(struct walker *walker, __u32 offset)
{
    JVM_ENTER(walker);
    if (!layout->is_compressed)
        return walker_u64(walker, 0, offset);
    __u64 narrow = walker_u32(walker, 0, offset);
    return narrow ? walk->heap_base + (narrow << (layout->shift & 63)) : 0;
}

/* Objects move only at safepoints, through which a thread in native code runs on. 0 during one. */
WALKER_FUNCTION __u64 jvm_count_safepoints(struct walker *walker)
{
    JVM_ENTER(walker);
    __u64 count = walker_read_u64(walker, walker->bias + layout->safepoint_count);
    __u32 state = walker_read_u32(walker, walker->bias + layout->safepoint_state);
    return state == JVM_AT_SAFEPOINT ? 0 : count + 1;
}

WALKER_FUNCTION int walker_begin(struct walker *walker)
{
    JVM_ENTER(walker);
    __u64 thread = jvm_find_thread(walker);
    __u64 entry = thread ? walker_read_u64(walker, thread + layout->thread_entry) : 0;
    if (!entry || entry - walker->registers[ARCH_SP] >= JVM_LARGEST_STACK)
        return WALKER_DONE;
    /* Before it writes to a chunk, the JVM makes the entry the thread's last frame. */
    if (walker_read_u64(walker, thread + layout->thread_last_sp) == entry)
        return WALKER_TORN;
    walk->safepoints = jvm_count_safepoints(walker);
    if (layout->is_compressed)
        walk->heap_base = walker_read_u64(walker, walker->bias + layout->heap_base);
    walk->continuation = walker_read_u64(walker, entry + layout->entry_continuation);
    if (!walk->safepoints || !walker_load(walker, 0, walk->continuation + layout->continuation_tail,
                                          layout->is_compressed ? 4 : 8))
        return WALKER_TORN;
    walk->next = jvm_reference(walker, 0);
    walker_add_anchor(walker, entry);
    return WALKER_ON;
}

WALKER_FUNCTION int jvm_open_chunk(struct walker *walker)
{
    JVM_ENTER(walker);
    __u64 chunk = walk->next;
    if (!walker_load(walker, 0, chunk, layout->chunk_stack) ||
        jvm_reference(walker, layout->chunk_owner) != walk->continuation)
        return WALKER_TORN;
    walk->next = jvm_reference(walker, layout->chunk_parent);
    walk->chunks++;
    /* These count words. */
    __u64 size = walker_u32(walker, 0, layout->chunk_size);
    __u64 sp = walker_u32(walker, 0, layout->chunk_sp);
    __u64 bottom = layout->chunk_bottom ? walker_u32(walker, 0, layout->chunk_bottom)
                                        : size - walker_u32(walker, 0, layout->chunk_arguments);
    if (bottom > size || sp > size || size > JVM_LARGEST_STACK / 8)
        return WALKER_TORN;
    if (sp >= bottom)
        return WALKER_ON;
    if (sp * 8 < CHUNK_LINK_SIZE)
        return WALKER_TORN;
    walk->from = chunk + layout->chunk_stack + sp * 8 - CHUNK_LINK_SIZE;
    walk->left = (bottom - sp) * 8 + CHUNK_LINK_SIZE;
    walker_report(walker, REPORT_FRAME, 0, walk->left, 0);
    return WALKER_ON;
}

WALKER_FUNCTION int walker_step(struct walker *walker)
{
    JVM_ENTER(walker);
    bool is_done = !walk->left && !walk->next;
    if (is_done || walk->bytes >= CHUNK_MAX_BYTES ||
        (!walk->left && walk->chunks >= CHUNK_MAX_COUNT)) {
        if (jvm_count_safepoints(walker) != walk->safepoints)
            return WALKER_TORN;
        return is_done ? WALKER_DONE : WALKER_CUT;
    }
    if (!walk->left)
        return jvm_open_chunk(walker);
    __u64 piece = walk->left < WALKER_PIECE_SIZE ? walk->left : WALKER_PIECE_SIZE;
    if (!walker_copy_piece(walker, 0, walk->from, piece))
        return WALKER_TORN;
    walk->from += piece;
    walk->left -= piece;
    walk->bytes += piece;
    return WALKER_ON;
}
