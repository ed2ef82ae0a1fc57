#include "recorder/collector.h"

enum {
    MAX_ANCESTORS = 64,
};

static const char *name_of(const struct process *process, const char *thread)
{
    return process->name ? process->name : thread;
}

/* A process that has gone takes the service that its nearest living ancestor declares. */
static char *look_up_service(struct collector *collector, const struct process *process)
{
    char *service = NULL;
    uint32_t pid = process->pid;
    for (int i = 0; pid && i < MAX_ANCESTORS; i++) {
        if (collector->options.find_service(collector->processes.proc, pid, &service))
            break;
        const struct process *known = process_table_find(&collector->processes, pid);
        pid = known ? known->parent : 0;
    }
    return service;
}

static const char *service_of(struct collector *collector, struct process *process,
                              const char *thread)
{
    if (!collector->options.find_service)
        return "";
    if (!process->service)
        process->service = look_up_service(collector, process);
    if (!process->service)
        process->service = xstrdup(name_of(process, thread));
    return process->service;
}

static uint32_t add_task(struct collector *collector, struct process *process, const char *thread,
                         uint32_t tid)
{
    bool ids = collector->options.label_ids;
    return tally_add_task(&collector->tally, service_of(collector, process, thread),
                          name_of(process, thread), thread, ids ? process->pid : 0, ids ? tid : 0);
}

/* The kernel's threads come and go under ever new names, so together they are one service. */
static uint32_t add_sampled_task(struct collector *collector, struct process *process,
                                 const struct snapshot *snapshot)
{
    const char *thread = snapshot->thread_name;
    if (!snapshot->kernel_thread)
        return add_task(collector, process, thread, snapshot->tid);
    uint32_t id = collector->options.label_ids ? snapshot->pid : 0;
    return tally_add_task(&collector->tally, collector->options.find_service ? "kernel" : "",
                          thread, thread, id, id);
}

/* Named now, since other code may have taken its address by the end. */
static struct place find_generated(struct collector *collector, struct process *process,
                                   uint64_t address, int64_t time)
{
    if (!process->jit)
        process->jit = jit_names_create(collector->processes.proc, process->pid, process->started);
    const char *name = jit_names_find(process->jit, address, time);
    if (!name)
        return (struct place){PLACE_GENERATED, {.jit = process->jit}, address};
    return (struct place){PLACE_NAMED,
                          .address = interner_add(&collector->tally.names, span_of(name))};
}

static struct place find_managed(const struct trace *trace, const struct managed_frame *frame)
{
    if (!frame->function)
        return (struct place){PLACE_UNREAD, .address = trace->kind};
    return (struct place){PLACE_MANAGED,
                          {.function = frame->function},
                          frame->line | (frame->inlined ? PLACE_INLINED : 0) |
                              (uint64_t)frame->tier << PLACE_TIER_SHIFT};
}

static void push_native(struct collector *collector, struct process *process,
                        const struct native_frame *frame, bool hides, int64_t time)
{
    struct place place = {frame->site ? PLACE_NATIVE : PLACE_UNKNOWN, {frame->site}};
    if (hides && frame->guided)
        return;
    if (UNLIKELY(frame->generated))
        place = find_generated(collector, process, frame->generated, time);
    else if (hides && frame->site && frame->site->module->runtime)
        place.address = frame->site->kind != SITE_ROOT;
    tally_push(&collector->tally, place);
}

static void push_user_frames(struct collector *collector, struct process *process, int64_t time)
{
    const struct trace *trace = &collector->tracer.trace;
    size_t managed = trace->managed.count;
    bool hides = managed && !collector->options.interpreter_frames;
    for (size_t i = trace->native.count + 1; i--;) {
        bool is_replaced = managed && trace->managed.items[managed - 1].host == i;
        if (i < trace->native.count && !(is_replaced && trace->native.items[i].guided))
            push_native(collector, process, &trace->native.items[i], hides, time);
        while (managed && trace->managed.items[managed - 1].host >= i)
            tally_push(&collector->tally, find_managed(trace, &trace->managed.items[--managed]));
    }
}

static void push_kernel_frames(struct tally *tally, const struct snapshot *snapshot)
{
    if (snapshot->kernel_frames_cut)
        tally_push(tally, (struct place){PLACE_TRUNCATED});
    /* All but the leaf are return addresses, which may lie just beyond their function. */
    for (size_t i = snapshot->kernel_frame_count; i--;)
        tally_push(tally,
                   (struct place){PLACE_KERNEL, .address = snapshot->kernel_frames[i] - (i > 0)});
}

static bool is_all_named(const struct trace *trace)
{
    vector_for_each(frame, &trace->managed) {
        if (!frame->function || frame->function->is_partial)
            return false;
    }
    return true;
}

static void on_snapshot(void *context, const struct snapshot *snapshot)
{
    struct collector *collector = context;
    struct process *process = process_table_resolve(&collector->processes, snapshot);
    if (process->awaiting_exec)
        return;
    const struct trace *trace = &collector->tracer.trace;
    bool read = tracer_run(&collector->tracer, process->runtime.build ? &process->runtime : NULL,
                           &process->space, snapshot);
    bool whole = trace->whole && (trace->native.count || snapshot->kernel_frame_count);
    const struct recorder_options *options = &collector->options;
    if (UNLIKELY(options->admit) &&
        !options->admit(options->admit_context, snapshot, whole && read && is_all_named(trace)))
        return;
    if (!whole)
        tally_push(&collector->tally, (struct place){PLACE_TRUNCATED});
    push_user_frames(collector, process, snapshot->time);
    push_kernel_frames(&collector->tally, snapshot);
    tally_count(&collector->tally, add_sampled_task(collector, process, snapshot), 1);
    /* In mid-exec, what we found of the service may have been the last program's, or nothing. */
    if (UNLIKELY(!process->image))
        free(MOVE(process->service));

    collector->counts.samples++;
    collector->counts.truncated += !whole || snapshot->kernel_frames_cut;
    collector->counts.native_only += !read;
    collector->counts.processes += !process->sampled;
    process->sampled = true;
}

static void on_event(void *context, const struct process_event *event)
{
    process_table_apply(&((struct collector *)context)->processes, event);
}

static void on_lost(void *context, uint32_t pid, uint64_t count)
{
    struct collector *collector = context;
    struct process *process = process_table_find(&collector->processes, pid);
    const char *service = collector->options.find_service ? MARKER_LOST : "";
    uint32_t task = process && process->name
                        ? add_task(collector, process, "", 0)
                        : tally_add_task(&collector->tally, service, "", "", 0, 0);
    tally_push(&collector->tally, (struct place){PLACE_LOST});
    tally_count(&collector->tally, task, count);
    collector->counts.samples += count;
    collector->counts.lost += count;
}

struct sampler_sink collector_init(struct collector *collector,
                                   const struct recorder_options *options, int proc)
{
    *collector = (struct collector){*options};
    process_table_init(&collector->processes, proc);
    return (struct sampler_sink){collector, on_snapshot, on_event, on_lost};
}

void collector_deinit(struct collector *collector)
{
    tally_deinit(&collector->tally);
    process_table_deinit(&collector->processes);
    tracer_deinit(&collector->tracer);
}
