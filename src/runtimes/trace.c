#include "runtimes/trace.h"

#include "capture/sampler.h"

const char *code_tier_name(enum code_tier tier)
{
    static const char *const names[] = {
        "",
#define TIER(name, text) text,
#include "runtimes/tiers.def"
#undef TIER
    };
    return names[tier];
}

void trace_deinit(struct trace *trace)
{
    trace_clear(trace);
    vector_deinit(&trace->native);
    vector_deinit(&trace->managed);
}

void trace_clear(struct trace *trace)
{
    trace_keep_managed(trace, 0);
    trace->native.count = 0;
    trace->whole = false;
    memset(trace->notes, 0, sizeof(trace->notes));
}

void trace_add(struct trace *trace, struct managed_frame frame)
{
    if (frame.function)
        frame.function->users++;
    vector_push(&trace->managed, frame);
}

void trace_add_here(struct trace *trace, struct managed_frame frame)
{
    frame.host = (uint32_t)trace->native.count - 1;
    trace_add(trace, frame);
}

void trace_insert(struct trace *trace, struct function *label, uint32_t host)
{
    struct managed_frame frame = {label, .host = host};
    trace_add(trace, frame);
    struct managed_frame *frames = trace->managed.items;
    size_t at = trace->managed.count - 1;
    for (; at && frames[at - 1].host >= host; at--)
        frames[at] = frames[at - 1];
    frames[at] = frame;
}

void trace_keep_managed(struct trace *trace, size_t count)
{
    while (trace->managed.count > count)
        function_release(trace->managed.items[--trace->managed.count].function);
}

void trace_set_known(const struct trace *trace, uint64_t code)
{
    if (trace->sampler)
        trace->sampler->type->set_known(trace->sampler, code);
}

uint32_t trace_find_host(const struct trace *trace, uint32_t first, uint64_t address)
{
    const struct native_frame *frames = trace->native.items;
    for (uint32_t i = first; i + 1 < trace->native.count; i++) {
        /* From a signal handler's frames, the next may be on another stack. */
        if (frames[i].sp <= address && address < frames[i + 1].sp &&
            !(frames[i].site && frames[i].site->kind == SITE_SIGNAL_RETURN))
            return i;
    }
    return (uint32_t)trace->native.count;
}

void trace_cut(struct trace *trace)
{
    trace->whole = false;
    if (trace->managed.count)
        trace->native.count = MIN(trace->native.count, vector_last(&trace->managed).host);
}
