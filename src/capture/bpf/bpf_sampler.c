/* The bpf sampler's user-space half: loads the program, ticks the CPUs, and merges two streams. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/remarks.h"
#include "capture/bpf/cgroups.h"
#include "capture/bpf/events.h"
#include "capture/bpf/footprint.h"
#include "capture/bpf/kernel_check.h"
#include "capture/bpf/losses.h"
#include "capture/bpf/pace.h"
#include "capture/bpf/respite.h"
#include "capture/bpf/ring.h"
#include "capture/bpf/sideband.h"
#include "capture/bpf/thread_probe.h"
#include "capture/bpf/waits.h"
#include "capture/bpf/walkers.h"
#include "capture/bpf/wire.h"
#include "capture/procfs.h"
#include "capture/sampler.h"
#include "sampler.skel.h"

/* A tick costs a target more than a sample of a wait does. */
#define INCIDENTAL_TICK (SECOND / 99)

struct bpf_sampler {
    struct sampler base;
    struct sampler_options options;
    struct sampler_bpf *program;
    struct ring ring;
    struct sideband sideband;
    struct respite respite;
    struct walkers walkers;
    struct thread_probe *probe; /* NULL until it is needed */
    fd_vector ticks;
    bool watches_machine;
    struct losses losses;
    struct waits waits;
    struct events events;
    struct pace pace;
    size_t bytes; /* of `program`; see footprint_of */

    int interruption;
    int poll;
};

static struct bpf_sampler *unwrap(struct sampler *base)
{
    return (struct bpf_sampler *)base;
}

static void sampler_destroy(struct sampler *base)
{
    struct bpf_sampler *sampler = unwrap(base);
    fd_vector_deinit(&sampler->ticks);
    events_deinit(&sampler->events);
    waits_deinit(&sampler->waits);
    closep(&sampler->interruption);
    closep(&sampler->poll);
    sideband_deinit(&sampler->sideband);
    if (sampler->probe)
        thread_probe_destroy(sampler->probe);
    walkers_deinit(&sampler->walkers);
    ring_deinit(&sampler->ring);
    sampler_bpf__destroy(sampler->program);
    free(sampler);
}

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level == LIBBPF_WARN && getenv("SMOLDER_DEBUG") ? vfprintf(stderr, format, arguments)
                                                           : 0;
}

static struct error *end_chain(const struct bpf_map *chain, const struct bpf_program *last)
{
    uint32_t slot = WIRE_SNAPSHOT_PROGRAM;
    int program = bpf_program__fd(last);
    int failure = bpf_map_update_elem(bpf_map__fd(chain), &slot, &program, BPF_ANY);
    return failure ? error_from_errno(-failure, "cannot chain the BPF programs") : NULL;
}

static struct error *load_program(struct bpf_sampler *sampler, size_t ring_size)
{
    struct stat namespace;
    if (fstatat(sampler->options.proc, "self/ns/pid", &namespace, 0) != 0)
        return error_from_errno(errno, "cannot read /proc/self/ns/pid");
    sampler->watches_machine =
        sampler->options.everything && namespace.st_ino == FIRST_PID_NAMESPACE;

    libbpf_set_print(print_libbpf);
    struct sampler_bpf *program = sampler->program = sampler_bpf__open();
    if (!program)
        return error_from_errno(errno, "cannot open the BPF program");
    program->rodata->our_namespace = (uint32_t) namespace.st_ino;
    program->rodata->follow_children = sampler->options.children && !sampler->options.everything;
    program->rodata->follow_everything = sampler->options.everything;
    program->rodata->wake_level = ring_size / 4;
    bpf_map__set_max_entries(program->maps.ring, (uint32_t)ring_size);
    cgroups_configure(program, &sampler->options);
    waits_configure(program, &sampler->options);
    events_configure(&sampler->events, program, sampler->options.events);
    int failure = sampler_bpf__load(program);
    if (failure == -EPERM)
        return error_from_errno(EPERM, "cannot load the BPF program");
    if (failure)
        return error_create(ERROR_UNSUPPORTED,
                            "the kernel refused the BPF program (%s); SMOLDER_DEBUG=1 shows why",
                            strerror(-failure));
    sampler->walkers = (struct walkers){program->obj, sampler->options.waits};
    sampler->bytes = footprint_of(program->obj);
    TRY(end_chain(program->maps.programs, program->progs.take_snapshot));
    if (sampler->options.waits)
        TRY(end_chain(program->maps.wait_programs, program->progs.take_wait_snapshot));
    failure = sampler_bpf__attach(program);
    if (failure)
        return error_from_errno(-failure, "cannot attach to the scheduler's tracepoints");
    return ring_init(&sampler->ring, bpf_map__fd(program->maps.ring), ring_size);
}

/* A timer for each task would start afresh in each process, and so miss the short ones. */
static struct error *open_ticks(struct bpf_sampler *sampler, const u32_vector *cpus)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)sampler->pace.period,
        .disabled = 1,
        .exclude_idle = 1,
    };
    vector_for_each(cpu, cpus) {
        int fd = perf_event_open(attributes, -1, *cpu);
        if (fd < 0)
            return error_from_errno(errno, "cannot open a timer on CPU %u", *cpu);
        vector_push(&sampler->ticks, fd);
        if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(sampler->program->progs.on_tick)))
            return error_from_errno(errno, "cannot attach the BPF program to CPU %u", *cpu);
    }
    return NULL;
}

/* Edge-triggered, so that data which is merely waiting wakes nobody. */
static bool poll_add(int poll, int fd)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    return epoll_ctl(poll, EPOLL_CTL_ADD, fd, &event) == 0;
}

static struct error *open_poll(struct bpf_sampler *sampler)
{
    sampler->interruption = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sampler->poll = epoll_create1(EPOLL_CLOEXEC);
    bool added = poll_add(sampler->poll, bpf_map__fd(sampler->program->maps.ring)) &&
                 poll_add(sampler->poll, sampler->interruption);
    vector_for_each(events, &sampler->sideband.rings)
        added = added && poll_add(sampler->poll, events->fd);
    return added ? NULL : error_from_errno(errno, "cannot set up polling");
}

static struct error *set_up(struct bpf_sampler *sampler)
{
    TRY(kernel_check(sampler->options.proc, sampler->options.period));
    CLEANUP(vector_deinit) u32_vector cpus = {0};
    TRY(list_online_cpus(&cpus));
    TRY(load_program(sampler, ring_choose_size(cpus.count, sampler->options.period,
                                               sampler->options.max_memory)));
    TRY(open_ticks(sampler, &cpus));
    TRY(events_open(&sampler->events, &cpus, sampler->options.period));
    if (sampler->options.waits)
        TRY(waits_attach(&sampler->waits, sampler->program, &cpus));
    TRY(sideband_init(&sampler->sideband, &cpus));
    if (sampler->watches_machine)
        TRY(sideband_watch_machine(&sampler->sideband));
    return open_poll(sampler);
}

static struct error *sampler_open(const struct sampler_options *options, struct sampler **created)
{
    struct bpf_sampler *sampler = xmalloc(sizeof(*sampler));
    *sampler = (struct bpf_sampler){{&bpf_sampler_type}, *options, .interruption = -1, .poll = -1};
    sampler->base.least_tick = options->is_cpu_incidental ? INCIDENTAL_TICK : 0;
    sampler->pace = (struct pace){MAX(options->period, sampler->base.least_tick)};
    struct error *error = set_up(sampler);
    if (!error) {
        *created = &sampler->base;
        return NULL;
    }
    sampler_destroy(&sampler->base);
    if (error->kind != ERROR_PERMISSION)
        return error;
    const char *needed = kernel_needed_capabilities(options->proc);
    if (geteuid())
        return error_wrap(error, "no permission to sample; run as root (sudo), or with %s", needed);
    return error_wrap(error,
                      "no permission to sample; it takes %s, and this root lacks that or is "
                      "confined (run a container with --privileged)",
                      needed);
}

static int targets_map(const struct bpf_sampler *sampler)
{
    return bpf_map__fd(sampler->program->maps.targets);
}

static struct error *sampler_add(struct sampler *base, uint32_t pid)
{
    struct bpf_sampler *sampler = unwrap(base);
    if (!sampler->options.everything) {
        struct wire_target target = {0};
        int failure = bpf_map_update_elem(targets_map(sampler), &pid, &target, BPF_NOEXIST);
        if (failure && failure != -EEXIST)
            return error_from_errno(-failure, "cannot follow process %u", pid);
        /* If it exited first, nothing will remove it, and a stranger could take its id. */
        if (!procfs_is_running(sampler->options.proc, pid)) {
            bpf_map_delete_elem(targets_map(sampler), &pid);
            return error_create(ERROR_NOT_FOUND, "process %u has ended", pid);
        }
    }
    CLEANUP(error_destroyp)
    struct error *unwatched = sampler->watches_machine
                                  ? NULL
                                  : sideband_watch(&sampler->sideband, sampler->options.proc, pid);
    sampler_sink_tell(&sampler->options.sink, PROCESS_FOUND, pid);
    if (unwatched) {
        remark("process %u: %s; its short-lived children may go unnamed", pid, unwatched->message);
        sampler_sink_tell(&sampler->options.sink, PROCESS_SILENT, pid);
    }
    return NULL;
}

static bool sampler_has_targets(struct sampler *base)
{
    struct bpf_sampler *sampler = unwrap(base);
    uint32_t pid;
    return sampler->options.everything || !bpf_map_get_next_key(targets_map(sampler), NULL, &pid);
}

static struct wire_target get_target(const struct bpf_sampler *sampler, uint32_t pid)
{
    struct wire_target target = {0};
    bpf_map_lookup_elem(targets_map(sampler), &pid, &target);
    return target;
}

static void set_target(const struct bpf_sampler *sampler, uint32_t pid, struct wire_target target)
{
    /* Being in the table makes a process a target, unless all of them are. */
    if (!sampler->options.everything)
        bpf_map_update_elem(targets_map(sampler), &pid, &target, BPF_EXIST);
    else if (target.goroutine_slot || target.token || target.context.places[0].model)
        bpf_map_update_elem(targets_map(sampler), &pid, &target, BPF_ANY);
    else
        bpf_map_delete_elem(targets_map(sampler), &pid);
}

static void sampler_set_goroutine_slot(struct sampler *base, uint32_t pid, int32_t offset)
{
    struct wire_target target = get_target(unwrap(base), pid);
    target.goroutine_slot = offset;
    set_target(unwrap(base), pid, target);
}

static void sampler_set_context(struct sampler *base, uint32_t pid,
                                const struct context_setup *setup)
{
    struct wire_target target = get_target(unwrap(base), pid);
    target.context = *setup;
    set_target(unwrap(base), pid, target);
}

static struct error *sampler_set_walker(struct sampler *base, uint32_t pid,
                                        const struct walker_setup *setup)
{
    struct bpf_sampler *sampler = unwrap(base);
    struct wire_target old = get_target(sampler, pid);
    struct wire_target target = {old.goroutine_slot, .context = old.context};
    if (setup)
        TRY(walkers_prepare(&sampler->walkers, setup, &target));
    set_target(sampler, pid, target);
    return NULL;
}

static void sampler_set_known(struct sampler *base, uint64_t code)
{
    walkers_set_known(&unwrap(base)->walkers, code);
}

static bool sampler_describe_cgroups(struct sampler *base, uint64_t cgroups, struct strbuf *lines)
{
    return cgroups_describe(unwrap(base)->program, cgroups, lines);
}

static void sampler_ignore(struct sampler *base, const struct ignored_tasks *tasks)
{
    cgroups_ignore(unwrap(base)->program, tasks);
}

static void set_ticking(struct bpf_sampler *sampler, bool ticking)
{
    vector_for_each(tick, &sampler->ticks)
        ioctl(*tick, ticking ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void sampler_set_running(struct sampler *base, bool running)
{
    struct bpf_sampler *sampler = unwrap(base);
    if (running)
        sampler->pace.since = clock_monotonic();
    set_ticking(sampler, running);
    events_set_running(&sampler->events, running);
    waits_set_period(&sampler->waits, running ? sampler->options.period : 0);
}

static void sampler_set_period(struct sampler *base, int64_t period)
{
    struct bpf_sampler *sampler = unwrap(base);
    sampler->options.period = period;
    int64_t tick_period = MAX(period, base->least_tick);
    vector_for_each(tick, &sampler->ticks)
        ioctl(*tick, PERF_EVENT_IOC_PERIOD, &tick_period);
    events_set_period(&sampler->events, period);
    pace_change(&sampler->pace, tick_period, clock_monotonic());
    waits_set_period(&sampler->waits, period);
}

static void sampler_wait(struct sampler *base, int64_t timeout)
{
    const __u64 *watchful_until = &unwrap(base)->program->bss->watchful_until;
    if (clock_monotonic() < (int64_t)__atomic_load_n(watchful_until, __ATOMIC_RELAXED))
        timeout = MIN(timeout, 2 * MILLISECOND);
    struct epoll_event events[64];
    epoll_wait(unwrap(base)->poll, events, ARRAY_SIZE(events), (int)(timeout / MILLISECOND));
}

static void sampler_interrupt(struct sampler *base)
{
    eventfd_write(unwrap(base)->interruption, 1);
}

static void sampler_drain(struct sampler *base)
{
    struct bpf_sampler *sampler = unwrap(base);
    const struct sampler_sink *sink = &sampler->options.sink;
    /*
     * In this order: every snapshot older than `now` then lies before `end`, and every event that
     * one of them depends on is collected.
     */
    int64_t now = clock_monotonic();
    uint64_t end = ring_end(&sampler->ring);
    sideband_collect(&sampler->sideband);
    struct snapshot snapshot;
    while (ring_peek(&sampler->ring, end, &snapshot)) {
        sideband_deliver(&sampler->sideband, snapshot.time, sink);
        if (snapshot.gauge == GAUGE_CPU)
            snapshot.weight = pace_weight(&sampler->pace, snapshot.time);
        if (snapshot.gauge != GAUGE_WAIT ||
            waits_weigh(&sampler->waits, &sampler->ring.sample->wait, &snapshot))
            sink->snapshot(sink->context, &snapshot);
        ring_release(&sampler->ring);
    }
    if (ring_reached(&sampler->ring, end))
        sideband_deliver(&sampler->sideband, now, sink);
    losses_report(&sampler->losses, sampler->program, sampler->pace.period, sink);
    if (sampler->options.waits && sampler->options.may_poll && !sampler->options.everything)
        respite_review(&sampler->respite, sampler->program, &sampler->sideband, &sampler->options);
}

static struct error *read_blocked(void *context, uint32_t pid, uint32_t tid,
                                  enum blocked_outcome *outcome, struct snapshot *snapshot,
                                  struct wait_call *call)
{
    struct bpf_sampler *sampler = context;
    if (!sampler->probe)
        TRY(thread_probe_create(sampler->program->rodata->our_namespace, &sampler->probe));
    /* A process that has left the table has ended, and its id may be a stranger's by now. */
    struct wire_target target = {0};
    if (bpf_map_lookup_elem(targets_map(sampler), &pid, &target) && !sampler->options.everything) {
        *outcome = BLOCKED_GONE;
        return NULL;
    }
    struct walker_setup walker = walkers_recall(&sampler->walkers, &target);
    struct probed_thread thread = {pid, tid, target.goroutine_slot, walker.type ? &walker : NULL,
                                   target.context};
    TRY(thread_probe_snapshot(sampler->probe, &thread, outcome, snapshot));
    *call = thread_probe_call(sampler->probe);
    return NULL;
}

static struct error *sampler_snapshot_blocked(struct sampler *base, uint32_t pid, uint32_t tid,
                                              enum blocked_outcome *outcome)
{
    struct bpf_sampler *sampler = unwrap(base);
    struct snapshot snapshot;
    struct wait_call call;
    TRY(read_blocked(sampler, pid, tid, outcome, &snapshot, &call));
    snapshot.weight = sampler->pace.period;
    if (*outcome == BLOCKED_TAKEN)
        sampler->options.sink.snapshot(sampler->options.sink.context, &snapshot);
    return NULL;
}

static void drain_untyped(void *sampler)
{
    sampler_drain(sampler);
}

static void sampler_settle(struct sampler *base, bool is_last)
{
    struct bpf_sampler *sampler = unwrap(base);
    /* Reading many threads takes a while, and ticks in that time would be beyond the end. */
    if (is_last)
        set_ticking(sampler, false);
    waits_settle(&sampler->waits, &sampler->options,
                 &(struct waits_reader){sampler, drain_untyped, read_blocked}, is_last);
}

static struct span sampler_name_kernel_address(struct sampler *base, uint64_t address)
{
    struct sampler_bpf *program = unwrap(base)->program;
    program->bss->asked_address = address;
    struct bpf_test_run_opts run = {.sz = sizeof(run)};
    const char *name = program->bss->answered_name;
    if (bpf_prog_test_run_opts(bpf_program__fd(program->progs.name_address), &run) || run.retval ||
        span_starts_with(span_of(name), "0x"))
        name = "";
    return (struct span){name, strcspn(name, " ")};
}

static int64_t sum_times(const struct bpf_sampler *sampler)
{
    int cpus = MAX(libbpf_num_possible_cpus(), 1);
    CLEANUP(freep) int64_t *times = xcalloc((size_t)cpus, sizeof(*times));
    bpf_map_lookup_elem(bpf_map__fd(sampler->program->maps.times), &(uint32_t){0}, times);
    int64_t sum = 0;
    for (int i = 0; i < cpus; i++)
        sum += times[i];
    return sum;
}

static struct sampler_counts sampler_counts(const struct sampler *base)
{
    const struct bpf_sampler *sampler = (const struct bpf_sampler *)base;
    const struct sampler_bpf__bss *shared = sampler->program->bss;
    return (struct sampler_counts){sum_times(sampler), sampler->bytes + sampler->walkers.bytes,
                                   shared->unfollowed, shared->untracked_waits};
}

const struct sampler_type bpf_sampler_type = {
    .name = "bpf",
    .create = sampler_open,
    .destroy = sampler_destroy,
    .add = sampler_add,
    .has_targets = sampler_has_targets,
    .set_goroutine_slot = sampler_set_goroutine_slot,
    .set_context = sampler_set_context,
    .set_walker = sampler_set_walker,
    .set_known = sampler_set_known,
    .describe_cgroups = sampler_describe_cgroups,
    .ignore = sampler_ignore,
    .set_running = sampler_set_running,
    .set_period = sampler_set_period,
    .wait = sampler_wait,
    .interrupt = sampler_interrupt,
    .drain = sampler_drain,
    .settle = sampler_settle,
    .snapshot_blocked = sampler_snapshot_blocked,
    .name_kernel_address = sampler_name_kernel_address,
    .counts = sampler_counts,
};
