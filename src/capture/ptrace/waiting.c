#include "capture/ptrace/waiting.h"

#include "capture/procfs.h"
#include "capture/ptrace/sighting.h"

/* Our timer brings forward those of our CPU that are this near to their latest time. */
#define TIMER_SLACK (50 * MICROSECOND)
/* Once a wait has ended, the code that its snapshot points to may be replaced. */
#define STAND_IN_TIME (250 * MILLISECOND)

enum {
    /* Of new waits, on average; and as many of threads that have been blocked all along. */
    READS_A_TICK = 32,
    MOST_PROBES = 12,
    /* Time in the run queue waits this many periods for a stack to go to. */
    MOST_QUEUED = 1000,
};

static void open_books(struct tasks *tasks, struct thread *thread, int64_t since)
{
    thread->waiting = (struct waiting){
        .account = {.booked_at = since},
        .looked_at = since,
        .phase = tasks_random(tasks, SECOND),
    };
}

void waiting_start(struct tasks *tasks)
{
    tasks->waits = (struct waiting_threads){.is_counting = true, .ticked_at = clock_monotonic()};
    vector_for_each(thread, &tasks->all) {
        open_books(tasks, *thread, tasks->waits.ticked_at);
        (*thread)->waiting.account.times = (*thread)->times;
    }
}

void waiting_add_thread(struct tasks *tasks, struct thread *thread, struct task_times times)
{
    const struct waiting_threads *waits = &tasks->waits;
    if (!waits->is_counting)
        return;
    int64_t now = clock_monotonic();
    open_books(tasks, thread,
               now - MAX(times.run + times.waited, (now - waits->ticked_before) / 2));
}

void waiting_begin_tick(struct tasks *tasks, int64_t due_at, bool reads_all)
{
    struct waiting_threads *waits = &tasks->waits;
    waits->ticked_before = waits->ticked_at;
    waits->ticked_at = clock_monotonic();
    waits->due_at = MAX(due_at, waits->ticked_at - TIMER_SLACK);
    waits->reads_all = reads_all;
    waits->stride = waits->new_waits / READS_A_TICK + 1;
    waits->lateness = waits->stride == 1 ? MAX(waits->ticked_at - due_at, 0) : 0;
    waits->new_waits = waits->late_reads = waits->chases = 0;
}

/* Threads that were sampled too much make up for others, as their books will never be mended. */
static void write_off(struct tasks *tasks, const struct thread *thread, int64_t time)
{
    int64_t *unsettled = &tasks->waits.unsettled;
    *unsettled += time;
    int64_t lost = wait_account_take(unsettled, tasks->period, 0);
    if (lost)
        channel_put_lost(tasks->channel, thread->files.pid, GAUGE_WAIT, 1, lost);
}

/* Hands on more of the wait that Smolder has kept. What does not fit stays in the books. */
static void repeat(struct tasks *tasks, struct thread *thread, struct repetition repetition)
{
    struct waiting *waiting = &thread->waiting;
    repetition.tid = thread->files.tid;
    if (!waiting->kept_size || !(repetition.blocked || repetition.queued || repetition.is_last) ||
        !channel_put_repetition(tasks->channel, &repetition))
        return;
    waiting->account.blocked -= repetition.blocked;
    waiting->account.woken -= repetition.queued;
}

static void forget(struct tasks *tasks, struct waiting *waiting)
{
    tasks->waits.kept_size -= waiting->kept_size;
    waiting->kept_size = 0;
    waiting->is_kept = false;
}

static void end_wait(struct tasks *tasks, struct thread *thread, int64_t time, int64_t blocked,
                     int64_t queued)
{
    struct waiting *waiting = &thread->waiting;
    queued = MAX(MIN(queued, waiting->account.woken), 0);
    if (waiting->is_kept)
        repeat(tasks, thread,
               (struct repetition){.time = time, .blocked = MAX(blocked, 0), .queued = queued});
    waiting->unsent = 0;
    waiting->is_blocked = waiting->is_woken = waiting->is_kept = waiting->is_unreadable = false;
}

/* The waits that no look saw were short, so the last short one can stand for them. */
static bool can_stand_in(const struct waiting *waiting)
{
    return waiting->kept_size && !waiting->has_lasted &&
           waiting->looked_at - waiting->read_at < STAND_IN_TIME;
}

static void hand_on_wakes(struct tasks *tasks, struct thread *thread)
{
    struct waiting *waiting = &thread->waiting;
    if (!can_stand_in(waiting) || waiting->account.woken <= 0)
        return;
    repeat(tasks, thread,
           (struct repetition){.time = waiting->looked_at, .queued = waiting->account.woken});
    waiting->probes = 0;
}

/* What a snapshot was read with. Once that changes, it would be read differently. */
static uint64_t describe_reading(const struct tasks *tasks, const struct thread *thread)
{
    const struct program *program = &thread->process->program;
    uint64_t parts[] = {program->walker.token, (uint64_t)program->goroutine_slot,
                        context_token(&program->context),
                        __atomic_load_n(&tasks->channel->state->forgettings, __ATOMIC_RELAXED)};
    return hash_bytes(parts, sizeof(parts));
}

/* Sends the snapshot with `weight`, and has Smolder keep it. */
static void hand_on(struct tasks *tasks, struct thread *thread, struct sighting *sighting,
                    int64_t weight)
{
    struct waiting *waiting = &thread->waiting;
    struct snapshot *snapshot = &sighting->snapshot;
    snapshot->weight = weight;
    size_t size = channel_snapshot_size(snapshot);
    bool keeps = tasks->waits.kept_size - waiting->kept_size + size <= tasks->most_kept;
    if (!channel_put_wait(tasks->channel, snapshot, keeps))
        return;
    if (!keeps)
        repeat(tasks, thread, (struct repetition){.is_last = true});
    forget(tasks, waiting);
    waiting->is_kept = keeps;
    waiting->read_at = waiting->looked_at;
    waiting->account.blocked -= weight;
    waiting->unsent = 0;
    waiting->kept_size = keeps ? size : 0;
    waiting->reading = describe_reading(tasks, thread);
    tasks->waits.kept_size += waiting->kept_size;
}

static bool has_room(struct tasks *tasks)
{
    bool is_free = channel_has_room(tasks->channel);
    tasks->waits.was_full |= !is_free;
    return is_free;
}

static void see_same_wait(struct tasks *tasks, struct camera *camera, struct thread *thread,
                          int64_t elapsed)
{
    struct waiting *waiting = &thread->waiting;
    /* Its times show nothing of the run queue until it leaves that. */
    struct task_call call;
    if (!waiting->is_woken && thread->is_active && !waiting->is_unreadable &&
        task_read_call(&thread->files, &call) && call.is_running) {
        waiting->is_woken = true;
        waiting->unsent += MIN(tasks->waits.lateness + TIMER_SLACK, elapsed);
    }
    waiting->is_blocked = waiting->has_slept = true;
    waiting->account.unwoken = 1;
    if (waiting->is_woken)
        return;
    waiting->unsent += elapsed;
    waiting->has_lasted |= waiting->is_kept;
    if ((waiting->is_kept && waiting->reading == describe_reading(tasks, thread)) ||
        waiting->is_unreadable ||
        (!tasks->waits.reads_all && tasks->waits.late_reads++ >= READS_A_TICK) || !has_room(tasks))
        return;
    struct sighting sighting;
    enum reading reading = sighting_take_lasting(tasks, camera, thread, &sighting);
    waiting->is_unreadable = reading == READING_FAILED;
    if (reading == READING_TAKEN)
        hand_on(tasks, thread, &sighting, waiting->unsent);
    waiting->has_lasted |= waiting->is_kept;
    if (!thread->is_active)
        task_files_trim(&thread->files);
}

/* Whether its process's clock led us to it, so that what we find has only just happened. */
static bool was_sought(const struct tasks *tasks, const struct thread *thread)
{
    return thread->process->scanned_at >= tasks->waits.ticked_at;
}

/* Returns what a new wait would stand for. */
static int64_t book(struct tasks *tasks, struct thread *thread, int64_t now, uint64_t sleeps,
                    bool is_blocked)
{
    struct waiting *waiting = &thread->waiting;
    struct wait_account *account = &waiting->account;
    int64_t last_look = waiting->looked_at;
    int64_t elapsed = now - last_look;
    bool was_idle = waiting->is_blocked && last_look < tasks->waits.ticked_before;
    bool was_busy = thread->times.run - account->times.run > tasks->period / 2;
    struct wait_entry entry = wait_account_book(account, now, thread->times, sleeps, is_blocked);
    waiting->has_slept |= entry.has_slept;
    waiting->looked_at = now;
    /*
     * On a busy CPU we often get our turn because this very thread has woken and slept. So the time
     * for which a tick was late goes to what the last one found.
     */
    int64_t late = last_look < tasks->waits.ticked_at ? MIN(tasks->waits.lateness, elapsed) : 0;
    elapsed -= late;
    if (!waiting->is_blocked)
        return elapsed;
    int64_t blocked = MIN(waiting->unsent + (waiting->is_woken ? 0 : late), entry.blocked);
    if (was_idle) {
        int64_t unseen = MAX(entry.blocked - blocked, 0);
        bool is_recent = !is_blocked || (was_busy && was_sought(tasks, thread));
        elapsed = is_recent ? 0 : unseen / 2;
        blocked += unseen - elapsed;
        last_look += unseen - elapsed;
    }
    end_wait(tasks, thread, MIN(last_look + entry.first_wake, now), blocked, entry.first_wake);
    return elapsed;
}

/* Only while it is off the CPU and the run queue are its books exact. */
static void give_up_arrears(struct tasks *tasks, struct thread *thread, int64_t elapsed)
{
    struct wait_account *account = &thread->waiting.account;
    int64_t step = account_step(tasks->period);
    int64_t excess = account->blocked - ACCOUNT_MOST_OWED * MAX(step, elapsed);
    if (excess > 0) {
        account->blocked -= excess;
        write_off(tasks, thread, excess);
    }
    if (account->woken > MOST_QUEUED * step) {
        write_off(tasks, thread, account->woken);
        account->woken = 0;
    }
}

static void begin_wait(struct tasks *tasks, struct thread *thread, struct sighting *sighting,
                       int64_t elapsed)
{
    struct waiting *waiting = &thread->waiting;
    wait_account_book(&waiting->account, sighting->snapshot.time, thread->times, 0, true);
    waiting->is_blocked = true;
    int64_t arrears = wait_account_arrears(&waiting->account, tasks->period, elapsed);
    if (can_stand_in(waiting))
        repeat(tasks, thread, (struct repetition){.time = waiting->looked_at, .blocked = arrears});
    sighting->snapshot.time = waiting->looked_at;
    hand_on(tasks, thread, sighting,
            elapsed ? wait_account_claim(&waiting->account, tasks->period, elapsed) : 0);
    waiting->has_lasted &= !waiting->is_kept;
}

/*
 * A look finds a wait in proportion to its length, but each wait ends in one turn in the run queue.
 * So that time is better given to one that is found just as it begins.
 */
static void probe(struct tasks *tasks, struct camera *camera, struct thread *thread)
{
    struct waiting *waiting = &thread->waiting;
    if (waiting->account.woken < tasks->period / 2)
        return;
    if (++waiting->probes > MOST_PROBES)
        hand_on_wakes(tasks, thread);
    if (!waiting->probes || !has_room(tasks))
        return;
    struct sighting sighting;
    if (sighting_take_new(tasks, camera, thread, &sighting) != READING_TAKEN)
        return;
    begin_wait(tasks, thread, &sighting, 0);
    hand_on_wakes(tasks, thread);
}

static void see_change(struct tasks *tasks, struct camera *camera, struct thread *thread,
                       int64_t now, const struct task_status *status)
{
    struct waiting *waiting = &thread->waiting;
    bool is_blocked = status->state != 'R';
    int64_t elapsed = book(tasks, thread, now, status->sleeps, is_blocked);
    waiting->is_blocked = is_blocked;
    tasks->waits.new_waits += is_blocked;
    int64_t stride = tasks->waits.stride;
    if (!status->has_memory || tasks_random(tasks, stride) || !has_room(tasks))
        return;
    struct sighting sighting;
    enum reading reading = is_blocked ? sighting_take(tasks, camera, thread, &sighting)
                                      : sighting_take_woken(tasks, camera, thread, &sighting);
    if (reading == READING_TAKEN)
        begin_wait(tasks, thread, &sighting, elapsed * stride);
    if (is_blocked)
        give_up_arrears(tasks, thread, elapsed * stride);
    if (reading != READING_FAILED && thread->hold == HOLD_NONE)
        probe(tasks, camera, thread);
}

static void look(struct tasks *tasks, struct camera *camera, struct thread *thread,
                 const struct task_status *status)
{
    struct waiting *waiting = &thread->waiting;
    const struct task_times *booked = &waiting->account.times;
    int64_t now = clock_monotonic();
    thread->process->alive_at = now;
    if (thread->times.arrivals != booked->arrivals || thread->times.run != booked->run ||
        (!waiting->is_blocked && status->state == 'R')) {
        see_change(tasks, camera, thread, now, status);
        return;
    }
    int64_t elapsed = now - waiting->looked_at;
    waiting->looked_at = now;
    see_same_wait(tasks, camera, thread, elapsed);
}

void waiting_look(struct tasks *tasks, struct camera *camera, struct thread *thread)
{
    /* If it has just been stopped, that has been booked. */
    if (tasks->waits.is_counting && thread->hold == HOLD_NONE &&
        thread->free_since < tasks->waits.ticked_at)
        look(tasks, camera, thread, &thread->status);
    else if (tasks->waits.is_counting)
        thread->waiting.looked_at = clock_monotonic();
}

void waiting_look_at_held(struct tasks *tasks, struct camera *camera, struct thread *thread)
{
    struct task_times times;
    struct task_status status;
    if (!tasks->waits.is_counting || !task_read_times(&thread->files, &times) ||
        !task_read_status(&thread->files, &status))
        return;
    tasks_set_times(thread, times);
    if (status.state == 'S' || status.state == 'D')
        look(tasks, camera, thread, &status);
    else
        thread->waiting.looked_at = clock_monotonic();
}

static void put_beside(struct tasks *tasks, struct thread *thread, struct snapshot snapshot,
                       enum wait_reason reason, int64_t *balance)
{
    snapshot.gauge = GAUGE_WAIT;
    snapshot.wait = (struct wait){reason};
    snapshot.weight = wait_account_take(balance, tasks->period, thread->waiting.phase);
    /* It was on its way out of any call. */
    snapshot.kernel_frame_count = 0;
    if (snapshot.weight && !channel_put_snapshot(tasks->channel, &snapshot, 1))
        *balance += snapshot.weight;
}

void waiting_note_stop(struct tasks *tasks, struct thread *thread, const struct snapshot *snapshot)
{
    struct waiting *waiting = &thread->waiting;
    struct wait_account *account = &waiting->account;
    if (!tasks->waits.is_counting)
        return;
    int64_t looked_at = waiting->looked_at;
    book(tasks, thread, thread->free_since, thread->status.sleeps, false);
    account->sleeps++;
    /* To the next look, a stop is time in which the thread was not blocked. */
    waiting->looked_at = MAX(looked_at, MIN(thread->held_at, thread->free_since));
    int64_t stopped = thread->free_since - thread->stopped_at;
    if (!waiting->has_slept && thread->times.arrivals - thread->held_times.arrivals <= 1) {
        /* The rest was taken from under it, by interrupts or a hypervisor. */
        int64_t unexplained = MAX(account->blocked - waiting->blocked_at_stop, 0);
        stopped = MIN(unexplained, thread->free_since - thread->held_at);
        account->preempted += unexplained - stopped;
        account->blocked -= unexplained - stopped;
    }
    account->stopped += stopped;
    account->blocked -= stopped;
    give_up_arrears(tasks, thread, tasks->period * tasks->waits.stride);
    waiting->blocked_at_stop = account->blocked;
    waiting->has_slept = false;
    if (!snapshot)
        return;
    put_beside(tasks, thread, *snapshot, WAIT_RUN_QUEUE, &account->preempted);
    put_beside(tasks, thread, *snapshot, WAIT_STOPPED, &account->stopped);
}

/* Its wait is taken to have gone on until `end`. */
static void end_unseen(struct tasks *tasks, struct thread *thread, int64_t end)
{
    struct waiting *waiting = &thread->waiting;
    struct wait_account *account = &waiting->account;
    end = MAX(end, MAX(waiting->looked_at, account->booked_at));
    struct wait_entry entry = wait_account_book(account, end, thread->times, 0, false);
    int64_t blocked = MIN(waiting->unsent + end - waiting->looked_at, entry.blocked);
    waiting->looked_at = end;
    end_wait(tasks, thread, end, blocked, entry.first_wake);
    hand_on_wakes(tasks, thread);
    /* No later look will make up the slack. */
    int64_t slack = MIN(MAX(account->blocked, 0), ACCOUNT_SLACK * account_step(tasks->period));
    repeat(tasks, thread,
           (struct repetition){
               .is_last = true, .time = end, .blocked = can_stand_in(waiting) ? slack : 0});
    forget(tasks, waiting);
}

void waiting_end_program(struct tasks *tasks, struct traced_process *process)
{
    vector_for_each(thread, &process->threads) {
        if (tasks->waits.is_counting && (*thread)->waiting.kept_size)
            end_unseen(tasks, *thread, tasks->waits.ticked_at);
    }
}

static void close_books(struct tasks *tasks, struct thread *thread, int64_t end)
{
    const struct wait_account *account = &thread->waiting.account;
    end_unseen(tasks, thread, end);
    write_off(tasks, thread,
              account->blocked + account->woken + account->preempted + account->stopped);
}

static int64_t guess_end(const struct tasks *tasks, const struct thread *thread)
{
    struct traced_process *process = thread->process;
    int64_t looked_at = thread->waiting.looked_at;
    /* It may have spent the rest on a CPU, which its process's clock shows. */
    if (!thread->waiting.is_blocked)
        return looked_at;
    if (looked_at < tasks->waits.ticked_before) {
        if (!process->is_dead)
            process->is_dead = !procfs_is_running(tasks->proc, process->pid);
        if (process->is_dead || was_sought(tasks, thread))
            return process->alive_at;
    }
    return looked_at + (clock_monotonic() - looked_at) / 2;
}

void waiting_remove_thread(struct tasks *tasks, struct thread *thread)
{
    if (tasks->waits.is_counting)
        close_books(tasks, thread, guess_end(tasks, thread));
}

static void settle_thread(struct tasks *tasks, struct thread *thread)
{
    struct waiting *waiting = &thread->waiting;
    hand_on_wakes(tasks, thread);
    if (!waiting->unsent || waiting->is_woken)
        return;
    wait_account_book(&waiting->account, MAX(waiting->looked_at, waiting->account.booked_at),
                      waiting->account.times, 0, true);
    /* If it could not be read, the time is written off. */
    if (waiting->is_kept)
        repeat(tasks, thread,
               (struct repetition){.time = waiting->looked_at, .blocked = waiting->unsent});
    waiting->unsent = 0;
    give_up_arrears(tasks, thread, tasks->period * tasks->waits.stride);
}

void waiting_settle(struct tasks *tasks, bool is_last)
{
    if (!tasks->waits.is_counting)
        return;
    vector_for_each(thread, &tasks->all) {
        if (is_last)
            close_books(tasks, *thread, tasks->waits.ticked_at);
        else
            settle_thread(tasks, *thread);
    }
    tasks->waits.is_counting = !is_last;
}
