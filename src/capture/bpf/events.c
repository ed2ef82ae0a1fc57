#include "capture/bpf/events.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "capture/bpf/wire.h"
#include "sampler.skel.h"

/* Beyond one sample in this time on a CPU, even a period that was asked for is lengthened. */
#define LEAST_SPACING (100 * MICROSECOND)

enum {
    LOG_PAGES = 2,
    /* A record of the throttling, and one of its end. */
    THROTTLING_SIZE = 2 * (sizeof(struct perf_event_header) + 3 * sizeof(uint64_t)),
};

void events_configure(struct events *events, struct sampler_bpf *program,
                      const struct event_specs *specs)
{
    *events = (struct events){specs && specs->count ? specs : NULL, program};
    bpf_program__set_autoload(program->progs.on_event, events->specs);
}

static bool is_clock(const struct event_spec *spec)
{
    return spec->type == PERF_TYPE_SOFTWARE && !event_is_software(spec);
}

/* The kernel holds a counter to this many samples a second. 0 if it has a period instead. */
static uint64_t frequency_of(const struct event_spec *spec, int64_t period)
{
    return spec->period || spec->type == PERF_TYPE_SOFTWARE ? 0 : (uint64_t)MAX(SECOND / period, 1);
}

/* Its period, or its frequency. Software events all come to the program, which chooses. */
static uint64_t pace_of(const struct event_spec *spec, int64_t period)
{
    if (event_is_software(spec))
        return 1;
    if (is_clock(spec))
        return spec->period ? MAX(spec->period, LEAST_SPACING) : (uint64_t)period;
    return spec->period ? spec->period : frequency_of(spec, period);
}

static struct perf_event_attr describe(const struct event_spec *spec, int64_t period)
{
    return (struct perf_event_attr){
        .type = spec->type,
        .config = spec->config[0],
        .config1 = spec->config[1],
        .config2 = spec->config[2],
        .sample_period = pace_of(spec, period),
        .freq = frequency_of(spec, period) > 0,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = 1,
        .exclude_user = spec->excludes_user,
        .exclude_kernel = spec->excludes_kernel,
        .exclude_idle = is_clock(spec),
    };
}

bool event_works(const struct event_spec *spec)
{
    /* Of this thread alone, which takes the fewest rights. */
    struct perf_event_attr attributes = describe(spec, 10 * MILLISECOND);
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    CLEANUP(closep) int fd = perf_event_open(attributes, 0, UINT32_MAX);
    return fd >= 0;
}

/* Where cores are of several kinds, the usual events must name the PMU of the core. */
static int open_for_core(struct perf_event_attr attributes, uint32_t cpu)
{
    int fd = -1;
    glob_t found;
    if (glob(PMU_FOLDER "/*/cpus", 0, NULL, &found) != 0)
        return fd;
    for (size_t i = 0; fd < 0 && i < found.gl_pathc; i++) {
        const char *cpus = found.gl_pathv[i];
        CLEANUP(freep)
        char *path = xasprintf("%.*stype", (int)(path_basename(cpus) - cpus), cpus);
        CLEANUP(strbuf_deinit) struct strbuf type = {0};
        error_destroy(file_read_at(AT_FDCWD, path, KiB(4), &type));
        attributes.config &= PERF_HW_EVENT_MASK;
        attributes.config |= strtoull(strbuf_text(&type), NULL, 10) << PERF_PMU_TYPE_SHIFT;
        fd = perf_event_open(attributes, -1, cpu);
    }
    globfree(&found);
    return fd;
}

static int open_on(const struct event_spec *spec, int64_t period, uint32_t cpu)
{
    struct perf_event_attr attributes = describe(spec, period);
    int fd = perf_event_open(attributes, -1, cpu);
    int failure = errno;
    if (fd < 0 && (spec->type == PERF_TYPE_HARDWARE || spec->type == PERF_TYPE_HW_CACHE))
        fd = open_for_core(attributes, cpu);
    errno = failure;
    return fd;
}

static bool means_absent(int failure)
{
    return failure == ENOENT || failure == EOPNOTSUPP || failure == EINVAL || failure == ENODEV;
}

static struct error *refuse(const struct event_spec *spec, int failure)
{
    if (!means_absent(failure))
        return error_from_errno(failure, "cannot open the event %s", spec->name);
    CLEANUP(strbuf_deinit) struct strbuf names = {0};
    event_list_usual(true, event_works, &names);
    size_t software = names.length;
    event_list_usual(false, event_works, &names);
    const char *cause = "this machine cannot count it";
    if (*spec->pmu)
        cause = "its PMU does not take that, or can only count it and not interrupt";
    else if (spec->type != PERF_TYPE_SOFTWARE && names.length == software)
        cause = "this machine has no hardware counters, as is usual in a virtual one";
    return error_create(ERROR_UNSUPPORTED,
                        "cannot sample on %s: %s; the events that work here are %s", spec->name,
                        cause, strbuf_text(&names));
}

static struct error *attach(struct events *events, size_t index, int fd)
{
    const struct event_spec *spec = &events->specs->items[index];
    struct bpf_link_create_opts options = {.sz = sizeof(options), .perf_event.bpf_cookie = index};
    struct open_event opened = {index, fd,
                                bpf_link_create(bpf_program__fd(events->program->progs.on_event),
                                                fd, BPF_PERF_EVENT, &options)};
    void *log = event_is_software(spec)
                    ? MAP_FAILED
                    : mmap(NULL, LOG_PAGES * (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
    opened.log = log == MAP_FAILED ? NULL : log;
    vector_push(&events->open, opened);
    if (opened.link < 0)
        return error_from_errno(-opened.link, "cannot attach the BPF program to %s", spec->name);
    return NULL;
}

static struct error *open_event(struct events *events, size_t index, const u32_vector *cpus,
                                int64_t period)
{
    const struct event_spec *spec = &events->specs->items[index];
    size_t lacking = 0;
    vector_for_each(cpu, cpus) {
        int fd = open_on(spec, period, *cpu);
        if (fd >= 0)
            TRY(attach(events, index, fd));
        else if (!means_absent(errno) || ++lacking == cpus->count)
            return refuse(spec, errno);
    }
    if (lacking)
        log_message("%zu of the %zu CPUs cannot count %s, so what runs on them is left out of it",
                    lacking, cpus->count, spec->name);
    return NULL;
}

static void set_rates(struct events *events, int64_t period)
{
    for (size_t i = 0; i < events->specs->count; i++) {
        const struct event_spec *spec = &events->specs->items[i];
        bool is_software = event_is_software(spec);
        /* The kernel paces a counter, so only what it lets slip is thinned. */
        int64_t spacing = is_software ? period : period / 2;
        events->program->bss->event_rates[i] = (struct event_rate){
            (uint64_t)(spec->period ? MIN(LEAST_SPACING, spacing) : spacing),
            is_software && spec->period ? (uint32_t)spec->period : 1, !is_software};
    }
}

struct error *events_open(struct events *events, const u32_vector *cpus, int64_t period)
{
    if (!events->specs)
        return NULL;
    set_rates(events, period);
    for (size_t i = 0; i < events->specs->count; i++)
        TRY(open_event(events, i, cpus, period));
    return NULL;
}

void events_deinit(struct events *events)
{
    vector_for_each(event, &events->open) {
        if (event->log)
            munmap(event->log, LOG_PAGES * (size_t)getpagesize());
        closep(&event->link);
        closep(&event->fd);
    }
    vector_deinit(&events->open);
}

static void report_gaps(const struct events *events, size_t index)
{
    const char *name = events->specs->items[index].name;
    double enabled = 0;
    double running = 0;
    uint64_t throttlings = 0;
    vector_for_each(event, &events->open) {
        uint64_t values[3];
        if (event->index != index || read(event->fd, values, sizeof(values)) != sizeof(values))
            continue;
        enabled += (double)values[1];
        running += (double)values[2];
        if (event->log)
            throttlings += (event->log->data_head + THROTTLING_SIZE - 1) / THROTTLING_SIZE;
    }
    if (enabled && !running)
        log_message("%s was never counted, since other programs hold the counters", name);
    else if (running < 0.99 * enabled)
        log_message("%s had a counter for %.0f%% of the time, and is scaled up to match; fewer "
                    "events would be more exact",
                    name, 100 * running / enabled);
    if (throttlings)
        log_message("the kernel throttled %s %s times, so its total is too low; give it a longer "
                    "period, or a lower -F",
                    name, format_count((int64_t)throttlings).text);
}

void events_set_running(struct events *events, bool running)
{
    vector_for_each(event, &events->open)
        ioctl(event->fd, running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    for (size_t i = 0; !running && events->specs && i < events->specs->count; i++)
        report_gaps(events, i);
}

void events_set_period(struct events *events, int64_t period)
{
    if (!events->specs)
        return;
    set_rates(events, period);
    vector_for_each(event, &events->open) {
        const struct event_spec *spec = &events->specs->items[event->index];
        uint64_t pace = pace_of(spec, period);
        if (!event_is_software(spec) && !spec->period)
            ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &pace);
    }
}
