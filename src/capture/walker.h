/*
 * A walker reads an interpreter's frames at the moment of a sample, since they will not keep.
 *
 * It is written once, in a header, and compiled twice: for BPF, and for user space. It defines
 *
 *     WALKER_FUNCTION int walker_begin(struct walker *walker);
 *     WALKER_FUNCTION int walker_step(struct walker *walker);
 *
 * which return an enum walker_status; steps are taken while that is WALKER_ON. `walker.bpf.c`
 * includes the header and then capture/bpf/walker_program.bpf.h; `walker.c` includes it and defines
 * a struct walker_type with WALKER_TYPE (capture/walker_type.h).
 *
 * To pass the verifier quickly, a walker has no long loops of its own, and keeps its variables in
 * `state`. Whatever is not tiny is a WALKER_FUNCTION, which is verified once. Such a function takes
 * the walker and up to four numbers, returns a number, and begins with WALKER_ENTER.
 * Calls may nest only eight deep: two are taken by the time of walker_step, and two by walker_copy
 * or walker_hash. tests/e2e/test_bpf_limits.py checks that.
 *
 * The target runs on in other threads, and may be caught half-way through anything. So a walker
 * checks the type of each object that it reads, and stops with WALKER_TORN when in doubt. That is
 * also how a layout is checked against the live process.
 *
 * Code is known by an identity: a hash which differs whenever the name, file or lines do, even at
 * the same address. Until user space has seen an identity, the walker describes it, by copying the
 * name and so on. Names therefore outlive both the code and the process.
 */
#pragma once

#include <stdbool.h>

#include "capture/arch.h"
#include "capture/report.h"

enum {
    WALKER_LAYOUT_SIZE = 512,
    WALKER_STATE_SIZE = 256,
    WALKER_OBJECTS = 6,
    WALKER_OBJECT_SIZE = 512,
    WALKER_REGISTERS = ARCH_REGISTERS,

    WALKER_MAX_FRAMES = 4096,
    WALKER_MAX_STEPS = 15360,
    WALKER_MAX_COPY = 64 << 10,       /* by one walker_copy */
    WALKER_MAX_DESCRIBED = 256 << 10, /* bytes a sample; the rest waits for a later one */
    WALKER_MAX_FAULTS = 4,

    WALKER_BUFFER_SIZE = 8192,
    WALKER_PIECE_SIZE = 4096,
    WALKER_RECENT = 128,
};

struct walker {
    /* Inputs. */
    __u8 layout[WALKER_LAYOUT_SIZE] __attribute__((aligned(8))); /* the runtime's own struct */
    __u64 bias;           /* add this to an address of the runtime's binary */
    __u64 thread_pointer; /* see arch_is_thread */
    __u64 pc, registers[WALKER_REGISTERS];
    __u64 salt; /* differs from process to process, and after an exec */

    /* Whatever the last walk of this thread left here; or 0. It may be out of date. */
    __u64 hint;
    /* Output: the top of the machine stack, if the thread is on a fiber's. */
    __u64 stack_top;
    /* Output: where a thread's stack goes on, if `stack_top` only begins a large array on it. */
    __u64 stack_resume;

    __u8 state[WALKER_STATE_SIZE] __attribute__((aligned(8))); /* zero at the start */

    /* The rest is private. */
    __u8 objects[WALKER_OBJECTS + 1][WALKER_OBJECT_SIZE + 8] __attribute__((aligned(8)));
    __u64 recent[WALKER_RECENT]; /* described in this walk, each mixed with `nonce` */
    __u64 nonce;
    __u64 host[2]; /* for whoever runs it */
    __u32 frames, faults, missing, sent, used;
    bool dropped;
    __u64 envelope[2]; /* room for a header before `buffer` */
    __u8 buffer[WALKER_BUFFER_SIZE + WALKER_PIECE_SIZE + 2 * sizeof(struct report_item)];
};

#ifdef __bpf__
#include "capture/bpf/walker_host.bpf.h"
#else
#include "capture/walker_host.h"
#endif

/* Both hosts have `__u64 walker_thread(walker)`, which unlike a thread pointer is not soon reused.
 */

#define WALKER_ENTER(walker) \
    if (!(walker))           \
    return 0

/* Reading. Both hosts also have `bool walker_read(walker, void *to, __u32 size, __u64 address)`. */

/* These two give 0 for what cannot be read. */
WALKER_INLINE __u64 walker_read_u64(struct walker *walker, __u64 address)
{
    __u64 value = 0;
    return walker_read(walker, &value, sizeof(value), address) ? value : 0;
}

WALKER_INLINE __u32 walker_read_u32(struct walker *walker, __u64 address)
{
    __u32 value = 0;
    return walker_read(walker, &value, sizeof(value), address) ? value : 0;
}

/*
 * A read costs some 100 ns whatever its size, so load an object once, into one of the
 * WALKER_OBJECTS slots, and then pick its fields. Take `size` from the layout: reading beyond an
 * object may fail.
 */
WALKER_INLINE bool walker_load(struct walker *walker, unsigned slot, __u64 address, __u64 size)
{
    WALKER_OPAQUE(size);
    return size <= WALKER_OBJECT_SIZE && walker_read(walker, walker->objects[slot], size, address);
}

WALKER_INLINE __u64 walker_u64(const struct walker *walker, unsigned slot, __u64 offset)
{
    return walker_word_at(&walker->objects[slot][offset & (WALKER_OBJECT_SIZE - 1)]);
}

WALKER_INLINE __u32 walker_u32(const struct walker *walker, unsigned slot, __u64 offset)
{
    return (__u32)walker_u64(walker, slot, offset);
}

WALKER_INLINE __u8 walker_u8(const struct walker *walker, unsigned slot, __u64 offset)
{
    return walker->objects[slot][offset & (WALKER_OBJECT_SIZE - 1)];
}

/* Reporting. */

WALKER_INLINE void walker_put(struct walker *walker, __u64 at, struct report_item item)
{
    __builtin_memcpy(__builtin_assume_aligned(&walker->buffer[at], 8), &item, sizeof(item));
    walker->used = at + sizeof(item);
}

/* Where the next item goes. */
WALKER_INLINE __u64 walker_make_room(struct walker *walker)
{
    if (walker->used >= WALKER_BUFFER_SIZE)
        walker_flush(walker);
    return walker->used & (WALKER_BUFFER_SIZE - 8);
}

WALKER_INLINE bool walker_is_worth_touching(struct walker *walker, __u64 address)
{
    return address > 0xffff && !(address >> ARCH_ADDRESS_BITS) &&
           walker->faults++ < WALKER_MAX_FAULTS;
}

WALKER_FUNCTION int walker_report(struct walker *walker, __u32 kind, __u32 detail, __u32 number,
                                  __u64 value)
{
    WALKER_ENTER(walker);
    walker_put(walker, walker_make_room(walker), (struct report_item){kind, detail, number, value});
    return 0;
}

/* `code` is an identity or a label. `position` is what the runtime's table of lines is sorted by.
 */
WALKER_INLINE void walker_add_frame(struct walker *walker, __u64 code, __u32 position, __u16 flags)
{
    walker->frames++;
    walker_report(walker, REPORT_FRAME, flags, position, code);
}

/* Says that the frames since the last anchor are run by the native frame that holds `address`. */
WALKER_INLINE void walker_add_anchor(struct walker *walker, __u64 address)
{
    walker_report(walker, REPORT_ANCHOR, 0, 0, address);
}

/*
 * BPF cannot map a page in, and a forked worker may never have touched the one that holds a name.
 * This has user space read the address at once, which maps it for the samples that follow.
 */
WALKER_INLINE void walker_add_fault(struct walker *walker, __u64 address)
{
    if (walker_is_worth_touching(walker, address))
        walker_report(walker, REPORT_FAULT, 0, 0, address);
}

/* Identities. */

WALKER_INLINE __u64 walker_mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* Mixes in bytes of a loaded object. The result is never below REPORT_LABELS. */
WALKER_FUNCTION __u64 walker_hash_loaded(struct walker *walker, __u64 hash, __u32 slot,
                                         __u32 offset, __u32 size)
{
    WALKER_ENTER(walker);
    __u64 row = slot;
    WALKER_OPAQUE(row);
    if (row > WALKER_OBJECTS)
        return 0;
    const __u8 *bytes = walker->objects[row];
    __u32 words = size / 8;
    WALKER_LOOP
    for (__u32 i = 0; i < WALKER_OBJECT_SIZE / 8; i++) {
        __u64 word = walker_word_at(&bytes[(offset + i * 8) & (WALKER_OBJECT_SIZE - 1)]);
        __u32 left = words - i;
        WALKER_OPAQUE(left);
        if (!left) {
            hash = walker_mix(hash, word & ((1ULL << size % 8 * 8) - 1));
            break;
        }
        hash = walker_mix(hash, word);
    }
    return walker_mix(hash, size) | REPORT_LABELS;
}

/* The same for the target's memory: of a long run, its two ends. 0 if it cannot be read. */
WALKER_FUNCTION __u64 walker_hash(struct walker *walker, __u64 hash, __u64 address, __u64 size)
{
    WALKER_ENTER(walker);
    __u64 head = size < WALKER_OBJECT_SIZE ? size : WALKER_OBJECT_SIZE;
    if (size > head) {
        if (!walker_load(walker, WALKER_OBJECTS, address + size - head, head)) {
            walker_add_fault(walker, address + size - head);
            return 0;
        }
        hash = walker_hash_loaded(walker, hash + size, WALKER_OBJECTS, 0, head);
    }
    if (walker_load(walker, WALKER_OBJECTS, address, head))
        return walker_hash_loaded(walker, hash, WALKER_OBJECTS, 0, head);
    walker_add_fault(walker, address);
    return 0;
}

/* Makes an identity of a hash. */
WALKER_INLINE __u64 walker_identity(__u64 hash)
{
    return hash | REPORT_LABELS;
}

/* Descriptions. */

/* If this is true, add the parts, and call walker_end_description. */
WALKER_FUNCTION int walker_begin_description(struct walker *walker, __u64 code)
{
    WALKER_ENTER(walker);
    __u64 *recent = &walker->recent[code >> 32 & (WALKER_RECENT - 1)];
    if (code < REPORT_LABELS || walker_is_known(code) || *recent == (code ^ walker->nonce) ||
        walker->sent > WALKER_MAX_DESCRIBED)
        return false;
    *recent = code ^ walker->nonce;
    walker->missing = 0;
    return true;
}

WALKER_FUNCTION int walker_copy_piece(struct walker *walker, __u32 part, __u64 address, __u64 size)
{
    WALKER_ENTER(walker);
    __u64 at = walker_make_room(walker);
    WALKER_OPAQUE(size);
    if (size > WALKER_PIECE_SIZE)
        return false;
    if (!walker_read(walker, &walker->buffer[at + sizeof(struct report_item)], size, address)) {
        walker->missing |= 1U << part % REPORT_PARTS;
        if (walker_is_worth_touching(walker, address))
            walker_put(walker, at, (struct report_item){REPORT_FAULT, 0, 0, address});
        return false;
    }
    walker_put(walker, at, (struct report_item){REPORT_PART, part, size, address});
    walker->used += (size + 7) & ~7U;
    return true;
}

/* Adds the target's memory, up to WALKER_MAX_COPY, to a part. On failure the part is missing. */
WALKER_FUNCTION int walker_copy(struct walker *walker, __u32 part, __u64 address, __u64 size)
{
    WALKER_ENTER(walker);
    WALKER_LOOP
    for (int i = 0; i < WALKER_MAX_COPY / WALKER_PIECE_SIZE && size; i++) {
        __u64 piece = size < WALKER_PIECE_SIZE ? size : WALKER_PIECE_SIZE;
        if (!walker_copy_piece(walker, part, address, piece))
            return false;
        address += piece;
        size -= piece;
    }
    return true;
}

/* Adds eight bytes to a part. */
WALKER_FUNCTION int walker_add_value(struct walker *walker, __u32 part, __u64 value)
{
    WALKER_ENTER(walker);
    __u64 at = walker_make_room(walker);
    walker_put(walker, at, (struct report_item){REPORT_PART, part, sizeof(value), 0});
    __builtin_memcpy(__builtin_assume_aligned(&walker->buffer[at + sizeof(struct report_item)], 8),
                     &value, sizeof(value));
    walker->used += sizeof(value);
    return 0;
}

/* Says that a part could not be had this time, so that the code is described again. */
WALKER_INLINE void walker_miss_part(struct walker *walker, __u32 part)
{
    walker->missing |= 1U << part;
}

WALKER_INLINE void walker_end_description(struct walker *walker, __u64 code)
{
    walker_report(walker, REPORT_DESCRIBED, walker->missing, 0, code);
}

/* For the hosts. */

WALKER_INLINE void walker_reset(struct walker *walker, __u64 nonce)
{
    __builtin_memset(__builtin_assume_aligned(walker->state, 8), 0, sizeof(walker->state));
    walker->nonce = nonce;
    walker->stack_top = walker->stack_resume = 0;
    walker->frames = walker->faults = walker->sent = walker->used = 0;
    walker->dropped = false;
}

/* It need not be asked at every step, so a walk may go a little beyond the limit on frames. */
WALKER_INLINE bool walker_may_go_on(const struct walker *walker, __u32 steps)
{
    return walker->frames < WALKER_MAX_FRAMES && steps < WALKER_MAX_STEPS;
}

WALKER_INLINE void walker_finish(struct walker *walker, int status)
{
    walker_report(walker, REPORT_END, status == WALKER_ON ? WALKER_CUT : status, 0, 0);
    walker_flush(walker);
}
