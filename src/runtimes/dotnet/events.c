/* Labels the runtime's own work, collections among it, and tells a sleep from other waits. */
#include "runtimes/dotnet/dotnet.h"
#include "runtimes/survey.h"

/*
 * The runtime is stripped. But a helper of the collector's writes this to the stress log, and its
 * callers do the collection. If just one function calls such a caller, that is the one that stops
 * the other threads; if several do, the two have been made one, and those only allocate.
 */
static void find_collectors(struct module *module, struct dotnet_build *build)
{
    static const char text[] = "{ =========== BEGINGC %d, (requested generation = %lu, "
                               "collect_classes = %lu) ==========\n";
    build->has_sought_collectors = true;
    CLEANUP(vector_deinit) u64_vector helpers = {0};
    CLEANUP(vector_deinit) u64_vector callers = {0};
    survey_find_users(module, text, &helpers);
    vector_for_each(helper, &helpers)
        survey_find_callers(module, *helper, &callers);
    vector_for_each(caller, &callers) {
        CLEANUP(vector_deinit) u64_vector outer = {0};
        survey_find_callers(module, *caller, &outer);
        vector_push(&build->collectors, *caller);
        if (outer.count == 1)
            vector_push(&build->collectors, outer.items[0]);
    }
}

static bool is_collecting(const struct runtime_process *process, const struct site *site)
{
    struct dotnet_build *build = (struct dotnet_build *)process->build;
    if (site->module != process->module)
        return false;
    if (UNLIKELY(!build->has_sought_collectors))
        find_collectors(process->module, build);
    vector_for_each(start, &build->collectors) {
        if (*start == site->function_start)
            return true;
    }
    return false;
}

static const struct dotnet_build *build_of(const struct native_frame *frame)
{
    const struct runtime_build *build = frame->site ? frame->site->module->runtime : NULL;
    return build && build->type == &dotnet_runtime ? (const struct dotnet_build *)build : NULL;
}

/*
 * The runtime's frames have no names, and are hidden. One label stands for those beneath the last
 * managed frame, so that their time is not taken for the method's own.
 */
void dotnet_place(struct runtime_process *process, const struct snapshot *snapshot,
                  struct trace *trace)
{
    static const char *const collector_threads[] = {".NET Server GC", ".NET BGC", NULL};
    uint32_t end =
        trace->managed.count ? trace->managed.items[0].host : (uint32_t)trace->native.count;
    uint32_t host = end;
    bool is_compiling = false;
    bool is_collection = false;
    for (uint32_t i = 0; i < end; i++) {
        const struct dotnet_build *build = build_of(&trace->native.items[i]);
        if (!build)
            continue;
        const struct site *site = trace->native.items[i].site;
        if (site->kind != SITE_ROOT)
            host = i;
        is_compiling |= build->is_compiler;
        is_collection |= is_collecting(process, site);
    }
    if (host == end)
        return;
    if (!trace->managed.count && runtime_is_among(runtime_thread_name(snapshot), collector_threads))
        is_collection = !runtime_is_blocked(snapshot);
    enum dotnet_label label = is_compiling ? LABEL_COMPILER : LABEL_RUNTIME;
    const struct dotnet_build *build = (const struct dotnet_build *)process->build;
    trace_insert(trace, build->labels[is_collection ? LABEL_COLLECTOR : label], host);
}

enum wait_reason dotnet_explain_wait(struct runtime_process *process,
                                     const struct snapshot *snapshot, const struct trace *trace)
{
    static const struct waiting_function methods[] = {
        {"System.Threading.Thread.Sleep", WAIT_SLEEP},
        {"System.Threading.Thread.<Sleep", WAIT_SLEEP},
        {0}};
    /* Our label may come before the method, and so may the stub through which it calls C. */
    const struct function *label =
        ((const struct dotnet_build *)process->build)->labels[LABEL_RUNTIME];
    const struct managed_frame *frames = trace->managed.items;
    size_t leaf = 0;
    while (
        leaf < trace->managed.count && frames[leaf].function &&
        (frames[leaf].function == label || !strcmp(frames[leaf].function->name, "IL_STUB_PInvoke")))
        leaf++;
    return runtime_explain_by_leaf(snapshot, trace, leaf, methods);
}
