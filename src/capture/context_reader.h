/*
 * Reads a thread's context (capture/context.h) while the thread is not running.
 *
 * It is compiled for BPF (bpf/context.bpf.h) and for user space (stack_copy.c), after
 * stack_choice.h, whose host it shares. That also defines STACK_OPAQUE and:
 *
 *     struct stack_request *context_request(reading);    for stack_read
 */
#pragma once

#include "capture/context.h"

enum {
    /* No static block is further from the thread pointer, and no heap is lower. */
    STATIC_TLS_REACH = ARCH_ARM64 ? 4 << 20 : 1 << 30,
    LOWEST_ADDRESS = 0x10000,

    /* Go's map[string]string, up to 1.23. */
    GO_BUCKET_SLOTS = 8,
    GO_BUCKET_KEYS = 8,
    GO_BUCKET_VALUES = 136,
    GO_BUCKET_NEXT = 264,
    GO_BUCKET_SIZE = 272,
    GO_FIRST_HASH = 5, /* below it, a slot is empty or its entry has moved */
    GO_MOST_BUCKETS = 16,
    GO_LONGEST_CHAIN = 4,
};

struct go_string {
    __u64 address, length;
};

struct go_map {
    __u64 count;
    __u8 flags, bucket_bits;
    __u64 buckets, old_buckets;
};

/* A read that faults costs a microsecond, so null pointers are not followed. */
STACK_INLINE __u64 follow(struct stack_request *request, __u64 pointer, __s64 offset)
{
    return pointer >= LOWEST_ADDRESS ? read_word(request, pointer + offset) : 0;
}

/* The thread's block of that module, if its table has one, and is of that generation or later. */
STACK_INLINE __u64 find_tls_block(struct stack_request *request, __u64 thread_pointer, bool is_musl,
                                  __u64 module, __u64 generation)
{
    __u64 table = follow(request, thread_pointer, !ARCH_ARM64 ? 8 : is_musl ? -8 : 0);
    if (!module || module > follow(request, table, is_musl ? 0 : -16) ||
        (generation && follow(request, table, 0) < generation))
        return 0;
    /* glibc's is -1 until the thread first uses it. */
    __u64 block = follow(request, table, (__s64)module * (is_musl ? 8 : 16));
    return block == (__u64)-1 ? 0 : block;
}

STACK_INLINE bool is_static_offset(__u64 offset)
{
    return (ARCH_ARM64 ? offset : -offset) - 1 < STATIC_TLS_REACH;
}

/* The address of the thread's variable; 0 if it has none yet, or the loader has not yet said. */
STACK_INLINE __u64 find_variable(struct stack_request *request, const struct context_place *place,
                                 __u64 thread_pointer)
{
    if (place->model == CONTEXT_LOCAL_EXEC)
        return thread_pointer + place->offset;
    bool is_descriptor = place->model == CONTEXT_DESCRIPTOR;
    /* A descriptor is a function and its argument: an offset, or else a pointer to an index. */
    __u64 word = follow(request, place->slot, is_descriptor ? 8 : 0);
    if ((is_descriptor || place->model == CONTEXT_INITIAL_EXEC) && is_static_offset(word))
        return thread_pointer + word + place->offset;
    if (place->model == CONTEXT_INITIAL_EXEC)
        return 0;
    __u64 index = is_descriptor ? word : place->slot;
    __u64 block = find_tls_block(request, thread_pointer, place->is_musl,
                                 is_descriptor ? follow(request, index, 0) : word,
                                 is_descriptor && !place->is_musl ? follow(request, index, 16) : 0);
    if (!block)
        return 0;
    return block + place->offset +
           (place->model == CONTEXT_LOCAL_DYNAMIC ? 0 : follow(request, index, 8));
}

/* The goroutine that the thread works for, given the one whose stack it may be on; or 0. */
STACK_INLINE __u64 find_working_goroutine(struct stack_request *request, __u64 current)
{
    struct goroutine g;
    if (current < LOWEST_ADDRESS || !read_goroutine(request, current, &g))
        return 0;
    __u64 machine = g.machine;
    __u64 system = read_word(request, machine);
    if (!read_goroutine(request, system, &g) || g.machine != machine)
        return 0;
    return find_user_goroutine(request, machine, system, &g);
}

/*
 * The register's goroutine, if the thread is on that one's stack or on its machine's; else 0. A
 * thread that C starts inherits the register from one of Go's, and may never change it.
 */
STACK_INLINE __u64 check_goroutine(struct stack_request *request, __u64 goroutine, __u64 sp)
{
    struct goroutine g;
    if (!ARCH_GOROUTINE_REGISTER || goroutine < LOWEST_ADDRESS ||
        !read_goroutine(request, goroutine, &g))
        return 0;
    if (holds(&g, sp))
        return goroutine;
    return read_goroutine(request, read_word(request, g.machine), &g) && holds(&g, sp) ? goroutine
                                                                                       : 0;
}

/* The thread's record, or its goroutine's labels; or 0. The last two are as in a stack_request. */
STACK_INLINE __u64 context_find(struct stack_request *request, const struct context_place *place,
                                __u64 thread_pointer, __u64 goroutine, __u64 sp)
{
    if (place->model < CONTEXT_GO_MAP)
        return thread_pointer ? follow(request, find_variable(request, place, thread_pointer), 0)
                              : 0;
    __u64 working = find_working_goroutine(request, check_goroutine(request, goroutine, sp));
    if (!working)
        working = find_working_goroutine(request, follow(request, thread_pointer, place->slot));
    return follow(request, working, place->offset);
}

STACK_INLINE bool context_read(struct context_reading *reading, void *to, __u64 size, __u64 address)
{
    if (!size || stack_read(context_request(reading), to, size, address))
        return true;
    reading->head.is_cut = true;
    return false;
}

STACK_FUNCTION int copy_record(struct context_reading *reading, __u64 address)
{
    enum {
        ROOM = CONTEXT_BYTES - sizeof(struct context_record)
    };
    if (!reading || !context_read(reading, reading->bytes, sizeof(struct context_record), address))
        return 0;
    const struct context_record *record = (const void *)reading->bytes;
    __u64 size = record->valid == 1 ? record->attributes_size : 0;
    STACK_OPAQUE(size);
    if (size > ROOM) {
        size = ROOM;
        reading->head.is_cut = true;
    }
    bool has_attributes =
        context_read(reading, reading->bytes + sizeof(*record), size, address + sizeof(*record));
    reading->head.size = sizeof(*record) + (has_attributes ? size : 0);
    return 0;
}

/* Appends a Go string, and notes its length in the byte `length_at`. */
STACK_FUNCTION bool copy_go_string(struct context_reading *reading, __u64 header, __u64 length_at)
{
    struct go_string text;
    if (!reading || !context_read(reading, &text, sizeof(text), header))
        return false;
    __u64 at = reading->head.size;
    __u64 length = text.length;
    STACK_OPAQUE(at);
    STACK_OPAQUE(length);
    if (length > CONTEXT_MAX_VALUE) {
        length = CONTEXT_MAX_VALUE;
        reading->head.is_cut = true;
    }
    if (at > CONTEXT_BYTES - CONTEXT_MAX_VALUE || length_at >= CONTEXT_BYTES)
        return false;
    if (!context_read(reading, reading->bytes + at, length, text.address)) {
        /* A constant, on a page that the program has not yet touched. */
        reading->head.fault = text.address + length - 1;
        if (!stack_read(context_request(reading), reading->bytes + at, 1, text.address))
            reading->head.fault = text.address;
        return false;
    }
    reading->bytes[length_at] = length;
    reading->head.size = at + length;
    return true;
}

/* These return how many labels they added. */

STACK_FUNCTION int copy_go_label(struct context_reading *reading, __u64 key, __u64 value)
{
    if (!reading)
        return 0;
    __u16 start = reading->head.size;
    reading->head.size += 2;
    if (copy_go_string(reading, key, start) && copy_go_string(reading, value, start + 1))
        return 1;
    reading->head.size = start;
    return 0;
}

STACK_FUNCTION int copy_go_bucket(struct context_reading *reading, __u64 bucket)
{
    __u64 hashes;
    if (!reading || !context_read(reading, &hashes, sizeof(hashes), bucket))
        return 0;
    int count = 0;
    STACK_LOOP
    for (__u64 at = 0; at < GO_BUCKET_SLOTS * sizeof(struct go_string);
         at += sizeof(struct go_string), hashes >>= 8) {
        if ((hashes & 0xff) >= GO_FIRST_HASH)
            count += copy_go_label(reading, bucket + GO_BUCKET_KEYS + at,
                                   bucket + GO_BUCKET_VALUES + at);
    }
    return count;
}

STACK_FUNCTION int copy_go_chain(struct context_reading *reading, __u64 bucket)
{
    int count = 0;
    STACK_LOOP
    for (int i = 0; reading && i < GO_LONGEST_CHAIN && bucket; i++) {
        count += copy_go_bucket(reading, bucket);
        bucket = follow(context_request(reading), bucket, GO_BUCKET_NEXT);
    }
    return count;
}

/* A map that was growing when its last entry came keeps some in the old half as many buckets. */
STACK_FUNCTION int copy_go_map(struct context_reading *reading, __u64 labels)
{
    if (!reading)
        return 0;
    struct go_map map;
    __u64 address = follow(context_request(reading), labels, 0);
    if (!address || !context_read(reading, &map, sizeof(map), address))
        return 0;
    __u64 buckets = map.count ? 1ULL << (map.bucket_bits & 63) : 0;
    __u64 count = 0;
    STACK_LOOP
    for (__u64 i = 0; i < GO_MOST_BUCKETS && i < buckets && count <= CONTEXT_MAX_LABELS; i++) {
        count += copy_go_chain(reading, map.buckets + i * GO_BUCKET_SIZE);
        if (map.old_buckets && i < buckets / 2)
            count += copy_go_chain(reading, map.old_buckets + i * GO_BUCKET_SIZE);
    }
    reading->head.is_cut |= count != map.count;
    return (int)count;
}

STACK_FUNCTION int copy_go_slice(struct context_reading *reading, __u64 labels)
{
    struct go_string slice;
    if (!reading || !context_read(reading, &slice, sizeof(slice), labels))
        return 0;
    __u64 count = 0;
    STACK_LOOP
    for (__u64 i = 0; i < 2ULL * CONTEXT_MAX_LABELS && i < slice.length; i++) {
        __u64 key = slice.address + i * 2 * sizeof(struct go_string);
        count += copy_go_label(reading, key, key + sizeof(struct go_string));
    }
    reading->head.is_cut |= count != slice.length;
    return (int)count;
}

/* `address` is from context_find, and the head has the model of the place that gave it. */
STACK_INLINE void context_copy(struct context_reading *reading, __u64 address)
{
    if (reading->head.model == CONTEXT_GO_MAP)
        copy_go_map(reading, address);
    else if (reading->head.model == CONTEXT_GO_SLICE)
        copy_go_slice(reading, address);
    else
        copy_record(reading, address);
}
