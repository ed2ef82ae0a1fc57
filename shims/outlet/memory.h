/* Memory for a shim, without malloc. These may change errno. */
#pragma once

#include <stddef.h>

/* Zeros, or NULL. */
void *memory_map(size_t size);
/* A memfd that can be sealed and is closed by exec; or -1. */
int memory_create_file(const char *name, size_t size);
/* Unlike close, it is no cancellation point. */
void memory_close_file(int fd);
