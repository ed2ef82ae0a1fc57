/* The linker's stubs that jump to another module's functions, which have no symbols. */
#pragma once

#include "binary/symbol_table.h"

struct plt;

/* Borrows `binary`. Cheap. */
struct plt *plt_create(struct binary *binary);
void plt_destroy(struct plt *plt);
/* Whether the address is in a section of stubs. */
bool plt_contains(const struct plt *plt, uint64_t address);
/* The symbol that the stub at `address` jumps to; else empty. */
struct span plt_target(struct plt *plt, const struct symbol_table *symbols, uint64_t address);
