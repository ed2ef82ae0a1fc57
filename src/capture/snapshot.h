/*
 * What a sampler hands on: snapshots of threads, and the events that change what their addresses
 * mean. Both are plain data, so tests can build and replay them without a kernel.
 *
 * Stack bytes may hold secrets. They are borrowed for one call, and never stored, logged or sent.
 */
#pragma once

#include "base/span.h"
#include "capture/gauge.h"
#include "profile/wait_reason.h"

enum {
    SNAPSHOT_REGISTERS = 33, /* enough for any architecture in unwind/arch/ */
    TASK_NAME_SIZE = 16,
};

/* A copy of some of the target's memory. */
struct memory_copy {
    uint64_t address;
    struct span bytes;
};

enum thread_state {
    THREAD_RUNNING,
    THREAD_RUNNABLE, /* waiting for a CPU */
    THREAD_SLEEPING,
    THREAD_UNINTERRUPTIBLE,
    THREAD_STOPPED,
    THREAD_TRACED, /* stopped by a debugger */
    THREAD_EXITED,
};

/* Time off the CPU that ended at a snapshot's `time`, or was still going on then. */
struct wait {
    enum wait_reason reason;
    int64_t queued;         /* the last part of the weight, for which it was woken but had no CPU */
    uint64_t futex;         /* the word that it waited on; or 0 */
    bool stands_for_others; /* its weight is not its own length */
};

struct snapshot {
    int64_t time;      /* CLOCK_MONOTONIC */
    int64_t weight;    /* how much of its gauge it stands for */
    uint32_t pid, tid; /* in our PID namespace */
    char thread_name[TASK_NAME_SIZE];
    bool kernel_thread;
    enum thread_state state;
    enum gauge gauge;
    struct wait wait; /* with GAUGE_WAIT */
    uint64_t cgroups; /* stands for its cgroup in every hierarchy; 0 if the sampler does not say */

    /* Where the process's first stack began, which tells one exec's memory from another's. */
    uint64_t image;
    /* How many pages it has mapped executable. A change means that its mappings changed. */
    uint64_t code_pages;

    bool has_user;     /* false in kernel threads, and where exec or exit has taken the memory */
    bool in_syscall;   /* the program counter is just after the system call instruction */
    bool in_exec;      /* the registers may still be those of the previous program */
    bool foreign_code; /* 32-bit, so the registers mean something else */

    uint64_t registers[SNAPSHOT_REGISTERS]; /* of user space, by DWARF number */
    uint64_t unknown_registers;             /* a bit for each that could not be had */
    uint64_t pc;

    /* The live stack, in pieces. What lies between them could not be read. */
    const struct memory_copy *copies;
    size_t copy_count;
    /* Where a goroutine stopped while its thread runs on the system stack; or 0. */
    uint64_t resume_pc, resume_sp;
    uint64_t resume_link; /* its link register there, on a CPU that has one */

    /* What the process's walker said (capture/report.h), and its token; which is 0 if none ran. */
    struct span report;
    uint32_t token;
    /* A context_head and its bytes (capture/context.h); empty unless the process has a setup. */
    struct span context;

    const uint64_t *kernel_frames; /* the leaf first */
    size_t kernel_frame_count;
    bool kernel_frames_cut;
};

/* Executable memory. A file is known by its build id if the kernel read one, else by its inode. */
struct code_mapping {
    uint64_t start, end, offset;
    const char *path; /* as the process sees it; "[vdso]"; or empty for anonymous memory */
    struct span build_id;
    uint64_t inode;
};

enum process_event_kind {
    PROCESS_FOUND, /* it was running before we watched it: read its mappings from /proc */
    PROCESS_FORKED,
    PROCESS_EXECED,
    PROCESS_MAPPED,
    /*
     * No more events may come from it: its main thread ended, or the kernel stopped telling us, as
     * it does for a set-user-id program. Snapshots may still come.
     */
    PROCESS_SILENT,
    PROCESS_UNWATCHED,   /* it goes on, but no events will come until the next */
    PROCESS_WATCHED,     /* it may have done anything meanwhile, or be new */
    PROCESS_EVENTS_LOST, /* of any process */
};

struct process_event {
    enum process_event_kind kind;
    int64_t time;
    uint32_t pid;
    uint32_t parent;             /* PROCESS_FORKED */
    const char *name;            /* PROCESS_EXECED */
    struct code_mapping mapping; /* PROCESS_MAPPED */
};
