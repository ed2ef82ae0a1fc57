/* From a snapshot to a trace: unwinds it, reads its walker's report, and joins the two. */
#pragma once

#include "capture/sampler.h"
#include "runtimes/runtime.h"

/* `{0}` is a new one. For one thread at a time. */
struct tracer {
    struct sampler *sampler; /* borrowed; may be NULL */
    struct trace trace;
    struct function_cache functions; /* by identity */
    struct map labels;               /* functions, by kind and label */
    struct strbuf parts[REPORT_PARTS];
    struct target_cache memory;
};

void tracer_deinit(struct tracer *tracer);
/* Empties its cache of functions, which walkers then describe again. */
void tracer_forget(struct tracer *tracer);

/*
 * Replaces `tracer->trace`. `process` is NULL for native code. Returns false if the process has an
 * interpreter whose frames were not read, so that only native ones are there.
 */
bool tracer_run(struct tracer *tracer, struct runtime_process *process,
                const struct address_space *space, const struct snapshot *snapshot);
