#include "capture/ptrace/ticker.h"

#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/procfs.h"
#include "capture/ptrace/access.h"
#include "capture/ptrace/program.h"
#include "capture/ptrace/stops.h"
#include "capture/ptrace/waiting.h"

/* While we take no samples, we still follow forks. */
#define IDLE_TICK (20 * MILLISECOND)
#define SETTLE_INTERVAL (100 * MILLISECOND)
/* A thread that has not run for this long is no longer looked at on every tick. */
#define ACTIVE_TIME (250 * MILLISECOND)
/* Smolder needs about this long to recognise an interpreter that it has seen before. */
#define WALKER_DELAY (2 * MILLISECOND)
/* A thread on another CPU stops sooner than we could fall asleep and be woken. */
#define SPIN_TIME (20 * MICROSECOND)

enum {
    IDLE_THREADS_A_TICK = 32,
    MAX_INTERPRETERS = 256,
};

struct ticker {
    struct tasks tasks;
    struct camera camera;
    uint32_t child; /* the command, if we are its parent */
    int stop_signals;
    bool wants_waits;
    bool has_begun, is_ending, is_alone, child_has_ended;
    int64_t ticked_at, next_tick, settled_at;
    u32_vector round; /* the threads to look at in this tick */
};

/* Returns how many it found. */
static int collect_stops(struct ticker *ticker)
{
    for (int count = 0;; count++) {
        siginfo_t news = {0};
        if (ticker->child_has_ended ||
            waitid(P_ALL, 0, &news, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || !news.si_pid)
            return count;
        stops_handle(&ticker->tasks, &ticker->camera, &news);
        if (news.si_code == CLD_TRAPPED)
            continue;
        /* Its status is for Smolder, whose child it becomes when we exit. */
        if ((uint32_t)news.si_pid == ticker->child)
            ticker->child_has_ended = true;
        else
            waitid(P_PID, (id_t)news.si_pid, &news, WEXITED | WNOHANG | __WALL);
    }
}

/* The same, once P_ALL would only ever tell of our child. */
static void collect_held(struct ticker *ticker)
{
    ticker->round.count = 0;
    vector_for_each(thread, &ticker->tasks.active) {
        if ((*thread)->hold != HOLD_NONE)
            vector_push(&ticker->round, (*thread)->files.tid);
    }
    vector_for_each(tid, &ticker->round) {
        siginfo_t news = {0};
        if (waitid(P_PID, *tid, &news, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && news.si_pid)
            stops_handle(&ticker->tasks, &ticker->camera, &news);
    }
}

enum presence {
    PRESENCE_NONE,
    PRESENCE_PREEMPTED, /* perhaps by us */
    PRESENCE_ON_CPU,
};

/* `was` is its status at the last tick, and it has had `has_run` since. */
static enum presence find_presence(struct thread *thread, const struct task_status *was,
                                   bool has_run)
{
    const struct task_status *status = &thread->status;
    /* Each arrival on a CPU is followed by a departure, so it is on one if it has one to spare. */
    int64_t spare = (int64_t)(thread->times.arrivals - status->sleeps - status->preemptions);
    thread->may_have_just_woken = false;
    if (status->state != 'R' || spare < thread->arrival_offset)
        thread->arrival_offset = MIN(spare, MAX(thread->arrival_offset, 0));
    if (status->state != 'R')
        return PRESENCE_NONE;
    if (spare > thread->arrival_offset)
        return PRESENCE_ON_CPU;
    /* Our own stop counts as a sleep. */
    thread->may_have_just_woken =
        status->sleeps - was->sleeps > (thread->free_since > thread->seen_at);
    bool was_preempted = status->preemptions != was->preemptions;
    return has_run && was_preempted ? PRESENCE_PREEMPTED : PRESENCE_NONE;
}

static bool is_on_our_cpu(struct thread *thread)
{
    struct task_stat stat;
    return task_read_stat(&thread->files, &stat) && stat.cpu == sched_getcpu();
}

static void look_at(struct ticker *ticker, struct thread *thread, int64_t now)
{
    struct tasks *tasks = &ticker->tasks;
    if (!tasks_update_thread(tasks, thread))
        return;
    struct task_status was = thread->status;
    bool has_run = thread->times.run != thread->seen_times.run;
    if (!has_run && thread->times.arrivals == thread->seen_times.arrivals && was.state != 'R')
        return;
    thread->seen_times = thread->times;
    if (!task_read_status(&thread->files, &thread->status) || thread->status.state == 'Z' ||
        thread->status.state == 'X') {
        tasks_remove_thread(tasks, thread);
        return;
    }
    enum presence presence = find_presence(thread, &was, has_run);
    thread->seen_at = now;
    thread->was_preempted = presence == PRESENCE_PREEMPTED;
    if (thread->was_preempted && !account_is_in_arrears(&thread->account, tasks->period) &&
        !is_on_our_cpu(thread))
        presence = PRESENCE_NONE;
    if (presence != PRESENCE_NONE && tasks->is_running) {
        tasks_activate(tasks, thread);
        account_see(&thread->account, tasks->period,
                    MAX(now - MAX(ticker->ticked_at, thread->free_since), 0),
                    tasks_lean(thread->process));
    }
    account_write_off(&thread->account, tasks->period);
    if (presence == PRESENCE_NONE || thread->account.due < tasks->period || !tasks->is_running)
        return;
    if (tasks->period > WALKER_DELAY && program_expects_walker(tasks, thread)) {
        ticker->next_tick = now + WALKER_DELAY;
        return;
    }
    stops_begin(tasks, &ticker->camera, thread);
    bool is_near = presence == PRESENCE_ON_CPU && thread->hold != HOLD_NONE;
    for (int64_t start = clock_monotonic();
         !collect_stops(ticker) && is_near && clock_monotonic() - start < SPIN_TIME;)
        continue;
}

/* By id, since looking at one thread may free others. */
static void plan_round(struct ticker *ticker, int64_t now, size_t idle_count)
{
    struct tasks *tasks = &ticker->tasks;
    ticker->round.count = 0;
    for (size_t i = tasks->active.count; i--;) {
        struct thread *thread = tasks->active.items[i];
        if (thread->hold == HOLD_NONE &&
            now - thread->active_at > ACTIVE_TIME + 4 * tasks->period) {
            tasks->active.items[i] = tasks->active.items[--tasks->active.count];
            thread->is_active = false;
            task_files_trim(&thread->files);
        } else {
            vector_push(&ticker->round, thread->files.tid);
        }
    }
    for (size_t i = 0; i < MIN(tasks->all.count, idle_count); i++) {
        const struct thread *thread = tasks->all.items[tasks->next_idle++ % tasks->all.count];
        if (!thread->is_active)
            vector_push(&ticker->round, thread->files.tid);
    }
}

static void look_at_round(struct ticker *ticker, int64_t now)
{
    struct tasks *tasks = &ticker->tasks;
    vector_for_each(tid, &ticker->round) {
        struct thread *thread = map_get(&tasks->threads, *tid);
        if (!thread)
            continue;
        thread->looked_at = now;
        if (thread->hold != HOLD_NONE) {
            waiting_look_at_held(tasks, &ticker->camera, thread);
            continue;
        }
        look_at(ticker, thread, now);
        if (tasks->waits.is_counting && (thread = map_get(&tasks->threads, *tid)))
            waiting_look(tasks, &ticker->camera, thread);
    }
}

static size_t count_held(struct ticker *ticker)
{
    size_t count = 0;
    vector_for_each(thread, &ticker->tasks.active)
        count += stops_check_hold(*thread);
    return count;
}

static void tick(struct ticker *ticker, int64_t now, bool looks_at_all)
{
    struct tasks *tasks = &ticker->tasks;
    waiting_begin_tick(tasks, ticker->next_tick, looks_at_all);
    /* An even beat could keep step with the target's own. */
    int64_t interval = tasks->is_running ? tasks->period : IDLE_TICK;
    ticker->next_tick = now + interval * 9 / 10 + tasks_random(tasks, interval / 5 + 1);
    tasks_discover(tasks);
    plan_round(ticker, now, looks_at_all ? SIZE_MAX : IDLE_THREADS_A_TICK);
    look_at_round(ticker, now);
    if (tasks->is_running && tasks->all.count > IDLE_THREADS_A_TICK) {
        tasks_find_woken(tasks);
        ticker->round.count = 0;
        vector_for_each(thread, &tasks->active) {
            if ((*thread)->looked_at != now)
                vector_push(&ticker->round, (*thread)->files.tid);
        }
        look_at_round(ticker, now);
    }
    ticker->ticked_at = now;
}

/* False if it must be asked again, once Smolder has made room in the channel. */
static bool settle_waits(struct ticker *ticker, bool is_last, bool may_put_off)
{
    struct tasks *tasks = &ticker->tasks;
    if (!tasks->waits.is_counting)
        return true;
    tasks->waits.was_full = false;
    tick(ticker, clock_monotonic(), true);
    if (tasks->waits.was_full && may_put_off)
        return false;
    waiting_settle(tasks, is_last);
    return true;
}

static void set_running(struct ticker *ticker, bool running)
{
    struct tasks *tasks = &ticker->tasks;
    if (running == tasks->is_running)
        return;
    settle_waits(ticker, true, false);
    tasks_settle(tasks, running ? SETTLE_FORGIVE : SETTLE_ALL);
    if (running && ticker->wants_waits)
        waiting_start(tasks);
    tasks->is_running = running;
    ticker->ticked_at = clock_monotonic();
    ticker->next_tick = ticker->ticked_at + tasks->period;
}

static struct error *add(struct ticker *ticker, uint32_t pid)
{
    struct tasks *tasks = &ticker->tasks;
    if (pid == tasks->smolder || pid == (uint32_t)getpid())
        return error_create(ERROR_NOT_FOUND, "process %u is Smolder itself", pid);
    TRY(access_refuse(access_check_process(tasks->proc, pid), tasks->proc, pid));
    struct process_status status;
    TRY(procfs_status(tasks->proc, pid, &status));
    if (status.parent == (ticker->child ? (uint32_t)getpid() : tasks->smolder) && !tasks->command) {
        tasks->host.pid = status.parent;
        tasks->command = pid;
    }
    return tasks_add(tasks, pid) ? NULL
                                 : error_create(ERROR_NOT_FOUND, "process %u has ended", pid);
}

static struct error *snapshot_blocked(struct ticker *ticker, uint32_t pid, uint32_t tid,
                                      int64_t *answer)
{
    struct tasks *tasks = &ticker->tasks;
    struct traced_process *process = map_get(&tasks->processes, pid);
    struct thread *thread = process ? tasks_add_thread(tasks, process, tid) : NULL;
    enum blocked_outcome outcome = BLOCKED_GONE;
    struct snapshot snapshot;
    struct error *error = NULL;
    if (thread)
        error = camera_take_blocked(&ticker->camera, tasks, thread, &outcome, &snapshot);
    if (error && error->kind == ERROR_NOT_FOUND)
        error_destroy(MOVE(error));
    if (outcome == BLOCKED_TAKEN && !channel_put_snapshot(tasks->channel, &snapshot, 1))
        outcome = BLOCKED_RAN;
    *answer = outcome;
    return error;
}

static void set_program(struct tasks *tasks, const struct request *request)
{
    struct traced_process *process = map_get(&tasks->processes, request->pid);
    if (process && request->kind == REQUEST_WALKER)
        process->program.walker = request->walker;
    else if (process && request->kind == REQUEST_CONTEXT)
        process->program.context = request->context;
    else if (process)
        process->program.goroutine_slot = (int32_t)request->value;
    if (process && request->walker.type && tasks->interpreters.count < MAX_INTERPRETERS)
        map_put(&tasks->interpreters, process->program.code_length);
}

static void obey(struct ticker *ticker, const struct request *request)
{
    struct tasks *tasks = &ticker->tasks;
    struct error *error = NULL;
    int64_t answer = 0;
    switch (request->kind) {
    case REQUEST_BEGIN:
        tasks->period = request->value;
        tasks->children = request->children;
        tasks->everything = request->everything;
        ticker->wants_waits = request->waits;
        tasks->most_kept = request->most_kept;
        tasks_init(tasks);
        error = access_check_machine(tasks->proc);
        ticker->has_begun = !error;
        break;
    case REQUEST_ADD:
        error = add(ticker, request->pid);
        break;
    case REQUEST_RUN:
        set_running(ticker, request->value);
        break;
    case REQUEST_BLOCKED:
        error = snapshot_blocked(ticker, request->pid, (uint32_t)request->value, &answer);
        break;
    case REQUEST_SETTLE:
        answer = settle_waits(ticker, request->is_last, request->value);
        break;
    case REQUEST_END:
        tasks->is_running = tasks->waits.is_counting = false;
        ticker->is_ending = true;
        answer = ticker->child || count_held(ticker);
        break;
    case REQUEST_PERIOD:
        tasks->period = request->value;
        ticker->next_tick = MIN(ticker->next_tick, ticker->ticked_at + tasks->period);
        return;
    case REQUEST_GOROUTINE_SLOT:
    case REQUEST_CONTEXT:
    case REQUEST_WALKER:
        set_program(tasks, request);
        return;
    }
    channel_answer(tasks->channel, error, answer);
}

static void sleep_until(struct ticker *ticker, int64_t deadline)
{
    struct pollfd sources[] = {{ticker->stop_signals, POLLIN},
                               {ticker->is_alone ? -1 : ticker->tasks.channel->socket, POLLIN}};
    int64_t left = MAX(deadline - clock_monotonic(), 0);
    ppoll(sources, ARRAY_SIZE(sources), &(struct timespec){left / SECOND, left % SECOND}, NULL);
    struct signalfd_siginfo signal;
    if (sources[0].revents && read(ticker->stop_signals, &signal, sizeof(signal)) > 0)
        collect_stops(ticker);
    if (!sources[1].revents)
        return;
    struct request request;
    enum channel_news news = channel_listen(ticker->tasks.channel, &request);
    if (news == CHANNEL_ASKED)
        obey(ticker, &request);
    ticker->is_alone = news == CHANNEL_CLOSED;
}

static void work(struct ticker *ticker)
{
    int64_t now = clock_monotonic();
    if (now < ticker->next_tick)
        return;
    tick(ticker, now, false);
    if (now - ticker->settled_at < SETTLE_INTERVAL)
        return;
    count_held(ticker);
    tasks_settle(&ticker->tasks, SETTLE_ROUTINE);
    ticker->settled_at = now;
    struct mallinfo2 heap = mallinfo2();
    __atomic_store_n(&ticker->tasks.channel->state->private_bytes, heap.arena + heap.hblkhd,
                     __ATOMIC_RELAXED);
}

void ticker_run(const struct channel *channel, int proc, uint32_t smolder, uint32_t command)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    stops_init(proc);
    struct ticker ticker = {{proc, channel, .smolder = smolder},
                            .child = command,
                            .stop_signals = signalfd(-1, &child, SFD_NONBLOCK)};
    while (!ticker.is_alone && !ticker.child_has_ended && (!ticker.is_ending || command)) {
        bool is_working = ticker.has_begun && !ticker.is_ending;
        if (is_working)
            work(&ticker);
        sleep_until(&ticker, is_working ? ticker.next_tick : clock_monotonic() + 60 * SECOND);
    }
    if (ticker.child_has_ended)
        set_running(&ticker, false);
    __atomic_store_n(&channel->state->is_finished, true, __ATOMIC_RELEASE);
    ticker.tasks.is_running = ticker.tasks.waits.is_counting = false;
    ticker.is_alone = true;
    /* A thread that is making up the rest of a call has to be given its own registers back. */
    while (count_held(&ticker)) {
        sleep_until(&ticker, clock_monotonic() + IDLE_TICK);
        collect_held(&ticker);
    }
}
