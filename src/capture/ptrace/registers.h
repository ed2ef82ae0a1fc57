/*
 * All that the tracer knows of a CPU: registers_x86_64.c and registers_arm64.c. Except where said,
 * the thread is in one of our stops, and a function fails only if it was killed there.
 */
#pragma once

#include <sys/user.h>

#include "capture/ptrace/task_files.h"

struct system_call {
    int64_t number;
    uint64_t arguments[6];
};

struct registers {
    struct user_regs_struct user;
    uint64_t thread_pointer;
    bool in_call; /* it is on its way out of `call`, which gave `result` */
    struct system_call call;
    int64_t result;
};

/* The instruction that makes a system call. */
extern const struct span registers_call_instruction;

bool registers_read(const struct task_files *thread, struct registers *registers);
/* Sets the snapshot's registers and program counter. */
void registers_describe(const struct registers *registers, struct snapshot *snapshot);
/* Whether `call` and `result` are sure enough to be acted on. It may take a few system calls. */
bool registers_confirm_call(const struct task_files *thread, struct registers *registers);

/* Has a call that failed with EINTR made again, unless a signal's handler runs first. */
void registers_restart_call(const struct task_files *thread, const struct registers *registers,
                            bool handler_is_due);
/* Has the thread make `call` next, by the instruction that ends at `end`. */
bool registers_begin_call(uint32_t tid, const struct registers *registers, uint64_t end,
                          const struct system_call *call);
/* At the stop on the way out of that. */
bool registers_read_result(uint32_t tid, int64_t *result);
/* Puts `registers` back, as if their call had given `result`. */
void registers_end_call(uint32_t tid, const struct registers *registers, int64_t result);

/* For a thread that we have not stopped: what /proc shows of it. */
void registers_describe_blocked(const struct task_call *call, struct snapshot *snapshot);
/* Its thread pointer, given an address in the C library's record of it; or 0. */
uint64_t registers_find_thread_pointer(uint32_t tid, uint64_t robust_list);
