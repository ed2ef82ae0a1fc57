#include "mcp/message.h"

#include <ctype.h>

#include "base/text.h"

void message_deinit(struct message *message)
{
    strbuf_deinit(&message->method);
}

enum json_type value_type(struct span value)
{
    return json_peek(&(struct json_reader){value});
}

struct span value_take(struct json_reader *json)
{
    size_t start = json_position(json);
    json_skip(json);
    return (struct span){json->text.data + start, json->at - start};
}

struct span value_member(struct span object, const char *name)
{
    struct span found = {0};
    if (value_type(object) != JSON_TYPE_OBJECT)
        return found;
    CLEANUP(json_reader_deinit) struct json_reader json = {object};
    struct span key;
    for (json_enter_object(&json); json_next_member(&json, &key);) {
        struct span value = value_take(&json);
        if (span_is(key, name))
            found = value;
    }
    return found;
}

bool value_read_string(struct span value, struct strbuf *text)
{
    if (value_type(value) != JSON_TYPE_STRING)
        return false;
    CLEANUP(json_reader_deinit) struct json_reader json = {value};
    strbuf_add_span(text, json_read_string(&json));
    return true;
}

/* Of the closing quote, in text that the reader took. */
static size_t string_end(struct span text, size_t start)
{
    size_t at = start + 1;
    while (text.data[at] != '"')
        at += text.data[at] == '\\' ? 2 : 1;
    return at;
}

static const char *fault_in_string(struct span rest)
{
    while (rest.length) {
        size_t before = rest.length;
        uint32_t character = utf8_next(&rest);
        if (character < ' ')
            return "a string has a control character that is not escaped";
        if (character == REPLACEMENT_CHARACTER && before - rest.length == 1)
            return "a string is not UTF-8";
    }
    return NULL;
}

static bool is_leading_zero(struct span text, size_t at)
{
    if (text.data[at] != '0' || at + 1 == text.length || !isdigit((uint8_t)text.data[at + 1]))
        return false;
    at -= at && text.data[at - 1] == '-';
    return !at || !strchr("0123456789.eE+", text.data[at - 1]);
}

struct error *message_check_syntax(struct span text)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {text};
    json_skip(&json);
    TRY(json_finish(&json));
    for (size_t at = 0; at < text.length; at++) {
        const char *fault = NULL;
        size_t start = at;
        if (text.data[at] == '"') {
            at = string_end(text, start);
            fault = fault_in_string((struct span){text.data + start, at - start});
        } else if (text.data[at] == 'N' || text.data[at] == 'I') {
            fault = "JSON has no NaN or Infinity";
        } else if (is_leading_zero(text, at)) {
            fault = "a number begins with a zero";
        }
        if (fault)
            return error_create(ERROR_INPUT, "byte %zu: %s", start, fault);
    }
    return NULL;
}

static bool is_too_deep(struct span text)
{
    int depth = 0;
    for (size_t at = 0; at < text.length && depth <= MESSAGE_MAX_DEPTH; at++) {
        char byte = text.data[at];
        if (byte == '"')
            at = string_end(text, at);
        depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
    }
    return depth > MESSAGE_MAX_DEPTH;
}

struct error *message_read(struct span text, struct message *message)
{
    if (value_type(text) != JSON_TYPE_OBJECT)
        return error_create(ERROR_INPUT, "a message must be a JSON object");
    struct span id = value_member(text, "id");
    if (value_type(id) == JSON_TYPE_STRING || value_type(id) == JSON_TYPE_NUMBER)
        message->id = id;
    if (is_too_deep(text))
        return error_create(ERROR_TOO_LARGE, "the message is nested more than the limit of %d deep",
                            MESSAGE_MAX_DEPTH);
    CLEANUP(strbuf_deinit) struct strbuf version = {0};
    if (!value_read_string(value_member(text, "jsonrpc"), &version) ||
        !span_is(strbuf_span(&version), "2.0"))
        return error_create(ERROR_INPUT, "\"jsonrpc\" must be \"2.0\"");

    struct span method = value_member(text, "method");
    message->is_response = !method.length && (value_member(text, "result").length ||
                                              value_member(text, "error").length);
    if (message->is_response)
        return NULL;
    if (id.length && !message->id.length)
        return error_create(ERROR_INPUT, "\"id\" must be a string or a number");
    if (!value_read_string(method, &message->method))
        return error_create(ERROR_INPUT, "\"method\" must be a string");
    message->params = value_member(text, "params");
    return NULL;
}

void message_begin(struct json_writer *json, struct span id)
{
    json_begin_object(json);
    json_add_text(json_key(json, "jsonrpc"), "2.0");
    if (id.length)
        json_add_raw(json_key(json, "id"), id);
}
