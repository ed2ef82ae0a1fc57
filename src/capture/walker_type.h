/* A walker (see capture/walker.h) as samplers take it, and a way to run one in user space. */
#pragma once

#include "base/strbuf.h"
#include "capture/snapshot.h"
#include "capture/stack_request.h"
#include "capture/target_memory.h"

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

/* Code that needs no describing. One thread sets it; another, even in another process, may ask. */
struct known_code {
    uint64_t pairs[16384][2];
};

/* With 0, forgets all. Code that is pushed out is merely described again. */
void known_code_set(struct known_code *known, uint64_t code);
bool known_code_has(const struct known_code *known, uint64_t code);

/* What spares a walk work, when one thread is walked again and again. Each part may be zero. */
struct walker_memory {
    const struct known_code *known;
    struct target_cache *cache;
    uint64_t hint; /* the walk leaves its own here */
};

struct stack_hint walker_run_again(const struct walker_setup *setup,
                                   const struct snapshot *snapshot, uint64_t thread_pointer,
                                   struct walker_memory *memory, struct strbuf *report);
