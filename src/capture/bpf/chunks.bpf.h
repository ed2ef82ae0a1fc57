/*
 * Copies memory into the ring. The functions that are not static are verified once, not once for
 * each path that reaches them, which keeps loading quick. Each returns how many chunks it added.
 */
#pragma once

#include "capture/bpf/arch.bpf.h"
#include "capture/bpf/tick.bpf.h"

enum {
    LINKS_PER_CHUNK = 64,
    MAX_LINK_CHUNKS = STACK_MAX_LINKS / LINKS_PER_CHUNK,
    HOLED_SLOTS = 256,
    KERNEL_FRAMES_SIZE = WIRE_MAX_KERNEL_FRAMES * sizeof(__u64),
    RING_FULL = -2,
    UNREADABLE = -1,
};

static __always_inline void submit_chunk(struct wire_chunk *chunk, enum wire_kind kind, __u32 size)
{
    chunk->header = (struct wire_header){kind, bpf_get_smp_processor_id(), size};
    bpf_ringbuf_submit(chunk, BPF_RB_NO_WAKEUP);
}

static __always_inline int copy_into(__u64 capacity, __u64 address, __u64 size)
{
    struct wire_chunk *chunk = bpf_ringbuf_reserve(&ring, sizeof(*chunk) + capacity, 0);
    if (!chunk)
        return RING_FULL;
    if (bpf_probe_read_user(chunk->data, size, (void *)address)) {
        bpf_ringbuf_discard(chunk, BPF_RB_NO_WAKEUP);
        return UNREADABLE;
    }
    chunk->address = address;
    submit_chunk(chunk, WIRE_MEMORY, size);
    return 1;
}

/* A reservation's size must be a constant, hence size classes. */
__noinline int copy_chunk(__u64 address, __u64 size)
{
#define SIZE_CLASS(kib)      \
    if (size <= (kib) << 10) \
    return copy_into((kib) << 10, address, size)
    SIZE_CLASS(1);
    SIZE_CLASS(2);
    SIZE_CLASS(4);
    SIZE_CLASS(6);
    SIZE_CLASS(8);
    SIZE_CLASS(12);
    SIZE_CLASS(16);
    SIZE_CLASS(24);
    SIZE_CLASS(32);
    SIZE_CLASS(48);
    SIZE_CLASS(WIRE_MAX_CHUNK >> 10);
#undef SIZE_CLASS
    return UNREADABLE;
}

/* Copies the run of pages from `*run` up to `at`, if the page at `at` ends it by being unreadable.
 */
__noinline int end_run_at_hole(__u64 *run, __u64 at)
{
    char byte;
    if (!run || !bpf_probe_read_user(&byte, 1, (void *)at))
        return 0;
    __u64 start = *run;
    *run = (at | (ARCH_PAGE_SIZE - 1)) + 1;
    return start < at && copy_chunk(start, at - start) > 0;
}

/* The stacks that lately had a hole, by their ends. Only a hint. */
__u32 holed[HOLED_SLOTS];

/* One untouched page fails a whole read, which costs more than trying a byte of each page first. */
__noinline int copy_piece(__u64 start, __u64 end)
{
    __u64 hash = end * 0x9e3779b97f4a7c15;
    __u32 *hint = &holed[(hash >> 48) % HOLED_SLOTS];
    __u32 signature = hash >> 16;
    if (*hint != signature) {
        int result = copy_chunk(start, end - start);
        if (result != UNREADABLE)
            return result > 0;
    }
    __u64 first = start;
    __u64 run = start;
    int chunks = 0;
    for (int i = 0; i <= WIRE_MAX_CHUNK / ARCH_PAGE_SIZE && start < end; i++) {
        chunks += end_run_at_hole(&run, start);
        start = (start | (ARCH_PAGE_SIZE - 1)) + 1;
    }
    *hint = run == first ? 0 : signature;
    return chunks + (run < end && copy_chunk(run, end - run) > 0);
}

/* Copies from just below `sp` up to `top`, or as much of that as the limit allows. */
__noinline int copy_stack(__u64 sp, __u64 top)
{
    __u64 start = (sp - ARCH_RED_ZONE) & ~7ULL;
    int chunks = 0;
    for (int i = 0; i < STACK_MAX_COPY / WIRE_MAX_CHUNK && start < top; i++) {
        __u64 end = start + WIRE_MAX_CHUNK;
        chunks += copy_piece(start, end < top ? end : top);
        start = end;
    }
    return chunks;
}

/* Follows one chunk's worth of frame pointers, and leaves the next in `fp`, or 0 at the end. */
__noinline int copy_some_links(__u64 *fp)
{
    if (!fp)
        return 0;
    __u64 at = *fp;
    *fp = 0;
    struct wire_chunk *chunk = bpf_ringbuf_reserve(
        &ring, sizeof(*chunk) + LINKS_PER_CHUNK * sizeof(struct wire_frame_link), 0);
    if (!chunk)
        return 0;
    struct wire_frame_link *links = (void *)chunk->data;
    __u32 count = 0;
#pragma nounroll
    while (count < LINKS_PER_CHUNK && at) {
        struct wire_frame_link *link = &links[count];
        if (bpf_probe_read_user(link->words, sizeof(link->words), (void *)at))
            break;
        link->address = at;
        at = link->words[0] > at ? link->words[0] : 0;
        count++;
    }
    if (count == LINKS_PER_CHUNK)
        *fp = at;
    submit_chunk(chunk, WIRE_FRAME_LINKS, count * sizeof(*links));
    return 1;
}

__noinline int copy_links(__u64 fp)
{
    int chunks = 0;
    for (int i = 0; i < MAX_LINK_CHUNKS && fp; i++)
        chunks += copy_some_links(&fp);
    return chunks;
}

static __always_inline int copy_saved_frames(const __u64 *frames, __u64 size)
{
    if (!size || size > KERNEL_FRAMES_SIZE)
        return 0;
    struct wire_chunk *chunk = bpf_ringbuf_reserve(&ring, sizeof(*chunk) + KERNEL_FRAMES_SIZE, 0);
    if (!chunk)
        return 0;
    bpf_probe_read_kernel(chunk->data, KERNEL_FRAMES_SIZE, frames);
    /* Here the leaf is a return address too, and may lie just beyond its function. */
    --*(__u64 *)(void *)chunk->data;
    submit_chunk(chunk, WIRE_KERNEL_FRAMES, size);
    return 1;
}

static __always_inline int copy_kernel_frames(void *context)
{
    struct wire_chunk *chunk = bpf_ringbuf_reserve(&ring, sizeof(*chunk) + KERNEL_FRAMES_SIZE, 0);
    if (!chunk)
        return 0;
    long size = bpf_get_stack(context, chunk->data, KERNEL_FRAMES_SIZE, 0);
    submit_chunk(chunk, WIRE_KERNEL_FRAMES, size > 0 ? size : 0);
    return 1;
}
