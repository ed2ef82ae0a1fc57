#include "capture/ptrace/program.h"

#include "base/clock.h"
#include "capture/procfs.h"
#include "capture/ptrace/waiting.h"

/* A longer list of mappings is read once the thread is running again. */
#define QUICK_READ (300 * MICROSECOND)

enum {
    /*
     * Code can take the place of other code of its size. So the list is read again after this many
     * times as long as reading it takes: sooner if there was a page fault, which new code needs.
     */
    PATIENCE = 1000,
    PATIENCE_AFTER_FAULT = 50,
};

void program_deinit(struct program *program)
{
    vector_deinit(&program->mappings);
    vector_deinit(&program->reserved);
    *program = (struct program){0};
}

static void report(const struct tasks *tasks, struct process_event event)
{
    event.time = clock_monotonic();
    channel_put_event(tasks->channel, &event);
}

void program_find(struct traced_process *process)
{
    vector_for_each(thread, &process->threads) {
        struct task_stat stat;
        bool read = task_read_stat(&(*thread)->files, &stat) && stat.code_start;
        task_files_trim(&(*thread)->files);
        if (read) {
            process->program.image = stat.stack_start;
            process->program.code_start = stat.code_start;
            process->program.code_length = stat.code_length;
            return;
        }
    }
}

void program_fork(const struct tasks *tasks, struct traced_process *process,
                  const struct traced_process *parent)
{
    struct program *program = &process->program;
    if (parent) {
        *program = parent->program;
        memset(&program->mappings, 0, sizeof(program->mappings));
        memset(&program->reserved, 0, sizeof(program->reserved));
        vector_for_each(mapping, &parent->program.mappings)
            vector_push(&program->mappings, *mapping);
    }
    report(tasks, (struct process_event){PROCESS_FORKED, .pid = process->pid,
                                         .parent = parent ? parent->pid : tasks->command});
}

bool program_check_exec(struct tasks *tasks, struct thread *thread)
{
    struct traced_process *process = thread->process;
    struct program *program = &process->program;
    uint64_t faults = thread->stat.faults;
    if (!task_read_stat(&thread->files, &thread->stat) || !thread->stat.code_start)
        return false;
    program->has_faulted |=
        thread->stat.faults != faults || thread->status.data_size != program->data_size;
    if (thread->stat.stack_start == program->image &&
        thread->stat.code_start == program->code_start)
        return true;
    waiting_end_program(tasks, process);
    program_deinit(program);
    vector_for_each(other, &process->threads)
        (*other)->thread_pointer = (*other)->walker_hint = 0;
    program->image = thread->stat.stack_start;
    program->code_start = thread->stat.code_start;
    program->code_length = thread->stat.code_length;
    process->refused_at = 0;
    /* The process is named after its first thread. */
    struct process_status first = {0};
    if (thread->files.tid != process->pid)
        error_destroy(procfs_status(tasks->proc, process->pid, &first));
    report(tasks, (struct process_event){PROCESS_EXECED, .pid = process->pid,
                                         .name = *first.name ? first.name : thread->stat.name});
    return true;
}

static int compare_address(const void *address, const void *mapping)
{
    const struct told_mapping *told = mapping;
    return *(const uint64_t *)address < told->start ? -1 : *(const uint64_t *)address >= told->end;
}

static const struct told_mapping *find_told(const struct program *program, uint64_t address)
{
    if (!program->mappings.count)
        return NULL;
    return bsearch(&address, program->mappings.items, program->mappings.count,
                   sizeof(struct told_mapping), compare_address);
}

static bool report_mappings(const struct tasks *tasks, struct traced_process *process,
                            const struct process_maps *maps)
{
    struct program *program = &process->program;
    __typeof__(program->mappings) mappings = {0};
    bool has_new_file = false;
    vector_for_each(code, &maps->code) {
        uint64_t parts[] = {code->start, code->end, code->offset, code->inode};
        struct told_mapping mapping = {code->start, code->end, hash_bytes(parts, sizeof(parts))};
        vector_push(&mappings, mapping);
        const struct told_mapping *told = find_told(program, code->start);
        if (told && told->identity == mapping.identity)
            continue;
        report(tasks,
               (struct process_event){PROCESS_MAPPED, .pid = process->pid, .mapping = *code});
        has_new_file |= *code->path == '/';
    }
    vector_deinit(&program->mappings);
    program->mappings = mappings;
    return has_new_file;
}

static bool borders_generated_code(const struct process_maps *maps, uint64_t start, uint64_t end)
{
    vector_for_each(code, &maps->code) {
        if (!*code->path && (code->end == start || code->start == end))
            return true;
    }
    return false;
}

static void find_reserved(struct program *program, const struct process_maps *maps)
{
    program->reserved.count = 0;
    /* Parsing has ended each line with a NUL. */
    for (size_t at = 0; at < maps->text.length; at += strlen(maps->text.data + at) + 1) {
        char *rest;
        uint64_t start = strtoull(maps->text.data + at, &rest, 16);
        uint64_t end = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;
        if (end && strncmp(rest, " ---p", 5) == 0 && borders_generated_code(maps, start, end))
            vector_push(&program->reserved, (struct told_mapping){start, end});
    }
}

void program_check_stack(const struct thread *thread, const struct snapshot *snapshot)
{
    struct program *program = &thread->process->program;
    if (!program->reserved.count || program->data_size == thread->status.data_size)
        return;
    for (size_t i = 0; i < snapshot->copy_count; i++) {
        struct span bytes = snapshot->copies[i].bytes;
        for (size_t at = 0; at + sizeof(uint64_t) <= bytes.length; at += sizeof(uint64_t)) {
            uint64_t word;
            memcpy(&word, bytes.data + at, sizeof(word));
            /* The very start is where a pointer to the end of its neighbour points. */
            const struct told_mapping *found =
                bsearch(&word, program->reserved.items, program->reserved.count,
                        sizeof(struct told_mapping), compare_address);
            if (found && word != found->start) {
                program->code_size = 0;
                return;
            }
        }
    }
}

bool program_check_mappings(const struct tasks *tasks, const struct thread *thread, uint64_t pc,
                            bool is_stopped)
{
    struct program *program = &thread->process->program;
    int64_t start = clock_monotonic();
    bool has_changed =
        program->code_size != thread->status.code_size || (pc && !find_told(program, pc));
    int64_t patience = program->has_faulted ? PATIENCE_AFTER_FAULT : PATIENCE;
    if (is_stopped ? !has_changed || program->read_cost > QUICK_READ
                   : !has_changed && start - program->read_at < patience * program->read_cost)
        return false;
    int64_t used = clock_read(CLOCK_THREAD_CPUTIME_ID);
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};
    CLEANUP(error_destroyp)
    struct error *error = procfs_maps(tasks->proc, thread->files.tid, &maps);
    /* By now it may be running another program. */
    if (error || program->image < maps.stack_start || program->image >= maps.stack_end)
        return false;
    program->code_size = thread->status.code_size;
    program->data_size = thread->status.data_size;
    find_reserved(program, &maps);
    program->has_faulted = false;
    program->read_at = start;
    program->read_cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - used;
    bool has_new_file = report_mappings(tasks, thread->process, &maps);
    /* Smolder must open the files while they can be reached, and may have a walker for us. */
    if (has_new_file)
        channel_wake(tasks->channel);
    return has_new_file;
}

bool program_expects_walker(struct tasks *tasks, struct thread *thread)
{
    const struct program *program = &thread->process->program;
    return tasks->interpreters.count && program->code_size != thread->status.code_size &&
           program_check_exec(tasks, thread) && !program->walker.type &&
           map_find(&tasks->interpreters, program->code_length) &&
           program_check_mappings(tasks, thread, 0, false);
}
