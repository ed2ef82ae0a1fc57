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
};

static inline const struct ruby_build *ruby_build_of(const struct runtime_process *process)
{
    return (const struct ruby_build *)process->build;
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
