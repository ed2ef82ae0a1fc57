#include "runtimes/runtime.h"

#include "base/log.h"

static const struct runtime_type *const runtimes[] = {
#define RUNTIME(name) &name##_runtime,
#include "runtimes/runtimes.def"
#undef RUNTIME
    NULL,
};

void runtime_recognise(struct module *module)
{
    if (!module->cfi)
        return;
    for (const struct runtime_type *const *type = runtimes; *type; type++) {
        struct error *error = (*type)->recognise(module, &module->runtime);
        if (error) {
            log_message("%s: %s; only its native frames are shown", module->path, error->message);
            error_destroy(error);
            return;
        }
        if (module->runtime) {
            module->runtime->type = *type;
            return;
        }
    }
}

void runtime_give_up(const struct runtime_process *process, struct error *cause)
{
    if (!process->build->distrusted)
        log_message("%s: %s; only its native frames are shown", process->module->path,
                    cause->message);
    process->build->distrusted = true;
    error_destroy(cause);
}

void runtime_build_destroy(struct runtime_build *build)
{
    if (build && build->type->destroy_build)
        build->type->destroy_build(build);
    else
        free(build);
}
