/* The framing of .eh_frame and .debug_frame: their entries, and how those spell addresses. */
#pragma once

#include "base/cursor.h"
#include "binary/binary.h"

struct cfi_section {
    struct region region;
    bool is_debug_frame;
};

/* A frame description entry, joined with the common entry that it refers to. */
struct cfi_entry {
    const struct cfi_section *section;
    uint64_t start, end;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    uint8_t pointer_encoding;
    bool signal_frame;
    struct cursor common_instructions, instructions;
};

/* Reads a DW_EH_PE pointer with a cursor over `region`. An encoding that we lack fails it. */
uint64_t cfi_read_pointer(struct cursor *cursor, const struct region *region, uint8_t encoding);

/* The offset of what follows the entry at `offset`, or 0 at the end of the section. */
uint64_t cfi_entry_next(const struct cfi_section *section, uint64_t offset);
/* False if what is at `offset` is a common entry, or damaged. */
bool cfi_entry_read(const struct cfi_section *section, uint64_t offset, struct cfi_entry *entry);
