/*
 * The tracer's processes and threads: finding them, and keeping the books of their CPU time.
 *
 * We are attached to a thread only while we sample it, so the kernel tells us of no fork. Instead
 * each tick looks at the ids that were given out since the last. What comes and goes between two
 * ticks is not seen, but its time is: in its process's clock, or in its parent's count of children.
 * Whatever those show that no sample stands for is reported as lost.
 */
#pragma once

#include "base/map.h"
#include "capture/ptrace/account.h"
#include "capture/ptrace/channel.h"
#include "capture/ptrace/remainder.h"
#include "capture/ptrace/wait_account.h"

enum hold {
    HOLD_NONE,
    HOLD_INTERRUPTED, /* we are attached, and it is on its way to a stop */
    HOLD_ENTERING,    /* on its way into a call for its `remainder` */
    HOLD_CALLING,
    HOLD_REPEATING_EXEC,
};

/* A thread's time off the CPU; see waiting.h. */
struct waiting {
    struct wait_account account;
    int64_t looked_at;
    int64_t phase;           /* for wait_account_take */
    int64_t blocked_at_stop; /* its balance after our last stop */
    bool has_slept;          /* since then */

    /* The wait that the last look found it in. */
    bool is_blocked;
    bool is_woken; /* from it, but it has had no CPU yet */
    bool is_unreadable;
    bool is_kept;
    int64_t unsent;

    /* The last snapshot of a wait, which Smolder has kept. */
    size_t kept_size; /* 0 if there is none */
    uint64_t reading; /* what it was read with */
    int64_t read_at;
    bool has_lasted; /* that wait did, from one look to the next */
    int probes;      /* in vain, for a wait to give `woken` to */
};

struct waiting_threads {
    bool is_counting;
    int64_t unsettled; /* of threads whose books are closed; it may be negative */
    size_t kept_size;
    bool was_full; /* the channel, when a thread was to be read */

    /* Of this tick. */
    int64_t due_at, ticked_at, ticked_before;
    int64_t lateness;
    bool reads_all;
    int64_t stride; /* one new wait in this many is read, and stands for the others */
    int64_t new_waits, late_reads, chases;
};

struct thread {
    struct task_files files;
    struct traced_process *process;
    struct account account;
    struct waiting waiting;
    struct task_times times;
    struct task_status status;    /* as of the last tick at which it had run */
    struct task_stat stat;        /* as of its last sample */
    struct task_times seen_times; /* likewise */
    int64_t seen_at;
    int64_t arrival_offset; /* arrivals less departures, while it is off the CPU */
    int64_t looked_at, active_at, free_since;
    bool is_active;                          /* it is in `tasks.active` */
    bool was_preempted, may_have_just_woken; /* at that tick */
    uint64_t thread_pointer, walker_hint;

    enum hold hold;
    int64_t held_at, stopped_at;
    struct task_times held_times;
    struct registers registers;
    struct remainder remainder;
};

/* A run of executable memory that Smolder has been told of. */
struct told_mapping {
    uint64_t start, end, identity;
};

struct program {
    uint64_t image, code_start, code_length;
    uint64_t code_size; /* when `mappings` were read */
    VECTOR(struct told_mapping) mappings;
    /* Address space beside generated code that is set aside, and may become more of it. */
    VECTOR(struct told_mapping) reserved;
    uint64_t data_size;
    int64_t read_at, read_cost;
    bool has_faulted; /* since then */
    int32_t goroutine_slot;
    struct context_setup context;
    struct kept_walker walker;
};

struct traced_process {
    uint32_t pid;
    struct traced_process *parent; /* whose count of children our time will go to; or NULL */
    clockid_t clock;
    VECTOR(struct thread *) threads;
    struct program program;
    bool has_ended;       /* though it may not have been reaped */
    int64_t refused_at;   /* when we last could not attach; or 0 */
    int64_t spared_until; /* a helper of its own is about to */

    /* What the kernel has accounted; and how much of that is sampled, lost or before our time. */
    int64_t own_time, own_settled;
    int64_t children_time, children_settled;
    int64_t threads_time; /* what we have seen its threads use */
    int64_t unseen_time;  /* how far that was behind its clock, when we last looked at them all */
    int64_t ceiling;      /* for `own_settled`, as of the last reading of its clock */
    enum lean lean;
    bool are_children_overdrawn; /* samples stand for more than they have used */
    int64_t searched_time;       /* `own_time` when its threads and children were last listed */

    /* For telling when its idle threads woke, or ended. */
    int64_t scanned_at; /* when its clock last made us look at them all */
    int64_t alive_at;
    bool is_dead;
};

struct tasks {
    int proc;
    const struct channel *channel;
    int64_t period;
    bool children, everything;
    bool is_running;
    struct waiting_threads waits;
    size_t most_kept; /* bytes of snapshots of waits */
    uint32_t smolder; /* never a target */

    struct map processes, threads;  /* by id */
    VECTOR(struct thread *) active; /* those that ran lately, or are held */
    VECTOR(struct thread *) all;
    size_t next_idle; /* in `all` */
    /* The command's parent, which gets its orphans too. It has no threads. */
    struct traced_process host;
    uint32_t command;

    struct map interpreters; /* the `code_length` of programs that were given a walker */

    int last_id_file;
    uint32_t last_id;
    u32_vector unborn; /* ids that were given out, but did not show yet */
    int64_t searched_at;
    uint64_t random;
};

void tasks_init(struct tasks *tasks);
/* From 0 up to `limit`. */
int64_t tasks_random(struct tasks *tasks, int64_t limit);

/* Makes a running process a target, whether or not we may trace it. NULL if there is none. */
struct traced_process *tasks_add(struct tasks *tasks, uint32_t pid);
/* Finds or adds it. NULL if the process has no such thread. */
struct thread *tasks_add_thread(struct tasks *tasks, struct traced_process *process, uint32_t tid);
/* Finds the threads and processes that have begun since the last call. */
void tasks_discover(struct tasks *tasks);
/* Whether it is to be left alone for now. Ask just before attaching. */
bool tasks_is_spared(const struct tasks *tasks, struct traced_process *process);
/* Brings its times and balance up to date. False if it has gone, and then it is freed. */
bool tasks_update_thread(struct tasks *tasks, struct thread *thread);
/* Takes note of a newer reading. */
void tasks_set_times(struct thread *thread, struct task_times times);
/* Activates the threads that have woken, in processes whose clocks show that some must have. */
void tasks_find_woken(struct tasks *tasks);
void tasks_activate(struct tasks *tasks, struct thread *thread);
void tasks_remove_thread(struct tasks *tasks, struct thread *thread);
/* How many of `count` samples its clock has room for. Many threads' slack can come to a lot. */
uint64_t tasks_limit_samples(const struct tasks *tasks, struct traced_process *process,
                             uint64_t count);
/* Notes that samples, or a report of their loss, stand for `count` periods of the thread's. */
void tasks_credit(const struct tasks *tasks, struct thread *thread, uint64_t count);

/* As of the last settlement. */
static inline enum lean tasks_lean(const struct traced_process *process)
{
    return process->parent && process->parent->are_children_overdrawn ? LEAN_LESS : process->lean;
}

enum settlement {
    SETTLE_ROUTINE, /* reports what is too much to be noise */
    SETTLE_ALL,     /* at the end of a recording */
    SETTLE_FORGIVE, /* at the start of one: nothing so far is owed */
};

/* Compares the books with the kernel's, and forgets the processes that have been reaped. */
void tasks_settle(struct tasks *tasks, enum settlement settlement);
