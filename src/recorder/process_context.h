/*
 * OpenTelemetry's process context (OTEP 4719): a mapping named OTEL_CTX, whose header points to a
 * message that describes the service and names the attributes of its threads' contexts.
 */
#pragma once

#include "base/strbuf.h"

#define PROCESS_CONTEXT_MAX_SIZE KiB(64)

/* `{0}` is one of which nothing is known. What was read is kept, even if it is withdrawn. */
struct process_context {
    struct strbuf facts; /* the labels `service`, `version` and `env`, as in labels.h */
    struct strbuf keys;  /* each ended by a NUL */
    uint64_t address;    /* of the header; 0 unless it is known to be there */
    uint64_t published_at;
};

enum process_context_outcome {
    PROCESS_CONTEXT_ABSENT,
    PROCESS_CONTEXT_READ, /* or it has not changed */
    PROCESS_CONTEXT_BUSY, /* being written */
    PROCESS_CONTEXT_DAMAGED,
};

void process_context_deinit(struct process_context *context);
/* Takes what `from` says, but not where it is. */
void process_context_copy(const struct process_context *from, struct process_context *to);
/* False, with nothing changed, if the foreign `payload` is damaged. */
bool process_context_parse(struct span payload, struct process_context *context);
/*
 * Brings it up to date. Until its address is known, that takes reading the process's list of
 * mappings. If `image` (see struct snapshot) is not 0, it must still be running that program.
 */
enum process_context_outcome process_context_read(int proc, uint32_t pid, uint64_t image,
                                                  struct process_context *context);
