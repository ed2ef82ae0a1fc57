/* A walker (see capture/walker.h) as samplers take it, and a way to run one in user space. */
#pragma once

#include "base/strbuf.h"
#include "capture/snapshot.h"
#include "capture/stack_request.h"

struct walker;

struct walker_type {
    const void *(*bpf_object)(size_t *size);
    int (*begin)(struct walker *walker);
    int (*step)(struct walker *walker);
};

/* In a file that has included the walker's header, and NAME_walker.skel.h. */
#define WALKER_TYPE(name)                                                                 \
    const struct walker_type name##_walker = {name##_walker_bpf__elf_bytes, walker_begin, \
                                              walker_step}

/* A walker, made ready for one process. */
struct walker_setup {
    const struct walker_type *type;
    struct span layout; /* at most WALKER_LAYOUT_SIZE bytes */
    uint64_t bias;
    uint32_t token; /* not 0; comes back in the snapshots that it walks */
};

/*
 * Walks a thread that is not running, of which `snapshot` has the ids and registers, and appends
 * the report. Returns what it saw of the machine stack.
 */
struct stack_hint walker_run(const struct walker_setup *setup, const struct snapshot *snapshot,
                             uint64_t thread_pointer, struct strbuf *report);
