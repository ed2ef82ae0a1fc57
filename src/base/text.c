#include "base/text.h"

#include <ctype.h>

uint32_t utf8_next(struct span *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text->data;
    uint32_t character = bytes[0];
    size_t length = 1;
    if (character >= 0x80) {
        length = character >= 0xf0 ? 4 : character >= 0xe0 ? 3 : 2;
        bool valid = character >= 0xc2 && character <= 0xf4 && length <= text->length;
        character &= 0x7fU >> length;
        for (size_t i = 1; valid && i < length; i++) {
            valid = (bytes[i] & 0xc0) == 0x80;
            character = character << 6 | (bytes[i] & 0x3f);
        }
        if (!valid || character < smallest[length] || character > 0x10ffff ||
            (character >= 0xd800 && character <= 0xdfff)) {
            character = REPLACEMENT_CHARACTER;
            length = 1;
        }
    }
    *text = (struct span){text->data + length, text->length - length};
    return character;
}

void utf8_add(struct strbuf *out, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    strbuf_add_char(out, (char)(leads[following] | character >> (6 * following)));
    while (following--)
        strbuf_add_char(out, (char)(0x80 | (character >> (6 * following) & 0x3f)));
}

void utf8_add_repaired(struct strbuf *out, struct span text)
{
    while (text.length)
        utf8_add(out, utf8_next(&text));
}

bool character_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

void text_add_printable(struct strbuf *out, struct span text)
{
    while (text.length) {
        uint32_t character = utf8_next(&text);
        if (character_is_control(character))
            strbuf_printf(out, character < 0x100 ? "\\x%02x" : "\\u%04x", character);
        else
            utf8_add(out, character);
    }
}

static bool is_plain_in_shell(struct span word)
{
    for (size_t i = 0; i < word.length; i++) {
        char byte = word.data[i];
        if (!isalnum((unsigned char)byte) && !(byte && strchr("%+,-./:@_", byte)) &&
            !(i && byte == '='))
            return false;
    }
    return word.length;
}

void text_add_shell_word(struct strbuf *out, struct span word)
{
    if (is_plain_in_shell(word)) {
        strbuf_add_span(out, word);
        return;
    }
    strbuf_add_char(out, '\'');
    while (word.length) {
        const char *start = word.data;
        uint32_t character = utf8_next(&word);
        if (character == '\'') {
            strbuf_add_text(out, "'\\''");
        } else if (character_is_control(character) || character == REPLACEMENT_CHARACTER) {
            strbuf_add_text(out, "'$'");
            for (; start < word.data; start++)
                strbuf_printf(out, "\\x%02x", (uint8_t)*start);
            strbuf_add_text(out, "''");
        } else {
            strbuf_add(out, start, (size_t)(word.data - start));
        }
    }
    strbuf_add_char(out, '\'');
}

struct span text_trim(struct span text)
{
    while (text.length && isspace((unsigned char)*text.data))
        text = (struct span){text.data + 1, text.length - 1};
    while (text.length && isspace((unsigned char)text.data[text.length - 1]))
        text.length--;
    return text;
}
