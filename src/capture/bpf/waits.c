#include "capture/bpf/waits.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/remarks.h"
#include "capture/wait_cause.h"
#include "sampler.skel.h"

#ifdef __x86_64__
#define INTERRUPT_TRACEPOINT "irq_work_entry"
#else
#define INTERRUPT_TRACEPOINT "ipi_entry"
#endif

enum {
    LEAST_SETTLED = 256, /* threads */
};

void waits_configure(struct sampler_bpf *program, const struct sampler_options *options)
{
    struct bpf_program *own[] = {program->progs.on_switch, program->progs.on_woken,
                                 program->progs.take_wait_snapshot, program->progs.list_waiters};
    for (size_t i = 0; i < ARRAY_SIZE(own); i++) {
        bpf_program__set_autoload(own[i], options->waits);
        bpf_program__set_autoattach(own[i], false);
    }
    program->rodata->misses_arrivals = getenv("SMOLDER_TEST_MISS_ARRIVALS");
    if (!options->waits)
        bpf_map__set_max_entries(program->maps.waiters, 1);
}

static size_t nudger_size(void)
{
    return 2 * (size_t)getpagesize();
}

/* Nobody reads its ring, which being read-only is simply overwritten. */
static struct error *open_nudger(struct waits *waits, uint32_t cpu)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .sample_type = PERF_SAMPLE_RAW,
        .sample_period = 1,
        .wakeup_events = 1,
    };
    int fd = perf_event_open(attributes, -1, cpu);
    if (fd < 0)
        return error_from_errno(errno, "cannot open a perf event on CPU %u", cpu);
    vector_push(&waits->nudgers, fd);
    void *pages = mmap(NULL, nudger_size(), PROT_READ, MAP_SHARED, fd, 0);
    if (pages == MAP_FAILED)
        return error_from_errno(errno, "cannot map a perf ring");
    vector_push(&waits->nudger_pages, pages);
    int failure =
        bpf_map_update_elem(bpf_map__fd(waits->program->maps.nudgers), &cpu, &fd, BPF_ANY);
    return failure ? error_from_errno(-failure, "cannot pass a perf event to BPF") : NULL;
}

static struct error *attach_to_wakings(struct waits *waits, const u32_vector *cpus)
{
    struct bpf_program *on_woken = waits->program->progs.on_woken;
    if (!getenv("SMOLDER_TEST_NO_SCHED_EXIT"))
        waits->wakings = bpf_program__attach_raw_tracepoint(on_woken, "sched_exit_tp");
    if (waits->wakings)
        return NULL;
    vector_for_each(cpu, cpus)
        TRY(open_nudger(waits, *cpu));
    waits->program->bss->nudges = true;
    waits->wakings = bpf_program__attach_raw_tracepoint(on_woken, INTERRUPT_TRACEPOINT);
    return waits->wakings ? NULL
                          : error_from_errno(errno, "cannot sample waits: the kernel has neither "
                                                    "sched_exit_tp nor " INTERRUPT_TRACEPOINT);
}

struct error *waits_attach(struct waits *waits, struct sampler_bpf *program, const u32_vector *cpus)
{
    waits->program = program;
    TRY(attach_to_wakings(waits, cpus));
    waits->switches = bpf_program__attach(program->progs.on_switch);
    if (!waits->switches)
        return error_from_errno(errno, "cannot attach to sched_switch");
    waits->listing = bpf_program__attach(program->progs.list_waiters);
    return waits->listing ? NULL : error_from_errno(errno, "cannot list waiting threads");
}

void waits_deinit(struct waits *waits)
{
    bpf_link__destroy(waits->switches);
    bpf_link__destroy(waits->wakings);
    bpf_link__destroy(waits->listing);
    vector_for_each(pages, &waits->nudger_pages)
        munmap(*pages, nudger_size());
    vector_deinit(&waits->nudger_pages);
    fd_vector_deinit(&waits->nudgers);
    map_deinit(&waits->counted);
    map_deinit(&waits->counted_before);
}

/* Appends a struct wire_listed_waiter for each. False if it failed. */
static bool list_waiters(const struct waits *waits, struct strbuf *listing)
{
    CLEANUP(closep) int run = bpf_iter_create(bpf_link__fd(waits->listing));
    CLEANUP(error_destroyp)
    struct error *error = fd_read_all(run, SIZE_MAX / 2, listing);
    if (error)
        remark("cannot list waiting threads (%s), so waits count only once they end",
               error->message);
    return !error;
}

void waits_set_period(struct waits *waits, int64_t period)
{
    if (!waits->program)
        return;
    struct sampler_bpf__bss *shared = waits->program->bss;
    bool starts = period && !waits->started;
    if (starts) {
        waits->settled_at = clock_monotonic();
        __atomic_store_n(&waits->started, waits->settled_at, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&shared->wait_period, (uint64_t)period, __ATOMIC_RELEASE);
    CLEANUP(strbuf_deinit) struct strbuf ignored = {0};
    if (starts)
        list_waiters(waits, &ignored);
}

/*
 * Where the part of a wait that has not been counted begins. If it is older than the listing at
 * `listed_at` and was not in it, its thread was then excluded, or outside the cgroup.
 */
static int64_t uncounted_from(const struct waits *waits, uint32_t tid, uint64_t start,
                              int64_t listed_at)
{
    const struct map_entry *counted = map_find(&waits->counted, tid);
    counted = counted ? counted : map_find(&waits->counted_before, tid);
    return MAX(MAX((int64_t)start, waits->started), counted ? (int64_t)counted->value : listed_at);
}

bool waits_weigh(const struct waits *waits, const struct wire_wait *wait, struct snapshot *snapshot)
{
    /* It may have ended just before the last listing. */
    int64_t from = uncounted_from(waits, snapshot->tid, wait->start, waits->listed_before);
    int64_t to = waits->stopped ? MIN((int64_t)wait->end, waits->stopped) : (int64_t)wait->end;
    if (to <= from)
        return false;
    /* A sampled wait stands for others like it, and so does each of its parts. */
    double scale = (double)wait->weight / (double)(wait->end - wait->start);
    int64_t woken = (int64_t)(wait->end - MIN(wait->queued, wait->end - wait->start));
    snapshot->time = to;
    snapshot->weight = (int64_t)((double)(to - from) * scale);
    snapshot->wait = (struct wait){
        (enum wait_reason)wait->reason,
        (int64_t)((double)MAX(to - MAX(woken, from), 0) * scale),
        wait->futex,
        .stands_for_others = wait->weight != wait->end - wait->start,
    };
    return true;
}

static bool find_waiter(const struct waits *waits, uint32_t id, struct wire_waiter *waiter)
{
    struct wire_waiter_row row = {0};
    bpf_map_lookup_elem(bpf_map__fd(waits->program->maps.waiters),
                        &(uint32_t){id % WIRE_WAITER_ROWS}, &row);
    uint32_t place = wire_waiter_place(&row, id);
    if (place < WIRE_ROW_LENGTH)
        *waiter = row.waiters[place];
    return place < WIRE_ROW_LENGTH;
}

struct debt {
    struct wire_listed_waiter thread;
    int64_t from;
};

static int compare_debts(const void *a, const void *b)
{
    return COMPARE(((const struct debt *)a)->from, ((const struct debt *)b)->from);
}

static void settle_debt(struct waits *waits, const struct sampler_options *options,
                        const struct waits_reader *reader, const struct debt *debt)
{
    const struct wire_listed_waiter *thread = &debt->thread;
    enum blocked_outcome outcome = BLOCKED_TAKEN;
    struct snapshot snapshot;
    struct wait_call call;
    CLEANUP(error_destroyp)
    struct error *error =
        reader->read(reader->context, thread->pid, thread->tid, &outcome, &snapshot, &call);
    /* If it is not in the same wait still, the end of that has been reported. */
    struct wire_waiter waiter;
    if (outcome != BLOCKED_TAKEN || !find_waiter(waits, (uint32_t)thread->id, &waiter) ||
        waiter.since != thread->since)
        return;
    map_put(&waits->counted, thread->tid)->value = (uint64_t)waits->settled_at;
    int64_t weight = waits->settled_at - debt->from;
    const struct sampler_sink *sink = &options->sink;
    if (error) {
        remark("a waiting thread's time is counted as lost: %s", error->message);
        sink->lost(sink->context, thread->pid, GAUGE_WAIT, 1, weight);
        return;
    }
    /* One that was woken a moment ago has spent its time on what it was blocked for. */
    bool was_woken = waiter.state && snapshot.state == THREAD_RUNNABLE;
    snapshot.wait = wait_explain(options->proc, thread->tid, &call,
                                 was_woken ? THREAD_SLEEPING : snapshot.state);
    snapshot.gauge = GAUGE_WAIT;
    snapshot.time = waits->settled_at;
    snapshot.weight = weight;
    snapshot.cgroups = thread->cgroups;
    sink->snapshot(sink->context, &snapshot);
}

void waits_settle(struct waits *waits, const struct sampler_options *options,
                  const struct waits_reader *reader, bool is_last)
{
    int64_t period = waits->program ? (int64_t)waits->program->bss->wait_period : 0;
    if (!period || waits->stopped)
        return;
    int64_t now = clock_monotonic();
    /* Reading a thread costs about as much as a few ticks do. The rest wait their turn. */
    size_t most =
        is_last ? SIZE_MAX : (size_t)MAX((now - waits->settled_at) / period, LEAST_SETTLED);
    waits->settled_at = now;
    waits->stopped = is_last ? now : 0;
    CLEANUP(strbuf_deinit) struct strbuf listing = {0};
    bool is_listed = list_waiters(waits, &listing);
    reader->drain(reader->context);

    CLEANUP(vector_deinit) VECTOR(struct debt) debts = {0};
    struct map counted = {0};
    struct debt debt;
    for (size_t at = 0; at + sizeof(debt.thread) <= listing.length; at += sizeof(debt.thread)) {
        memcpy(&debt.thread, listing.data + at, sizeof(debt.thread));
        debt.from = uncounted_from(waits, debt.thread.tid, debt.thread.since, waits->listed_at);
        map_put(&counted, debt.thread.tid)->value = (uint64_t)debt.from;
        if (now - debt.from >= (is_last ? 1 : period))
            vector_push(&debts, debt);
    }
    map_deinit(&waits->counted_before);
    waits->counted_before = waits->counted;
    waits->counted = counted;
    waits->listed_before = waits->listed_at;
    waits->listed_at = is_listed ? now : waits->listed_at;
    vector_sort(&debts, compare_debts);
    for (size_t i = 0; i < MIN(debts.count, most); i++)
        settle_debt(waits, options, reader, &debts.items[i]);
    waits->program->bss->waits_settled_at = (uint64_t)now;
}
