#include "base/json_writer.h"

#include <inttypes.h>

#include "base/text.h"

static void begin_value(struct json_writer *json)
{
    if (json->needs_comma)
        strbuf_add_char(json->out, ',');
    json->needs_comma = true;
}

static void open_bracket(struct json_writer *json, char bracket)
{
    begin_value(json);
    strbuf_add_char(json->out, bracket);
    json->needs_comma = false;
}

static void close_bracket(struct json_writer *json, char bracket)
{
    strbuf_add_char(json->out, bracket);
    json->needs_comma = true;
}

void json_begin_object(struct json_writer *json)
{
    open_bracket(json, '{');
}

void json_end_object(struct json_writer *json)
{
    close_bracket(json, '}');
}

void json_begin_array(struct json_writer *json)
{
    open_bracket(json, '[');
}

void json_end_array(struct json_writer *json)
{
    close_bracket(json, ']');
}

struct json_writer *json_key_span(struct json_writer *json, struct span key)
{
    json_add_string(json, key);
    strbuf_add_char(json->out, ':');
    json->needs_comma = false;
    return json;
}

struct json_writer *json_key(struct json_writer *json, const char *key)
{
    return json_key_span(json, span_of(key));
}

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '<' &&
           byte != '>' && byte != '&';
}

static void add_character(struct strbuf *out, uint32_t character)
{
    if (character == '"' || character == '\\')
        strbuf_printf(out, "\\%c", (char)character);
    else if (character < 0x80 || character_is_control(character))
        strbuf_printf(out, "\\u%04x", character);
    else
        utf8_add(out, character);
}

void json_add_string(struct json_writer *json, struct span text)
{
    begin_value(json);
    strbuf_add_char(json->out, '"');
    while (text.length) {
        size_t plain = 0;
        while (plain < text.length && is_plain(text.data[plain]))
            plain++;
        strbuf_add(json->out, text.data, plain);
        text = (struct span){text.data + plain, text.length - plain};
        if (text.length)
            add_character(json->out, utf8_next(&text));
    }
    strbuf_add_char(json->out, '"');
}

void json_add_text(struct json_writer *json, const char *text)
{
    json_add_string(json, span_of(text));
}

void json_add_int(struct json_writer *json, int64_t value)
{
    begin_value(json);
    strbuf_printf(json->out, "%" PRId64, value);
}

void json_add_bool(struct json_writer *json, bool value)
{
    json_add_raw(json, span_of(value ? "true" : "false"));
}

void json_add_raw(struct json_writer *json, struct span value)
{
    begin_value(json);
    strbuf_add_span(json->out, value);
}
