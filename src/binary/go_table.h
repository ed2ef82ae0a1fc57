/*
 * Go's own function table (pclntab), which survives stripping. A table never changes once made, so
 * it is thread-safe. It borrows the binary, and so do the spans that it returns.
 */
#pragma once

#include "base/interner.h"
#include "binary/binary.h"
#include "binary/source_frame.h"

struct go_table;

struct go_function {
    uint64_t start, end;
    struct span name;
    uint64_t record; /* where the table describes it */
};

/* NULL if the binary holds no Go table that we can read. Cheap: it decodes only the header. */
struct go_table *go_table_create(struct binary *binary);
void go_table_destroy(struct go_table *table);

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);
/* One of the runtime's own, by name. Only the first few thousand functions are searched. */
bool go_table_find_in_runtime(const struct go_table *table, const char *name,
                              struct go_function *function);
/* How many bytes the function has moved the stack pointer down by when it reaches `address`. */
bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
                         uint64_t address, uint32_t *size);
/*
 * Appends the frames at `address`, innermost first, and keeps their strings in `strings`. Adds
 * nothing for the padding after a function.
 */
void go_table_add_frames(const struct go_table *table, const struct go_function *function,
                         uint64_t address, struct interner *strings, source_frame_vector *frames);
