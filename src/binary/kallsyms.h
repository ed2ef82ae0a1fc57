/* The kernel's text symbols, modules and BPF programs included. */
#pragma once

#include "base/error.h"

struct kallsyms;

/* Reads a file laid out as /proc/kallsyms. Hidden addresses are an ERROR_PERMISSION. */
MUST_USE struct error *kallsyms_create(const char *path, struct kallsyms **symbols);
void kallsyms_destroy(struct kallsyms *symbols);
/* The function at `address`, valid as long as `symbols`, or NULL. */
const char *kallsyms_find(const struct kallsyms *symbols, uint64_t address);
