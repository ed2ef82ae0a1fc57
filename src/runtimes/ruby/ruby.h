/* What the files of the CRuby runtime share. */
#pragma once

#include "runtimes/ruby/layout.h"
#include "runtimes/runtime.h"

struct ruby_build {
    struct runtime_build base;
    struct ruby_layout layout;
    uint64_t vm_exec;            /* the function that is called for each RUBY_FRAME_ENTRY */
    uint64_t own_start, own_end; /* the part of the binary that is CRuby */
    bool may_have_zjit;
    bool joins_waits; /* see waits.c, which sets the rest */
    bool has_sought_yielders;
    struct map yielders; /* by address: the functions that give up the GVL, and take it back */
};

static inline const struct ruby_build *ruby_build_of(const struct runtime_process *process)
{
    return (const struct ruby_build *)process->build;
}

enum ruby_compiler {
    RUBY_YJIT = 1,
    RUBY_ZJIT,
};

/* A process's `state`. Each is 0 until a sample has shown it. */
struct ruby_process {
    enum ruby_compiler compiler; /* it uses only one */
    uint64_t vm;
};

static inline struct ruby_process *ruby_process_of(struct runtime_process *process)
{
    if (UNLIKELY(!process->state))
        process->state = xcalloc(1, sizeof(struct ruby_process));
    return process->state;
}

extern const struct walker_type ruby_walker;

/* The nearest row of that minor version, preferring an earlier one; or NULL. */
const struct ruby_offsets *ruby_find_offsets(unsigned major, unsigned minor, unsigned patch);

/* The operations of struct runtime_type. */
void ruby_describe(struct runtime_process *process, const struct description *description,
                   struct function_draft *draft);
enum step ruby_step(struct runtime_process *process, struct walk *walk, struct trace *trace);
void ruby_place(struct runtime_process *process, const struct snapshot *snapshot,
                struct trace *trace);
enum wait_reason ruby_explain_wait(struct runtime_process *process, const struct snapshot *snapshot,
                                   const struct trace *trace);
