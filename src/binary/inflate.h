/* The compression formats that binaries use. */
#pragma once

#include "base/span.h"

/* The most that one section may inflate to, unless allowance.h says less. */
#define INFLATED_SIZE_LIMIT MiB(1024)
#define MINI_DEBUG_INFO_LIMIT MiB(128)

/* Bytes from malloc, with a NUL after them. `data` is NULL if the input is damaged or too large. */
struct inflated {
    char *data;
    size_t length;
};

/* A section with the flag SHF_COMPRESSED: zlib or zstd. */
struct inflated inflate_section(struct span section);
/* The older kind, whose name starts with ".zdebug". */
struct inflated inflate_zdebug_section(struct span section);
/* The size that a section of either kind says it has. */
uint64_t inflate_stated_size(struct span section, bool is_flagged);
/* Deflate with no header, which must give exactly `size` bytes. */
struct inflated inflate_bare(struct span input, uint64_t size);
/* The xz stream of .gnu_debugdata. */
struct inflated inflate_mini_debug_info(struct span section);
