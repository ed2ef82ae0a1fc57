#include "agent/governor.h"

#include <sched.h>
#include <unistd.h>

#include "agent/cgroup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/resident.h"
#include "base/units.h"
#include "capture/procfs.h"

enum {
    /* They cover loading, and the first reading of the programs that were already running. */
    START_UP_REVIEWS = 2,
    /* Quotas seldom change, and reading them takes several files. */
    REVIEWS_A_COUNT_OF_CPUS = 6,
};

static double count_cpus(const struct governor_options *options)
{
    if (options->cgroup)
        return cgroup_cpus(options->cgroup);
    /* A node's agent has a quota of its own, which says nothing of what it watches. */
    if (options->watches_all && procfs_sees_machine())
        return (double)sysconf(_SC_NPROCESSORS_ONLN);
    double cpus = cgroup_cpus(NULL);
    cpu_set_t allowed;
    if (!options->watches_all && sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
        cpus = MIN(cpus, (double)CPU_COUNT(&allowed));
    return cpus;
}

static void list_threads(struct governor *governor)
{
    CLEANUP(closep) int proc = -1;
    CLEANUP(vector_deinit) u32_vector ids = {0};
    error_destroy(procfs_open(&proc));
    procfs_list_threads(proc, (uint32_t)getpid(), &ids);
    vector_for_each(id, &ids)
        vector_push(&governor->threads, (struct own_thread){*id});
}

void governor_init(struct governor *governor, const struct governor_options *options,
                   int64_t period)
{
    *governor = (struct governor){*options, budget_init(options->max_overhead, period),
                                  count_cpus(options), .reviewed_at = clock_monotonic()};
    if (options->shares_process)
        list_threads(governor);
}

void governor_deinit(struct governor *governor)
{
    vector_deinit(&governor->threads);
}

int64_t governor_cpu(struct governor *governor)
{
    if (!governor->threads.count)
        return clock_read(CLOCK_PROCESS_CPUTIME_ID);
    int64_t sum = 0;
    vector_for_each(thread, &governor->threads) {
        struct timespec cpu;
        /* The id of a thread's clock, as pthread_getcpuclockid makes it. */
        if (clock_gettime((clockid_t)(~thread->id << 3 | 6), &cpu) == 0)
            thread->cpu = MAX(thread->cpu, cpu.tv_sec * SECOND + cpu.tv_nsec);
        sum += thread->cpu;
    }
    return sum;
}

size_t governor_memory(const struct recorder_counts *counts)
{
    return resident_size() + counts->kernel_bytes;
}

static bool review_memory(struct governor *governor, const struct recorder_counts *counts)
{
    size_t size = governor_memory(counts);
    bool is_over = size > governor->options.max_memory && !governor->options.shares_process;
    governor->memory_failures = is_over ? governor->memory_failures + 1 : 0;
    if (governor->memory_failures < BUDGET_PATIENCE)
        return true;
    log_message("sampling has stopped: with its caches emptied the agent still takes %s, and "
                "--max-memory is %s; raise that or watch less, and start it again",
                format_size((int64_t)size).text,
                format_size((int64_t)governor->options.max_memory).text);
    return false;
}

static double rate_of(int64_t period)
{
    return (double)SECOND / (double)period;
}

static void say_change(struct governor *governor, int64_t former)
{
    const struct budget *budget = &governor->budget;
    governor->slowdowns += former == budget->asked_period;
    /* The first, the second, the fourth and so on. */
    if (governor->slowdowns & (governor->slowdowns - 1))
        return;
    if (former == budget->asked_period)
        log_message("the agent took %.3g%% of %.3g CPUs, and --max-overhead is %g%%, so it samples "
                    "less often for now; totals stay true",
                    100 * budget->share, governor->cpus, 100 * budget->limit);
    else if (budget->period == budget->asked_period)
        log_message("the agent is within --max-overhead again, and samples at %.0f Hz",
                    rate_of(budget->period));
}

static bool review_cpu(struct governor *governor, struct recorder *recorder, int64_t cost,
                       int64_t elapsed)
{
    struct budget *budget = &governor->budget;
    int64_t former = budget->period;
    if (budget_review(budget, cost, (int64_t)((double)elapsed * governor->cpus)) == BUDGET_STOP) {
        log_message(
            "sampling has stopped: even at %.0f Hz the agent takes %.3g%% of %.3g CPUs, and "
            "--max-overhead is %g%%; raise that or watch less, and start it again",
            rate_of(budget->period), 100 * budget->share, governor->cpus, 100 * budget->limit);
        return false;
    }
    if (budget->period != former) {
        recorder_set_period(recorder, budget->period);
        say_change(governor, former);
    }
    return true;
}

bool governor_review(struct governor *governor, struct recorder *recorder, uint64_t backlog)
{
    struct recorder_counts counts = recorder_counts(recorder);
    int64_t now = clock_monotonic();
    int64_t elapsed = now - governor->reviewed_at;
    int64_t cost = governor_cpu(governor) + counts.kernel_time - governor->cost_then;
    governor->reviewed_at = now;
    governor->cost_then += cost;
    /* Delivering what an outage left comes to an end, whereas a stop would be for good. */
    if (backlog < governor->backlog_then)
        governor->budget.failures = 0;
    governor->backlog_then = backlog;
    if (++governor->reviews % REVIEWS_A_COUNT_OF_CPUS == 0)
        governor->cpus = count_cpus(&governor->options);
    return review_memory(governor, &counts) &&
           (governor->reviews <= START_UP_REVIEWS || review_cpu(governor, recorder, cost, elapsed));
}
