/* Lines and inlined functions from DWARF, named as the symbol table would name them. */
#pragma once

#include "base/interner.h"
#include "binary/source_frame.h"
#include "binary/symbol_table.h"

struct dwarf_frames;

/*
 * Borrows everything; names and paths are kept in `strings`. `shared` is dwz's file, or NULL.
 * Returns NULL if the DWARF is unreadable.
 */
struct dwarf_frames *dwarf_frames_create(struct binary *binary, struct binary *shared,
                                         struct symbol_table *symbols, struct interner *strings);
void dwarf_frames_destroy(struct dwarf_frames *dwarf);

/*
 * Appends the frames at `address`, innermost first, or nothing. `function` is the name of the last,
 * or NULL if it has no symbol.
 */
void dwarf_frames_add(struct dwarf_frames *dwarf, uint64_t address, const char *function,
                      source_frame_vector *frames);
