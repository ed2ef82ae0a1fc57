/* Finds the compilation units of a file's DWARF, and indexes each when it is first needed. */
#pragma once

#include "binary/dwarf_unit.h"
#include "binary/line_table.h"

struct dwarf_index;

/* Borrows both. `shared` is dwz's file, or NULL. Returns NULL if the DWARF is unreadable. */
struct dwarf_index *dwarf_index_create(struct binary *binary, struct binary *shared);
void dwarf_index_destroy(struct dwarf_index *index);

/* The root entry of the unit whose code lies at `address`. */
bool dwarf_index_find(struct dwarf_index *index, uint64_t address, Dwarf_Die *root);
/* Both are for the unit that holds `die`, and are owned by the index. */
struct dwarf_unit *dwarf_index_unit(struct dwarf_index *index, Dwarf_Die *die);
struct line_table *dwarf_index_lines(struct dwarf_index *index, Dwarf_Die *die);
