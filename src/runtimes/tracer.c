#include "runtimes/tracer.h"

#include "base/cursor.h"
#include "capture/target_memory.h"

void tracer_forget(struct tracer *tracer)
{
    function_cache_deinit(&tracer->functions);
    trace_set_known(&tracer->trace, 0);
}

void tracer_deinit(struct tracer *tracer)
{
    trace_deinit(&tracer->trace);
    target_cache_deinit(&tracer->memory);
    function_cache_deinit(&tracer->functions);
    map_for_each(entry, &tracer->labels)
        function_release(entry->pointer);
    map_deinit(&tracer->labels);
    for (size_t i = 0; i < REPORT_PARTS; i++)
        strbuf_deinit(&tracer->parts[i]);
}

static void forget_parts(struct tracer *tracer)
{
    for (size_t i = 0; i < REPORT_PARTS; i++)
        strbuf_set_length(&tracer->parts[i], 0);
}

static void learn(struct tracer *tracer, struct runtime_process *process, uint64_t code,
                  uint16_t missing)
{
    /* Code is described again and again until the walker has heard that it is known. */
    struct function *function = map_get(&tracer->functions.recent, code);
    if (!function || (function->is_partial && !missing)) {
        struct description description = {.is_partial = missing};
        for (size_t i = 0; i < REPORT_PARTS; i++)
            description.parts[i] = missing >> i & 1 ? span_of("") : strbuf_span(&tracer->parts[i]);
        CLEANUP(function_draft_deinit) struct function_draft draft = {0};
        process->build->type->describe(process, &description, &draft);
        function = function_create(process->build->type->kind, &draft);
        if (function) {
            function->is_partial = missing;
            function_cache_add(&tracer->functions, code, function);
        }
    }
    if (function && !function->is_partial)
        trace_set_known(&tracer->trace, code);
    forget_parts(tracer);
}

static struct function *find_function(struct tracer *tracer, const struct runtime_type *type,
                                      uint64_t code)
{
    if (LIKELY(code >= REPORT_LABELS))
        return function_cache_find(&tracer->functions, code);
    if (!code || code >= type->label_count)
        return NULL;
    struct map_entry *entry = map_put(&tracer->labels, (uint64_t)type->kind * REPORT_LABELS + code);
    if (!entry->pointer)
        entry->pointer = function_create_label(type->kind, span_of(type->labels[code]));
    return entry->pointer;
}

static void add_frame(struct tracer *tracer, const struct runtime_type *type,
                      const struct report_item *item)
{
    struct function *function = find_function(tracer, type, item->value);
    trace_add(&tracer->trace, (struct managed_frame){
                                  .function = function,
                                  .line = function ? function_find_line(function, item->number) : 0,
                                  .host = (uint32_t)tracer->trace.native.count,
                                  .flags = item->detail});
}

/* Gives the anchor to the frames from `first` on. */
static void add_anchor(struct trace *trace, size_t first, uint64_t anchor)
{
    if (first == trace->managed.count)
        return;
    uint32_t host =
        trace_find_host(trace, first ? trace->managed.items[first - 1].host : 0, anchor);
    for (size_t i = first; i < trace->managed.count; i++) {
        trace->managed.items[i].anchor = anchor;
        trace->managed.items[i].host = host;
    }
}

static enum walker_status read_report(struct tracer *tracer, struct runtime_process *process,
                                      struct span report)
{
    struct cursor cursor = cursor_of(report);
    size_t anchored = 0;
    forget_parts(tracer);
    while (cursor_left(&cursor)) {
        struct report_item item;
        cursor_read(&cursor, &item, sizeof(item));
        if (cursor.failed)
            break;
        char byte;
        switch (item.kind) {
        case REPORT_FRAME:
            add_frame(tracer, process->build->type, &item);
            break;
        case REPORT_ANCHOR:
            add_anchor(&tracer->trace, anchored, item.value);
            anchored = tracer->trace.managed.count;
            break;
        case REPORT_PART:
            strbuf_add_span(&tracer->parts[item.detail % REPORT_PARTS],
                            cursor_bytes(&cursor, item.number));
            cursor_skip(&cursor, -item.number & 7);
            break;
        case REPORT_DESCRIBED:
            learn(tracer, process, item.value, item.detail);
            break;
        case REPORT_NOTE:
            tracer->trace.notes[item.detail % REPORT_NOTES] = item.value;
            break;
        case REPORT_FAULT:
            target_read(process->pid, item.value, &byte, 1);
            break;
        default:
            return item.detail;
        }
    }
    return WALKER_TORN;
}

/* Of a whole stack: whether it is not a fiber's. */
static bool is_threads_own(const struct trace *trace)
{
    const struct site *root = vector_last(&trace->native).site;
    return !root || root->kind == SITE_ROOT;
}

/*
 * If a thread's whole stack lacks a frame's host, that frame is not running. But a stack that some
 * library made for itself was switched to from somewhere, and so only lacks what lies between.
 */
static void settle_unplaced(struct trace *trace)
{
    size_t placed = trace->managed.count;
    while (placed && trace->managed.items[placed - 1].host >= trace->native.count)
        placed--;
    if (placed == trace->managed.count)
        return;
    if (is_threads_own(trace))
        trace_keep_managed(trace, placed);
    trace_cut(trace);
}

static void add_interpreted(struct tracer *tracer, struct runtime_process *process,
                            const struct snapshot *snapshot)
{
    struct trace *trace = &tracer->trace;
    if (function_cache_age(&tracer->functions))
        trace_set_known(&tracer->trace, 0);
    enum walker_status status = read_report(tracer, process, snapshot->report);
    bool was_whole = trace->whole && is_threads_own(trace);
    trace->managed_cut = status != WALKER_DONE;
    if (process->build->type->place)
        process->build->type->place(process, snapshot, trace);
    if (trace->whole)
        settle_unplaced(trace);
    if (trace->managed_cut)
        trace_cut(trace);
    /* The native stack may show that there were frames to find, or that those found are wrong. */
    bool is_refuted = was_whole && !trace->whole && !trace->managed.count;
    if (status == WALKER_TORN || is_refuted)
        runtime_judge_layout(process, false);
    else if (trace->managed.count)
        runtime_judge_layout(process, vector_last(&trace->managed).function != NULL);
}

struct guidance {
    struct runtime_process *process;
    struct trace *trace;
};

static enum step guide_step(void *context, struct walk *walk)
{
    struct guidance *guidance = context;
    return guidance->process->build->type->step(guidance->process, walk, guidance->trace);
}

bool tracer_run(struct tracer *tracer, struct runtime_process *process,
                const struct address_space *space, const struct snapshot *snapshot)
{
    struct trace *trace = &tracer->trace;
    trace_clear(trace);
    trace->space = space;
    trace->sampler = tracer->sampler;
    const struct runtime_type *type =
        process && !process->build->distrusted ? process->build->type : NULL;
    struct guidance guidance = {process, trace};
    struct unwind_guide guide = {&guidance, guide_step};
    if (type) {
        trace->kind = type->kind;
        guide.module = process->module;
        guide.start = process->build->guided_start;
        guide.end = process->build->guided_end;
        trace->report = snapshot->token == process->token ? snapshot->report : span_of("");
        trace->memory = (struct target_view){&tracer->memory, process->pid, snapshot->time};
    }
    trace->whole =
        unwind(ARCH_NATIVE, space, snapshot, type && type->step ? &guide : NULL, &trace->native);
    if (!process || !trace->native.count)
        return true;
    if (type && !type->describe) {
        if (type->place)
            type->place(process, snapshot, trace);
        return true;
    }
    if (!type || snapshot->token != process->token)
        return false;
    add_interpreted(tracer, process, snapshot);
    return true;
}
