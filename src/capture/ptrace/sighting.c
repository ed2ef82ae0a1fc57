#include "capture/ptrace/sighting.h"

#include <sched.h>
#include <sys/syscall.h>

#include "capture/ptrace/program.h"
#include "capture/ptrace/system_calls.h"
#include "capture/wait_cause.h"

/* How long we look for the sleep that follows one that we missed, and how often. */
#define CHASE_TIME (200 * MICROSECOND)
#define CHASE_STEP (10 * MICROSECOND)
#define MOMENT (100 * MICROSECOND)

enum {
    CHASES_A_TICK = 2,
};

/* A sleep that one of our stops interrupted goes on under another number. */
static void find_first_call(const struct thread *thread, struct task_call *call)
{
    const struct registers *stopped = &thread->registers;
    if (call->number == SYS_restart_syscall && stopped->in_call &&
        stopped->result == -RESTART_BY_OTHER_CALL &&
        !memcmp(call->arguments + 1, stopped->call.arguments + 1, 3 * sizeof(*call->arguments)))
        call->number = stopped->call.number;
}

/* As little as can be lies between the two readings of its times. */
static enum reading read_wait(struct tasks *tasks, struct camera *camera, struct thread *thread,
                              struct sighting *sighting)
{
    struct task_times after;
    if (!task_read_call(&thread->files, &sighting->call))
        return READING_FAILED;
    if (sighting->call.is_running)
        return READING_MISSED;
    find_first_call(thread, &sighting->call);
    camera_take_waiting(camera, tasks, thread, &sighting->call, &sighting->snapshot);
    if (!task_read_times(&thread->files, &after))
        return READING_FAILED;
    bool has_run = after.arrivals != thread->times.arrivals;
    tasks_set_times(thread, after);
    return has_run ? READING_MISSED : READING_TAKEN;
}

static enum reading chase(struct tasks *tasks, struct camera *camera, struct thread *thread,
                          struct sighting *sighting)
{
    enum reading reading = READING_MISSED;
    if (tasks->waits.chases++ >= CHASES_A_TICK)
        return reading;
    int64_t end = clock_monotonic() + MIN(CHASE_TIME, tasks->period / 4);
    while (reading == READING_MISSED && clock_monotonic() < end) {
        /* It may need our CPU. */
        nanosleep(&(struct timespec){0, CHASE_STEP}, NULL);
        struct task_times times;
        if (!task_read_times(&thread->files, &times))
            return READING_FAILED;
        tasks_set_times(thread, times);
        reading = read_wait(tasks, camera, thread, sighting);
    }
    return reading;
}

static bool is_readable(struct tasks *tasks, struct thread *thread)
{
    /* That is not so of a 32-bit program, nor of one that we may not read. */
    return program_check_exec(tasks, thread) && thread->process->program.image > UINT32_MAX;
}

/* Does what could wait until the stack had been copied. */
static enum reading finish(struct tasks *tasks, struct thread *thread, enum reading reading,
                           struct sighting *sighting)
{
    struct snapshot *snapshot = &sighting->snapshot;
    if (reading != READING_TAKEN)
        return reading;
    if (!is_readable(tasks, thread))
        return READING_FAILED;
    if (snapshot->image != thread->process->program.image)
        return READING_MISSED;
    const struct task_call *call = &sighting->call;
    program_check_stack(thread, snapshot);
    program_check_mappings(tasks, thread, call->pc, false);
    memcpy(snapshot->thread_name, thread->stat.name, TASK_NAME_SIZE);
    snapshot->gauge = GAUGE_WAIT;
    struct wait_call cause = {call->number};
    memcpy(cause.arguments, call->arguments, sizeof(cause.arguments));
    snapshot->wait = wait_explain(tasks->proc, snapshot->tid, &cause, snapshot->state);
    return READING_TAKEN;
}

enum reading sighting_take_lasting(struct tasks *tasks, struct camera *camera,
                                   struct thread *thread, struct sighting *sighting)
{
    return finish(tasks, thread, read_wait(tasks, camera, thread, sighting), sighting);
}

enum reading sighting_take(struct tasks *tasks, struct camera *camera, struct thread *thread,
                           struct sighting *sighting)
{
    enum reading reading = read_wait(tasks, camera, thread, sighting);
    if (reading == READING_MISSED)
        reading = chase(tasks, camera, thread, sighting);
    return finish(tasks, thread, reading, sighting);
}

static bool is_on_our_cpu(struct thread *thread)
{
    struct task_stat stat;
    return task_read_stat(&thread->files, &stat) && stat.cpu == sched_getcpu();
}

enum reading sighting_take_woken(struct tasks *tasks, struct camera *camera, struct thread *thread,
                                 struct sighting *sighting)
{
    if (!thread->may_have_just_woken || thread->was_preempted || thread->hold != HOLD_NONE ||
        tasks->waits.chases >= CHASES_A_TICK || !is_on_our_cpu(thread))
        return READING_MISSED;
    struct task_times before = thread->times;
    int64_t awake = clock_monotonic() - tasks->waits.due_at;
    enum reading reading = chase(tasks, camera, thread, sighting);
    if (thread->times.waited - before.waited > awake + CHASE_STEP)
        return READING_MISSED;
    return finish(tasks, thread, reading, sighting);
}

enum reading sighting_take_new(struct tasks *tasks, struct camera *camera, struct thread *thread,
                               struct sighting *sighting)
{
    if (tasks->waits.chases++ >= CHASES_A_TICK)
        return READING_MISSED;
    nanosleep(&(struct timespec){0, MIN(MOMENT, tasks->period / 4)}, NULL);
    struct task_times times;
    if (!task_read_times(&thread->files, &times) || times.arrivals == thread->times.arrivals)
        return READING_MISSED;
    tasks_set_times(thread, times);
    return finish(tasks, thread, read_wait(tasks, camera, thread, sighting), sighting);
}
