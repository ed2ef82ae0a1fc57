/*
 * Tells from a blocked thread's system call, and the files that it names, what it waits for.
 *
 * It is compiled for BPF (bpf/wait_cause.bpf.h) and for user space (wait_cause.c). Such a host
 * first defines WAIT_INLINE, WAIT_FUNCTION, WAIT_LOOP, the type `wait_host` (a number or a pointer)
 * and:
 *
 *     bool wait_read(host, to, size, address);
 *     int wait_on_file(host, fd);      see wait_on_inode
 *     int wait_on_epoll(host, fd);     see wait_on_either
 *
 * Each `int` here is an enum wait_reason.
 */
#pragma once

#include <asm/unistd.h>
#include <stdbool.h>

#include "capture/wait_call.h"

enum {
    SELECT_WORDS = 16,
};

WAIT_FUNCTION int wait_on_poll(wait_host host, __u64 array, __u32 count)
{
    int reason = WAIT_SLEEP;
    WAIT_LOOP
    for (__u64 i = 0; i < WAIT_MAX_FILES && i < count && reason != WAIT_NETWORK; i++) {
        __s32 fd;
        if (!wait_read(host, &fd, sizeof(fd), array + 8 * i))
            return WAIT_OTHER;
        if (fd >= 0)
            reason = wait_on_either(reason, wait_on_file(host, fd));
    }
    return reason;
}

/* `bits` are those of the descriptors from `first` on. */
WAIT_FUNCTION int wait_on_bits(wait_host host, __u64 bits, int first)
{
    int reason = WAIT_SLEEP;
    WAIT_LOOP
    for (int i = 0; i < WAIT_MAX_FILES && bits && reason != WAIT_NETWORK; i++, bits &= bits - 1) {
        int fd = first + __builtin_popcountll((bits & -bits) - 1);
        reason = wait_on_either(reason, wait_on_file(host, fd));
    }
    return reason;
}

WAIT_FUNCTION int wait_on_select(wait_host host, int count, __u64 readers, __u64 writers)
{
    int reason = WAIT_SLEEP;
    WAIT_LOOP
    for (int i = 0; i < SELECT_WORDS && 64 * i < count && reason != WAIT_NETWORK; i++) {
        __u64 reading = 0;
        __u64 writing = 0;
        if ((readers && !wait_read(host, &reading, sizeof(reading), readers + 8ULL * i)) ||
            (writers && !wait_read(host, &writing, sizeof(writing), writers + 8ULL * i)))
            return WAIT_OTHER;
        __u64 counted = count - 64 * i < 64 ? (1ULL << (count - 64 * i)) - 1 : ~0ULL;
        reason = wait_on_either(reason, wait_on_bits(host, (reading | writing) & counted, 64 * i));
    }
    return reason == WAIT_SLEEP && count > 64 * SELECT_WORDS ? WAIT_OTHER : reason;
}

/* Says which argument names the files, or else the reason itself. */
enum wait_shape {
    SHAPE_FILE = WAIT_REASON_COUNT,
    SHAPE_POLL,
    SHAPE_SELECT,
    SHAPE_EPOLL,
    SHAPE_PATH, /* a FIFO's opener waits too, but interruptibly */
};

WAIT_INLINE int wait_shape_of(__s64 number)
{
    switch (number) {
#define CALL(name, shape) \
    case __NR_##name:     \
        return shape;
#include "capture/wait_calls.def"
#undef CALL
    default:
        return WAIT_OTHER;
    }
}

WAIT_INLINE int wait_choose(wait_host host, const struct wait_call *call, bool is_uninterruptible)
{
    const __u64 *arguments = call->arguments;
    int shape = wait_shape_of(call->number);
    switch (shape) {
    case SHAPE_FILE:
        return wait_on_file(host, (int)arguments[0]);
    case SHAPE_POLL:
        return wait_on_poll(host, arguments[0], (__u32)arguments[1]);
    case SHAPE_SELECT:
        return wait_on_select(host, (int)arguments[0], arguments[1], arguments[2]);
    case SHAPE_EPOLL:
        return wait_on_epoll(host, (int)arguments[0]);
    case SHAPE_PATH:
        return is_uninterruptible ? WAIT_DISK : WAIT_OTHER;
    default:
        return shape;
    }
}

WAIT_INLINE __u64 wait_futex_of(const struct wait_call *call)
{
    return call->number == __NR_futex ? call->arguments[0] : 0;
}
