/*
 * What a thread is working for: OpenTelemetry's thread context, or its goroutine's pprof labels.
 * This is what a sampler is told of where to look, and what it reports. For BPF and user space.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum {
    CONTEXT_PLACES = 2, /* a library that is loaded privately has a variable of its own */
    CONTEXT_BYTES = 2048,
    CONTEXT_MAX_LABELS = 32,
    CONTEXT_MAX_KEY = 64,
    CONTEXT_MAX_VALUE = 255,
};

enum context_model {
    CONTEXT_NONE,
    /* A thread-local pointer to a `context_record`, reached as binary/tls.h says. */
    CONTEXT_LOCAL_EXEC,
    CONTEXT_INITIAL_EXEC,
    CONTEXT_DESCRIPTOR,
    CONTEXT_GENERAL_DYNAMIC,
    CONTEXT_LOCAL_DYNAMIC,
    /* `slot` is the goroutine's, from the thread pointer, and `offset` is that of its labels. */
    CONTEXT_GO_MAP,
    CONTEXT_GO_SLICE,
};

struct context_place {
    __u64 slot;
    __s32 offset;
    __u16 model; /* enum context_model */
    __u16 is_musl;
};

/* The first place that has something counts. All zeros for a process without. */
struct context_setup {
    struct context_place places[CONTEXT_PLACES];
};

/* Tells one setup from another, since a setting may cross with an exec. */
static inline __u32 context_token(const struct context_setup *setup)
{
    __u64 mixed = 0;
    for (int i = 0; i < CONTEXT_PLACES; i++) {
        const struct context_place *place = &setup->places[i];
        mixed = (mixed + place->slot + place->offset + ((__u64)place->model << 56) +
                 ((__u64)place->is_musl << 62)) *
                0x9e3779b97f4a7c15;
    }
    return mixed >> 32;
}

/* The start of the record, as OTEP 4947 has it. */
struct context_record {
    __u8 trace_id[16], span_id[8];
    __u8 valid, trace_flags;
    __u16 attributes_size; /* each is the index of its key, its length, and its bytes */
};

struct context_head {
    __u64 fault; /* an address that BPF could not read, but could once it is paged in; or 0 */
    __u32 token;
    __u16 size;  /* of the bytes that follow */
    __u8 model;  /* CONTEXT_NONE if the thread has no context now */
    bool is_cut; /* some of it, or all, could not be read or did not fit */
};

/* Its bytes are a record; or for each of Go's labels two lengths, a key and a value. */
struct context_reading {
    struct context_head head;
    __u8 bytes[CONTEXT_BYTES];
};
