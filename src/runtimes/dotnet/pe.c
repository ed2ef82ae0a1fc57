#include "runtimes/dotnet/pe.h"

enum {
    PE32 = 0x10b,
    PE32_PLUS = 0x20b,
    DIRECTORY_DEBUG = 6,
    DIRECTORY_CLI = 14,
    SECTION_SIZE = 40,
    CLI_HEADER_SIZE = 72,
    DEBUG_ENTRY_SIZE = 28,
    MAX_DEBUG_ENTRIES = 32,
    DEBUG_CODEVIEW = 2,
    DEBUG_EMBEDDED_PDB = 17,
    PORTABLE_CODEVIEW = 0x504d, /* as a minor version */
    MAX_CODEVIEW_SIZE = 8192,
};

struct headers {
    uint32_t mapped_size;
    struct span directories, sections;
};

struct section {
    uint32_t address, file_size, file_offset;
};

struct reader {
    struct extent image;
    struct headers headers;
    bool is_flat;
};

static bool read_headers(struct span bytes, struct headers *headers)
{
    struct cursor dos = cursor_of(bytes);
    if (!span_is(cursor_bytes(&dos, 2), "MZ"))
        return false;
    cursor_skip(&dos, 58);
    struct cursor file = cursor_at(bytes, cursor_u32(&dos));
    if (!span_equal(cursor_bytes(&file, 4), (struct span){"PE\0", 4}))
        return false;
    cursor_skip(&file, 2);
    uint64_t section_count = cursor_u16(&file);
    cursor_skip(&file, 12);
    uint16_t optional_size = cursor_u16(&file);
    cursor_skip(&file, 2);
    struct cursor optional = cursor_sub(&file, optional_size);
    headers->sections = cursor_bytes(&file, section_count * SECTION_SIZE);

    uint16_t magic = cursor_u16(&optional);
    cursor_skip(&optional, 54);
    headers->mapped_size = cursor_u32(&optional);
    cursor_skip(&optional, magic == PE32 ? 36 : 52);
    headers->directories = cursor_bytes(&optional, cursor_left(&optional));
    return !file.failed && !optional.failed && (magic == PE32 || magic == PE32_PLUS);
}

static bool next_section(struct cursor *sections, struct section *section)
{
    cursor_skip(sections, 12);
    section->address = cursor_u32(sections);
    section->file_size = cursor_u32(sections);
    section->file_offset = cursor_u32(sections);
    cursor_skip(sections, 16);
    return !sections->failed;
}

size_t pe_measure(struct span bytes)
{
    struct headers headers;
    if (!read_headers(bytes, &headers))
        return 0;
    uint64_t size = headers.mapped_size;
    struct section section;
    for (struct cursor rest = cursor_of(headers.sections); next_section(&rest, &section);)
        size = MAX(size, (uint64_t)section.file_offset + section.file_size);
    return size <= PE_MAX_SIZE ? size : 0;
}

static struct extent locate(const struct reader *reader, uint32_t address, uint32_t size)
{
    struct section section;
    for (struct cursor rest = cursor_of(reader->headers.sections); next_section(&rest, &section);) {
        if (address - section.address >= section.file_size)
            continue;
        uint32_t start = reader->is_flat ? section.file_offset : section.address;
        return extent_part(reader->image, (uint64_t)start + (address - section.address), size);
    }
    return (struct extent){0};
}

/* Takes an address and a size off the cursor. */
static struct extent follow(const struct reader *reader, struct cursor *cursor)
{
    uint32_t address = cursor_u32(cursor);
    return locate(reader, address, cursor_u32(cursor));
}

static struct extent find_directory(const struct reader *reader, uint64_t number)
{
    struct cursor entry = cursor_at(reader->headers.directories, number * 8);
    return follow(reader, &entry);
}

static bool find_metadata(const struct reader *reader, struct extent *metadata)
{
    struct cursor header = extent_at(find_directory(reader, DIRECTORY_CLI), 0, CLI_HEADER_SIZE);
    if (cursor_u32(&header) != CLI_HEADER_SIZE)
        return false;
    cursor_skip(&header, 4);
    *metadata = follow(reader, &header);
    struct cursor signature = extent_at(*metadata, 0, 4);
    return span_is(cursor_bytes(&signature, 4), "BSJB");
}

static void read_debug_entry(const struct reader *reader, struct cursor entry, struct pe *pe)
{
    cursor_skip(&entry, 10);
    uint16_t minor_version = cursor_u16(&entry);
    uint32_t type = cursor_u32(&entry);
    uint32_t size = cursor_u32(&entry);
    struct extent data = locate(reader, cursor_u32(&entry), size);
    if (type == DEBUG_CODEVIEW && minor_version == PORTABLE_CODEVIEW) {
        struct cursor cursor = extent_from(data, 0, MAX_CODEVIEW_SIZE);
        if (!span_is(cursor_bytes(&cursor, 4), "RSDS"))
            return;
        pe->pdb_id = cursor_bytes(&cursor, GUID_SIZE);
        cursor_skip(&cursor, 4);
        pe->pdb_path = cursor_string(&cursor);
    } else if (type == DEBUG_EMBEDDED_PDB) {
        struct cursor cursor = extent_at(data, 0, 8);
        if (!span_is(cursor_bytes(&cursor, 4), "MPDB"))
            return;
        pe->embedded_pdb_size = cursor_u32(&cursor);
        pe->embedded_pdb = extent_part(data, 8, data.size - 8);
    }
}

bool pe_read(struct extent image, struct pe *pe)
{
    *pe = (struct pe){0};
    struct reader reader = {image, .is_flat = true};
    struct cursor first = extent_from(image, 0, PE_HEADERS_SIZE);
    if (!read_headers(cursor_bytes(&first, cursor_left(&first)), &reader.headers))
        return false;
    /* Flat first: a flat image is the shorter, and what lies beyond it may be another assembly. */
    if (!find_metadata(&reader, &pe->metadata)) {
        reader.is_flat = false;
        if (!find_metadata(&reader, &pe->metadata))
            return false;
    }
    struct cursor entries = extent_from(find_directory(&reader, DIRECTORY_DEBUG), 0,
                                        (uint64_t)MAX_DEBUG_ENTRIES * DEBUG_ENTRY_SIZE);
    while (cursor_left(&entries))
        read_debug_entry(&reader, cursor_sub(&entries, DEBUG_ENTRY_SIZE), pe);
    return true;
}
