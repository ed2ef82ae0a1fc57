/* Makes names and tables of lines of what the walker copied. */
#include "base/cursor.h"
#include "base/text.h"
#include "capture/walker.h"
#include "runtimes/python/python.h"

/* Characters are all one, two or four bytes wide. */
static void add_string(struct strbuf *out, struct span part)
{
    struct cursor cursor = cursor_of(part);
    uint64_t width = cursor_u64(&cursor);
    if (width != 1 && width != 2 && width != 4)
        return;
    while (cursor_left(&cursor) >= width && out->length <= FUNCTION_MAX_TEXT) {
        uint32_t character = 0;
        cursor_read(&cursor, &character, width);
        /* This is how Python keeps the bytes of a path that are not UTF-8. */
        if (character >= 0xdc80 && character <= 0xdcff)
            strbuf_add_char(out, (char)character);
        else
            utf8_add(out, character > 0x10ffff || character >> 11 == 0xd800 >> 11
                              ? REPLACEMENT_CHARACTER
                              : character);
    }
}

struct lines {
    struct cursor cursor;
    struct function_draft *draft;
    uint32_t position;
    uint32_t line; /* wraps, if the table is damaged */
};

static void add_range(struct lines *lines, uint32_t size, bool has_line)
{
    if (size && !lines->cursor.failed)
        function_draft_add_line(lines->draft, lines->position,
                                has_line && lines->line <= INT32_MAX ? lines->line : 0);
    lines->position += size;
}

/* 3.9: the size of the range so far, and then the change of line for the next. */
static void read_lnotab(struct lines *lines)
{
    while (cursor_left(&lines->cursor) >= 2) {
        add_range(lines, cursor_u8(&lines->cursor), true);
        lines->line += (uint32_t)(int8_t)cursor_u8(&lines->cursor);
    }
}

/* 3.10: the size of a range, and its change of line. */
static void read_pairs(struct lines *lines)
{
    while (cursor_left(&lines->cursor) >= 2) {
        uint32_t size = cursor_u8(&lines->cursor);
        int change = (int)(int8_t)cursor_u8(&lines->cursor);
        lines->line += change == INT8_MIN ? 0 : (uint32_t)change;
        add_range(lines, size, change != INT8_MIN);
    }
}

/* Six bits a byte, the lowest first, with the sign in the lowest of all. */
static uint32_t read_change(struct cursor *cursor)
{
    uint32_t value = 0;
    for (unsigned shift = 0, byte = 64; byte & 64 && shift < 32; shift += 6) {
        byte = cursor_u8(cursor);
        value |= (byte & 63) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: only the first byte of an entry has its top bit set. Columns follow, which we skip. */
static void read_locations(struct lines *lines)
{
    enum {
        SAME_LINE = 10, /* and the two after it go one and two lines on */
        NO_COLUMNS = 13,
        LONG_FORM = 14,
        NO_LOCATION = 15,
    };
    while (cursor_left(&lines->cursor)) {
        unsigned first = cursor_u8(&lines->cursor);
        unsigned form = first >> 3 & 15;
        if (!(first & 128))
            continue;
        if (form == NO_COLUMNS || form == LONG_FORM)
            lines->line += read_change(&lines->cursor);
        else if (form > SAME_LINE && form != NO_LOCATION)
            lines->line += form - SAME_LINE;
        add_range(lines, 2 * ((first & 7) + 1), form != NO_LOCATION);
    }
}

void python_describe(unsigned minor, const struct description *description,
                     struct function_draft *draft)
{
    const struct span *parts = description->parts;
    if (parts[PYTHON_NAME].length <= sizeof(uint64_t))
        return;
    add_string(&draft->name, parts[PYTHON_CLASS]);
    if (draft->name.length)
        strbuf_add_char(&draft->name, '.');
    add_string(&draft->name, parts[PYTHON_NAME]);
    add_string(&draft->file, parts[PYTHON_FILE]);
    struct cursor first_line = cursor_of(parts[PYTHON_FIRST_LINE]);
    draft->start_line = cursor_u32(&first_line);

    struct span table = parts[PYTHON_LINES];
    struct lines lines = {cursor_of(table), draft, 0, draft->start_line};
    if (minor <= 9)
        read_lnotab(&lines);
    else if (minor == 10)
        read_pairs(&lines);
    else
        read_locations(&lines);
    /* Only 3.9's last range has no size, and a table that fills the limit may have been cut. */
    bool is_open = minor <= 9 && table.length < WALKER_MAX_COPY && !description->is_partial;
    add_range(&lines, is_open ? 1 : 0, true);
    if (!is_open)
        function_draft_add_line(draft, lines.position, 0);
}
