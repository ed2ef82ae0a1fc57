#include "runtimes/python/python.h"

static struct error *recognise(struct module *module, struct runtime_build **found)
{
    if (!python_is_in(module->binary))
        return NULL;
    CLEANUP(freep) struct python_build *build = xcalloc(1, sizeof(*build));
    TRY(python_find_layout(module->binary, build));
    TRY(runtime_check_cpu(module, build->base.version));
    python_find_loop(module, build);
    build->base.layout = (struct span){(const char *)&build->layout, sizeof(build->layout)};
    *found = &MOVE(build)->base;
    return NULL;
}

static void describe(struct runtime_process *process, const struct description *description,
                     struct function_draft *draft)
{
    python_describe(((const struct python_build *)process->build)->layout.minor, description,
                    draft);
}

static void destroy_build(struct runtime_build *base)
{
    struct python_build *build = (struct python_build *)base;
    function_release(build->collection);
    vector_deinit(&build->collectors);
    free(build);
}

static void place(struct runtime_process *process, const struct snapshot *snapshot,
                  struct trace *trace)
{
    python_place(process, snapshot, trace);
    /* With no frame of its own, a stack that is cut must stay as it is, to be judged. */
    if (trace->managed.count || trace->whole)
        python_mark_collection(process, trace);
}

const struct runtime_type python_runtime = {
    .kind = FRAME_PYTHON,
    .recognise = recognise,
    .destroy_build = destroy_build,
    .walker = &python_walker,
    .describe = describe,
    .step = python_step,
    .place = place,
    .explain_wait = python_explain_wait,
    .is_machinery = python_is_machinery,
};
