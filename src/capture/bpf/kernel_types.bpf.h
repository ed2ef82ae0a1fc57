/*
 * The few kernel fields that we read. The loader finds each one's real offset in the running
 * kernel's BTF, so the build needs none.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long exec_vm;
    unsigned long stack_vm;
    unsigned long start_code;
    unsigned long end_code;
    unsigned long start_stack;
    unsigned long saved_auxv[8];
};

struct vm_area_struct {
    unsigned long vm_end;
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
};

struct thread_struct {
    unsigned long fsbase; /* x86-64 */
    struct {
        unsigned long tp_value;
    } uw; /* arm64 */
};

struct sched_info {
    __u64 run_delay;
};

struct sched_entity {
    __u64 sum_exec_runtime, prev_sum_exec_runtime;
};

struct restart_block {
    struct {
        void *ufds;
        int has_timeout;
    } poll; /* in a union with what a futex and a sleep keep */
};

struct files_struct;
struct robust_list_head;

struct task_struct {
    unsigned int __state; /* NOLINT(*-reserved-identifier,cert-dcl*): the kernel's name */
    int exit_state;
    int on_cpu;
    unsigned long nvcsw, nivcsw;
    char comm[16];
    unsigned int flags;
    struct mm_struct *mm;
    unsigned int in_execve : 1;
    unsigned int in_iowait : 1;
    struct sched_info sched_info;
    struct sched_entity se;
    struct restart_block restart_block;
    struct files_struct *files;
    int pid;
    int tgid;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    __u64 start_time;
    __u64 self_exec_id;
    struct signal_struct *signal;
    int *clear_child_tid;
    struct robust_list_head *robust_list;
    unsigned long sas_ss_sp;
    unsigned long sas_ss_size;
    struct thread_struct thread;
};

struct bpf_iter_meta {
    void *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

/* The field's size varies, and a kernel built for one CPU, which we are on, may have none. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
    return bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}
