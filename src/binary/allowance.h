/*
 * The most memory that any one table of a binary may take. A binary that needs more is read in
 * part: without its lines and inlined functions, or at worst without its symbols.
 *
 * Memory is the whole process's, so there is one allowance. Until it is set, there is no limit.
 */
#pragma once

#include "base/macros.h"

/* Call it before any thread is started. */
void allowance_set(size_t bytes);
size_t allowance_get(void);
