/*
 * A libdw handle over the sections that a binary has already mapped or inflated.
 *
 * Given the file itself, libdw would inflate every debug section with zlib, know nothing of zstd,
 * and open whatever paths the file names. This way it sees only what naming needs, and no path.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "binary/binary.h"

struct dwarf_file;

/* Borrows `binary`. NULL if libdw refuses it. */
struct dwarf_file *dwarf_file_create(struct binary *binary);
void dwarf_file_destroy(struct dwarf_file *file);
Dwarf *dwarf_file_handle(const struct dwarf_file *file);

/*
 * Linkers move what describes discarded code to address 0, 1 or -1, from where a large function
 * reaches over real ones.
 */
static inline bool dwarf_address_is_live(const struct binary *binary, uint64_t start)
{
    return start >= sizeof(Elf64_Ehdr) && binary_is_code(binary, start);
}

/* Takes one unit's part, which starts with its length, off a section. Offsets have 4 or 8 bytes. */
static inline struct cursor dwarf_next_contribution(struct cursor *section, size_t *offset_size)
{
    uint64_t length = cursor_u32(section);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return cursor_sub(section, length == UINT32_MAX ? cursor_u64(section) : length);
}
