/* Marks collections, and tells waits for the GIL. */
#include "runtimes/python/python.h"
#include "runtimes/survey.h"

enum {
    GIL_SIZE = 256, /* at most: two conditions, their mutexes, and a few words */
};

/*
 * The interpreter's flag would not do: it stays set while a finalizer lets other threads run. But
 * only the thread that collects has the collector on its machine stack. That is a private function,
 * and is known by what it prints for `gc.DEBUG_STATS`.
 */
static void find_collectors(struct module *module, struct python_build *build)
{
    build->collection = function_create_label(FRAME_PYTHON, span_of(MARKER_GC));
    survey_find_users(module, "gc: collecting generation %d...\n", &build->collectors);
}

void python_mark_collection(struct runtime_process *process, struct trace *trace)
{
    struct python_build *build = (struct python_build *)process->build;
    if (UNLIKELY(!build->collection))
        find_collectors(process->module, build);
    for (uint32_t i = (uint32_t)trace->native.count; i--;) {
        const struct site *site = trace->native.items[i].site;
        if (!site || site->module != process->module)
            continue;
        vector_for_each(start, &build->collectors) {
            if (*start == site->function_start) {
                trace_insert(trace, build->collection, i + 1);
                return;
            }
        }
    }
}

/*
 * The GIL is all that threads wait on within `_PyRuntime`, which holds the main interpreter too.
 * The words of other locks are on the heap, or on the waiting thread's stack.
 */
enum wait_reason python_explain_wait(struct runtime_process *process,
                                     const struct snapshot *snapshot, const struct trace *trace)
{
    const struct python_build *build = (const struct python_build *)process->build;
    uint64_t futex = snapshot->wait.futex;
    uint64_t own_gil = trace->notes[PYTHON_NOTE_GIL];
    bool is_gil = futex - (process->bias + build->layout.runtime) < build->runtime_size ||
                  (own_gil && futex - own_gil < GIL_SIZE);
    return snapshot->wait.reason == WAIT_LOCK && is_gil ? WAIT_GIL : snapshot->wait.reason;
}
