#include "runtimes/hotspot/encoding.h"

#include "profile/java_name.h"

enum {
    FIRST_CONTINUING_BYTE = 192,
    LONG_LINE_ENTRY = 0xff,
};

uint32_t jvm_read_number(struct cursor *cursor, unsigned release)
{
    uint32_t least = release >= 20;
    uint32_t sum = 0;
    for (unsigned i = 0; i < 5; i++) {
        uint32_t byte = cursor_u8(cursor);
        if (byte < least)
            cursor_fail(cursor);
        sum += (byte - least) << (6 * i);
        if (byte < FIRST_CONTINUING_BYTE)
            break;
    }
    return cursor->failed ? 0 : sum;
}

/* In two's complement. */
static uint32_t read_signed(struct cursor *cursor, unsigned release)
{
    uint32_t number = jvm_read_number(cursor, release);
    return number >> 1 ^ -(number & 1);
}

static int compare_entries(const void *a, const void *b)
{
    const struct line_entry *first = a;
    const struct line_entry *second = b;
    int order = COMPARE(first->position, second->position);
    return order ? order : COMPARE(first->line, second->line);
}

void jvm_read_lines(struct span table, unsigned release, struct function_draft *draft)
{
    CLEANUP(vector_deinit) VECTOR(struct line_entry) entries = {0};
    struct cursor cursor = cursor_of(table);
    struct line_entry entry = {0};
    for (uint8_t byte; (byte = cursor_u8(&cursor));) {
        entry.position += byte == LONG_LINE_ENTRY ? read_signed(&cursor, release) : byte >> 3;
        entry.line += byte == LONG_LINE_ENTRY ? read_signed(&cursor, release) : byte & 7;
        /* A class file has 16 bits for each. */
        if ((entry.position | entry.line) > UINT16_MAX)
            cursor_fail(&cursor);
        vector_push(&entries, entry);
    }
    if (cursor.failed || !entries.count)
        return;
    vector_sort(&entries, compare_entries);
    draft->start_line = entries.items[0].line;
    vector_for_each(sorted, &entries)
        function_draft_add_line(draft, sorted->position, sorted->line);
}

/* The JVM writes a character beyond 16 bits as two surrogates, of three bytes each. */
static bool add_surrogates(struct cursor *text, struct strbuf *out)
{
    struct cursor ahead = *text;
    uint8_t pair[6];
    cursor_read(&ahead, pair, sizeof(pair));
    if (pair[0] != 0xed || pair[1] >> 4 != 0xa || pair[3] != 0xed || pair[4] >> 4 != 0xb)
        return false;
    uint32_t code = 0x10000 + ((pair[1] & 15U) << 16 | (pair[2] & 63U) << 10 |
                               (pair[4] & 15U) << 6 | (pair[5] & 63U));
    strbuf_add_char(out, (char)(0xf0 | code >> 18));
    for (int shift = 12; shift >= 0; shift -= 6)
        strbuf_add_char(out, (char)(0x80 | (code >> shift & 63)));
    *text = ahead;
    return true;
}

static void add_symbol(struct strbuf *out, struct span symbol, char slash)
{
    for (struct cursor text = cursor_of(symbol); cursor_left(&text);) {
        if (UNLIKELY(*text.at == 0xed) && add_surrogates(&text, out))
            continue;
        char byte = (char)cursor_u8(&text);
        strbuf_add_char(out, (char)(byte == '/' ? slash : byte));
    }
}

/* No symbol has a zero byte, and the rest are barred from names by the class file's format. */
static bool is_name(struct span symbol)
{
    for (size_t i = 0; i < symbol.length; i++)
        if (strchr(".;[", symbol.data[i]))
            return false;
    return symbol.length;
}

void jvm_spell(struct span class, struct span method, struct span file,
               struct function_draft *draft)
{
    if (!is_name(class) || !is_name(method))
        return;
    class = java_stable_class(class);
    add_symbol(&draft->name, class, '.');
    strbuf_add_char(&draft->name, '.');
    add_symbol(&draft->name, method, '/');
    if (!file.length)
        return;
    const char *slash = memrchr(class.data, '/', class.length);
    if (slash && !memchr(file.data, '/', file.length))
        add_symbol(&draft->file, (struct span){class.data, (size_t)(slash + 1 - class.data)}, '/');
    add_symbol(&draft->file, file, '/');
}
