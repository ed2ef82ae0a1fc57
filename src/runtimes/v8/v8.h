/*
 * V8, as Node.js builds it. Its frames are on the machine stack, linked by frame pointers.
 *
 *     v8.c         recognises a binary, and finds its layout and its builtins
 *     walk.h       notes each frame's function at the moment of the sample
 *     step.c       unwinds and names a frame, using:
 *     sites.c      call sites that have been seen since the last full collection
 *     copies.c     copies of the builtins
 *     shape.c      whether a frame has been built yet, or is still there
 *     code.c       generated code: its tier, lines and inlined functions
 *     functions.c  functions and scripts
 *     heap.c       objects and strings
 *     tables.c     the encodings of V8's tables, as is translations.c
 */
#pragma once

#include "runtimes/runtime.h"
#include "runtimes/v8/layout.h"
#include "runtimes/v8/script_maps.h"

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
    struct map collectors;              /* by address: whether a function collects garbage */
    bool names_collectors;              /* its symbols do; else they are added as they are met */
    struct map builtin_sites;           /* step.c's, by address */
    struct function *collection, *regexp, *wasm;
};

/* A site's frames run from the innermost to the first that is not inlined. */
struct v8_site_frame {
    uint64_t key;              /* in a site's first; else 0 */
    struct function *function; /* borrowed from a struct v8_function */
    uint32_t line;
    uint8_t tier;
    bool inlined;
};

/* What is known of the sample that is being walked. */
struct v8_sample {
    bool has_begun;
    bool has_learnt;     /* a function or code was new */
    bool is_in_handler;  /* of a bytecode, which has no frame */
    uint32_t collection; /* the native frame that set one off; or 0 */
    uint64_t epoch;      /* see v8_site_key; or 0 */
    /* The same; but 0 in a collection, which begins the next epoch before it moves anything. */
    uint64_t settled_epoch;
};

/* What is known of one process. It is all forgotten at once when it grows too large. */
struct v8_process {
    struct map scripts, functions;
    VECTOR(struct v8_code *) codes; /* sorted and disjoint */
    struct script_maps source_maps;
    size_t size;
    struct map sites; /* by v8_site_key: where each one's frames begin in `site_frames` */
    VECTOR(struct v8_site_frame) site_frames;
    struct map copies; /* by a mapping, the address of the builtins that it copies */
    struct v8_sample sample;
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
/* The field that Heap::MarkCompact counts up, given its code; or 0 unless there is just one. */
uint32_t v8_find_counter(struct region code);
enum v8_builtin_role v8_role_of(struct span builtin);

/* For each symbol of v8::internal; `name` is the rest of it. */
void v8_note_collector(struct v8_build *build, struct span name, uint64_t address);
/* The frame after the outermost of the collector's, which never calls JavaScript; or 0. */
uint32_t v8_find_collection(const struct runtime_process *process, const struct trace *trace);

enum step v8_step(struct runtime_process *process, struct walk *walk, struct trace *trace);
void v8_place(struct runtime_process *process, const struct snapshot *snapshot,
              struct trace *trace);
void v8_destroy_process(void *state);
