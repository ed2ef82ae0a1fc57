#include "recorder/dump.h"

#include <pthread.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/procfs.h"

/* How long we go on trying for threads that neither keep still nor meet a tick. */
#define PATIENCE (3 * SECOND)
#define ROUND_INTERVAL (2 * MILLISECOND)

enum {
    /* A stack with a gap may have been caught in mid-change, so this many are passed over. */
    MAX_REJECTIONS = 4,
    MAX_COMMAND_LINE = 4096,
};

/* A thread whose stack we want. */
struct wanted {
    uint32_t pid;
    struct dumped_thread *thread;
    int rejections;
    bool settled;
};

struct dumping {
    struct dump *dump;
    int proc;
    struct recorder *recorder;
    VECTOR(struct wanted) wanted;
    struct map by_tid;
    /* Guards the items of `wanted`, and their threads, against the recorder's own thread. */
    pthread_mutex_t lock;
};

static void dumping_deinit(struct dumping *dumping)
{
    recorder_destroyp(&dumping->recorder);
    vector_deinit(&dumping->wanted);
    map_deinit(&dumping->by_tid);
    closep(&dumping->proc);
}

void dump_deinit(struct dump *dump)
{
    vector_for_each(process, &dump->processes) {
        vector_for_each(thread, &process->threads)
            free(thread->fault);
        vector_deinit(&process->threads);
        strbuf_deinit(&process->command);
    }
    vector_deinit(&dump->processes);
    profile_deinit(&dump->profile);
}

static bool admit(void *context, const struct snapshot *snapshot, bool is_complete)
{
    struct dumping *dumping = context;
    struct wanted *wanted = map_get(&dumping->by_tid, snapshot->tid);
    if (!wanted || wanted->pid != snapshot->pid)
        return false;
    pthread_mutex_lock(&dumping->lock);
    bool admitted = !wanted->settled && (is_complete || wanted->rejections++ >= MAX_REJECTIONS);
    if (admitted) {
        wanted->settled = true;
        wanted->thread->state = snapshot->state;
        memcpy(wanted->thread->name, snapshot->thread_name, TASK_NAME_SIZE);
    }
    pthread_mutex_unlock(&dumping->lock);
    return admitted;
}

static bool is_settled(struct dumping *dumping, const struct wanted *wanted)
{
    pthread_mutex_lock(&dumping->lock);
    bool settled = wanted->settled;
    pthread_mutex_unlock(&dumping->lock);
    return settled;
}

/* Unless a tick has just found it. */
static void give_up(struct dumping *dumping, struct wanted *wanted, const char *fault, bool is_gone)
{
    pthread_mutex_lock(&dumping->lock);
    if (!wanted->settled) {
        wanted->settled = true;
        wanted->thread->fault = xstrdup(fault);
        if (is_gone)
            wanted->thread->state = THREAD_EXITED;
    }
    pthread_mutex_unlock(&dumping->lock);
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* The main thread comes first. One that ends before it is listed was never there. */
static void list_process(struct dumping *dumping, uint32_t pid)
{
    struct dumped_process process = {pid};
    CLEANUP(vector_deinit) u32_vector tids = {0};
    procfs_list_threads(dumping->proc, pid, &tids);
    vector_for_each(tid, &tids) {
        struct process_status status;
        CLEANUP(error_destroyp) struct error *error = procfs_status(dumping->proc, *tid, &status);
        if (error || status.process != pid)
            continue;
        struct dumped_thread thread = {*tid, .state = status.state};
        memcpy(thread.name, status.name, TASK_NAME_SIZE);
        vector_push(&process.threads, thread);
        process.parent = status.parent;
    }
    if (!process.threads.count)
        return;
    procfs_add_command_line(dumping->proc, vector_last(&process.threads).tid, MAX_COMMAND_LINE,
                            &process.command);
    vector_push(&dumping->dump->processes, process);
}

static void list_processes(struct dumping *dumping, const u32_vector *pids, bool with_children)
{
    CLEANUP(map_deinit) struct map listed = {0};
    CLEANUP(vector_deinit) u32_vector pending = {0};
    CLEANUP(vector_deinit) u32_vector children = {0};
    for (size_t i = pids->count; i--;)
        vector_push(&pending, pids->items[i]);
    while (pending.count) {
        uint32_t pid = pending.items[--pending.count];
        if (map_put(&listed, pid)->value++)
            continue;
        list_process(dumping, pid);
        children.count = 0;
        if (with_children)
            procfs_list_children(dumping->proc, pid, &children);
        vector_sort(&children, compare_ids);
        for (size_t i = children.count; i--;) {
            if (children.items[i] != (uint32_t)getpid())
                vector_push(&pending, children.items[i]);
        }
    }
    vector_for_each(process, &dumping->dump->processes) {
        vector_for_each(thread, &process->threads) {
            if (thread->state != THREAD_EXITED)
                vector_push(&dumping->wanted, (struct wanted){process->pid, thread});
        }
    }
    vector_for_each(wanted, &dumping->wanted)
        map_put(&dumping->by_tid, wanted->thread->tid)->pointer = wanted;
}

/* Asks until it is settled, or turns out to be running. */
static struct error *try_blocked(struct dumping *dumping, struct wanted *wanted)
{
    enum blocked_outcome outcome = BLOCKED_TAKEN;
    for (int i = 0; i <= MAX_REJECTIONS && outcome == BLOCKED_TAKEN; i++) {
        if (is_settled(dumping, wanted))
            break;
        CLEANUP(error_destroyp)
        struct error *error = recorder_snapshot_blocked(dumping->recorder, wanted->pid,
                                                        wanted->thread->tid, &outcome);
        if (error && error->kind != ERROR_PERMISSION)
            return MOVE(error);
        if (error)
            give_up(dumping, wanted, error->message, false);
        else if (outcome == BLOCKED_GONE)
            give_up(dumping, wanted, "it ended before it could be read", true);
    }
    return NULL;
}

static struct error *try_all(struct dumping *dumping, bool *is_done)
{
    *is_done = true;
    vector_for_each(wanted, &dumping->wanted) {
        TRY(try_blocked(dumping, wanted));
        *is_done &= is_settled(dumping, wanted);
    }
    return NULL;
}

/* The tick runs only if some thread needs it, so a hung process is never even interrupted. */
static struct error *collect(struct dumping *dumping)
{
    bool is_done;
    TRY(try_all(dumping, &is_done));
    if (is_done)
        return NULL;
    recorder_start(dumping->recorder);
    for (int64_t deadline = clock_monotonic() + PATIENCE;
         !is_done && clock_monotonic() < deadline;) {
        nanosleep(&(struct timespec){0, ROUND_INTERVAL}, NULL);
        TRY(try_all(dumping, &is_done));
    }
    recorder_stop(dumping->recorder);
    vector_for_each(wanted, &dumping->wanted)
        give_up(dumping, wanted, "it never kept still, and no tick found it running", false);
    return NULL;
}

struct error *dump_take(const struct recorder_options *options, const u32_vector *pids,
                        struct dump *dump)
{
    CLEANUP(dumping_deinit)
    struct dumping dumping = {dump, .proc = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct recorder_options own = *options;
    own.label_ids = true;
    own.admit = admit;
    own.admit_context = &dumping;
    TRY(procfs_open(&dumping.proc));
    TRY(recorder_create(&own, &dumping.recorder));
    vector_for_each(pid, pids)
        TRY(recorder_add(dumping.recorder, *pid));
    dump->time = clock_wall();
    list_processes(&dumping, pids, options->children);
    if (!dumping.wanted.count)
        return error_create(ERROR_NOT_FOUND, "process %u has ended", pids->items[0]);
    TRY(collect(&dumping));

    CLEANUP(service_profiles_deinit) service_profile_vector profiles = {0};
    recorder_take(dumping.recorder, &profiles);
    dump->profile = profiles.items[0].profile;
    profiles.items[0].profile = (struct profile){0};
    dump->counts = recorder_counts(dumping.recorder);
    return NULL;
}
