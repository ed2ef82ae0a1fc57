/*
 * The files of /proc that are read at every tick. They stay open, which is several times quicker,
 * and ties them to one thread even when its id passes to another. Each read is false once the
 * thread has been reaped.
 */
#pragma once

#include "capture/snapshot.h"

struct task_files {
    int proc;
    uint32_t pid, tid;
    int schedstat, status, stat, call; /* -1 until they are needed */
};

struct task_files task_files_init(int proc, uint32_t pid, uint32_t tid);
void task_files_close(struct task_files *files);
/* Keeps only what is read of a sleeping thread. */
void task_files_trim(struct task_files *files);

struct task_times {
    int64_t run;       /* on a CPU. While it is on one, this lags by up to a kernel tick */
    int64_t waited;    /* for one, up to when it was last given one */
    uint64_t arrivals; /* how often it was given one */
};

bool task_read_times(struct task_files *files, struct task_times *times);

struct task_status {
    char state; /* as in proc(5) */
    uint32_t process, parent, tracer;
    uint32_t effective_user, effective_group;
    uint64_t sleeps, preemptions;
    bool has_memory;                            /* false once it has begun to exit */
    uint64_t code_size, data_size, stack_size;  /* code that is writable counts as data */
    uint64_t pending, blocked, ignored, caught; /* signals; the first is bit 0 */
    uint64_t capabilities;
    bool gains_no_privileges;
    uint32_t filters; /* of seccomp; at most 1 before Linux 5.9 */
};

bool task_read_status(struct task_files *files, struct task_status *status);

/* The kernel's PF_ flags. */
enum {
    TASK_IO_WORKER = 0x10, /* io_uring's */
    TASK_KILLED = 0x400,   /* it may be writing a core */
    TASK_WORKER = 0x4000,  /* any that never leaves the kernel, since Linux 6.4 */
};

struct task_stat {
    char name[TASK_NAME_SIZE];
    uint32_t parent, flags;
    uint64_t faults;
    int exit_signal;
    int cpu;               /* the last that it ran on */
    int64_t children_time; /* of those that its process has waited for, in whole clock ticks */
    /* 0 in the middle of an exec or an exit; 1 if we may not know. */
    uint64_t code_start;
    uint64_t code_length; /* which is the same at each run of a program */
    uint64_t stack_start;
};

bool task_read_stat(struct task_files *files, struct task_stat *stat);

/* A thread that is off the CPU, as /proc/TID/syscall shows it. */
struct task_call {
    bool is_running; /* then nothing else is known */
    int64_t number;  /* negative if it is in no call */
    uint64_t arguments[6];
    uint64_t sp, pc;
};

/* Sets errno if it fails. */
bool task_read_call(struct task_files *files, struct task_call *call);
/* Reads a small file of the thread's once, and ends it with a NUL. Sets errno if it fails. */
bool task_read_file(const struct task_files *files, const char *name, char *text, size_t size);
