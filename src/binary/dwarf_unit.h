/*
 * An index of one compilation unit's entries, which libdw can only walk. The unit is walked once,
 * and a function's inlined calls once more when an address first falls in it.
 */
#pragma once

#include "base/vector.h"
#include "binary/dwarf_file.h"
#include "binary/range_index.h"

typedef VECTOR(Dwarf_Die) die_vector;

struct dwarf_unit;

/* Borrows `binary`, which tells code from what was discarded. */
struct dwarf_unit *dwarf_unit_create(const struct binary *binary, Dwarf_Die *root);
void dwarf_unit_destroy(struct dwarf_unit *unit);

/* Replaces `calls` with those inlined at `address`, innermost first, then the function itself. */
void dwarf_unit_find_calls(struct dwarf_unit *unit, uint64_t address, die_vector *calls);
/* The namespace, class or function that an entry of this unit is declared in. */
bool dwarf_unit_find_scope(const struct dwarf_unit *unit, const Dwarf_Die *die, Dwarf_Die *scope);
/* An address in a copy of that function that was not inlined, or 0. */
uint64_t dwarf_unit_find_copy(struct dwarf_unit *unit, const Dwarf_Die *declaration);

/* The entry that declares what `die` is an instance or the definition of; else `die` itself. */
Dwarf_Die dwarf_declaration_of(Dwarf_Die die);
/* Adds the entry's addresses, except for those of discarded code. */
void dwarf_add_ranges(const struct binary *binary, Dwarf_Die *die, uint32_t value,
                      struct range_index *index);
