/*
 * Long names made short, for a reader who pays by the word. A short form ends in a handle, such as
 * `[@1a2b3c4d]`, that depends on the name alone, so it needs no session and works in any profile.
 */
#pragma once

#include "base/strbuf.h"

/* A name of up to this many bytes stays as it is. */
#define LONGEST_PLAIN_NAME 80
/* With its `@`. */
#define HANDLE_LENGTH 9

uint32_t name_handle(struct span name);
/* Finds the handle of `@1a2b3c4d`, or of a whole short form. */
bool name_read_handle(struct span text, uint32_t *handle);
bool name_has_handle(struct span name, struct span text);
/* Appends the name; or, if it is long, the telling part of it and its handle. */
void name_add_short(struct strbuf *out, struct span name);
