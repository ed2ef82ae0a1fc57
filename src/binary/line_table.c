#include "binary/line_table.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/search.h"
#include "binary/dwarf_file.h"
#include "binary/range_index.h"
#include "binary/symbol_name.h"

#define ROW_LIMIT (UINT32_C(1) << 24)
#define FILE_LIMIT (UINT32_C(1) << 20)

struct row {
    uint64_t address;
    uint32_t file, line;
};

/* A run of rows with rising addresses. */
struct sequence {
    uint32_t first_row, end_row;
};

struct entry {
    struct span name;
    uint64_t folder;
    const char *path; /* made on first use */
};

typedef VECTOR(struct entry) entry_vector;

struct line_table {
    struct span compilation_folder;
    entry_vector folders, files;
    VECTOR(struct row) rows;
    VECTOR(struct sequence) sequences;
    struct range_index index; /* of `sequences` */
};

struct header {
    struct binary *binary;
    struct span strings, line_strings;
    size_t offset_size;
    uint16_t version;
    uint8_t instruction_size;
    int line_base;
    uint8_t line_range;
    uint8_t opcode_base;
    struct span operand_counts; /* of the standard opcodes, from 1 */
};

/* Before DWARF 5, numbers start at 1 and an empty name ends the list. */
static void read_old_entries(struct cursor *cursor, bool are_files, entry_vector *entries)
{
    vector_push(entries, (struct entry){0});
    for (struct span name; (name = cursor_string(cursor)).length;) {
        struct entry entry = {name};
        if (are_files) {
            entry.folder = cursor_uleb(cursor);
            cursor_uleb(cursor); /* time */
            cursor_uleb(cursor); /* size */
        }
        vector_push(entries, entry);
        if (entries->count > FILE_LIMIT)
            cursor_fail(cursor);
    }
}

/* Sets `text` or `number`, as the form has it. */
static void read_form(struct cursor *cursor, const struct header *header, uint64_t form,
                      struct span *text, uint64_t *number)
{
    switch (form) {
    case DW_FORM_string:
        *text = cursor_string(cursor);
        break;
    case DW_FORM_line_strp:
        *text = name_at(header->line_strings, cursor_uint(cursor, header->offset_size));
        break;
    case DW_FORM_strp:
        *text = name_at(header->strings, cursor_uint(cursor, header->offset_size));
        break;
    case DW_FORM_udata:
        *number = cursor_uleb(cursor);
        break;
    case DW_FORM_data1:
        *number = cursor_u8(cursor);
        break;
    case DW_FORM_data2:
        *number = cursor_u16(cursor);
        break;
    case DW_FORM_data4:
        *number = cursor_u32(cursor);
        break;
    case DW_FORM_data8:
        *number = cursor_u64(cursor);
        break;
    case DW_FORM_data16:
        cursor_skip(cursor, 16);
        break;
    case DW_FORM_block:
        cursor_skip(cursor, cursor_uleb(cursor));
        break;
    default:
        cursor_fail(cursor);
    }
}

static void read_entries(struct cursor *cursor, const struct header *header, entry_vector *entries)
{
    struct {
        uint64_t content, form;
    } fields[UINT8_MAX];
    uint8_t field_count = cursor_u8(cursor);
    for (size_t i = 0; i < field_count; i++) {
        fields[i].content = cursor_uleb(cursor);
        fields[i].form = cursor_uleb(cursor);
    }
    uint64_t count = cursor_uleb(cursor);
    if (count > FILE_LIMIT || count > cursor_left(cursor))
        cursor_fail(cursor);
    while (entries->count < count && !cursor->failed) {
        struct entry entry = {0};
        for (size_t i = 0; i < field_count; i++) {
            struct span text = {0};
            uint64_t number = 0;
            read_form(cursor, header, fields[i].form, &text, &number);
            if (fields[i].content == DW_LNCT_path)
                entry.name = text;
            else if (fields[i].content == DW_LNCT_directory_index)
                entry.folder = number;
        }
        vector_push(entries, entry);
    }
}

/* Leaves `unit` at the program. */
static bool read_header(struct line_table *table, struct cursor *unit, struct header *header)
{
    header->version = cursor_u16(unit);
    if (header->version < 2 || header->version > 5)
        return false;
    if (header->version >= 5)
        cursor_skip(unit, 2); /* the sizes of an address and a segment */
    struct cursor cursor = cursor_sub(unit, cursor_uint(unit, header->offset_size));
    header->instruction_size = cursor_u8(&cursor);
    if (header->version >= 4)
        cursor_skip(&cursor, 1); /* operations in an instruction */
    cursor_skip(&cursor, 1);     /* whether rows start as statements */
    header->line_base = (int)(cursor_u8(&cursor) ^ 0x80) - 0x80;
    header->line_range = cursor_u8(&cursor);
    header->opcode_base = cursor_u8(&cursor);
    header->operand_counts = cursor_bytes(&cursor, (uint64_t)header->opcode_base - 1);
    if (header->version >= 5) {
        read_entries(&cursor, header, &table->folders);
        read_entries(&cursor, header, &table->files);
    } else {
        read_old_entries(&cursor, false, &table->folders);
        read_old_entries(&cursor, true, &table->files);
    }
    return !cursor.failed && header->line_range;
}

struct machine {
    struct row row;
    uint32_t first_row; /* of the sequence under way */
};

static void add_row(struct line_table *table, const struct machine *machine)
{
    if (table->rows.count > machine->first_row) {
        struct row *last = &vector_last(&table->rows);
        /* Of several rows for an address, the last describes the instruction. */
        if (last->address == machine->row.address)
            table->rows.count--;
        else if (last->file == machine->row.file && last->line == machine->row.line)
            return;
    }
    vector_push(&table->rows, machine->row);
}

static void end_sequence(struct line_table *table, const struct header *header,
                         struct machine *machine)
{
    struct sequence sequence = {machine->first_row, (uint32_t)table->rows.count};
    uint64_t start =
        sequence.first_row < sequence.end_row ? table->rows.items[sequence.first_row].address : 0;
    if (dwarf_address_is_live(header->binary, start)) {
        range_index_add(&table->index, start, machine->row.address,
                        (uint32_t)table->sequences.count);
        vector_push(&table->sequences, sequence);
    } else {
        table->rows.count = sequence.first_row;
    }
    *machine = (struct machine){{.file = 1, .line = 1}, (uint32_t)table->rows.count};
}

static void run_extended_opcode(struct line_table *table, const struct header *header,
                                struct cursor *program, struct machine *machine)
{
    struct cursor operation = cursor_sub(program, cursor_uleb(program));
    uint8_t opcode = cursor_u8(&operation);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(table, header, machine);
    else if (opcode == DW_LNE_set_address)
        machine->row.address = cursor_uint(&operation, cursor_left(&operation));
}

static void run_program(struct line_table *table, const struct header *header,
                        struct cursor *program)
{
    struct machine machine = {{.file = 1, .line = 1}};
    struct row *row = &machine.row;
    uint64_t step = header->instruction_size;
    while (cursor_left(program) && table->rows.count < ROW_LIMIT) {
        uint8_t opcode = cursor_u8(program);
        if (opcode >= header->opcode_base) {
            unsigned special = opcode - header->opcode_base;
            row->address += special / header->line_range * step;
            row->line += (uint32_t)header->line_base + special % header->line_range;
            add_row(table, &machine);
            continue;
        }
        switch (opcode) {
        case 0:
            run_extended_opcode(table, header, program, &machine);
            break;
        case DW_LNS_copy:
            add_row(table, &machine);
            break;
        case DW_LNS_advance_pc:
            row->address += cursor_uleb(program) * step;
            break;
        case DW_LNS_advance_line:
            row->line += (uint32_t)cursor_sleb(program);
            break;
        case DW_LNS_set_file:
            row->file = (uint32_t)cursor_uleb(program);
            break;
        case DW_LNS_const_add_pc:
            row->address += (255U - header->opcode_base) / header->line_range * step;
            break;
        case DW_LNS_fixed_advance_pc:
            row->address += cursor_u16(program);
            break;
        default:
            for (uint8_t left = (uint8_t)header->operand_counts.data[opcode - 1]; left; left--)
                cursor_uleb(program);
        }
    }
}

struct line_table *line_table_create(struct binary *binary, uint64_t offset, struct span folder)
{
    struct line_table *table = xcalloc(1, sizeof(*table));
    table->compilation_folder = folder;
    struct header header = {
        .binary = binary,
        .strings = binary_section(binary, ".debug_str").bytes,
        .line_strings = binary_section(binary, ".debug_line_str").bytes,
    };
    struct cursor section = cursor_at(binary_section(binary, ".debug_line").bytes, offset);
    struct cursor unit = dwarf_next_contribution(&section, &header.offset_size);
    if (read_header(table, &unit, &header))
        run_program(table, &header, &unit);
    else
        table->files.count = 0;
    range_index_sort(&table->index);
    return table;
}

void line_table_destroy(struct line_table *table)
{
    if (!table)
        return;
    vector_deinit(&table->folders);
    vector_deinit(&table->files);
    vector_deinit(&table->rows);
    vector_deinit(&table->sequences);
    range_index_deinit(&table->index);
    free(table);
}

bool line_table_find(const struct line_table *table, uint64_t address, uint32_t *file,
                     uint32_t *line)
{
    const struct range *range = range_index_find(&table->index, address);
    if (!range)
        return false;
    struct sequence sequence = table->sequences.items[range->value];
    const struct row *rows = &table->rows.items[sequence.first_row];
    size_t after =
        COUNT_LEADING(i, sequence.end_row - sequence.first_row, rows[i].address <= address);
    const struct row *row = &rows[after ? after - 1 : 0];
    *file = row->file;
    *line = row->line;
    return true;
}

/* An absolute part replaces what came before it. */
static void join_path(struct strbuf *path, struct span part)
{
    if (span_starts_with(part, "/"))
        strbuf_set_length(path, 0);
    while (span_starts_with(part, "./"))
        part = (struct span){part.data + 2, part.length - 2};
    if (!part.length || span_is(part, "."))
        return;
    if (path->length && !span_ends_with(strbuf_span(path), "/"))
        strbuf_add_char(path, '/');
    strbuf_add_span(path, part);
}

const char *line_table_path(struct line_table *table, uint64_t file, struct interner *strings)
{
    struct entry *entry = file < table->files.count ? &table->files.items[file] : NULL;
    if (!entry || !entry->name.length)
        return NULL;
    if (entry->path)
        return entry->path;

    struct span folder = {0};
    if (entry->folder < table->folders.count)
        folder = table->folders.items[entry->folder].name;
    CLEANUP(strbuf_deinit) struct strbuf path = {0};
    /* In DWARF 5, folder 0 is the compilation folder itself, and that may be relative. */
    if (entry->folder || !folder.length)
        join_path(&path, table->compilation_folder);
    join_path(&path, folder);
    join_path(&path, entry->name);
    entry->path = name_keep(strings, strbuf_span(&path));
    return entry->path;
}
