/*
 * What the BPF program and user space share.
 *
 * A snapshot is one `wire_sample` in the ring, followed by its chunks. Other CPUs' records may come
 * between them. The sample is reserved first and committed last, so once it can be read, so can
 * all its chunks. A walker's report comes before the sample, in chunks of its own.
 */
#pragma once

#include "capture/bpf/event_pace.h"
#include "capture/context.h"
#include "capture/gauge.h"
#include "capture/stack_request.h"
#include "capture/wait_call.h"

enum {
    WIRE_REGISTERS = ARCH_REGISTERS,
    WIRE_MAX_CHUNK = 64 << 10,
    WIRE_MAX_KERNEL_FRAMES = 127,
    WIRE_MAX_TARGETS = 16384,
    WIRE_WAITER_ROWS = 8192,
    WIRE_ROW_LENGTH = 8,
    WIRE_IGNORED = 2048,
    WIRE_CGROUPS = 256,
    WIRE_CGROUP_NAME = 256,

    WIRE_SNAPSHOT_PROGRAM = 0, /* the others are walkers */
    WIRE_PROGRAMS = 16,
    WIRE_LAYOUTS = 512,
    WIRE_LAYOUT_SIZE = 512,
    WIRE_KNOWN_BITS = 16,
    WIRE_HINTS = 4096,
};

enum wire_kind {
    WIRE_SAMPLE,
    WIRE_MEMORY,        /* bytes from `address` on */
    WIRE_KERNEL_FRAMES, /* 64-bit addresses */
    WIRE_FRAME_LINKS,   /* struct wire_frame_link */
    WIRE_CONTEXT,       /* as a snapshot has it */
    WIRE_REPORT, /* bytes of the report on this CPU's next sample, from offset `address` on */
    WIRE_WAKE,   /* a bare header, which only wakes the reader */
};

enum wire_flags {
    WIRE_HAS_USER = 1,
    WIRE_IN_SYSCALL = 2,
    WIRE_IN_EXEC = 4,
    WIRE_FOREIGN_CODE = 8,
    WIRE_KERNEL_THREAD = 16,
    WIRE_HAS_CONTEXT = 32,
};

struct wire_header {
    __u16 kind;
    __u16 cpu;
    __u32 count; /* of a sample's chunks, or of a chunk's bytes */
};

struct wire_wait {
    __u64 start, end;
    __u64 weight; /* its length, unless it stands for others too */
    __u64 queued; /* of its length */
    __u64 futex, reason;
};

struct wire_sample {
    struct wire_header header;
    __u64 time;
    __u32 pid, tid;
    char thread_name[16];
    __u32 flags, gauge;
    union {
        struct wire_wait wait; /* with GAUGE_WAIT */
        __u64 weight;          /* with an event */
    };
    __u64 image, code_pages;
    __u64 cgroups;
    __u64 resume_pc, resume_sp, resume_link;
    __u32 token, report_size;
    __u64 pc;
    __u64 registers[WIRE_REGISTERS];
};

/* What thread_probe.bpf.c says of one thread. */
struct wire_thread {
    bool found, on_cpu;
    __u32 state;    /* the scheduler's bits */
    __u64 switches; /* how often it has left a CPU */

    /* Only if they are asked for, and it is off the CPU. */
    struct wire_sample sample; /* without its time and ids */
    struct stack_facts stacks;
    struct wait_call call;
    __u64 kernel_frame_count, kernel_frames[WIRE_MAX_KERNEL_FRAMES];
};

/* A thread whose waits are tracked. */
struct wire_waiter {
    __u64 since;        /* when it left the CPU; 0 while it has one */
    __u64 run_delay;    /* its time in run queues until then */
    __u32 state;        /* the scheduler's bits then; 0 if it was preempted */
    __u32 phase, point; /* see count_points; in 2^32ths of a period */
    __u32 reserved;
};

struct wire_waiter_row {
    __u32 ids[WIRE_ROW_LENGTH]; /* 0 where there is room */
    struct wire_waiter waiters[WIRE_ROW_LENGTH];
};

/* WIRE_ROW_LENGTH if it is not there. */
static inline __u32 wire_waiter_place(const struct wire_waiter_row *row, __u32 id)
{
    __u32 place = 0;
    while (place < WIRE_ROW_LENGTH && row->ids[place] != id)
        place++;
    return place;
}

struct wire_listed_waiter {
    __u64 id, since, cgroups;
    __u32 pid, tid;
};

struct wire_loser {
    __u32 pid, gauge;
};

struct wire_loss {
    __u64 count, weight;
};

struct wire_chunk {
    struct wire_header header;
    __u64 address;
    __u8 data[];
};

/* The two words that a frame pointer points at. */
struct wire_frame_link {
    __u64 address;
    __u64 words[2];
};

/* Keyed by process id in our namespace. */
struct wire_target {
    __s32 goroutine_slot;
    __u32 token; /* 0 if it has no walker */
    __u16 program, layout;
    __u64 bias;
    struct context_setup context;
};

/* Set in every key of cgroups, so that none is 0 or a process id. */
#define WIRE_CGROUPS_KEY (1ULL << 63)

struct wire_cgroups {
    __u64 link, cgroup, last_leaf; /* how far the writing has got */
    __u32 length, is_whole;
    char names[1248]; /* "leaf/parent/top\n" for each hierarchy that has something new to say */
};

struct wire_ignored {
    __u64 image, cgroups;
};

/* Another CPU may be writing it, which `check` shows. */
struct wire_hint {
    __u64 value, check;
};

struct wire_walker_tables {
    __u64 known[1 << WIRE_KNOWN_BITS]; /* identities that user space has, in pairs */
    __u8 layouts[WIRE_LAYOUTS][WIRE_LAYOUT_SIZE];
    struct wire_hint hints[WIRE_HINTS];
};

static inline __u32 wire_known_slot(__u64 code)
{
    return code >> (64 - WIRE_KNOWN_BITS) & ~1U;
}
