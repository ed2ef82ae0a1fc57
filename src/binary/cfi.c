#include "binary/cfi.h"

#include <dwarf.h>
#include <elf.h>

#include "base/search.h"
#include "base/vector.h"

struct index_entry {
    uint64_t start;
    uint64_t offset;
};

/* A section, and its entries by address: the linker's table if there is one, else our own. */
struct cfi_table {
    bool loaded;
    struct cfi_section section;
    struct span linker_index; /* pairs of 32-bit distances from `linker_base` */
    uint64_t linker_base;
    VECTOR(struct index_entry) index;
};

enum table_kind {
    EH_FRAME,
    DEBUG_FRAME,
    SEPARATE_DEBUG_FRAME,
    TABLE_COUNT,
};

struct cfi {
    struct binary *binary;
    struct cfi_table tables[TABLE_COUNT];
};

struct cfi *cfi_create(struct binary *binary)
{
    struct cfi *cfi = xcalloc(1, sizeof(*cfi));
    cfi->binary = binary;
    return cfi;
}

void cfi_destroy(struct cfi *cfi)
{
    if (!cfi)
        return;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        vector_deinit(&cfi->tables[i].index);
    free(cfi);
}

static int compare_index_entries(const void *a, const void *b)
{
    return COMPARE(((const struct index_entry *)a)->start, ((const struct index_entry *)b)->start);
}

static void build_index(struct cfi_table *table)
{
    uint64_t offset = 0;
    do {
        struct cfi_entry entry;
        /* The linker leaves the entries of functions that it discarded at address 0. */
        if (cfi_entry_read(&table->section, offset, &entry) && entry.start &&
            entry.start < entry.end)
            vector_push(&table->index, (struct index_entry){entry.start, offset});
        offset = cfi_entry_next(&table->section, offset);
    } while (offset);
    vector_sort(&table->index, compare_index_entries);
}

/* Goes by the segment, since a binary may have no section headers. */
static void read_linker_index(struct binary *binary, struct cfi_table *table)
{
    struct region header = binary_segment(binary, PT_GNU_EH_FRAME);
    struct cursor cursor = cursor_of(header.bytes);
    uint8_t version = cursor_u8(&cursor);
    uint8_t pointer_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor);
    uint8_t table_encoding = cursor_u8(&cursor);
    uint64_t address = cfi_read_pointer(&cursor, &header, pointer_encoding);
    if (cursor.failed || version != 1)
        return;
    struct region segment = binary_segment_at(binary, address);
    struct cursor frames = cursor_at(segment.bytes, address - segment.address);
    table->section.region = (struct region){cursor_bytes(&frames, cursor_left(&frames)), address};

    uint64_t count = cfi_read_pointer(&cursor, &header, count_encoding);
    if (table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) && count <= UINT32_MAX) {
        table->linker_index = cursor_bytes(&cursor, count * 8);
        table->linker_base = header.address;
    }
}

static void load_table(struct binary *binary, enum table_kind kind, struct cfi_table *table)
{
    table->loaded = true;
    if (kind == SEPARATE_DEBUG_FRAME && !(binary = binary_debug_file(binary)))
        return;
    if (kind == EH_FRAME)
        read_linker_index(binary, table);
    table->section.is_debug_frame = kind != EH_FRAME;
    if (!table->section.region.bytes.length)
        table->section.region =
            binary_section(binary, kind == EH_FRAME ? ".eh_frame" : ".debug_frame");
    if (!table->linker_index.length)
        build_index(table);
}

static struct index_entry index_at(const struct cfi_table *table, size_t position)
{
    if (!table->linker_index.length)
        return table->index.items[position];
    struct cursor cursor = cursor_at(table->linker_index, position * 8);
    uint64_t start = table->linker_base + (uint64_t)(int32_t)cursor_u32(&cursor);
    uint64_t entry = table->linker_base + (uint64_t)(int32_t)cursor_u32(&cursor);
    return (struct index_entry){start, entry - table->section.region.address};
}

/* The last entry that starts at or before `address`. */
static bool find_entry(const struct cfi_table *table, uint64_t address, struct cfi_entry *entry)
{
    size_t count = table->linker_index.length ? table->linker_index.length / 8 : table->index.count;
    size_t after = COUNT_LEADING(i, count, index_at(table, i).start <= address);
    return after && cfi_entry_read(&table->section, index_at(table, after - 1).offset, entry) &&
           entry->start <= address;
}

bool cfi_find(struct cfi *cfi, uint64_t address, struct cfi_range *range, struct cfi_row *row)
{
    *range = (struct cfi_range){0};
    for (enum table_kind kind = 0; kind < TABLE_COUNT; kind++) {
        struct cfi_table *table = &cfi->tables[kind];
        if (!table->loaded)
            load_table(cfi->binary, kind, table);
        struct cfi_entry entry;
        if (!find_entry(table, address, &entry))
            continue;
        bool found = address < entry.end && cfi_row_at(&entry, address, row);
        if (found || entry.end > range->end)
            *range = (struct cfi_range){entry.start, entry.end};
        if (found)
            return true;
    }
    return false;
}
