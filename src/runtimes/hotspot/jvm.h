/*
 * What we know of one JVM, and keep from sample to sample.
 *
 * The process is read up to some tens of milliseconds after a sample, and anything in it may have
 * been freed and replaced, before the sample or since. So:
 *
 * - A blob of code serves a sample only if it was still there at some time after that sample. While
 *   the code cache as a whole stands still, that needs no look at the blob itself.
 * - A method serves only while the JVM's count of unloaded classes stands where it stood.
 * - If that count may have moved since the sample, what we see for the first time may have come
 *   after it. Unless something shows that it did not, the frame goes without a name.
 */
#pragma once

#include "base/arena.h"
#include "base/clock.h"
#include "runtimes/hotspot/chunk_layout.h"
#include "runtimes/hotspot/follow.h"
#include "runtimes/hotspot/layout.h"
#include "runtimes/runtime.h"

/* What was seen this shortly before a sample is taken to have been there for it, or might be. */
#define JVM_RECENT (100 * MILLISECOND)

enum {
    JVM_MAX_HEAPS = 8,
    JVM_MAX_CHECKS = 64,   /* blobs at once */
    JVM_MAX_INLINED = 256, /* frames at one address */
};

/* Offsets from the frame pointer, the same in every release. The tables leave most of them out. */
enum {
    INTERPRETED_CALLER_SP = -8,
    INTERPRETED_LAST_SP = -16,
    INTERPRETED_METHOD = -24,
    INTERPRETED_CACHE = -48,
    INTERPRETED_VARIABLES = -56,
    INTERPRETED_BYTECODE = -64,
    INTERPRETED_SIZE = 72,
    CALL_STUB_SAVED = -56,
};

struct jvm_build {
    struct runtime_build build;
    uint64_t exports[EXPORT_COUNT];
    struct jvm_layout layout;
    bool has_sought_stubs;
    uint64_t stub_list; /* StubCodeDesc::_list, if the library has symbols */

    /* events.c's. */
    struct function *collection; /* MARKER_GC; NULL until the next two are set */
    struct map roles;            /* by where a function begins */
    bool is_stripped;
};

struct code_heap {
    uint64_t address; /* of the JVM's account of it */
    uint64_t start, end;
    uint64_t segments; /* a byte each, which leads back to the start of its block */
    unsigned shift;
};

enum blob_kind {
    BLOB_STUBS,
    BLOB_ADAPTER,
    BLOB_SAFEPOINT, /* returns to the instruction that was interrupted */
    BLOB_COMPILED,
    BLOB_NATIVE, /* what calls a native method */
};

/* One allocation in the code cache. */
struct blob {
    int64_t checked_at; /* it was there at some time after this */
    int64_t found_at;
    bool may_be_new;  /* for a sample before that, other code may have been there */
    uint64_t unloads; /* the JVM's count, as of `checked_at` */
    bool is_gone;
    uint8_t kind, tier;
    int32_t frame_size; /* with the return address; 0 if it is not fixed */
    uint64_t address, name;
    uint32_t size, compile_id;
    uint64_t start, end; /* of its instructions */

    /* The rest is for a method's code. */
    uint64_t method;
    uint64_t entry, frame_complete, stubs;
    uint64_t deopt, deopt_handle; /* where a deoptimised frame returns to */
    int32_t original_pc;          /* where in such a frame its own address is kept */
    uint64_t points, scopes, metadata;
    uint32_t point_count;
};

struct method {
    struct function *function;
    uint64_t code;  /* its bytecodes */
    uint64_t cache; /* of its constant pool; each interpreted frame has this too */
    uint64_t class;
    int64_t read_at;  /* by then, this function was first seen at its address */
    uint64_t unloads; /* the count under which it is known to hold */
    int64_t used_at;
    uint16_t code_size;
    bool is_native;
    bool is_lasting; /* of the boot loader, and so never unloaded */
};

enum spot_kind {
    SPOT_BAD,         /* no call returns here */
    SPOT_FIXED,       /* the first of its ways is sure */
    SPOT_TRIED,       /* the first of its ways that leads to a return address */
    SPOT_INTERPRETED, /* the same if it has a way; else the frame pointer is the frame's */
    SPOT_ENTERING,    /* the interpreter has yet to make the frame */
    SPOT_CALL_STUB,   /* where the JVM calls Java */
    SPOT_DEOPTIMISED,
    SPOT_PARKED, /* the callers are in the heap, where a virtual thread left them */
};

struct spot_frame {
    struct function *function; /* NULL if it could not be read */
    uint32_t line;
};

/* All that follows from an address, and from whether it is a return address. */
struct spot {
    uint64_t key;
    struct spot *next; /* what came after it last time, which mostly spares a search */
    struct blob *blob; /* NULL in the interpreter, which never changes */
    uint8_t kind, tier;
    uint8_t way_count;
    bool is_after_invoke; /* in the interpreter: a Java method returns here */
    uint16_t frame_count;
    struct way_out ways[2];
    struct spot_frame frames[]; /* the innermost first */
};

struct jvm {
    struct jvm_build *build;
    const struct jvm_layout *layout;
    struct binary *library; /* may be NULL */
    uint64_t bias;
    struct target_view *memory; /* of the sample at hand, whose time is its `since` */

    bool is_started; /* else the next few are read again */
    struct code_heap heaps[JVM_MAX_HEAPS];
    unsigned heap_count;
    uint64_t start, end; /* of all the heaps */
    uint64_t interpreter_start, interpreter_end, call_stub_return;
    bool is_dense; /* compiled code has debug information between its safepoints */

    /* Signs of change, which are read once for all the samples that are waiting. */
    uint64_t unloads_address, compiles_address; /* the second may be 0 */
    int64_t signs_read_at;
    uint64_t unloads;
    uint64_t boot_loader; /* its ClassLoaderData; 0 until a method has shown it */
    int64_t calm_since;   /* `unloads` has not changed since then */
    uint64_t code_sign;
    int64_t still_since; /* no code has come or gone since then */
    uint32_t newest_id;  /* of the code that we have seen for sure */
    bool has_freed;      /* we have seen it free code, or unload a class */
    bool is_gone;

    bool has_parked; /* a sample has had frames in the heap */
    bool has_sought_chunks;
    struct chunk_layout chunk_layout;
    uint64_t entry_return; /* where a continuation returns to, in its carrier */
    struct strbuf chunk;   /* room to piece one together */

    size_t lessons; /* how many blobs and methods have been read */

    /* The cache. All of it is forgotten when it is full. */
    struct map blobs, methods, spots, labels;
    struct spot *last_spot; /* in `spots` */
    struct arena arena;
    VECTOR(struct function *) functions;
    size_t function_bytes;
};

extern const struct walker_type hotspot_walker;

/* hotspot.c */

/* NULL unless a call returns to that address. */
const struct spot *jvm_find_caller(struct jvm *jvm, uint64_t pc);
void jvm_add_frames(const struct jvm *jvm, const struct spot *spot, struct trace *trace);
/* `method` is NULL if it could not be read. `index` is of its bytecode. */
void jvm_add_interpreted(struct trace *trace, const struct method *method, uint64_t index);

/* chunk_layout.c */

/* Sets `chunk_layout` and `entry_return`. False if this JVM's chunks cannot be read for sure. */
bool jvm_read_chunk_layout(struct jvm *jvm);

/* chunks.c */

/*
 * From the return barrier, adds the frames that are in the heap and moves on to the carrier. If
 * that fails, it adds only those that it is sure of.
 */
bool jvm_step_through_chunks(struct jvm *jvm, struct walk *walk, struct trace *trace);

/* events.c: operations of struct runtime_type. */

void jvm_mark_collection(struct runtime_process *process, const struct snapshot *snapshot,
                         struct trace *trace);
enum wait_reason jvm_explain_wait(struct runtime_process *process, const struct snapshot *snapshot,
                                  const struct trace *trace);

/* jvm.c */

void jvm_deinit(struct jvm *jvm);
/* Before each step. It may empty the cache. */
void jvm_refresh(struct jvm *jvm, struct target_view *memory);
/* Whether all that the sample ran was still loaded just now. Costs a system call. */
bool jvm_is_calm(struct jvm *jvm);
/* Once the process has gone: whether what was last seen at that time may stand. */
bool jvm_may_recall(const struct jvm *jvm, int64_t seen_at);
/* A function that lasts as long as the cache; or NULL. */
struct function *jvm_add_function(struct jvm *jvm, const struct function_draft *draft);
struct function *jvm_label(struct jvm *jvm, const char *name);

/* code.c */

/* The blob that holds the address now; or NULL. */
struct blob *jvm_find_blob(struct jvm *jvm, uint64_t address);
/* Whether it is known, without another look, to have been there after the sample. */
static inline bool jvm_is_fresh(const struct jvm *jvm, struct blob *blob)
{
    if (blob->checked_at < jvm->memory->since && blob->checked_at >= jvm->still_since) {
        blob->checked_at = jvm->signs_read_at;
        blob->unloads = jvm->unloads;
    }
    return blob->checked_at >= jvm->memory->since && !blob->is_gone;
}

/* Sets `is_gone` or `checked_at` of each, with one system call. */
void jvm_check_blobs(struct jvm *jvm, struct blob *const *blobs, size_t count);
/* The name of the stub at that address; or NULL. */
struct function *jvm_name_stub(struct jvm *jvm, const struct blob *blob, uint64_t address);

/* method.c */

/* What an interpreted frame says of its method. All but `method` may be 0, for unknown. */
struct method_clues {
    uint64_t method, cache;
};

/* A method that the code of a blob refers to; or NULL. */
const struct method *jvm_compiled_method(struct jvm *jvm, uint64_t address);
/* The method that the sample's frame ran; or NULL. */
const struct method *jvm_interpreted_method(struct jvm *jvm, const struct method_clues *clues);
/* 0 if unknown. */
uint32_t jvm_method_line(const struct method *method, uint64_t index);

/* scopes.c */

/* Whether the compiler recorded the state of the frame at just that address. */
bool jvm_has_point(struct jvm *jvm, const struct blob *blob, uint64_t pc);
/* The methods at an address of compiled code, the innermost first. Returns how many: 1 or more. */
size_t jvm_read_scopes(struct jvm *jvm, const struct blob *blob, uint64_t pc, bool is_exact,
                       struct spot_frame frames[JVM_MAX_INLINED]);

/* spot.c */

static inline uint64_t spot_key(uint64_t pc, bool is_exact)
{
    return pc << 1 | is_exact;
}

/* Works it out afresh, and caches it. NULL if there is no code there, or it cannot be read. */
const struct spot *jvm_add_spot(struct jvm *jvm, uint64_t pc, bool is_exact);
