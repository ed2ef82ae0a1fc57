#include "runtimes/runtime.h"

#include "base/remarks.h"

enum {
    /* A layout is given up on if that many walks are torn before so many are sound. */
    TRIAL_TORN = 200,
    TRIAL_SOUND = 20,
};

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
            remark("%s: %s" RUNTIME_REFUSAL, module->path, error->message);
            error_destroy(error);
            return;
        }
        if (module->runtime) {
            module->runtime->type = *type;
            return;
        }
    }
}

struct error *runtime_check_cpu(const struct module *module, const char *version)
{
    /* Layouts and generated code differ from CPU to CPU, so these are only what has been run. */
    static const char *const on_arm64[] = {"CPython 3.9",  "CPython 3.10", "CPython 3.11",
                                           "CPython 3.12", "CPython 3.13", "CPython 3.14",
                                           "CRuby 3.1",    "CRuby 3.3",    "PHP 8.2",
                                           "PHP 8.4",      "V8 11.3"};
    if (module->arch != &arch_arm64)
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(on_arm64); i++) {
        size_t length = strlen(on_arm64[i]);
        if (!strncmp(version, on_arm64[i], length) && (!version[length] || version[length] == '.'))
            return NULL;
    }
    return error_create(ERROR_UNSUPPORTED, "%s is read on x86-64, but not on arm64", version);
}

void runtime_give_up(const struct runtime_process *process, struct error *cause)
{
    if (!process->build->distrusted)
        remark("%s: %s" RUNTIME_REFUSAL, process->module->path, cause->message);
    process->build->distrusted = true;
    error_destroy(cause);
}

void runtime_judge_layout(const struct runtime_process *process, bool is_sound)
{
    struct runtime_build *build = process->build;
    build->sound_walks += is_sound;
    build->torn_walks += !is_sound;
    if (build->torn_walks < TRIAL_TORN || build->sound_walks >= TRIAL_SOUND)
        return;
    runtime_give_up(process,
                    error_create(ERROR_UNSUPPORTED, "this build of %s is not laid out as we expect",
                                 build->version));
}

void runtime_build_destroy(struct runtime_build *build)
{
    if (build && build->type->destroy_build)
        build->type->destroy_build(build);
    else
        free(build);
}

bool runtime_is_among(struct span name, const char *const *beginnings)
{
    while (*beginnings && !span_starts_with(name, *beginnings))
        beginnings++;
    return *beginnings;
}

struct span runtime_thread_name(const struct snapshot *snapshot)
{
    return (struct span){snapshot->thread_name, strnlen(snapshot->thread_name, TASK_NAME_SIZE)};
}

bool runtime_is_blocked(const struct snapshot *snapshot)
{
    if (snapshot->gauge == GAUGE_WAIT)
        return snapshot->wait.reason != WAIT_RUN_QUEUE;
    return snapshot->state != THREAD_RUNNING && snapshot->state != THREAD_RUNNABLE;
}

enum wait_reason runtime_explain_by_leaf(const struct snapshot *snapshot, const struct trace *trace,
                                         size_t frame, const struct waiting_function *functions)
{
    enum wait_reason reason = snapshot->wait.reason;
    const struct function *function =
        frame < trace->managed.count ? trace->managed.items[frame].function : NULL;
    if (!function || !snapshot->in_syscall || reason == WAIT_DISK || reason == WAIT_STOPPED)
        return reason;
    for (; functions->beginning; functions++) {
        if (span_starts_with(span_of(function->name), functions->beginning))
            return functions->reason;
    }
    return reason;
}
