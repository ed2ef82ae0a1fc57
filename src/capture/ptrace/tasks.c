#include "capture/ptrace/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/procfs.h"
#include "capture/ptrace/access.h"
#include "capture/ptrace/program.h"
#include "capture/ptrace/waiting.h"

/* How often threads and children are listed, for those that the ids did not lead us to. */
#define SEARCH_INTERVAL SECOND

/* How long a helper may need to attach to the process that started it. */
#define HELPER_TIME (250 * MILLISECOND)

/* A count of children's time is two numbers, each rounded down to a clock tick. */
#define CHILDREN_ROUNDING (20 * MILLISECOND)

enum {
    MAX_THREADS = 65536,
    /* On a machine that gives out more between two ticks, listing is the cheaper way. */
    MAX_NEW_IDS = 256,
    MAX_LATE_IDS = 4,
    MANY_THREADS = 8,
    CROWD = 256, /* of threads */
    NOISE_STEPS = 8,
};

int64_t tasks_random(struct tasks *tasks, int64_t limit)
{
    return (int64_t)(hash_u64(++tasks->random) % (uint64_t)limit);
}

/* The id that was given out last in our namespace. */
static uint32_t read_last_id(const struct tasks *tasks)
{
    char text[128] = {0};
    const char *last =
        pread(tasks->last_id_file, text, sizeof(text) - 1, 0) > 0 ? strrchr(text, ' ') : NULL;
    return last ? (uint32_t)strtoul(last, NULL, 10) : 0;
}

void tasks_init(struct tasks *tasks)
{
    tasks->last_id_file = openat(tasks->proc, "loadavg", O_RDONLY | O_CLOEXEC);
    tasks->last_id = read_last_id(tasks);
}

static void count_living(const struct tasks *tasks, int change)
{
    __atomic_fetch_add(&tasks->channel->state->living, change, __ATOMIC_RELAXED);
}

void tasks_activate(struct tasks *tasks, struct thread *thread)
{
    thread->active_at = clock_monotonic();
    if (!thread->is_active)
        vector_push(&tasks->active, thread);
    thread->is_active = true;
}

struct thread *tasks_add_thread(struct tasks *tasks, struct traced_process *process, uint32_t tid)
{
    struct thread *known = map_get(&tasks->threads, tid);
    if (known && tasks_update_thread(tasks, known))
        return known->process == process ? known : NULL;
    struct task_files files = task_files_init(tasks->proc, process->pid, tid);
    struct task_times times;
    errno = EMFILE;
    if (tasks->all.count >= MAX_THREADS || !task_read_times(&files, &times)) {
        /* Its time still shows in its process's clock. */
        if (errno == EMFILE || errno == ENFILE)
            __atomic_fetch_add(&tasks->channel->state->unfollowed, 1, __ATOMIC_RELAXED);
        task_files_close(&files);
        return NULL;
    }
    struct thread *thread = xcalloc(1, sizeof(*thread));
    thread->files = files;
    thread->process = process;
    thread->status.state = 'R';
    thread->account.due = tasks_random(tasks, tasks->period);
    waiting_add_thread(tasks, thread, times);
    map_put(&tasks->threads, tid)->pointer = thread;
    vector_push(&process->threads, thread);
    vector_push(&tasks->all, thread);
    tasks_activate(tasks, thread);
    if (process->has_ended)
        count_living(tasks, 1);
    process->has_ended = process->is_dead = false;
    return thread;
}

static void list_threads(struct tasks *tasks, struct traced_process *process)
{
    CLEANUP(vector_deinit) u32_vector tids = {0};
    procfs_list_threads(tasks->proc, process->pid, &tids);
    vector_for_each(tid, &tids) {
        if (!map_find(&tasks->threads, *tid))
            tasks_add_thread(tasks, process, *tid);
    }
}

/* The last takes its place. New threads end soonest, so the search begins with them. */
#define remove_from(vector, thread)                                   \
    for (size_t i_ = (vector)->count; i_--;) {                        \
        if ((vector)->items[i_] == (thread)) {                        \
            (vector)->items[i_] = (vector)->items[--(vector)->count]; \
            break;                                                    \
        }                                                             \
    }

static void free_thread(struct tasks *tasks, struct thread *thread)
{
    waiting_remove_thread(tasks, thread);
    remove_from(&thread->process->threads, thread);
    remove_from(&tasks->all, thread);
    if (thread->is_active)
        remove_from(&tasks->active, thread);
    map_remove(&tasks->threads, thread->files.tid);
    task_files_close(&thread->files);
    free(thread);
}

static void note_end(struct tasks *tasks, struct traced_process *process)
{
    if (process->has_ended)
        return;
    process->has_ended = true;
    count_living(tasks, -1);
}

void tasks_remove_thread(struct tasks *tasks, struct thread *thread)
{
    struct traced_process *process = thread->process;
    free_thread(tasks, thread);
    if (!process->threads.count && !procfs_is_running(tasks->proc, process->pid))
        note_end(tasks, process);
}

void tasks_set_times(struct thread *thread, struct task_times times)
{
    /* A thread that execs takes the first one's id, and so its times may go back. */
    int64_t used = MAX(times.run - thread->times.run, 0);
    thread->account.balance += used;
    thread->process->threads_time += used;
    thread->times = times;
}

bool tasks_update_thread(struct tasks *tasks, struct thread *thread)
{
    struct task_times times;
    if (!task_read_times(&thread->files, &times)) {
        tasks_remove_thread(tasks, thread);
        return false;
    }
    if (times.run != thread->times.run || times.arrivals != thread->times.arrivals)
        tasks_activate(tasks, thread);
    tasks_set_times(thread, times);
    return true;
}

void tasks_credit(const struct tasks *tasks, struct thread *thread, uint64_t count)
{
    thread->account.balance -= (int64_t)count * tasks->period;
    thread->process->own_settled += (int64_t)count * tasks->period;
}

static bool read_own_time(struct traced_process *process)
{
    struct timespec time;
    if (clock_gettime(process->clock, &time) != 0)
        return false;
    /* If it went back, the id is another's. */
    int64_t own = time.tv_sec * SECOND + time.tv_nsec;
    if (own < process->own_time)
        return false;
    process->own_time = own;
    return true;
}

static void update_threads(struct tasks *tasks, struct traced_process *process)
{
    process->scanned_at = clock_monotonic();
    for (size_t i = process->threads.count; i--;)
        tasks_update_thread(tasks, process->threads.items[i]);
}

void tasks_find_woken(struct tasks *tasks)
{
    map_for_each(entry, &tasks->processes) {
        struct traced_process *process = entry->pointer;
        struct timespec time;
        if (process->threads.count < MANY_THREADS || clock_gettime(process->clock, &time) != 0)
            continue;
        int64_t own = time.tv_sec * SECOND + time.tv_nsec;
        bool has_woken = own - process->threads_time - process->unseen_time > tasks->period / 2;
        if (has_woken)
            update_threads(tasks, process);
        if (has_woken || own - process->threads_time < process->unseen_time)
            process->unseen_time = own - process->threads_time;
    }
}

static void read_children_time(const struct tasks *tasks, struct traced_process *process)
{
    CLEANUP(task_files_close)
    struct task_files files = task_files_init(tasks->proc, process->pid, process->pid);
    struct task_stat stat;
    if (!tasks->children || !task_read_stat(&files, &stat))
        return;
    /* The count of one that never waits for its children stands still, and proves nothing. */
    process->are_children_overdrawn =
        stat.children_time != process->children_time &&
        process->children_settled - stat.children_time > CHILDREN_ROUNDING + tasks->period;
    process->children_time = stat.children_time;
}

/* Reports `unsettled` time as lost, if it comes to `least`. Returns how much that was. */
static int64_t report_lost(const struct tasks *tasks, const struct traced_process *process,
                           int64_t unsettled, int64_t least)
{
    int64_t count = unsettled / tasks->period;
    if (count < 1 || unsettled < least || !tasks->is_running)
        return 0;
    channel_put_lost(tasks->channel, process == &tasks->host ? tasks->command : process->pid,
                     GAUGE_CPU, (uint64_t)count, count * tasks->period);
    return count * tasks->period;
}

static struct traced_process *find_parent(struct tasks *tasks, uint32_t parent)
{
    return parent && parent == tasks->host.pid ? &tasks->host : map_get(&tasks->processes, parent);
}

static void remove_process(struct tasks *tasks, struct traced_process *process);

/* Its children were either waited for, and then their time is in its own count, or are orphans. */
static void release_children(struct tasks *tasks, struct traced_process *process)
{
    CLEANUP(vector_deinit) VECTOR(struct traced_process *) children = {0};
    map_for_each(entry, &tasks->processes) {
        if (((struct traced_process *)entry->pointer)->parent == process)
            vector_push(&children, entry->pointer);
    }
    vector_for_each(child, &children) {
        struct process_status status;
        CLEANUP(error_destroyp)
        struct error *error = procfs_status(tasks->proc, (*child)->pid, &status);
        if (error)
            remove_process(tasks, *child);
        else
            (*child)->parent =
                status.parent == process->pid ? NULL : find_parent(tasks, status.parent);
    }
}

static void remove_process(struct tasks *tasks, struct traced_process *process)
{
    release_children(tasks, process);
    int64_t settled = process->own_settled + process->children_settled;
    if (process->parent && tasks->children)
        process->parent->children_settled += settled;
    else
        report_lost(tasks, process, process->own_time + process->children_time - settled, 0);
    while (process->threads.count)
        free_thread(tasks, vector_last(&process->threads));
    note_end(tasks, process);
    channel_put_event(tasks->channel,
                      &(struct process_event){PROCESS_SILENT, clock_monotonic(), process->pid});
    map_remove(&tasks->processes, process->pid);
    vector_deinit(&process->threads);
    program_deinit(&process->program);
    free(process);
}

static struct traced_process *add_process(struct tasks *tasks, uint32_t pid, uint32_t parent)
{
    clockid_t clock;
    if (pid == tasks->smolder || pid == (uint32_t)getpid() ||
        clock_getcpuclockid((pid_t)pid, &clock) != 0)
        return NULL;
    struct traced_process *process = xcalloc(1, sizeof(*process));
    *process = (struct traced_process){pid, find_parent(tasks, parent), clock, .has_ended = true};
    map_put(&tasks->processes, pid)->pointer = process;
    list_threads(tasks, process);
    return process;
}

static void forgive(struct tasks *tasks, struct traced_process *process)
{
    for (size_t i = process->threads.count; i--;) {
        struct thread *thread = process->threads.items[i];
        if (tasks_update_thread(tasks, thread))
            thread->account = (struct account){0, tasks_random(tasks, tasks->period)};
    }
    process->own_settled = process->own_time;
    process->children_settled = process->children_time;
}

struct traced_process *tasks_add(struct tasks *tasks, uint32_t pid)
{
    struct traced_process *process = map_get(&tasks->processes, pid);
    struct process_status status;
    CLEANUP(error_destroyp) struct error *error = procfs_status(tasks->proc, pid, &status);
    if (process || error)
        return process;
    process = add_process(tasks, pid, status.parent);
    if (!process)
        return NULL;
    program_find(process);
    read_own_time(process);
    read_children_time(tasks, process);
    forgive(tasks, process);
    return process;
}

static bool may_trace(const struct tasks *tasks, uint32_t pid)
{
    CLEANUP(error_destroyp) struct error *error = access_check_process(tasks->proc, pid);
    return !error;
}

/*
 * LeakSanitizer starts a helper that attaches to its parent, and ends the program if it cannot.
 * Unlike an ordinary child, that one sends no signal when it exits.
 */
static void make_way_for_helper(const struct tasks *tasks, struct traced_process *parent,
                                uint32_t pid)
{
    CLEANUP(task_files_close) struct task_files files = task_files_init(tasks->proc, pid, pid);
    struct task_stat stat;
    if (task_read_stat(&files, &stat) && stat.parent == parent->pid && !stat.exit_signal)
        parent->spared_until = clock_monotonic() + HELPER_TIME;
}

bool tasks_is_spared(const struct tasks *tasks, struct traced_process *process)
{
    /* A helper may have begun since the tick did. */
    uint32_t last = read_last_id(tasks);
    for (uint32_t i = 0; i < MIN(last - tasks->last_id, MAX_LATE_IDS); i++)
        make_way_for_helper(tasks, process, last - i);
    return clock_monotonic() < process->spared_until;
}

static void consider_process(struct tasks *tasks, uint32_t pid, uint32_t parent_id)
{
    struct traced_process *parent = find_parent(tasks, parent_id);
    if (parent)
        make_way_for_helper(tasks, parent, pid);
    if (!(parent && tasks->children) && !(tasks->everything && may_trace(tasks, pid)))
        return;
    struct traced_process *process = add_process(tasks, pid, parent_id);
    if (process)
        program_fork(tasks, process, parent == &tasks->host ? NULL : parent);
}

/* False if nothing has that id. */
static bool consider_id(struct tasks *tasks, uint32_t id)
{
    struct thread *known = map_get(&tasks->threads, id);
    if (known && tasks_update_thread(tasks, known))
        return true;
    CLEANUP(task_files_close) struct task_files files = task_files_init(tasks->proc, id, id);
    struct task_status status;
    if (!task_read_status(&files, &status))
        return false;
    struct traced_process *process = map_get(&tasks->processes, status.process);
    if (process && status.process != id) {
        tasks_add_thread(tasks, process, id);
    } else if (status.process == id && status.state != 'Z') {
        if (process)
            remove_process(tasks, process);
        consider_process(tasks, id, status.parent);
    }
    return true;
}

static void search_process(struct tasks *tasks, uint32_t pid, u32_vector *pending)
{
    struct traced_process *process = find_parent(tasks, pid);
    if (process != &tasks->host) {
        /* One that has not run has started nothing. */
        if (!process || !read_own_time(process) || process->own_time == process->searched_time)
            return;
        process->searched_time = process->own_time;
        list_threads(tasks, process);
    }
    CLEANUP(vector_deinit) u32_vector children = {0};
    if (tasks->children)
        procfs_list_children(tasks->proc, pid, &children);
    vector_for_each(child, &children) {
        if (map_find(&tasks->processes, *child))
            continue;
        consider_process(tasks, *child, pid);
        vector_push(pending, *child);
    }
}

static void search(struct tasks *tasks)
{
    CLEANUP(vector_deinit) u32_vector pending = {0};
    if (tasks->everything) {
        CLEANUP(vector_deinit) u32_vector all = {0};
        procfs_list_processes(tasks->proc, &all);
        vector_for_each(pid, &all) {
            if (!map_find(&tasks->processes, *pid))
                consider_id(tasks, *pid);
        }
    }
    if (tasks->host.pid)
        vector_push(&pending, tasks->host.pid);
    map_for_each(entry, &tasks->processes)
        vector_push(&pending, (uint32_t)entry->key);
    for (size_t i = 0; i < pending.count; i++)
        search_process(tasks, pending.items[i], &pending);
    tasks->searched_at = clock_monotonic();
}

void tasks_discover(struct tasks *tasks)
{
    vector_for_each(id, &tasks->unborn)
        consider_id(tasks, *id);
    tasks->unborn.count = 0;
    uint32_t first = tasks->last_id + 1;
    tasks->last_id = read_last_id(tasks);
    uint32_t count = tasks->last_id + 1 - first;
    for (uint32_t i = 0; count <= MAX_NEW_IDS && i < count; i++) {
        if (!consider_id(tasks, first + i))
            vector_push(&tasks->unborn, first + i);
    }
    if (count > MAX_NEW_IDS || clock_monotonic() - tasks->searched_at > SEARCH_INTERVAL)
        search(tasks);
}

static int64_t noise(const struct tasks *tasks)
{
    return NOISE_STEPS * account_step(tasks->period);
}

uint64_t tasks_limit_samples(const struct tasks *tasks, struct traced_process *process,
                             uint64_t count)
{
    int64_t wanted = process->own_settled + (int64_t)count * tasks->period;
    /* Once a crowd has been, its last few threads are held to the same ceiling. */
    struct timespec time;
    if ((!process->ceiling && process->threads.count < CROWD) || wanted <= process->ceiling ||
        clock_gettime(process->clock, &time) != 0)
        return count;
    process->ceiling = time.tv_sec * SECOND + time.tv_nsec + noise(tasks);
    return MIN(count, (uint64_t)(MAX(process->ceiling - process->own_settled, 0) / tasks->period));
}

static int64_t find_unsettled(const struct traced_process *process)
{
    int64_t unsettled = process->own_time - process->own_settled;
    vector_for_each(thread, &process->threads)
        unsettled -= (*thread)->account.balance;
    return unsettled;
}

/* Time that belongs to no living thread is not made up for, since it was spent elsewhere. */
static enum lean choose_lean(const struct tasks *tasks, const struct traced_process *process)
{
    int64_t owed = process->own_time - process->own_settled;
    if (owed < -noise(tasks) / 4 * 3)
        return LEAN_LESS;
    return MIN(owed, owed - find_unsettled(process)) > noise(tasks) / 4 ? LEAN_MORE : LEAN_NONE;
}

static void settle_own(struct tasks *tasks, struct traced_process *process)
{
    if (find_unsettled(process) < noise(tasks))
        return;
    /* It may be a thread that we have not looked at for a while, or not found. */
    list_threads(tasks, process);
    update_threads(tasks, process);
    /* Threads that were sampled too often may never run again, to make up for it. */
    int64_t unsettled = MIN(find_unsettled(process), process->own_time - process->own_settled);
    process->own_settled += report_lost(tasks, process, unsettled, noise(tasks));
}

static void settle_process(struct tasks *tasks, struct traced_process *process,
                           enum settlement settlement)
{
    if (settlement == SETTLE_FORGIVE) {
        forgive(tasks, process);
        return;
    }
    process->lean = choose_lean(tasks, process);
    int64_t children = process->children_time - process->children_settled;
    process->children_settled +=
        report_lost(tasks, process, children, settlement == SETTLE_ALL ? 0 : noise(tasks));
    if (settlement == SETTLE_ALL)
        process->own_settled +=
            report_lost(tasks, process, process->own_time - process->own_settled, 0);
    else if (tasks->is_running)
        settle_own(tasks, process);
}

void tasks_settle(struct tasks *tasks, enum settlement settlement)
{
    if (settlement != SETTLE_ROUTINE)
        search(tasks);
    /* In this order, so that no child is in its parent's count and still in our table. */
    CLEANUP(vector_deinit) u32_vector pids = {0};
    if (tasks->host.pid)
        read_children_time(tasks, &tasks->host);
    map_for_each(entry, &tasks->processes) {
        struct traced_process *process = entry->pointer;
        int64_t before = process->own_time;
        if (read_own_time(process) && (process->own_time != before || settlement != SETTLE_ROUTINE))
            read_children_time(tasks, process);
        vector_push(&pids, process->pid);
    }
    vector_for_each(pid, &pids) {
        struct traced_process *process = map_get(&tasks->processes, *pid);
        struct timespec unread;
        if (process && clock_gettime(process->clock, &unread) != 0)
            remove_process(tasks, process);
        else if (process && !process->has_ended && !process->threads.count &&
                 !procfs_is_running(tasks->proc, *pid))
            note_end(tasks, process);
    }
    map_for_each(entry, &tasks->processes)
        settle_process(tasks, entry->pointer, settlement);
    if (tasks->host.pid)
        settle_process(tasks, &tasks->host, settlement);
}
