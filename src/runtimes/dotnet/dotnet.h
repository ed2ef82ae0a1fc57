/*
 * .NET's CoreCLR. Private to this folder and its tests.
 *
 *     step.c        keeps what is known of each address, and decides whether it still holds
 *     code.c        from an address to the method whose code that is
 *     tiers.c       which compilation of the method it is
 *     assemblies.c  from a method to its name and source
 *     events.c      what the runtime itself is doing
 */
#pragma once

#include "base/arena.h"
#include "runtimes/dotnet/layout.h"
#include "runtimes/dotnet/ready_to_run.h"
#include "runtimes/runtime.h"

enum dotnet_label {
    LABEL_RUNTIME,
    LABEL_COMPILER,
    LABEL_COLLECTOR,
    LABEL_STUB,
    DOTNET_LABELS,
};

struct dotnet_build {
    struct runtime_build base;
    bool is_compiler;
    /* The rest is not set in a companion. */
    struct dotnet_layout layout;
    uint64_t dac_table;
    uint64_t code_start, code_end;
    struct function *labels[DOTNET_LABELS];
    bool has_sought_collectors;
    u64_vector collectors; /* where the functions begin that collect garbage */
};

/* How many garbage collections there have been, of two kinds. Each is of one or both. */
struct collections {
    uint64_t promoting, compacting;
    /* They were counted between these, which may be far apart. `{0}` is the process's start. */
    int64_t time, done;
};

/* One compilation of a method. */
struct method {
    uint64_t start, end;
    struct function *function; /* lines are by offset from `start`; NULL if it has no name */
    enum code_tier tier;
    /* By offset from `start`, and in `unwind_infos`. The first is the main body. */
    VECTOR(struct runtime_function) parts;
    struct strbuf unwind_infos;

    bool can_be_freed;
    bool is_gone;
    int64_t found_at;           /* when it was first seen there */
    int64_t checked_at;         /* no later than it was last seen there */
    struct collections running; /* from before some sample in which it certainly ran */
};

/* What is known of one process. */
struct dotnet_state {
    VECTOR(struct method *) methods; /* sorted and disjoint */
    VECTOR(struct method *) gone;    /* sites may still point to these */
    struct map sites;
    struct code_site *last_site; /* of this walk; or NULL */
    struct arena site_memory;
    size_t methods_size;

    struct map assemblies; /* by the address of the Module */
    struct map images;     /* of ReadyToRun code, by base address */
    size_t images_size;    /* of both, when they were last measured */

    bool counts_collections; /* since code that can be freed was first seen */
    uint64_t counters;       /* their address, or 0 */
    struct collections earlier, latest;
    bool was_refused;
};

/* One look at the live process. */
struct look {
    struct runtime_process *process;
    const struct dotnet_build *build;
    const struct dotnet_layout *layout;
    struct dotnet_state *state;
    struct target_view *view;
};

/* The address of one of the runtime's variables. */
static inline uint64_t dotnet_variable(const struct look *look, uint64_t slot)
{
    return view_u64(look->view, look->process->bias + look->build->dac_table + slot * 8);
}

/* The operations of struct runtime_type. */
enum step dotnet_step(struct runtime_process *process, struct walk *walk, struct trace *trace);
void dotnet_place(struct runtime_process *process, const struct snapshot *snapshot,
                  struct trace *trace);
enum wait_reason dotnet_explain_wait(struct runtime_process *process,
                                     const struct snapshot *snapshot, const struct trace *trace);
void dotnet_destroy_state(void *state);

enum code_kind {
    CODE_METHOD,
    CODE_STUB,
    CODE_UNLISTED, /* some stubs, and whatever is not the runtime's at all */
    CODE_FREED,
    CODE_UNREADABLE,
};

/* Sets `method` for CODE_METHOD. */
enum code_kind dotnet_find_code(const struct look *look, uint64_t address, struct method **method);
void method_destroy(struct method *method);
void dotnet_forget_images(struct dotnet_state *state);

/* In a MethodDesc's flags. */
enum {
    METHOD_CLASS = 7,
    METHOD_GENERIC = 5,
    METHOD_DYNAMIC = 7,
};

/* For the JIT's code of a MethodDesc that is not dynamic. */
enum code_tier dotnet_find_tier(const struct look *outer, uint64_t descriptor, uint64_t code);

/*
 * Fills in an empty draft from a MethodDesc, with lines by IL offset; or returns false, if it
 * cannot be sure of the name.
 */
bool dotnet_describe(const struct look *look, uint64_t descriptor, struct function_draft *draft);
void dotnet_forget_assemblies(struct dotnet_state *state);
