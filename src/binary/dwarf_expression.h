/* The DWARF expressions that unwind rules may hold. */
#pragma once

#include "base/span.h"

struct expression_context {
    void *state;
    bool (*read_register)(void *state, uint64_t number, uint64_t *value);
    bool (*read_memory)(void *state, uint64_t address, size_t size, uint64_t *value);
};

/*
 * Runs `code` on a stack that holds `*initial`, or nothing if that is NULL. False if it is damaged,
 * needs what cannot be read, or takes more than 64 slots or 1,000 steps.
 */
bool dwarf_expression_run(struct span code, const struct expression_context *context,
                          const uint64_t *initial, uint64_t *result);
