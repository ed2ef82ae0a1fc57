/*
 * How the walker gets from a thread to the frames that its virtual thread has left in the heap.
 * Layouts are never forgotten, so nothing here may differ from one run of a program to the next.
 */
#pragma once

#include <linux/types.h>

struct chunk_layout {
    /* Addresses in the library. */
    __u64 heap_base, safepoint_state, safepoint_count;
    /* Offsets in JavaThread, ContinuationEntry, Continuation and StackChunk. */
    __u32 thread_stack_base, thread_stack_size, thread_last_sp, thread_entry;
    __u32 entry_continuation;
    __u32 continuation_tail;
    __u32 chunk_owner, chunk_parent, chunk_size, chunk_sp, chunk_stack;
    /* Older builds have not the end of the frames, but the size of the arguments beyond it. */
    __u32 chunk_bottom, chunk_arguments;
    __u16 is_compressed, shift; /* of references */
};

enum {
    CHUNK_LINK_SIZE = 16, /* a return address and a frame pointer, just beneath each frame */
    CHUNK_MAX_COUNT = 256,
    CHUNK_MAX_BYTES = 128 << 10, /* of all a sample's chunks */
};
