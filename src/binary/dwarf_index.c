#include "binary/dwarf_index.h"

#include <dwarf.h>

#include "base/map.h"
#include "binary/allowance.h"

struct dwarf_index {
    struct binary *binary;
    struct dwarf_file *file, *shared_file;
    u64_vector unit_offsets; /* of their headers; a range's value is an index here */
    struct range_index ranges;
    bool read_all_units;
    Dwarf_Off reached;             /* see reach_unit */
    struct map units, line_tables; /* by Dwarf_CU */
};

/* libdw's reader of this section also sets up every unit, and one fault loses them all. */
static void read_aranges(struct dwarf_index *index)
{
    struct cursor section = cursor_of(binary_section(index->binary, ".debug_aranges").bytes);
    while (cursor_left(&section)) {
        size_t set_start = cursor_offset(&section);
        size_t offset_size;
        struct cursor set = dwarf_next_contribution(&section, &offset_size);
        uint16_t version = cursor_u16(&set);
        uint64_t unit_offset = cursor_uint(&set, offset_size);
        uint8_t address_size = cursor_u8(&set);
        uint8_t segment_size = cursor_u8(&set);
        if (version != 2 || address_size != sizeof(uint64_t) || segment_size)
            continue;
        cursor_skip(&set, (set_start - cursor_offset(&set)) % (2 * sizeof(uint64_t)));
        while (cursor_left(&set)) {
            uint64_t start = cursor_u64(&set);
            uint64_t end = start + cursor_u64(&set);
            if (dwarf_address_is_live(index->binary, start))
                range_index_add(&index->ranges, start, end, (uint32_t)index->unit_offsets.count);
        }
        vector_push(&index->unit_offsets, unit_offset);
    }
    range_index_sort(&index->ranges);
}

/* Reading even the headers of units maps pages all along the section. */
static void pass_unit(struct dwarf_index *index, Dwarf_Off offset, Dwarf_Off next)
{
    size_t stretch = allowance_get() / 2;
    if (offset / stretch != next / stretch)
        binary_release_pages(index->binary);
}

/* To find a unit, libdw reads the header of each before it. This leads it there a unit at a time.
 */
static bool reach_unit(struct dwarf_index *index, Dwarf_Off wanted)
{
    Dwarf *dwarf = dwarf_file_handle(index->file);
    for (Dwarf_Off next; index->reached < wanted; index->reached = next) {
        size_t header_size;
        Dwarf_Die root;
        if (dwarf_nextcu(dwarf, index->reached, &next, &header_size, NULL, NULL, NULL) != 0 ||
            next <= index->reached)
            return false;
        dwarf_offdie(dwarf, index->reached + header_size, &root);
        pass_unit(index, index->reached, next);
    }
    return true;
}

/* Unlike dwarf_get_units, this never opens the file that a split unit names. */
static bool read_root(struct dwarf_index *index, Dwarf_Off offset, Dwarf_Die *root)
{
    Dwarf *dwarf = dwarf_file_handle(index->file);
    Dwarf_Off next;
    size_t header_size;
    return dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0 &&
           binary_may_take(index->binary, next - offset) && reach_unit(index, offset) &&
           dwarf_offdie(dwarf, offset + header_size, root);
}

/* clang writes no .debug_aranges, so a program may have them for some of its units or none. */
static void read_unlisted_units(struct dwarf_index *index)
{
    CLEANUP(map_deinit) struct map listed = {0};
    vector_for_each(offset, &index->unit_offsets)
        map_put(&listed, *offset);

    Dwarf *dwarf = dwarf_file_handle(index->file);
    Dwarf_Off next;
    for (Dwarf_Off offset = 0;
         dwarf_nextcu(dwarf, offset, &next, NULL, NULL, NULL, NULL) == 0 && next > offset;
         offset = next) {
        Dwarf_Die root;
        pass_unit(index, offset, next);
        if (map_find(&listed, offset) || !read_root(index, offset, &root))
            continue;
        dwarf_add_ranges(index->binary, &root, (uint32_t)index->unit_offsets.count, &index->ranges);
        vector_push(&index->unit_offsets, offset);
    }
    range_index_sort(&index->ranges);
    index->read_all_units = true;
}

struct dwarf_index *dwarf_index_create(struct binary *binary, struct binary *shared)
{
    struct dwarf_file *file = dwarf_file_create(binary);
    if (!file)
        return NULL;
    struct dwarf_index *index = xcalloc(1, sizeof(*index));
    index->binary = binary;
    index->file = file;
    index->shared_file = shared ? dwarf_file_create(shared) : NULL;
    if (index->shared_file)
        dwarf_setalt(dwarf_file_handle(file), dwarf_file_handle(index->shared_file));
    read_aranges(index);
    return index;
}

void dwarf_index_destroy(struct dwarf_index *index)
{
    if (!index)
        return;
    map_for_each(entry, &index->units)
        dwarf_unit_destroy(entry->pointer);
    map_for_each(entry, &index->line_tables)
        line_table_destroy(entry->pointer);
    map_deinit(&index->units);
    map_deinit(&index->line_tables);
    range_index_deinit(&index->ranges);
    vector_deinit(&index->unit_offsets);
    dwarf_file_destroy(index->file);
    dwarf_file_destroy(index->shared_file);
    free(index);
}

bool dwarf_index_find(struct dwarf_index *index, uint64_t address, Dwarf_Die *root)
{
    const struct range *range = range_index_find(&index->ranges, address);
    if (!range && !index->read_all_units) {
        read_unlisted_units(index);
        range = range_index_find(&index->ranges, address);
    }
    return range && read_root(index, index->unit_offsets.items[range->value], root);
}

static Dwarf_Die root_of(Dwarf_Die *die)
{
    Dwarf_Die root = *die;
    dwarf_diecu(die, &root, NULL, NULL);
    return root;
}

struct dwarf_unit *dwarf_index_unit(struct dwarf_index *index, Dwarf_Die *die)
{
    struct map_entry *entry = map_put(&index->units, (uintptr_t)die->cu);
    if (!entry->pointer) {
        Dwarf_Die root = root_of(die);
        entry->pointer = dwarf_unit_create(index->binary, &root);
    }
    return entry->pointer;
}

struct line_table *dwarf_index_lines(struct dwarf_index *index, Dwarf_Die *die)
{
    struct map_entry *entry = map_put(&index->line_tables, (uintptr_t)die->cu);
    if (!entry->pointer) {
        Dwarf_Die root = root_of(die);
        Dwarf_Attribute attribute;
        Dwarf_Word offset;
        if (dwarf_formudata(dwarf_attr(&root, DW_AT_stmt_list, &attribute), &offset) != 0)
            offset = UINT64_MAX;
        const char *folder = dwarf_formstring(dwarf_attr(&root, DW_AT_comp_dir, &attribute));
        entry->pointer = line_table_create(index->binary, offset, span_of(folder ? folder : ""));
    }
    return entry->pointer;
}
