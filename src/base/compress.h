/* Whole buffers to and from gzip and zstd. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

/* Appends one gzip member. The same bytes always give the same result. */
void gzip_compress(struct span bytes, struct strbuf *out);

/* Whether the bytes begin as gzip or zstd does. */
bool is_compressed(struct span bytes);
/*
 * Appends the contents of every gzip member or zstd frame. More than `limit` bytes is
 * ERROR_TOO_LARGE, found without taking much more memory than that; damage is ERROR_INPUT.
 */
MUST_USE struct error *decompress(struct span bytes, size_t limit, struct strbuf *out);
