/*
 * OpenTelemetry's thread context (OTEP 4947): a record that a profiler reads while the thread is
 * interrupted, through the thread-local pointer `otel_thread_ctx_v1`.
 *
 * An SDK in the program may share that pointer. It is ours to set only while it is NULL or ours.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span_ids {
    uint8_t trace[16];
    uint8_t span[8];
    uint8_t flags;
};

struct context_record {
    uint8_t trace[16];
    uint8_t span[8];
    uint8_t is_valid;
    uint8_t flags;
    uint16_t attributes_size;
    char attributes[612]; /* the most that is advised, should an SDK take the record for its own */
};

/* `{0}` is one without a span or a region. Only its own thread may change it. */
struct thread_context {
    struct context_record record; /* the span's name comes before the region's */
    bool has_span;
    uint16_t span_name_size, region_size; /* of their attributes */
    uint64_t changes;
};

/* False if they are malformed, or all zeros. */
bool span_ids_parse(const char *trace_id, const char *span_id, struct span_ids *ids);
bool span_ids_parse_traceparent(const char *traceparent, struct span_ids *ids);

/* With NULL for `ids` it has no span. False if the name was cut. */
bool thread_context_set_span(struct thread_context *context, const struct span_ids *ids,
                             const char *name);
/* With a `length` of 0 it has no region. */
void thread_context_set_region(struct thread_context *context, const char *name, size_t length);
/* Shows it to readers as far as it has anything to show. Needed only after a fork. */
void thread_context_attach(struct thread_context *context);
void thread_context_detach(struct thread_context *context);
