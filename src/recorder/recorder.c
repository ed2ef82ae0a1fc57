#include "recorder/recorder.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/resident.h"
#include "base/thread.h"
#include "binary/allowance.h"
#include "capture/procfs.h"
#include "recorder/collector.h"
#include "recorder/haste.h"
#include "recorder/namer.h"

#define FIRST_WAIT (20 * MILLISECOND)
/* Pages that were released are partly read again, so it is not done for little, or often. */
#define SLACK_MEMORY MiB(16)
#define RELEASE_INTERVAL (60 * SECOND)
#define SWEEP_INTERVAL SECOND

struct recorder {
    int proc;
    int64_t period;
    int64_t longest_period; /* in this window; comparisons judge noise by it */
    size_t max_memory;
    int64_t released_at;
    size_t released_size; /* resident, after pages were last released */
    struct namer namer;
    /* Of the window that the next take covers; `stopped` is 0 while it is still open. */
    int64_t started, stopped; /* monotonic, so that setting the clock changes no duration */

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock; /* guards what follows */
    struct sampler *sampler;
    struct collector collector;
    struct haste haste;
    bool is_waiting_counted; /* from the start until the last settling */
    bool closing;
};

static void unlockp(struct recorder **recorder)
{
    pthread_mutex_unlock(&(*recorder)->lock);
}

/* Holds the lock until the end of the scope. */
#define LOCK(recorder)                     \
    pthread_mutex_lock(&(recorder)->lock); \
    CLEANUP(unlockp) UNUSED struct recorder *locked_ = (recorder)

static int64_t choose_wait(struct recorder *recorder)
{
    const struct trace *trace = &recorder->collector.tracer.trace;
    struct haste_signs signs = {trace->late_at, trace->learnt_at,
                                recorder->collector.processes.compiler_begun_at};
    return haste_choose_wait(&recorder->haste, signs, clock_monotonic());
}

static void *run_collector(void *context)
{
    struct recorder *recorder = context;
    struct sampler *sampler = recorder->sampler;
    for (int64_t swept = clock_monotonic(), interval = FIRST_WAIT;;) {
        sampler->type->wait(sampler, interval);
        LOCK(recorder);
        if (recorder->closing)
            return NULL;
        sampler->type->drain(sampler);
        if (recorder->is_waiting_counted &&
            haste_should_settle(&recorder->haste, recorder->collector.processes.compiler_begun_at,
                                clock_monotonic()))
            sampler->type->settle(sampler, false);
        listener_poll(&recorder->collector.listener);
        interval = choose_wait(recorder);
        if (clock_monotonic() - swept >= SWEEP_INTERVAL) {
            process_table_sweep(&recorder->collector.processes);
            swept = clock_monotonic();
        }
    }
}

/* We hold a descriptor for every binary in use, and several for each thread that we attach to. */
static void raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* Tables are unloaded early enough that one more, of the largest size, still fits. */
static void limit_memory(struct recorder *recorder, size_t most)
{
    recorder->max_memory = most;
    recorder->namer.native.mark = most / 8 * 5;
    if (most)
        allowance_set(most / 4);
}

/* Watching them takes capabilities that are given up before their binaries are read. */
static void add_everything(struct recorder *recorder)
{
    recorder->collector.postpones = true;
    CLEANUP(vector_deinit) u32_vector pids = {0};
    procfs_list_processes(recorder->proc, &pids);
    vector_for_each(pid, &pids)
        error_destroy(recorder->sampler->type->add(recorder->sampler, *pid));
}

static struct error *set_up(struct recorder *recorder, const struct recorder_options *options)
{
    raise_file_limit();
    recorder->haste.is_thrifty = options->is_thrifty;
    limit_memory(recorder, options->max_memory);
    recorder->namer.gauges = options->gauges;
    TRY(procfs_open(&recorder->proc));
    struct sampler_options sampling = {
        .period = recorder->period,
        .children = options->children,
        .everything = options->everything,
        .only_looks = options->admit,
        .waits = options->gauges.waits,
        .is_cpu_incidental = options->gauges.waits && !options->gauges.names_cpu,
        .may_poll = !options->is_thrifty,
        .events = &recorder->namer.gauges.events,
        .proc = recorder->proc,
        .max_memory = options->max_memory,
        .tell_cgroups = options->judge,
        .may_ignore = options->judge && options->judge->may_exclude,
        .cgroup = options->cgroup,
        .sink = collector_init(&recorder->collector, options, recorder->proc),
    };
    TRY(sampler_create(options->sampler, &sampling, &recorder->sampler));
    recorder->namer.sampler = recorder->collector.processes.sampler = recorder->sampler;
    recorder->collector.tracer.sampler = recorder->sampler;
    LOCK(recorder);
    if (options->everything)
        add_everything(recorder);
    /* Its work is slight, but samples are lost if busy targets keep it waiting. */
    TRY(thread_start("unwind", -10, run_collector, recorder, &recorder->thread));
    recorder->has_thread = true;
    if (options->everything) {
        log_error(capabilities_drop());
        collector_read_postponed(&recorder->collector);
    }
    return NULL;
}

struct error *recorder_create(const struct recorder_options *options, struct recorder **recorder)
{
    CLEANUP(recorder_destroyp) struct recorder *created = xmalloc(sizeof(*created));
    *created = (struct recorder){
        .proc = -1, .period = SECOND / options->frequency, .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(set_up(created, options));
    *recorder = MOVE(created);
    return NULL;
}

static void end_thread(struct recorder *recorder)
{
    {
        LOCK(recorder);
        recorder->closing = true;
    }
    recorder->sampler->type->interrupt(recorder->sampler);
    pthread_join(recorder->thread, NULL);
}

void recorder_destroy(struct recorder *recorder)
{
    if (recorder->has_thread)
        end_thread(recorder);
    if (recorder->sampler)
        recorder->sampler->type->destroy(recorder->sampler);
    namer_deinit(&recorder->namer);
    collector_deinit(&recorder->collector);
    closep(&recorder->proc);
    free(recorder);
}

/* Each is added before its children are listed, so that none can slip between the two. */
static void add_descendants(struct recorder *recorder, uint32_t pid)
{
    CLEANUP(vector_deinit) u32_vector pids = {0};
    procfs_list_children(recorder->proc, pid, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        uint32_t child = pids.items[i];
        /* We may be among them, as when a shell asks for its own profile. */
        if (child == (uint32_t)getpid() ||
            process_table_find(&recorder->collector.processes, child))
            continue;
        struct error *error = recorder->sampler->type->add(recorder->sampler, child);
        if (error && error->kind == ERROR_NOT_FOUND)
            error_destroy(error);
        else
            log_error(error);
        procfs_list_children(recorder->proc, child, &pids);
    }
}

struct error *recorder_check_process(uint32_t pid)
{
    CLEANUP(closep) int proc = -1;
    TRY(procfs_open(&proc));
    struct process_status status;
    struct error *error = procfs_status(proc, pid, &status);
    if (error && error->kind == ERROR_NOT_FOUND) {
        error_destroy(error);
        return error_create(ERROR_NOT_FOUND, "there is no process %u", pid);
    }
    TRY(error);
    if (status.process != pid)
        return error_create(ERROR_NOT_FOUND, "%u is a thread of process %u; give that instead", pid,
                            status.process);
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};
    TRY(error_wrap(procfs_maps(proc, pid, &maps),
                   "no permission to read process %u; run as root (sudo)", pid));
    if (!maps.code.count)
        return error_create(
            ERROR_NOT_FOUND,
            status.ended ? "process %u has ended" : "%u is a kernel thread, not a program", pid);
    return NULL;
}

struct error *recorder_add(struct recorder *recorder, uint32_t pid)
{
    LOCK(recorder);
    if (!process_table_find(&recorder->collector.processes, pid))
        TRY(recorder->sampler->type->add(recorder->sampler, pid));
    if (recorder->collector.options.children)
        add_descendants(recorder, pid);
    return NULL;
}

struct error *recorder_add_command(struct recorder *recorder, uint32_t pid)
{
    LOCK(recorder);
    process_table_expect_exec(&recorder->collector.processes, pid, (uint32_t)getpid());
    listener_expect_command(&recorder->collector.listener, pid);
    return recorder->sampler->type->add(recorder->sampler, pid);
}

bool recorder_has_targets(struct recorder *recorder)
{
    LOCK(recorder);
    return recorder->sampler->type->has_targets(recorder->sampler);
}

static bool has_waits(const struct recorder *recorder)
{
    return recorder->namer.gauges.waits && recorder->sampler->type->settle;
}

void recorder_start(struct recorder *recorder)
{
    recorder->started = clock_monotonic();
    recorder->stopped = 0;
    recorder->sampler->type->set_running(recorder->sampler, true);
    LOCK(recorder);
    recorder->is_waiting_counted = has_waits(recorder);
    listener_start(&recorder->collector.listener, recorder->started);
}

void recorder_stop(struct recorder *recorder)
{
    int64_t settled = 0;
    if (has_waits(recorder)) {
        LOCK(recorder);
        recorder->is_waiting_counted = false;
        settled = clock_monotonic();
        recorder->sampler->type->settle(recorder->sampler, true);
    }
    recorder->sampler->type->set_running(recorder->sampler, false);
    recorder->stopped = settled ? settled : clock_monotonic();
    LOCK(recorder);
    listener_stop(&recorder->collector.listener, recorder->stopped);
}

void recorder_set_period(struct recorder *recorder, int64_t period)
{
    LOCK(recorder);
    recorder->sampler->type->drain(recorder->sampler);
    recorder->sampler->type->set_period(recorder->sampler, period);
    recorder->longest_period = MAX(recorder->longest_period, MAX(recorder->period, period));
    recorder->period = recorder->collector.listener.period = period;
}

struct error *recorder_snapshot_blocked(struct recorder *recorder, uint32_t pid, uint32_t tid,
                                        enum blocked_outcome *outcome)
{
    LOCK(recorder);
    recorder->sampler->type->drain(recorder->sampler);
    return recorder->sampler->type->snapshot_blocked(recorder->sampler, pid, tid, outcome);
}

static struct window end_window(struct recorder *recorder)
{
    int64_t now = clock_monotonic();
    int64_t end = recorder->stopped ? recorder->stopped : now;
    int64_t start = recorder->started ? MIN(recorder->started, end) : end;
    recorder->started = end;
    int64_t period =
        MAX(MAX(recorder->period, recorder->longest_period), recorder->sampler->least_tick);
    recorder->longest_period = 0;
    return (struct window){start, end, clock_wall() - now, period, recorder->stopped};
}

bool recorder_is_short_of_memory(const struct recorder *recorder)
{
    return recorder->max_memory && resident_size() > recorder->max_memory / 4 * 3;
}

/* If `retired` is set, caches are emptied, and it takes what the tally still refers to. */
static struct tally take_tally(struct recorder *recorder, struct division *division,
                               arena_vector *retired)
{
    LOCK(recorder);
    recorder->sampler->type->drain(recorder->sampler);
    struct window window = end_window(recorder);
    if (has_waits(recorder) && !recorder->stopped)
        recorder->sampler->type->settle(recorder->sampler, false);
    recorder->namer.epoch = window.epoch;
    struct tally tally = collector_take(&recorder->collector, &window, division);
    namer_prepare(&recorder->namer, &tally);
    if (retired) {
        tracer_forget(&recorder->collector.tracer);
        process_table_forget(&recorder->collector.processes, retired);
    }
    return tally;
}

static void take(struct recorder *recorder, service_profile_vector *profiles, arena_vector *retired)
{
    struct division division = {0};
    struct tally tally = take_tally(recorder, &division, retired);
    if (recorder->max_memory)
        namer_look_up(&recorder->namer, &tally);
    uint64_t unnamed = 0;
    for (uint32_t i = 0; i < division.portions.count; i++) {
        struct portion *portion = &division.portions.items[i];
        if (portion->has_samples)
            unnamed += namer_run(&recorder->namer, &tally, division.by_task.items, i,
                                 &portion->entry.profile);
    }
    LOCK(recorder);
    recorder->collector.counts.unnamed += unnamed;
    cohort_table_collect(&recorder->collector.cohorts, &division, profiles);
    tally_deinit(&tally);
    if (retired)
        name_cache_clear(&recorder->namer.native);
    recorder->collector.counts.evictions += recorder->namer.native.unloads + (retired != NULL);
    recorder->namer.native.unloads = 0;
}

/* The pages of mapped files are the cheapest to get back, and most are read only once. */
static void release_pages(struct recorder *recorder)
{
    LOCK(recorder);
    module_cache_release_pages(&recorder->collector.processes.modules);
    malloc_trim(0);
    recorder->released_size = resident_size();
    recorder->released_at = clock_monotonic();
}

static bool has_slack(const struct recorder *recorder)
{
    return recorder->max_memory && clock_monotonic() - recorder->released_at > RELEASE_INTERVAL &&
           resident_size() > recorder->released_size + SLACK_MEMORY;
}

void recorder_take(struct recorder *recorder, service_profile_vector *profiles)
{
    CLEANUP(vector_deinit) arena_vector retired = {0};
    if (recorder_is_short_of_memory(recorder))
        release_pages(recorder);
    bool evicts = recorder_is_short_of_memory(recorder);
    take(recorder, profiles, evicts ? &retired : NULL);
    vector_for_each(arena, &retired)
        arena_deinit(arena);
    if (evicts || has_slack(recorder))
        release_pages(recorder);
}

struct recorder_counts recorder_counts(struct recorder *recorder)
{
    LOCK(recorder);
    struct recorder_counts counts = recorder->collector.counts;
    struct sampler_counts sampled = recorder->sampler->type->counts(recorder->sampler);
    counts.kernel_time = sampled.kernel_time;
    counts.kernel_bytes = sampled.kernel_bytes;
    counts.unfollowed = sampled.unfollowed;
    counts.untracked_waits = sampled.untracked_waits;
    counts.event_losses = recorder->collector.processes.event_losses;
    return counts;
}

void service_profiles_deinit(service_profile_vector *profiles)
{
    vector_for_each(entry, profiles) {
        strbuf_deinit(&entry->labels);
        profile_deinit(&entry->profile);
    }
    vector_deinit(profiles);
}
