/*
 * Allocation that cannot fail. Every size that comes from outside is checked against a stated limit
 * before it gets here, so running out of memory is the machine's fault and aborts with a message.
 */
#pragma once

#include "base/macros.h"

#define RETURNS_MEMORY __attribute__((returns_nonnull, warn_unused_result))

/* Passes on what a library allocated, or aborts if that is NULL. */
RETURNS_MEMORY void *allocated(void *memory);
RETURNS_MEMORY void *xmalloc(size_t size);
RETURNS_MEMORY void *xcalloc(size_t count, size_t size);
RETURNS_MEMORY void *xreallocarray(void *memory, size_t count, size_t size);
RETURNS_MEMORY char *xstrdup(const char *text);
/* Copies exactly `length` bytes and adds a NUL. */
RETURNS_MEMORY char *xmemdup(const void *bytes, size_t length);
RETURNS_MEMORY PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);

/* For `CLEANUP(freep) char *text`, and any other pointer from malloc. */
static inline void freep(void *pointer)
{
    free(*(void **)pointer);
}
