#include "capture/walker_type.h"

#include "base/alloc.h"
#include "capture/walker.h"

struct stack_hint walker_run(const struct walker_setup *setup, const struct snapshot *snapshot,
                             uint64_t thread_pointer, struct strbuf *report)
{
    CLEANUP(freep) struct walker *walker = xcalloc(1, sizeof(*walker));
    memcpy(walker->layout, setup->layout.data, MIN(setup->layout.length, sizeof(walker->layout)));
    memcpy(walker->registers, snapshot->registers, sizeof(walker->registers));
    walker->bias = setup->bias;
    walker->thread_pointer = thread_pointer;
    walker->pc = snapshot->pc;
    walker->salt = walker_mix(walker_mix(snapshot->pid, setup->token), snapshot->image);
    /* The process's own id shows no memory once its first thread has ended. */
    walker->host[WALKER_HOST_PID] = snapshot->tid;
    walker->host[WALKER_HOST_REPORT] = (uintptr_t)report;
    walker_reset(walker, 1);

    int status = setup->type->begin(walker);
    for (uint32_t steps = 0; status == WALKER_ON && walker_may_go_on(walker, steps); steps++)
        status = setup->type->step(walker);
    walker_finish(walker, status);
    return (struct stack_hint){walker->stack_top, walker->stack_resume};
}
