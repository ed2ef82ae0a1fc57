/*
 * What a thread waits for. To the kernel, the GVL, a Mutex and `sleep` are all one futex; and
 * before 3.3 the main thread does most of its waiting in `ppoll`.
 */
#include "runtimes/ruby/ruby.h"

#include "binary/symbol_lookup.h"
#include "runtimes/survey.h"

enum {
    NATIVE_THREAD_SIZE = 128, /* as far as its conditions reach */
    VM_SIZE = 1024,           /* likewise */
};

/*
 * A thread that waits for anything else first says how it can be interrupted. It waits for the GVL
 * on a condition of its own, and on those of its ractor while the GVL changes hands.
 */
static bool is_gvl(const struct ruby_layout *layout, uint64_t futex, const uint64_t *notes)
{
    return notes[RUBY_NOTE_THREAD] &&
           (futex - notes[RUBY_NOTE_THREAD] < layout->thread_unblock ||
            futex - notes[RUBY_NOTE_NATIVE_THREAD] < NATIVE_THREAD_SIZE ||
            futex - notes[RUBY_NOTE_RACTOR] < layout->at.ractor_context);
}

static void find_yielders(struct module *module, struct ruby_build *build)
{
    static const char *const names[] = {"rb_nogvl", "rb_thread_call_without_gvl",
                                        "rb_thread_call_without_gvl2", "rb_thread_call_with_gvl",
                                        "rb_thread_schedule"};
    build->has_sought_yielders = true;
    CLEANUP(survey_deinit) struct survey survey = {0};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        survey_take(module, binary_symbol_address(module->binary, names[i], STT_FUNC), &survey);
        vector_for_each(part, &survey.parts)
            map_put(&build->yielders, *part);
    }
    /* This calls the private function that ends a thread's turn. */
    survey_take(module, binary_symbol_address(module->binary, "rb_thread_check_ints", STT_FUNC),
                &survey);
    vector_for_each(callee, &survey.callees)
        map_put(&build->yielders, *callee);
}

/*
 * From 3.3, a thread that waits with no time-out is not woken until it has the GVL too. Whoever
 * ends the first part of that clears `unblock`, so that it looks like a wait for the GVL alone. But
 * the argument is cleared as well, which otherwise only a few functions leave so.
 */
static bool is_joined(struct runtime_process *process, const struct trace *trace)
{
    struct ruby_build *build = (struct ruby_build *)process->build;
    if (!build->joins_waits || trace->notes[RUBY_NOTE_UNBLOCK_ARGUMENT] || !trace->managed.count)
        return false;
    if (!build->has_sought_yielders)
        find_yielders(process->module, build);
    const struct function *leaf = trace->managed.items[0].function;
    if (leaf && !strcmp(leaf->name, "Thread.pass"))
        return false;
    /* Those beyond the last call of the interpreter ran a callback, or a signal's handler. */
    vector_for_each(frame, &trace->native) {
        const struct site *site = frame->site;
        if (!site || site->module != process->module)
            continue;
        if (site->function_start == build->vm_exec)
            break;
        if (map_find(&build->yielders, site->function_start))
            return false;
    }
    return true;
}

static bool is_in_image(const struct runtime_process *process, uint64_t address)
{
    const Elf64_Phdr *header;
    for (size_t i = 0; (header = binary_program_header(process->module->binary, i)); i++) {
        if (header->p_type == PT_LOAD &&
            address - process->bias - header->p_vaddr < header->p_memsz)
            return true;
    }
    return false;
}

/* Whether the C library started the thread in CRuby, and that has called only the C library. */
static bool is_only_interpreter(const struct runtime_process *process, const struct trace *trace)
{
    const struct ruby_build *build = ruby_build_of(process);
    const struct site *leaf = trace->native.items[0].site;
    bool has_own = false;
    vector_for_each(frame, &trace->native) {
        const struct site *site = frame->site;
        bool is_own = site && site->module == process->module &&
                      site->address >= build->own_start && site->address < build->own_end;
        if (!is_own && !(site && leaf && site->module == leaf->module))
            return false;
        has_own |= is_own;
    }
    return has_own;
}

/*
 * A new thread has no context until it first gets the GVL. CRuby's other threads without frames
 * wait elsewhere: one that is kept for reuse on its stack, MJIT's in the binary, and M:N's in the
 * VM.
 */
static bool is_starting(struct runtime_process *process, const struct snapshot *snapshot,
                        const struct trace *trace)
{
    uint64_t futex = snapshot->wait.futex;
    uint64_t vm = ruby_process_of(process)->vm;
    if (trace->managed.count || !trace->whole || !trace->native.count ||
        snapshot->tid == snapshot->pid || !vm)
        return false;
    bool is_on_stack = futex >= trace->native.items[0].sp && futex < vector_last(&trace->native).sp;
    return !is_on_stack && futex - vm >= VM_SIZE && !is_in_image(process, futex) &&
           is_only_interpreter(process, trace);
}

enum wait_reason ruby_explain_wait(struct runtime_process *process, const struct snapshot *snapshot,
                                   const struct trace *trace)
{
    static const struct waiting_function methods[] = {
        {"Kernel#sleep", WAIT_SLEEP},
        {"Kernel.sleep", WAIT_SLEEP},
        {"Thread::Mutex#", WAIT_LOCK},
        {"Thread::ConditionVariable#", WAIT_LOCK},
        {"Thread::Queue#", WAIT_LOCK},
        {"Thread::SizedQueue#", WAIT_LOCK},
        {"Thread#join", WAIT_LOCK},
        {"Thread#value", WAIT_LOCK},
        {"Thread.stop", WAIT_LOCK},
        {"Monitor#", WAIT_LOCK},
        {"Kernel#system", WAIT_CHILD},
        {"Kernel.system", WAIT_CHILD},
        {"Process.wait", WAIT_CHILD},
        {"Process::Status.wait", WAIT_CHILD},
        {0},
    };
    /* These use a futex only if they are given no files. */
    static const struct waiting_function selects[] = {
        {"IO.select", WAIT_SLEEP}, {"Kernel#select", WAIT_SLEEP}, {0}};
    uint64_t futex = snapshot->wait.reason == WAIT_LOCK ? snapshot->wait.futex : 0;
    if (futex && is_gvl(&ruby_build_of(process)->layout, futex, trace->notes) &&
        !is_joined(process, trace))
        return WAIT_GVL;
    if (futex && is_starting(process, snapshot, trace))
        return WAIT_GVL;
    if (futex && runtime_explain_by_leaf(snapshot, trace, 0, selects) == WAIT_SLEEP)
        return WAIT_SLEEP;
    return runtime_explain_by_leaf(snapshot, trace, 0, methods);
}
