/*
 * Finds the other files that describe a binary. Each function returns a new binary, which is known
 * to belong to the one that was passed, or NULL.
 */
#pragma once

#include "binary/binary.h"

/* By build id, then by debuglink; under the binary's root, then under ours. */
struct binary *debug_file_find(struct binary *binary);
/* The file into which dwz moved what this one's DWARF shares with others. May download it. */
struct binary *debug_file_find_shared(struct binary *binary);
/* From the servers in DEBUGINFOD_URLS, if it is set. */
struct binary *debug_file_download(struct span build_id);
/* MiniDebugInfo: a small ELF file inside the binary, with the symbols that .dynsym lacks. */
struct binary *debug_file_unpack(struct binary *binary);
