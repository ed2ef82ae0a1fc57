#include "recorder/processes.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/remarks.h"
#include "capture/procfs.h"

void process_table_init(struct process_table *table, int proc)
{
    *table = (struct process_table){.proc = proc, .modules = {.proc = proc}};
}

void process_join_cohort(struct process *process, struct cohort *cohort)
{
    process->cohort = cohort;
    cohort->users++;
}

void process_leave_cohort(struct process *process)
{
    if (!process->cohort)
        return;
    cohort_note(process->cohort, process->presence);
    process->cohort->users--;
    process->cohort = NULL;
}

static void set_goroutine_slot(struct process_table *table, struct process *process, int32_t slot)
{
    if (table->sampler && slot != process->goroutine_slot)
        table->sampler->type->set_goroutine_slot(table->sampler, process->pid, slot);
    process->goroutine_slot = slot;
}

static bool wants_walker(const struct runtime_process *runtime)
{
    return !runtime->build->distrusted &&
           (!runtime->build->type->is_walker_lazy || runtime->layout.length);
}

static void set_walker(struct process_table *table, struct runtime_process *runtime, bool on)
{
    struct runtime_build *build = runtime->build;
    if (!table->sampler || !build->type->walker || (on && !wants_walker(runtime)))
        return;
    bool is_lazy = build->type->is_walker_lazy;
    struct walker_setup setup = {build->type->walker, is_lazy ? runtime->layout : build->layout,
                                 runtime->bias, runtime->token};
    struct error *error =
        table->sampler->type->set_walker(table->sampler, runtime->pid, on ? &setup : NULL);
    if (error && is_lazy) {
        /* Most of its stacks are whole without. */
        if (on)
            remark("%s: %s; some stacks will be truncated", runtime->module->path, error->message);
        error_destroy(error);
        runtime->layout = (struct span){0};
    } else if (error) {
        runtime_give_up(runtime, error_wrap(error, "cannot read %s", build->version));
    }
}

static void end_runtime(struct process_table *table, struct process *process)
{
    struct runtime_process *runtime = &process->runtime;
    if (!runtime->build)
        return;
    set_walker(table, runtime, false);
    if (runtime->state)
        runtime->build->type->destroy_state(runtime->state);
    runtime->module->users--;
    *runtime = (struct runtime_process){0};
}

static void begin_runtime(struct process_table *table, struct process *process,
                          struct module *module, uint64_t bias, uint32_t token)
{
    module->users++;
    end_runtime(table, process);
    process->runtime = (struct runtime_process){module->runtime, module, bias,
                                                process->pid,    token,  .proc = table->proc};
    set_walker(table, &process->runtime, true);
    process->presence.language = LANGUAGE_RUNTIME + module->runtime->type->kind;
    process->presence.is_sure = true;
}

/* The first runtime stays, unless it is loaded again elsewhere, as Apache does on a restart. */
static void notice_runtime(struct process_table *table, struct process *process,
                           const struct mapping *mapping)
{
    struct module *module = mapping->module;
    const struct runtime_process *current = &process->runtime;
    if (!module || !module->runtime || module->runtime->is_companion ||
        (current->build && (current->module != module || current->bias == mapping->bias ||
                            current->build->type->maps_itself_again)))
        return;
    table->last_token += table->last_token == UINT32_MAX ? 2 : 1;
    begin_runtime(table, process, module, mapping->bias, table->last_token);
    /* Only now, since loading a walker takes a while, and no sample before that has its frames. */
    if (module->runtime->type->step)
        table->compiler_begun_at = clock_monotonic();
}

static void forget_program(struct process_table *table, struct process *process)
{
    end_runtime(table, process);
    set_goroutine_slot(table, process, 0);
    contexts_forget(table, process);
    address_space_deinit(&process->space);
    jit_names_release(MOVE(process->jit));
    free(MOVE(process->name));
    process_leave_cohort(process);
    identity_forget_program(&process->identity);
    process->presence = (struct presence){process->presence.to, process->presence.to};
    process->plain_time = process->next_search = process->searches = 0;
    process->has_shim = false;
    process->image = process->polled_pages = 0;
    process->awaiting_exec = false;
}

static void process_destroy(struct process_table *table, struct process *process)
{
    forget_program(table, process);
    identity_deinit(&process->identity);
    free(process);
}

void process_table_deinit(struct process_table *table)
{
    table->sampler = NULL;
    map_for_each(entry, &table->processes)
        process_destroy(table, entry->pointer);
    map_deinit(&table->processes);
    module_cache_deinit(&table->modules);
}

struct process *process_table_find(const struct process_table *table, uint32_t pid)
{
    return map_get(&table->processes, pid);
}

/* Takes the place of any earlier process with that id. */
static struct process *add_process(struct process_table *table, uint32_t pid)
{
    struct map_entry *entry = map_put(&table->processes, pid);
    if (entry->pointer)
        process_destroy(table, entry->pointer);
    struct process *process = entry->pointer = xcalloc(1, sizeof(*process));
    process->pid = pid;
    return process;
}

void process_table_shelve(struct process_table *table, struct process *process)
{
    end_runtime(table, process);
    address_space_deinit(&process->space);
    process->shelved = process->stale = true;
}

struct process *process_table_add_shelved(struct process_table *table, uint32_t pid)
{
    struct process *process = add_process(table, pid);
    process_table_shelve(table, process);
    return process;
}

static void add_mapping(struct process_table *table, struct process *process,
                        const struct code_mapping *code)
{
    /* The kernel cuts a task's name short. The program is the first file that it maps. */
    const char *file = path_basename(code->path);
    if (!process->space.mappings.count && process->name &&
        strlen(process->name) == TASK_NAME_SIZE - 1 &&
        span_starts_with(span_of(file), process->name)) {
        free(process->name);
        process->name = xstrdup(file);
    }
    if (process->shelved)
        return;
    struct mapping mapping = module_cache_map(&table->modules, process->pid, process->parent, code);
    address_space_map(&process->space, mapping);
    if (mapping.module && mapping.module->goroutine_slot)
        set_goroutine_slot(table, process, mapping.module->goroutine_slot);
    process->has_shim |= mapping.module && mapping.module->has_shim;
    contexts_notice(&process->context, mapping.module);
    notice_runtime(table, process, &mapping);
}

/* Reads the process as it is now. If `image` is not 0, it must still be running that program. */
static bool read_process(struct process_table *table, struct process *process, uint64_t image)
{
    struct process_status status;
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};
    CLEANUP(error_destroyp) struct error *error = procfs_status(table->proc, process->pid, &status);
    if (error)
        return false;
    error = procfs_maps(table->proc, process->pid, &maps);
    if (error || (image && (image < maps.stack_start || image >= maps.stack_end)))
        return false;
    process->parent = status.parent;
    if (!process->name)
        process->name = xstrdup(status.name);
    address_space_deinit(&process->space);
    vector_for_each(code, &maps.code)
        add_mapping(table, process, code);
    contexts_locate(table, process);
    return true;
}

static void apply_fork(struct process_table *table, const struct process_event *event)
{
    struct process *child = add_process(table, event->pid);
    const struct process *parent = process_table_find(table, event->parent);
    child->parent = event->parent;
    child->started = clock_wall() - (clock_monotonic() - event->time);
    child->presence.from = child->presence.to = event->time;
    child->polled = !parent || parent->polled;
    child->stale = !parent || parent->stale;
    if (!parent || parent == child)
        return;
    child->name = parent->name ? xstrdup(parent->name) : NULL;
    if (parent->cohort)
        process_join_cohort(child, parent->cohort);
    child->presence.language = parent->presence.language;
    child->presence.is_sure = parent->presence.is_sure;
    child->image = parent->image;
    child->identity = identity_inherit(&parent->identity);
    child->shelved = parent->shelved;
    child->has_shim = parent->has_shim;
    address_space_copy(&parent->space, &child->space);
    set_goroutine_slot(table, child, parent->goroutine_slot);
    contexts_inherit(table, parent, child);
    const struct runtime_process *runtime = &parent->runtime;
    if (runtime->build)
        begin_runtime(table, child, runtime->module, runtime->bias, runtime->token);
}

static void distrust_all(struct process_table *table)
{
    table->event_losses++;
    map_for_each(entry, &table->processes) {
        struct process *process = entry->pointer;
        /* Its exit may be among what was lost, and only the silent are checked on. */
        process->stale = process->may_have_ended = true;
        process->awaiting_exec = false;
    }
}

void process_table_expect_exec(struct process_table *table, uint32_t pid, uint32_t parent)
{
    struct process *process = add_process(table, pid);
    process->parent = parent;
    process->started = clock_wall();
    process->awaiting_exec = true;
}

void process_table_apply(struct process_table *table, const struct process_event *event)
{
    struct process *process = process_table_find(table, event->pid);
    switch (event->kind) {
    case PROCESS_FOUND:
        if (!process || !process->awaiting_exec)
            read_process(table, add_process(table, event->pid), 0);
        break;
    case PROCESS_FORKED:
        apply_fork(table, event);
        break;
    case PROCESS_EXECED:
        process = process ? process : add_process(table, event->pid);
        process->presence.to = event->time;
        forget_program(table, process);
        process->name = xstrdup(event->name);
        process->silent = process->polled = process->stale = process->gone = false;
        break;
    case PROCESS_MAPPED:
        if (process) {
            add_mapping(table, process, &event->mapping);
            contexts_locate(table, process);
        }
        break;
    case PROCESS_SILENT:
        if (process) {
            process->silent = true;
            process->presence.to = MAX(process->presence.to, event->time);
        }
        break;
    case PROCESS_UNWATCHED:
    case PROCESS_WATCHED:
        process = process ? process : add_process(table, event->pid);
        process->polled = event->kind == PROCESS_UNWATCHED;
        process->stale = process->may_have_ended = true;
        break;
    case PROCESS_EVENTS_LOST:
        distrust_all(table);
        break;
    }
}

static void poll_process(struct process_table *table, struct process *process,
                         const struct snapshot *snapshot)
{
    int64_t start = clock_monotonic();
    bool changed = process->polled && process->polled_pages != snapshot->code_pages;
    /* Mappings that are known to be out of date could lend a wrong name; none is better. */
    if (!read_process(table, process, snapshot->image) && (changed || process->stale))
        address_space_deinit(&process->space);
    process->stale = false;
    process->polled_pages = snapshot->code_pages;
    /* However long its list is, reading it takes about a hundredth of the time. */
    process->next_poll = start + 100 * (clock_monotonic() - start);
}

struct process *process_table_resolve(struct process_table *table, const struct snapshot *snapshot)
{
    struct process *process = process_table_find(table, snapshot->pid);
    if (UNLIKELY(!process)) {
        process = add_process(table, snapshot->pid);
        process->polled = true;
    }
    if (!snapshot->has_user || (snapshot->in_exec && !process->image))
        return process;
    if (UNLIKELY(process->image && process->image != snapshot->image)) {
        /* We missed an exec, or the id has passed to another process. */
        forget_program(table, process);
        process->polled = true;
    }
    process->image = snapshot->image;
    if (UNLIKELY(process->shelved))
        return process;
    if (UNLIKELY(process->stale || ((process->polled || process->silent) &&
                                    (process->polled_pages != snapshot->code_pages ||
                                     snapshot->time > process->next_poll))))
        poll_process(table, process, snapshot);
    /* Our setting can cross with an exec, or a fork, in the kernel. */
    struct runtime_process *runtime = &process->runtime;
    if (UNLIKELY(runtime->build && runtime->build->type->walker &&
                 snapshot->token != (wants_walker(runtime) ? runtime->token : 0)))
        set_walker(table, runtime, wants_walker(runtime));
    return process;
}

void process_table_note_presence(struct process_table *table, int64_t now)
{
    map_for_each(entry, &table->processes) {
        struct process *process = entry->pointer;
        if (!process->cohort)
            continue;
        bool in_doubt = process->silent || process->polled || process->may_have_ended;
        if (!in_doubt || procfs_is_running(table->proc, process->pid))
            process->presence.to = now;
        cohort_note(process->cohort, process->presence);
    }
}

void process_table_forget(struct process_table *table, arena_vector *retired)
{
    map_for_each(entry, &table->processes) {
        struct process *process = entry->pointer;
        const struct runtime_process *runtime = &process->runtime;
        if (runtime->state)
            begin_runtime(table, process, runtime->module, runtime->bias, runtime->token);
        jit_names_release(MOVE(process->jit));
    }
    module_cache_forget(&table->modules, retired);
}

void process_table_sweep(struct process_table *table)
{
    CLEANUP(vector_deinit) u32_vector finished = {0};
    map_for_each(entry, &table->processes) {
        struct process *process = entry->pointer;
        if (!process->silent && !process->polled && !process->may_have_ended)
            continue;
        bool was_gone = process->gone;
        process->gone = kill((pid_t)process->pid, 0) != 0 && errno == ESRCH;
        if (was_gone && process->gone)
            vector_push(&finished, process->pid);
    }
    vector_for_each(pid, &finished) {
        process_destroy(table, process_table_find(table, *pid));
        map_remove(&table->processes, *pid);
    }
    module_cache_trim(&table->modules, clock_monotonic());
}
