/*
 * The line table of one compilation unit, in DWARF 2 to 5.
 *
 * libdw has a reader, but it sorts all of a unit's rows together. That mixes the rows of code that
 * the linker discarded with those of real code, and takes several times the time and memory.
 */
#pragma once

#include "base/interner.h"
#include "binary/binary.h"

struct line_table;

/*
 * Borrows `binary` and `folder`, where the compiler ran. `offset` is in .debug_line. Damage leaves
 * a table with fewer rows, or none.
 */
struct line_table *line_table_create(struct binary *binary, uint64_t offset, struct span folder);
void line_table_destroy(struct line_table *table);

bool line_table_find(const struct line_table *table, uint64_t address, uint32_t *file,
                     uint32_t *line);
/* The path of a file by its number, kept in `strings`, or NULL. */
const char *line_table_path(struct line_table *table, uint64_t file, struct interner *strings);
