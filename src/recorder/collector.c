#include "recorder/collector.h"

#include "recorder/labels.h"

static const char *name_of(const struct process *process, const char *thread)
{
    return process->name ? process->name : thread;
}

static uint32_t add_sampled_task(struct collector *collector, const struct process *process,
                                 const struct snapshot *snapshot, struct task task)
{
    const char *thread = snapshot->thread_name;
    task.gauge = snapshot->gauge;
    collector->counts.unlabelled += task.cohort && task.cohort == collector->cohorts.overflow;
    if (collector->options.label_ids) {
        task.pid = snapshot->pid;
        task.tid = snapshot->kernel_thread ? snapshot->pid : snapshot->tid;
    }
    return tally_add_task(&collector->tally, task,
                          snapshot->kernel_thread ? thread : name_of(process, thread), thread);
}

/* `process` is NULL if we do not know whose they were. Gives 0 if it is excluded. */
static uint32_t add_lost_task(struct collector *collector, struct process *process,
                              enum gauge gauge, int64_t weight)
{
    struct task task = {0};
    if (collector->options.find_labels && process) {
        struct snapshot stand_in = {clock_monotonic(), weight, process->pid, .gauge = gauge};
        if (!labelling_take(&collector->labelling, process, &stand_in, &collector->tally, &task))
            return 0;
    } else if (collector->options.find_labels) {
        static const char lost[] = PROCESS_SERVICE "=" MARKER_LOST;
        struct cohort *cohort =
            cohort_table_find(&collector->cohorts, collector->options.given_labels,
                              (struct span){lost, sizeof(lost)});
        cohort_note(cohort, (struct presence){0, INT64_MAX, .is_sure = true});
        task.cohort = cohort->id;
    }
    task.gauge = gauge;
    task.pid = process && collector->options.label_ids ? process->pid : 0;
    return tally_add_task(&collector->tally, task, process ? process->name : "", "");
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
    if (!*name)
        collector->tracer.trace.late_at = time;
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

void collector_count(struct collector *collector, uint32_t task, uint64_t count, int64_t weight,
                     int64_t time)
{
    bool is_timed =
        collector->options.timeline && collector->tally.samples.count < MAX_TIMED_SAMPLES;
    if (collector->options.timeline && !is_timed)
        collector->counts.untimed += count;
    tally_count(&collector->tally,
                (struct tally_sample){task, 0, count, weight, is_timed ? time : 0});
}

static enum wait_reason explain_wait(struct collector *collector, struct process *process,
                                     const struct snapshot *snapshot)
{
    const struct runtime_build *build = process->runtime.build;
    if (!build || build->distrusted || !build->type->explain_wait)
        return snapshot->wait.reason;
    return build->type->explain_wait(&process->runtime, snapshot, &collector->tracer.trace);
}

/* The user's frames have been pushed. For the run queue, the kernel's serve only if those lack. */
static void count_wait(struct collector *collector, struct process *process,
                       const struct snapshot *snapshot, uint32_t task)
{
    struct tally *tally = &collector->tally;
    size_t user_depth = tally->depth;
    int64_t queued = snapshot->wait.reason == WAIT_RUN_QUEUE
                         ? snapshot->weight
                         : MIN(snapshot->wait.queued, snapshot->weight);
    bool has_blocked = queued < snapshot->weight;
    if (has_blocked) {
        push_kernel_frames(tally, snapshot);
        tally_push(tally, (struct place){PLACE_WAIT,
                                         .address = explain_wait(collector, process, snapshot)});
        collector_count(collector, task, 1, snapshot->weight - queued, snapshot->time - queued);
    }
    if (!queued && has_blocked)
        return;
    tally->depth = user_depth;
    if (!collector->tracer.trace.native.count)
        push_kernel_frames(tally, snapshot);
    tally_push(tally, (struct place){PLACE_WAIT, .address = WAIT_RUN_QUEUE});
    collector_count(collector, task, !has_blocked, queued, snapshot->time);
}

static void on_snapshot(void *context, const struct snapshot *snapshot)
{
    struct collector *collector = context;
    struct process *process = process_table_resolve(&collector->processes, snapshot);
    struct task task = {0};
    if (process->awaiting_exec ||
        (collector->options.find_labels &&
         !labelling_take(&collector->labelling, process, snapshot, &collector->tally, &task)))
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
    task.labels = context_labeller_run(&collector->contexts, &collector->processes, process,
                                       snapshot, &collector->tally, &collector->counts);
    uint32_t task_id = add_sampled_task(collector, process, snapshot, task);
    if (snapshot->gauge >= GAUGE_EVENT ||
        (snapshot->gauge == GAUGE_WAIT && snapshot->wait.stands_for_others))
        tally_weigh(&collector->tally, task_id, snapshot->weight);
    if (snapshot->gauge == GAUGE_WAIT) {
        count_wait(collector, process, snapshot, task_id);
    } else {
        push_kernel_frames(&collector->tally, snapshot);
        collector_count(collector, task_id, 1, snapshot->weight, snapshot->time);
    }

    collector->counts.samples++;
    collector->counts.truncated += !whole || snapshot->kernel_frames_cut;
    collector->counts.native_only += !read;
    collector->counts.processes += !process->sampled;
    process->sampled = true;
}

static void on_event(void *context, const struct process_event *event)
{
    struct collector *collector = context;
    listener_apply(&collector->listener, event);
    if (collector->postpones && (event->kind == PROCESS_FOUND || event->kind == PROCESS_SILENT))
        vector_push(&collector->postponed, *event);
    else
        labelling_apply(&collector->labelling, event);
}

void collector_read_postponed(struct collector *collector)
{
    collector->postpones = false;
    vector_for_each(event, &collector->postponed)
        on_event(collector, event);
    vector_deinit(&collector->postponed);
}

static void on_lost(void *context, uint32_t pid, enum gauge gauge, uint64_t count, int64_t weight)
{
    struct collector *collector = context;
    struct process *process = process_table_find(&collector->processes, pid);
    uint32_t task =
        add_lost_task(collector, process && process->name ? process : NULL, gauge, weight);
    if (!task)
        return;
    tally_push(&collector->tally, (struct place){PLACE_LOST});
    collector_count(collector, task, count, weight, clock_monotonic());
    collector->counts.samples += count;
    collector->counts.lost += count;
}

struct sampler_sink collector_init(struct collector *collector,
                                   const struct recorder_options *options, int proc)
{
    *collector = (struct collector){*options};
    process_table_init(&collector->processes, proc);
    collector->listener.collector = collector;
    collector->contexts = context_labeller_of(options->max_memory);
    vector_for_each(patterns, &options->dropped_labels)
        context_labeller_drop(&collector->contexts, span_of(*patterns));
    collector->labelling =
        (struct labelling){&collector->options, &collector->processes, &collector->cohorts};
    return (struct sampler_sink){collector, on_snapshot, on_event, on_lost};
}

void collector_deinit(struct collector *collector)
{
    listener_deinit(&collector->listener);
    tally_deinit(&collector->tally);
    process_table_deinit(&collector->processes);
    cohort_table_deinit(&collector->cohorts);
    labelling_deinit(&collector->labelling);
    context_labeller_deinit(&collector->contexts);
    tracer_deinit(&collector->tracer);
    vector_deinit(&collector->postponed);
}

struct tally collector_take(struct collector *collector, const struct window *window,
                            struct division *division)
{
    listener_settle(&collector->listener, window->to);
    struct tally tally = collector->tally;
    collector->tally = (struct tally){0};
    collector->contexts.spent = 0;
    tally_find_late_names(&tally);
    if (collector->options.find_labels) {
        process_table_note_presence(&collector->processes, window->to);
        if (collector->options.judge)
            cohort_table_judge(&collector->cohorts, window, collector->options.judge,
                               collector->options.given_labels);
        cohort_table_divide(&collector->cohorts, window, &tally, division);
        labelling_review(&collector->labelling);
        return tally;
    }
    struct portion all = {.has_samples = true};
    gauges_begin_profile(&all.entry.profile, window->period);
    all.entry.profile.start = window->epoch + window->from;
    all.entry.profile.duration = window->to - window->from;
    vector_push(&division->portions, all);
    return tally;
}
