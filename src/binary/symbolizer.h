/*
 * Names the addresses of one binary from all that describes it. Everything is loaded lazily.
 *
 * A symbolizer is for one thread at a time, though others may use its binary meanwhile.
 */
#pragma once

#include "binary/binary.h"
#include "binary/source_frame.h"

struct symbolizer;

/* Borrows `binary`. */
struct symbolizer *symbolizer_create(struct binary *binary);
void symbolizer_destroy(struct symbolizer *symbolizer);
DEFINE_POINTER_CLEANUP(struct symbolizer, symbolizer_destroy)
/* Call it before any lookup. Native frames then have no lines, and no inlined functions. */
void symbolizer_skip_dwarf(struct symbolizer *symbolizer);

/*
 * Replaces the contents of `frames` with what runs at `address`: the innermost inlined function
 * first and the real one last. Leaves it empty if nothing describes the address; a neighbour's name
 * is never given. For a return address, pass the byte before it.
 *
 * `function_start` is where the unwind entry that covers the address begins, or 0 if none does. A
 * symbol without a size names only the function that starts exactly there.
 *
 * Once the binary is no longer intact, nothing describes any address.
 *
 * The strings are valid as long as the symbolizer.
 */
void symbolizer_lookup(struct symbolizer *symbolizer, uint64_t address, uint64_t function_start,
                       source_frame_vector *frames);
/* The real function alone, or NULL, as for a PLT stub. It reads no DWARF, so it costs far less. */
const char *symbolizer_symbol(struct symbolizer *symbolizer, uint64_t address,
                              uint64_t function_start);
