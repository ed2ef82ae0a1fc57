#include "base/pb_json.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "base/encoding.h"

#define MAX_NESTING 32
#define HEX_ID_DIGITS 16 /* or a multiple of it, which the base64 of no id is */

static bool is_camel_case_of(struct span key, const char *name)
{
    size_t i = 0;
    for (; *name && i < key.length; name++, i++) {
        int expected = *name == '_' ? toupper(*++name) : *name;
        if (key.data[i] != expected)
            return false;
    }
    return !*name && i == key.length;
}

const struct pb_member *pb_find_member(const struct pb_member *message, struct span key)
{
    for (; message->name; message++) {
        if (is_camel_case_of(key, message->name) || span_is(key, message->name))
            return message;
    }
    return NULL;
}

/* A number or a string, signed or not. */
static uint64_t read_integer(struct json_reader *json)
{
    bool is_string = json_peek(json) == JSON_TYPE_STRING;
    size_t position = json_position(json);
    struct span text = is_string ? json_read_string(json) : json_read_number(json);
    char digits[sizeof("-18446744073709551615")] = "";
    if (text.length && text.length < sizeof(digits))
        memcpy(digits, text.data, text.length);
    char *end;
    errno = 0;
    uint64_t value =
        *digits == '-' ? (uint64_t)strtoll(digits, &end, 10) : strtoull(digits, &end, 10);
    if (!errno && end != digits && !*end)
        return value;
    json_seek(json, position);
    if (is_string)
        json_fail(json, "expected a whole number of 64 bits");
    return (uint64_t)json_read_int(json); /* such as 1e3 */
}

static uint64_t read_enum(struct json_reader *json, const struct pb_member *values)
{
    if (json_peek(json) != JSON_TYPE_STRING)
        return read_integer(json);
    const struct pb_member *value = pb_find_member(values, json_read_string(json));
    if (!value)
        json_fail(json, "expected a value such as %s", values->name);
    return value ? value->number : 0;
}

static uint64_t read_double_bits(struct json_reader *json)
{
    double number;
    if (json_peek(json) == JSON_TYPE_STRING) { /* such as "NaN" */
        struct span text = json_read_string(json);
        CLEANUP(freep) char *copy = xmemdup(text.data, text.length);
        number = strtod(copy, NULL);
    } else {
        number = json_read_double(json);
    }
    uint64_t bits;
    memcpy(&bits, &number, sizeof(bits));
    return bits;
}

static void convert_bytes(struct json_reader *json, bool may_be_hex, struct strbuf *out)
{
    struct span text = json_read_string(json);
    bool is_hex = may_be_hex && text.length % HEX_ID_DIGITS == 0;
    if (!(is_hex ? hex_decode(text, out) : base64_decode(text, out)))
        json_fail(json, "expected %s", is_hex ? "hex digits" : "base64");
}

static void convert_scalar(struct json_reader *json, const struct pb_member *member,
                           struct strbuf *out)
{
    enum pb_encoding encoding = member->encoding;
    if (encoding == AS_REFUSED) {
        json_fail(json, "%s", member->message->name);
    } else if (encoding == AS_ENUM) {
        pb_add_number(out, member->number, read_enum(json, member->message));
    } else if (encoding == AS_STRING) {
        pb_add_bytes(out, member->number, json_read_string(json));
    } else if (encoding == AS_BOOL || encoding == AS_VARINT) {
        pb_add_varint(out, PB_TAG(member->number, PB_VARINT));
        pb_add_varint(out, encoding == AS_BOOL ? json_read_bool(json) : read_integer(json));
    } else if (encoding == AS_DOUBLE || encoding == AS_FIXED64) {
        pb_add_fixed64(out, member->number,
                       encoding == AS_DOUBLE ? read_double_bits(json) : read_integer(json));
    } else {
        size_t start = pb_begin(out, member->number);
        if (encoding == AS_PACKED)
            pb_add_varint(out, read_integer(json));
        else
            convert_bytes(json, encoding == AS_ID, out);
        pb_end(out, start);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_NESTING deep */
static void convert_message(struct json_reader *json, const struct pb_member *message, int depth,
                            struct strbuf *out)
{
    if (depth > MAX_NESTING)
        json_fail(json, "values are nested more than %d deep", MAX_NESTING);
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key);) {
        const struct pb_member *member = pb_find_member(message, key);
        if (!member || json_peek(json) == JSON_TYPE_NULL) {
            json_skip(json);
            continue;
        }
        bool is_list = json_peek(json) == JSON_TYPE_ARRAY;
        if (is_list)
            json_enter_array(json);
        for (bool is_first = true; is_list ? json_next_item(json) : is_first; is_first = false) {
            if (member->encoding != AS_MESSAGE) {
                convert_scalar(json, member, out);
                continue;
            }
            size_t start = pb_begin(out, member->number);
            convert_message(json, member->message, depth + 1, out);
            pb_end(out, start);
        }
    }
}

void pb_from_json(struct json_reader *json, const struct pb_member *message, struct strbuf *out)
{
    convert_message(json, message, 0, out);
}

static void begin_member(struct json_writer *json, const struct pb_member *member)
{
    CLEANUP(strbuf_deinit) struct strbuf key = {0};
    for (const char *at = member->name; *at; at++)
        strbuf_add_char(&key, (char)(*at == '_' ? toupper(*++at) : *at));
    json_key_span(json, strbuf_span(&key));
    if (member->is_list)
        json_begin_array(json);
}

/* As a string, since not every reader's numbers hold 64 bits. */
static void write_integer(struct json_writer *json, uint64_t value)
{
    char text[sizeof("-9223372036854775808")];
    snprintf(text, sizeof(text), "%" PRId64, (int64_t)value);
    json_add_text(json, text);
}

static void write_double(struct json_writer *json, uint64_t bits)
{
    double number;
    memcpy(&number, &bits, sizeof(number));
    CLEANUP(freep) char *text = xasprintf("%.17g", number);
    json_add_raw(json, span_of(text));
}

static void write_scalar(struct json_writer *json, enum pb_encoding encoding, struct pb_field field)
{
    if (encoding == AS_STRING) {
        json_add_string(json, cursor_bytes(&field.body, cursor_left(&field.body)));
    } else if (encoding == AS_BOOL) {
        json_add_bool(json, field.value);
    } else if (encoding == AS_DOUBLE) {
        write_double(json, field.value);
    } else if ((field.tag & 7) != PB_BYTES) {
        write_integer(json, field.value);
    } else {
        while (cursor_left(&field.body))
            write_integer(json, cursor_uleb(&field.body));
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tables */
void pb_to_json(struct cursor bytes, const struct pb_member *message, struct json_writer *json)
{
    json_begin_object(json);
    for (const struct pb_member *member = message; member->name; member++) {
        size_t found = 0;
        struct cursor rest = bytes;
        for (struct pb_field field; pb_next(&rest, &field);) {
            if (field.tag >> 3 != member->number)
                continue;
            if (!found++)
                begin_member(json, member);
            if (member->encoding == AS_MESSAGE)
                pb_to_json(field.body, member->message, json);
            else
                write_scalar(json, member->encoding, field);
        }
        if (found && member->is_list)
            json_end_array(json);
    }
    json_end_object(json);
}
