/*
 * V8, as Node.js builds it. Its frames are on the machine stack, linked by frame pointers.
 *
 *     v8.c         recognises a binary, and finds its layout and its builtins
 *     walk.h       notes each frame's function at the moment of the sample
 *     step.c       unwinds and names a frame, using:
 *     shape.c      whether a frame has been built yet, or is still there
 *     code.c       generated code: its tier, lines and inlined functions
 *     functions.c  functions and scripts
 *     heap.c       objects and strings
 *     tables.c     the encodings of V8's tables
 */
#pragma once

#include "runtimes/runtime.h"
#include "runtimes/v8/layout.h"

enum v8_builtin_role {
    V8_BUILTIN_WORK,        /* such as StringAdd or LoadIC, which are shown */
    V8_BUILTIN_PLUMBING,    /* only passes a call on */
    V8_BUILTIN_HANDLER,     /* of one bytecode */
    V8_BUILTIN_INTERPRETER, /* its frame is an interpreted function's */
    V8_BUILTIN_UNKNOWN,     /* the binary is stripped */
};

struct v8_builtin {
    uint64_t start;
    struct span name;
    enum v8_builtin_role role;
    struct function *function; /* made when first needed */
};

struct v8_build {
    struct runtime_build base;
    struct v8_layout layout;
    VECTOR(struct v8_builtin) builtins; /* by address; none if the binary is stripped */
    struct span bytecode_sizes;         /* likewise */
    struct map collectors;              /* the addresses of functions that collect garbage */
    struct map builtin_sites;           /* step.c's, by address */
    struct function *collection, *regexp, *wasm;
};

/* What is known of one process. It is all forgotten at once when it grows too large. */
struct v8_process {
    struct map scripts, functions;
    VECTOR(struct v8_code *) codes; /* sorted and disjoint */
    size_t size, source_maps_size;
    /* Generated code is checked in rounds, each with one system call. */
    u64_vector used_codes; /* where those begin that were needed in this round */
    int64_t round;         /* when it began */
    struct map copies;     /* by a mapping's start, the address of the builtins that it copies */
    bool has_warned;       /* of a source map */
    bool is_in_handler;    /* the sample being walked is in a bytecode handler with no frame */
};

/* All that is needed to read the process on behalf of one sample. */
struct v8_reader {
    struct runtime_process *process;
    struct v8_build *build;
    const struct v8_layout *layout;
    struct v8_process *known;
    struct target_view *memory;
    uint32_t tid; /* stands for the isolate */
};

extern const struct walker_type v8_walker;

/* The row of layouts.def, and the version of Node.js that has it; or false. */
bool v8_find_release(uint32_t major, uint32_t minor, struct v8_layout *layout, unsigned *node);
enum v8_builtin_role v8_role_of(struct span builtin);
/* A function that has only a name. */
struct function *v8_create_label(struct span name);

enum step v8_step(struct runtime_process *process, struct walk *walk, struct trace *trace);
void v8_place(struct runtime_process *process, const struct snapshot *snapshot,
              struct trace *trace);
void v8_destroy_process(void *state);
