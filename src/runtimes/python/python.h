/* What the files of the CPython runtime share in user space. */
#pragma once

#include "runtimes/python/layout.h"
#include "runtimes/runtime.h"

struct python_build {
    struct runtime_build base;
    struct python_layout layout;
    /* Where the evaluation loop begins, and the part of it that was set apart. */
    uint64_t loop, cold_loop;
    uint64_t runtime_size;       /* of `_PyRuntime` */
    struct function *collection; /* MARKER_GC; NULL until the next has been sought */
    u64_vector collectors;       /* where the collector's function begins, and its other parts */
};

extern const struct walker_type python_walker;

/* Whether the binary holds an interpreter, of any version. */
bool python_is_in(struct binary *binary);
/* Fills in the version and the layout. */
MUST_USE struct error *python_find_layout(struct binary *binary, struct python_build *build);

void python_describe(unsigned minor, const struct description *description,
                     struct function_draft *draft);

void python_find_loop(struct module *module, struct python_build *build);
void python_place(struct runtime_process *process, const struct snapshot *snapshot,
                  struct trace *trace);
enum step python_step(struct runtime_process *process, struct walk *walk, struct trace *trace);

void python_mark_collection(struct runtime_process *process, struct trace *trace);
enum wait_reason python_explain_wait(struct runtime_process *process,
                                     const struct snapshot *snapshot, const struct trace *trace);

bool python_is_machinery(const struct runtime_build *build, const struct site *site,
                         const char *symbol);
