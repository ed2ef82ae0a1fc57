/*
 * A runtime is a const table in a folder of its own. To add one: define `NAME_runtime` there, add
 * it to runtimes.def and the folder to meson.build, and give it an enum frame_kind.
 *
 * An interpreter keeps its frames on the heap, so it has a walker (capture/walker.h), and its
 * `describe` makes names of what that copied. Each managed frame is then placed beneath the native
 * frame that runs it: by the walker's anchors, or by `place`.
 *
 * A runtime that compiles keeps its frames on the machine stack. Its `step` unwinds and names each
 * one, from the snapshot and from the live process a moment later. If some of that will not keep,
 * it has a walker but no `describe`, and `step` reads the report for itself.
 *
 * A process has one runtime: the first that it maps. All here runs on the unwinding thread, under
 * the recorder's lock, except where noted.
 */
#pragma once

#include "capture/report.h"
#include "capture/walker_type.h"
#include "runtimes/trace.h"
#include "unwind/walk.h"

/* What a runtime has worked out about one binary. The first member of its own struct. */
struct runtime_build {
    const struct runtime_type *type; /* set for it */
    char version[32];                /* for messages: "CPython 3.12.1" */
    struct span layout;              /* for the walker; points into the runtime's own struct */
    /* Code of the binary that `step` is asked about, as if it were generated; or zeros. */
    uint64_t guided_start, guided_end;
    /* Only a part of the runtime, such as a plug-in: it has machinery, but starts nothing. */
    bool is_companion;
    /* Kept for it: how its walks have gone, and whether it has been given up on. */
    uint64_t sound_walks, torn_walks;
    bool distrusted;
};

/* A runtime in one process. */
struct runtime_process {
    struct runtime_build *build;
    struct module *module; /* the build's; it counts as a user */
    uint64_t bias;
    uint32_t pid;
    uint32_t token;     /* see struct walker_setup */
    void *state;        /* the runtime's own; NULL at first, and in a forked child */
    int proc;           /* borrowed, from procfs_open */
    struct span layout; /* see `is_walker_lazy`; points into `state` */
};

/* What a walker copied of one piece of code. A part that is missing, or was not added, is empty. */
struct description {
    struct span parts[REPORT_PARTS];
    bool is_partial; /* some part is missing */
};

struct runtime_type {
    enum frame_kind kind;
    /*
     * Asked about every binary that is mapped, so it must say no quickly, and by contents alone.
     * Leaves `build` NULL if the binary is not this runtime. An error says that it is, but of a
     * version that we cannot read; that is shown once, and its frames stay native.
     */
    MUST_USE struct error *(*recognise)(struct module *module, struct runtime_build **build);
    /* Optional, if `free` is enough. */
    void (*destroy_build)(struct runtime_build *build);
    /* Optional: frees `state`. */
    void (*destroy_state)(void *state);

    /* It maps a part of its own binary a second time, which is then no new start. */
    bool maps_itself_again;

    /*
     * Few processes need its walker. That runs only once `step` has set the process's `layout`,
     * which it gets in place of the build's.
     */
    bool is_walker_lazy;

    const struct walker_type *walker; /* optional, and with it the next three */
    /* The names of the walker's labels, such as MARKER_GC. The first is unused. */
    const char *const *labels;
    size_t label_count;
    /*
     * Fills in an empty draft, or leaves it without a name. The parts are foreign bytes. The
     * process may have changed or gone since they were copied.
     */
    void (*describe)(struct runtime_process *process, const struct description *description,
                     struct function_draft *draft);

    /*
     * Optional. Unwinds a frame of generated code, which has just been added to `trace->native`;
     * see struct unwind_guide. A frame that it does not decline counts as machinery. It adds the
     * managed frames that it finds there with trace_add_here, the innermost first.
     */
    enum step (*step)(struct runtime_process *process, struct walk *walk, struct trace *trace);
    /*
     * Optional. Sets the hosts of the managed frames, where anchors are not enough, and may change
     * or drop frames. If it cannot place them all, it keeps those that it can, and calls trace_cut.
     */
    void (*place)(struct runtime_process *process, const struct snapshot *snapshot,
                  struct trace *trace);

    /*
     * Optional. For a snapshot of a wait, once its trace is made: a truer reason than the kernel's,
     * such as WAIT_GIL; or else `snapshot->wait.reason`.
     */
    enum wait_reason (*explain_wait)(struct runtime_process *process,
                                     const struct snapshot *snapshot, const struct trace *trace);

    /*
     * Whether a native frame of the build's binary is only the runtime at work, and so is hidden
     * from a stack that has managed frames. `symbol` is NULL if it has none. Runs on any thread.
     */
    bool (*is_machinery)(const struct runtime_build *build, const struct site *site,
                         const char *symbol);
};

#define RUNTIME(name) extern const struct runtime_type name##_runtime;
#include "runtimes/runtimes.def"
#undef RUNTIME

/* How each message ends that says that a runtime cannot be read. */
#define RUNTIME_REFUSAL "; only its native frames are shown"

/* Sets `module->runtime`, if it is one that we can read. */
void runtime_recognise(struct module *module);
/* For `recognise`: an error unless that `version` is read on the binary's CPU. */
MUST_USE struct error *runtime_check_cpu(const struct module *module, const char *version);
/* Says, once, why only native frames are shown for the build from now on. Takes `cause`. */
void runtime_give_up(const struct runtime_process *process, struct error *cause);
/* Counts a walk that made sense or did not, and gives up on a build whose walks seldom have. */
void runtime_judge_layout(const struct runtime_process *process, bool is_sound);
/* Accepts NULL. */
void runtime_build_destroy(struct runtime_build *build);

/* Whether the name begins with one of a list that ends in NULL. */
bool runtime_is_among(struct span name, const char *const *beginnings);
struct span runtime_thread_name(const struct snapshot *snapshot);
/* Whether the thread neither ran nor could have. A collector's own threads are then idle. */
bool runtime_is_blocked(const struct snapshot *snapshot);

struct waiting_function {
    const char *beginning; /* of its name; NULL ends a list */
    enum wait_reason reason;
};

/*
 * For `explain_wait`: the reason that goes with a managed frame, counted from the leaf, if the
 * thread waited in a system call that could be that function's own. Otherwise the kernel's.
 */
enum wait_reason runtime_explain_by_leaf(const struct snapshot *snapshot, const struct trace *trace,
                                         size_t frame, const struct waiting_function *functions);
