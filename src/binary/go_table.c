/*
 * The table is a header, then parts that it gives offsets to: function names, the files of each
 * package, file names, run-length coded maps from a pc to a value, and the functions themselves.
 * Two addresses that it depends on are only in the runtime's `moduledata`, which points to it.
 */
#include "binary/go_table.h"

#include "base/cursor.h"
#include "base/search.h"
#include "binary/symbol_name.h"

enum layout {
    GO_1_16, /* holds addresses */
    GO_1_18, /* holds 32-bit offsets instead */
    GO_1_20, /* adds start lines */
};

#define WORD sizeof(uint64_t)
#define GO_BUILD_ID_NOTE 4
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
/* With the packages that it imports, which are all that the linker puts before it. */
#define MOST_RUNTIME_FUNCTIONS 8192

/* Words of moduledata. */
enum {
    MODULE_FUNCTION_NAMES = 1,
    MODULE_TEXT = 22,
    MODULE_FUNCDATA_1_18 = 38,
    MODULE_FUNCDATA_1_20 = 40,
    MODULE_FUNCDATA_1_27 = 43,
};

struct go_table {
    const struct binary *binary;
    enum layout layout;
    uint8_t instruction_size;
    uint64_t function_count;
    uint64_t address, names_address;
    uint64_t text;     /* what function addresses count from */
    uint64_t funcdata; /* what inline trees' addresses count from; 0 if unknown */
    struct span names, package_files, file_names, pc_maps, functions;
};

/* The runtime's `_func`. The maps are offsets in `pc_maps`, or 0. */
struct record {
    uint32_t name;
    uint32_t frame_size_map, file_map, line_map, inline_map;
    uint32_t first_file;
    uint32_t start_line;
    uint64_t inline_tree; /* 0 if it has none */
};

struct inlined_call {
    uint32_t name;
    uint32_t call_offset; /* in the function, of an instruction that has the call's position */
    uint32_t start_line;
};

static struct span span_from(struct span bytes, uint64_t offset)
{
    struct cursor cursor = cursor_at(bytes, offset);
    return cursor_bytes(&cursor, cursor_left(&cursor));
}

/* The size of each of the two fields that index a function: its address and its record. */
static size_t field_size(const struct go_table *table)
{
    return table->layout == GO_1_16 ? WORD : sizeof(uint32_t);
}

static bool read_header(struct go_table *table, struct region region)
{
    struct cursor cursor = cursor_of(region.bytes);
    switch (cursor_u32(&cursor)) {
    case 0xfffffffa:
        table->layout = GO_1_16;
        break;
    case 0xfffffff0:
        table->layout = GO_1_18;
        break;
    case 0xfffffff1:
        table->layout = GO_1_20;
        break;
    default:
        return false;
    }
    uint16_t padding = cursor_u16(&cursor);
    table->instruction_size = cursor_u8(&cursor);
    if (padding || !table->instruction_size || cursor_u8(&cursor) != WORD)
        return false;
    table->function_count = cursor_u64(&cursor);
    cursor_skip(&cursor, WORD); /* the number of files */
    table->text = table->layout == GO_1_16 ? 0 : cursor_u64(&cursor);

    struct span *parts[] = {&table->names, &table->package_files, &table->file_names,
                            &table->pc_maps, &table->functions};
    uint64_t previous = 0;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        uint64_t offset = cursor_u64(&cursor);
        if (offset <= previous || offset >= region.bytes.length)
            return false;
        *parts[i] = span_from(region.bytes, offset);
        if (i)
            parts[i - 1]->length = offset - previous;
        previous = offset;
    }
    table->address = region.address;
    table->names_address = region.address + (uint64_t)(table->names.data - region.bytes.data);
    return table->function_count &&
           table->function_count < table->functions.length / (2 * field_size(table));
}

static bool search_for_header(struct go_table *table, struct region region)
{
    for (size_t at = -region.address % WORD; at + WORD <= region.bytes.length; at += WORD) {
        if (memcmp(region.bytes.data + at + 1, "\xff\xff\xff\0\0", 5) == 0 &&
            read_header(table, (struct region){span_from(region.bytes, at), region.address + at}))
            return true;
    }
    return false;
}

static bool find_header(struct go_table *table, struct binary *binary)
{
    if (read_header(table, binary_section(binary, ".gopclntab")) ||
        read_header(table, binary_section(binary, ".data.rel.ro.gopclntab")))
        return true;
    if (!binary_find_section(binary, ".go.buildinfo") &&
        !binary_note(binary, "Go", GO_BUILD_ID_NOTE).length)
        return false;
    /* An external linker merges it into this section, and section headers may be gone. */
    if (search_for_header(table, binary_section(binary, ".data.rel.ro")))
        return true;
    const Elf64_Phdr *segment;
    for (size_t i = 0; (segment = binary_program_header(binary, i)); i++) {
        if (segment->p_type == PT_LOAD &&
            search_for_header(table, binary_segment_at(binary, segment->p_vaddr)))
            return true;
    }
    return false;
}

static bool next_relocation(struct cursor *relocations, Elf64_Rela *relocation)
{
    cursor_read(relocations, relocation, sizeof(*relocation));
    return !relocations->failed;
}

static struct cursor relocations_of(const struct binary *binary)
{
    return cursor_of(binary_dynamic_table(binary, DT_RELA, DT_RELASZ));
}

/* Some linkers leave a pointer zero in the file, and its value only in its relocation. */
static uint64_t read_pointer(const struct binary *binary, uint64_t address)
{
    struct cursor cursor = cursor_of(binary_bytes_from(binary, address));
    uint64_t value = cursor_u64(&cursor);
    if (value)
        return value;
    struct cursor relocations = relocations_of(binary);
    for (Elf64_Rela relocation; next_relocation(&relocations, &relocation);) {
        if (relocation.r_offset == address)
            return (uint64_t)relocation.r_addend;
    }
    return 0;
}

static uint64_t search_for_module(const struct go_table *table, struct region region)
{
    const uint64_t first_words[] = {table->address, table->names_address};
    const char *found = region.bytes.length ? memmem(region.bytes.data, region.bytes.length,
                                                     first_words, sizeof(first_words))
                                            : NULL;
    return found ? region.address + (uint64_t)(found - region.bytes.data) : 0;
}

static uint64_t find_module(const struct go_table *table, struct binary *binary)
{
    uint64_t module = search_for_module(table, binary_section(binary, ".go.module"));
    if (!module)
        module = search_for_module(table, binary_section(binary, ".noptrdata"));
    const Elf64_Phdr *segment;
    for (size_t i = 0; !module && (segment = binary_program_header(binary, i)); i++) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
            module = search_for_module(table, binary_segment_at(binary, segment->p_vaddr));
    }
    struct cursor relocations = relocations_of(binary);
    Elf64_Rela previous = {0};
    for (Elf64_Rela next; !module && next_relocation(&relocations, &next); previous = next) {
        if ((uint64_t)previous.r_addend == table->address &&
            (uint64_t)next.r_addend == table->names_address &&
            next.r_offset == previous.r_offset + MODULE_FUNCTION_NAMES * WORD)
            module = previous.r_offset;
    }
    return module;
}

static uint64_t function_start(const struct go_table *table, uint64_t index)
{
    struct cursor cursor = cursor_at(table->functions, index * 2 * field_size(table));
    return table->text + cursor_uint(&cursor, field_size(table));
}

static uint32_t u32_at(struct span array, uint64_t index, uint32_t fallback)
{
    struct cursor cursor = cursor_at(array, index * sizeof(uint32_t));
    uint32_t value = cursor_u32(&cursor);
    return cursor.failed ? fallback : value;
}

static struct record read_record(const struct go_table *table, uint64_t offset)
{
    struct record record = {0};
    struct cursor cursor = cursor_at(table->functions, offset);
    cursor_skip(&cursor, field_size(table)); /* its address */
    record.name = cursor_u32(&cursor);
    cursor_skip(&cursor, 2 * sizeof(uint32_t)); /* arguments, deferreturn */
    record.frame_size_map = cursor_u32(&cursor);
    record.file_map = cursor_u32(&cursor);
    record.line_map = cursor_u32(&cursor);
    uint64_t pcdata_count = cursor_u32(&cursor);
    record.first_file = cursor_u32(&cursor);
    if (table->layout >= GO_1_20)
        record.start_line = cursor_u32(&cursor);
    cursor_skip(&cursor, 3); /* kind, flags, padding */
    uint8_t funcdata_count = cursor_u8(&cursor);
    struct span pcdata = cursor_bytes(&cursor, pcdata_count * sizeof(uint32_t));
    record.inline_map = u32_at(pcdata, PCDATA_INLINE_INDEX, 0);
    if (funcdata_count <= FUNCDATA_INLINE_TREE)
        return record;

    if (table->layout == GO_1_16) {
        cursor_skip(&cursor, -cursor_offset(&cursor) % WORD + FUNCDATA_INLINE_TREE * WORD);
        record.inline_tree = cursor_u64(&cursor);
    } else {
        struct span funcdata = cursor_bytes(&cursor, funcdata_count * sizeof(uint32_t));
        uint32_t tree = u32_at(funcdata, FUNCDATA_INLINE_TREE, UINT32_MAX);
        if (tree != UINT32_MAX && table->funcdata)
            record.inline_tree = table->funcdata + tree;
    }
    return record;
}

static struct go_function function_at(const struct go_table *table, uint64_t index)
{
    struct cursor cursor = cursor_at(table->functions, (index * 2 + 1) * field_size(table));
    uint64_t record = cursor_uint(&cursor, field_size(table));
    return (struct go_function){
        .start = function_start(table, index),
        .end = function_start(table, index + 1),
        .name = name_at(table->names, read_record(table, record).name),
        .record = record,
    };
}

bool go_table_find_in_runtime(const struct go_table *table, const char *name,
                              struct go_function *function)
{
    for (uint64_t i = 0; i < MIN(table->function_count, MOST_RUNTIME_FUNCTIONS); i++) {
        *function = function_at(table, i);
        if (span_is(function->name, name))
            return true;
    }
    return false;
}

/* False unless the entry makes sense, which also tells whether `funcdata` was found. */
static bool read_inlined_call(const struct go_table *table, const struct go_function *function,
                              uint64_t tree, uint64_t index, struct inlined_call *call)
{
    bool modern = table->layout >= GO_1_20;
    struct span entries = binary_bytes_from(table->binary, tree);
    struct cursor cursor = cursor_at(entries, modern ? index * 16 + 4 : index * 20 + 12);
    call->name = cursor_u32(&cursor);
    call->call_offset = cursor_u32(&cursor);
    call->start_line = modern ? cursor_u32(&cursor) : 0;
    return tree && !cursor.failed && call->call_offset < function->end - function->start &&
           call->name < table->names.length &&
           (!call->name || table->names.data[call->name - 1] == '\0') &&
           (!modern || call->name || call->start_line);
}

static bool inline_trees_make_sense(const struct go_table *table)
{
    int wanted = 16;
    for (uint64_t i = 0; i < table->function_count && wanted; i++) {
        struct go_function function = function_at(table, i);
        uint64_t tree = read_record(table, function.record).inline_tree;
        struct inlined_call call;
        if (tree && !read_inlined_call(table, &function, tree, 0, &call))
            return false;
        wanted -= tree != 0;
    }
    return true;
}

static void read_module(struct go_table *table, struct binary *binary)
{
    uint64_t module = find_module(table, binary);
    if (!module)
        return;
    table->text = read_pointer(binary, module + MODULE_TEXT * WORD);
    /* moduledata changes more often than the table's magic number, so try each known shape. */
    static const uint64_t places[] = {MODULE_FUNCDATA_1_18, MODULE_FUNCDATA_1_20,
                                      MODULE_FUNCDATA_1_27};
    for (size_t i = table->layout == GO_1_18 ? 0 : 1; i < ARRAY_SIZE(places); i++) {
        table->funcdata = read_pointer(binary, module + places[i] * WORD);
        if (table->funcdata && inline_trees_make_sense(table))
            return;
    }
    table->funcdata = 0;
}

struct go_table *go_table_create(struct binary *binary)
{
    CLEANUP(freep) struct go_table *table = xcalloc(1, sizeof(*table));
    table->binary = binary;
    if (!find_header(table, binary))
        return NULL;
    if (table->layout != GO_1_16)
        read_module(table, binary);
    uint64_t first = function_start(table, 0);
    return first && binary_is_code(binary, first) ? MOVE(table) : NULL;
}

void go_table_destroy(struct go_table *table)
{
    free(table);
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
    size_t after = COUNT_LEADING(i, table->function_count, function_start(table, i) <= address);
    if (!after)
        return false;
    struct go_function found = function_at(table, after - 1);
    if (address < found.start || address >= found.end)
        return false;
    *function = found;
    return true;
}

/* What a map says `offset` bytes into its function; negative if it says nothing. */
static int32_t map_value(const struct go_table *table, uint32_t map, uint64_t offset)
{
    if (!map)
        return -1;
    struct cursor cursor = cursor_at(table->pc_maps, map);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = 0;;) {
        uint32_t zigzag = (uint32_t)cursor_uleb(&cursor);
        if (!zigzag && end)
            return -1;
        value += (zigzag >> 1) ^ -(zigzag & 1);
        uint64_t length = cursor_uleb(&cursor) * table->instruction_size;
        if (!zigzag && !length)
            return -1;
        end += length;
        if (offset < end)
            return (int32_t)value;
    }
}

bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
                         uint64_t address, uint32_t *size)
{
    struct record record = read_record(table, function->record);
    int32_t value = map_value(table, record.frame_size_map, address - function->start);
    if (value < 0)
        return false;
    *size = (uint32_t)value;
    return true;
}

static struct source_frame frame_at(const struct go_table *table, const struct record *record,
                                    uint64_t offset, struct interner *strings)
{
    int32_t file = map_value(table, record->file_map, offset);
    int32_t line = map_value(table, record->line_map, offset);
    if (file < 0 || line < 0)
        return (struct source_frame){0};
    uint32_t name =
        u32_at(table->package_files, (uint64_t)record->first_file + (uint64_t)file, UINT32_MAX);
    return (struct source_frame){
        .file = name_keep(strings, name_at(table->file_names, name)),
        .line = (uint32_t)line,
    };
}

void go_table_add_frames(const struct go_table *table, const struct go_function *function,
                         uint64_t address, struct interner *strings, source_frame_vector *frames)
{
    struct record record = read_record(table, function->record);
    uint64_t offset = address - function->start;
    /* What has no lines is a linker's marker or C code, whose extent the table does not know. */
    if (map_value(table, record.line_map, offset) < 0)
        return;

    size_t first = frames->count;
    int32_t index;
    while ((index = map_value(table, record.inline_map, offset)) >= 0) {
        struct inlined_call call;
        if (frames->count - first == INLINE_DEPTH_LIMIT ||
            !read_inlined_call(table, function, record.inline_tree, (uint64_t)index, &call)) {
            frames->count = first;
            break;
        }
        struct source_frame frame = frame_at(table, &record, offset, strings);
        frame.function = name_keep(strings, name_at(table->names, call.name));
        frame.start_line = call.start_line;
        vector_push(frames, frame);
        offset = call.call_offset;
    }

    /* If the way out of the inlined code was lost, the position is not this function's. */
    struct source_frame frame = {0};
    if (index < 0)
        frame = frame_at(table, &record, offset, strings);
    frame.function = name_keep(strings, function->name);
    frame.start_line = record.start_line;
    vector_push(frames, frame);
}
