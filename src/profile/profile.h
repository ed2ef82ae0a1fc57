/*
 * The one profile model, where files, uploads, the sampler and the store meet.
 *
 * Strings, frames, stacks and label sets are interned and referred to by dense ids, so equal ids
 * mean equal things within one profile. Id 0 of each is the empty one. Nothing is ever removed.
 * `{0}` is an empty profile. Read the fields freely; change the tables only through the functions.
 * A profile may be read from many threads, but changed only by one that has it alone.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"
#include "base/map.h"

/* Stored by number: add new kinds at the end. */
enum frame_kind {
    FRAME_UNKNOWN, /* the source did not say */
    FRAME_NATIVE,
    FRAME_KERNEL,
    FRAME_JIT,    /* generated code of no runtime that we know */
    FRAME_MARKER, /* not code: one of the names below */
    FRAME_PYTHON,
    FRAME_RUBY,
    FRAME_PHP,
    FRAME_JAVASCRIPT,
    FRAME_JAVA, /* or any other language of the JVM */
    FRAME_DOTNET,
    FRAME_KIND_COUNT,
};

#define MARKER_TRUNCATED "[truncated]"   /* the root of a stack whose outer frames are missing */
#define MARKER_LOST "[lost]"             /* samples that were due but could not be kept */
#define MARKER_UNKNOWN "[unknown]"       /* code in no module that we know */
#define MARKER_HIDDEN "[hidden]"         /* a stack of which a filter hid every frame */
#define MARKER_NO_STACK "[no stack]"     /* stands for an empty stack where a name is needed */
#define MARKER_GC "[garbage collection]" /* has the kind of its language */
#define MODULE_KERNEL "[kernel]"

/* "native", "kernel" and so on. */
const char *frame_kind_name(enum frame_kind kind);

/* One source-level frame. It has no padding, so it is hashed and compared as bytes. */
struct frame {
    uint32_t name;       /* string: never empty */
    uint32_t file;       /* string */
    uint32_t module;     /* string: the path of the binary */
    uint32_t build_id;   /* string: the module's, in hex */
    uint32_t line;       /* 0 if unknown */
    uint32_t start_line; /* of the function; 0 if unknown */
    uint16_t kind;       /* enum frame_kind */
    uint16_t inlined;    /* 1 if it was inlined into its caller */
};

/* Whether both lie at one address, and so make one location in pprof and OTLP. */
static inline bool frame_is_inlined_in(const struct frame *callee, const struct frame *caller)
{
    return callee->inlined && callee->module == caller->module &&
           callee->build_id == caller->build_id && callee->kind == caller->kind;
}

/* A stack is its leaf frame on top of a shorter stack. A parent's id is less than its child's. */
struct stack {
    uint32_t parent;
    uint32_t frame;
};

/* A string (`text` is not 0) or a number with an optional unit. No padding, like a frame. */
struct label {
    uint32_t key;  /* string */
    uint32_t text; /* string */
    int64_t number;
    uint32_t unit; /* string */
    uint32_t reserved;
};

struct label_list {
    const struct label *items;
    size_t count;
};

struct sample_type {
    uint32_t name; /* string */
    uint32_t unit; /* string */
    /*
     * What one sample of it stands for, if the profile's period does not say; or 0. Where samples
     * differ it is their mean by weight, which is the variance of a sum over that sum.
     */
    int64_t grain;
};

struct sample {
    uint32_t stack;
    uint32_t labels; /* a label set */
    int64_t time;    /* nanoseconds since the epoch; 0 unless the profile is a timeline */
};

struct profile {
    struct interner strings;
    struct interner label_sets;
    VECTOR(struct frame) frames; /* frame N is at N - 1; use profile_frame */
    VECTOR(struct stack) stacks; /* likewise; use profile_stack */
    VECTOR(struct sample_type) types;
    VECTOR(struct sample) samples; /* no two have the same stack, labels and time */
    i64_vector values;             /* a row a sample, a column a type; use profile_values */

    /* Set these directly. */
    uint32_t default_type; /* string: a type's name; 0 means the last type */
    int64_t start;         /* nanoseconds since the epoch; 0 if unknown */
    int64_t duration;
    struct sample_type period_type;
    int64_t period;
    u32_vector comments; /* strings */
    const char *format;  /* static: what it was read from, "mixed" after a merge, or NULL */

    struct id_index frame_index, stack_index, sample_index;
};

/* Leaves it empty and usable. */
void profile_deinit(struct profile *profile);
/* The bytes that its tables take in memory. */
size_t profile_size(const struct profile *profile);

static inline uint32_t profile_add_string(struct profile *profile, struct span text)
{
    return interner_add(&profile->strings, text);
}

static inline uint32_t profile_add_text(struct profile *profile, const char *text)
{
    return interner_add(&profile->strings, span_of(text));
}

/* Any bytes, followed by a NUL. Valid as long as the profile. */
static inline struct span profile_string(const struct profile *profile, uint32_t id)
{
    return interner_get(&profile->strings, id);
}

static inline const char *profile_text(const struct profile *profile, uint32_t id)
{
    return profile_string(profile, id).data;
}

uint32_t profile_add_frame(struct profile *profile, struct frame frame);
/* The same for each in turn, but quicker. */
void profile_add_frames(struct profile *profile, const struct frame *frames, size_t count,
                        uint32_t *ids);
/* A frame of kind FRAME_MARKER. */
uint32_t profile_add_marker(struct profile *profile, const char *name);

/* Ids run from 1 to `frames.count`. The pointer is valid until a frame is added. */
static inline const struct frame *profile_frame(const struct profile *profile, uint32_t id)
{
    return &profile->frames.items[id - 1];
}

/* The stack of `frame` called from `parent`, which is 0 at the root. */
uint32_t profile_add_stack(struct profile *profile, uint32_t parent, uint32_t frame);

/* Ids run from 1 to `stacks.count`. */
static inline struct stack profile_stack(const struct profile *profile, uint32_t id)
{
    return profile->stacks.items[id - 1];
}

/* Replaces the contents of `frames` with the stack's frame ids, the leaf first. */
void profile_stack_frames(const struct profile *profile, uint32_t stack, u32_vector *frames);

/* Sorts `labels` in place, and returns the id of that set. A key may repeat. */
uint32_t profile_add_labels(struct profile *profile, struct label *labels, size_t count);
/* Valid as long as the profile. */
struct label_list profile_labels(const struct profile *profile, uint32_t id);

/* The column of that type, added if it is new; samples that exist already get 0 there. */
size_t profile_add_type(struct profile *profile, struct span name, struct span unit);
/* Drops every other column. */
void profile_keep_type(struct profile *profile, size_t column);
/*
 * The column of the type called `name`, or of the default type if `name` is NULL or empty. The
 * error, an ERROR_NOT_FOUND, lists the types that there are.
 */
MUST_USE struct error *profile_find_type(const struct profile *profile, const char *name,
                                         size_t *column);

/*
 * Returns the sample's row of values, which is all zeros if it is new, for the caller to add to
 * with value_add. The row is valid until a sample or type is added.
 */
int64_t *profile_add_sample(struct profile *profile, struct sample sample);

static inline const int64_t *profile_values(const struct profile *profile, size_t sample)
{
    return profile->values.items + sample * profile->types.count;
}

/* Values come from outside, so sums stop at the ends of the range and never wrap. */
static inline void value_add(int64_t *sum, int64_t value)
{
    if (UNLIKELY(__builtin_add_overflow(*sum, value, sum)))
        *sum = value < 0 ? INT64_MIN : INT64_MAX;
}

/* Differences have negative values, which rank by their size. */
static inline uint64_t value_magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

int64_t profile_total(const struct profile *profile, size_t column);
