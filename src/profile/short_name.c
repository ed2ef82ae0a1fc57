#include "profile/short_name.h"

#include <inttypes.h>

#include "base/text.h"

#define HANDLE_DIGITS (HANDLE_LENGTH - 1)
#define KEPT_START 20
#define KEPT_END 44
#define ELLIPSIS "…"

/* FNV-1a, since hash.h has another seed in each process. */
uint32_t name_handle(struct span name)
{
    uint32_t hash = 0x811c9dc5;
    for (size_t i = 0; i < name.length; i++)
        hash = (hash ^ (uint8_t)name.data[i]) * 0x01000193;
    return hash;
}

bool name_read_handle(struct span text, uint32_t *handle)
{
    bool is_bracketed = span_ends_with(text, "]");
    size_t length = is_bracketed ? strlen("[@]") + HANDLE_DIGITS : strlen("@") + HANDLE_DIGITS;
    if (is_bracketed ? text.length < length : text.length != length)
        return false;
    struct span tail = {text.data + text.length - length, length};
    if (!span_starts_with(tail, is_bracketed ? "[@" : "@"))
        return false;
    char digits[HANDLE_DIGITS + 1] = "";
    memcpy(digits, tail.data + 1 + is_bracketed, HANDLE_DIGITS);
    if (strspn(digits, "0123456789abcdef") != HANDLE_DIGITS)
        return false;
    *handle = (uint32_t)strtoul(digits, NULL, 16);
    return true;
}

bool name_has_handle(struct span name, struct span text)
{
    uint32_t handle;
    return name_read_handle(text, &handle) && name_handle(name) == handle;
}

/*
 * Empties the brackets that follow a word, which hold arguments. Others hold a part of the name, as
 * in Rust's `<Cart as Price>::total`. Returns false if they do not balance, as in `operator<`.
 */
static bool add_without_arguments(struct strbuf *out, struct span name)
{
    size_t depth = 0;
    for (size_t i = 0; i < name.length; i++) {
        char byte = name.data[i];
        char before = i ? name.data[i - 1] : ' ';
        bool opens = byte == '<' || byte == '(';
        bool closes = (byte == '>' && before != '-') || byte == ')';
        if (!depth) {
            strbuf_add_char(out, byte);
            depth = opens && !strchr(" .:(<", before);
        } else if (closes && !--depth) {
            strbuf_add_text(out, before == '(' ? "" : ELLIPSIS);
            strbuf_add_char(out, byte);
        } else {
            depth += opens;
        }
    }
    return !depth;
}

/* The start of the character that has this byte. */
static size_t character_start(struct span text, size_t at)
{
    while (at && ((uint8_t)text.data[at] & 0xc0) == 0x80)
        at--;
    return at;
}

void name_add_short(struct strbuf *out, struct span name)
{
    if (name.length <= LONGEST_PLAIN_NAME) {
        strbuf_add_span(out, name);
        return;
    }
    CLEANUP(strbuf_deinit) struct strbuf bare = {0};
    CLEANUP(strbuf_deinit) struct strbuf valid = {0};
    utf8_add_repaired(&valid, add_without_arguments(&bare, name) ? strbuf_span(&bare) : name);
    struct span text = strbuf_span(&valid);
    if (text.length > KEPT_START + strlen(ELLIPSIS) + KEPT_END) {
        strbuf_add(out, text.data, character_start(text, KEPT_START));
        strbuf_add_text(out, ELLIPSIS);
        size_t cut = character_start(text, text.length - KEPT_END);
        text = (struct span){text.data + cut, text.length - cut};
    }
    strbuf_add_span(out, text);
    strbuf_printf(out, " [@%0*" PRIx32 "]", HANDLE_DIGITS, name_handle(name));
}
