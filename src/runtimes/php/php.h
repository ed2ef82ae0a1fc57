/* PHP's Zend engine. Private to this folder and its tests. */
#pragma once

#include "runtimes/php/layout.h"
#include "runtimes/runtime.h"

/* What zend_vm_kind returns. */
enum php_vm {
    PHP_VM_CALL = 1,   /* keeps its instruction in the frame */
    PHP_VM_HYBRID = 4, /* GCC's default: one function, with frame and instruction in registers */
};

enum {
    PHP_VM_CALLERS = 5,
};

struct php_build {
    struct runtime_build base;
    struct php_layout layout;
    enum php_vm vm;
    /* Functions of the binary; 0 where it has none. */
    uint64_t execute_ex, call_function, collect_cycles;
    struct cfi_range make_fcontext;
    uint64_t vm_callers[PHP_VM_CALLERS]; /* those that call execute_ex */
    struct cfi_row vm_rules;             /* of execute_ex, between prologue and epilogue */
    struct function *collector;          /* MARKER_GC */
};

extern const struct walker_type php_walker;

static inline const struct php_build *php_build_of(const struct runtime_process *process)
{
    return (const struct php_build *)process->build;
}

/* The operations of struct runtime_type. */
void php_describe(struct runtime_process *process, const struct description *description,
                  struct function_draft *draft);
enum step php_step(struct runtime_process *process, struct walk *walk, struct trace *trace);
void php_place(struct runtime_process *process, const struct snapshot *snapshot,
               struct trace *trace);

/* Whether the site is in a function that calls execute_ex. Accepts NULL. */
bool php_calls_vm(const struct runtime_process *process, const struct site *site);

struct php_version {
    unsigned major, minor, patch;
};

/* Looks for the release among a binary's constants. */
bool php_find_version(struct span constants, struct php_version *version);
/* NULL for a release that we do not know. */
const struct php_offsets *php_find_offsets(struct php_version version);
/* From the code of tsrm_get_ls_cache_tcb_offset, sets where a thread's block is. */
bool php_find_thread_block(struct region code, struct php_layout *layout);
