#include "capture/walker_type.h"

#include "base/alloc.h"
#include "capture/walker.h"

void known_code_set(struct known_code *known, uint64_t code)
{
    if (!code) {
        memset(known, 0, sizeof(*known));
    } else if (!known_code_has(known, code)) {
        uint64_t *pair = known->pairs[(code >> 32) % ARRAY_SIZE(known->pairs)];
        __atomic_store_n(&pair[1], pair[0], __ATOMIC_RELAXED);
        __atomic_store_n(&pair[0], code, __ATOMIC_RELAXED);
    }
}

bool known_code_has(const struct known_code *known, uint64_t code)
{
    const uint64_t *pair = known->pairs[(code >> 32) % ARRAY_SIZE(known->pairs)];
    return __atomic_load_n(&pair[0], __ATOMIC_RELAXED) == code ||
           __atomic_load_n(&pair[1], __ATOMIC_RELAXED) == code;
}

struct stack_hint walker_run(const struct walker_setup *setup, const struct snapshot *snapshot,
                             uint64_t thread_pointer, struct strbuf *report)
{
    return walker_run_again(setup, snapshot, thread_pointer, &(struct walker_memory){0}, report);
}

struct stack_hint walker_run_again(const struct walker_setup *setup,
                                   const struct snapshot *snapshot, uint64_t thread_pointer,
                                   struct walker_memory *memory, struct strbuf *report)
{
    CLEANUP(freep) struct walker *walker = xcalloc(1, sizeof(*walker));
    memcpy(walker->layout, setup->layout.data, MIN(setup->layout.length, sizeof(walker->layout)));
    memcpy(walker->registers, snapshot->registers, sizeof(walker->registers));
    walker->bias = setup->bias;
    walker->thread_pointer = thread_pointer;
    walker->pc = snapshot->pc;
    walker->salt = walker_mix(walker_mix(snapshot->pid, setup->token), snapshot->image);
    /* The process's own id shows no memory once its first thread has ended. */
    struct walker_host host = {
        {memory->cache, snapshot->tid, snapshot->time}, memory->known, report};
    walker->host[0] = (uintptr_t)&host;
    walker->hint = memory->hint;
    walker_reset(walker, 1);

    int status = setup->type->begin(walker);
    for (uint32_t steps = 0; status == WALKER_ON && walker_may_go_on(walker, steps); steps++)
        status = setup->type->step(walker);
    walker_finish(walker, status);
    memory->hint = walker->hint;
    return (struct stack_hint){walker->stack_top, walker->stack_resume};
}
