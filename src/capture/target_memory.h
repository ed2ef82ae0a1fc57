/* Reads a live process's memory, without stopping it. It may change, or go, at any moment. */
#pragma once

#include "base/macros.h"

/* False unless all of it was read. */
bool target_read(uint32_t pid, uint64_t address, void *to, size_t size);
