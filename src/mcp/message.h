/* JSON-RPC messages: telling well-formed ones, taking them apart, and writing replies. */
#pragma once

#include "base/json_reader.h"
#include "base/json_writer.h"

#define MESSAGE_MAX_SIZE MiB(1)
#define MESSAGE_MAX_DEPTH 64

enum message_code {
    CODE_PARSE_ERROR = -32700,
    CODE_INVALID_REQUEST = -32600,
    CODE_UNKNOWN_METHOD = -32601,
    CODE_INVALID_PARAMS = -32602,
    CODE_HEADER_MISMATCH = -32020,
    CODE_UNSUPPORTED_VERSION = -32022,
};

/* `{0}` is an empty one. Its spans are JSON values as they were spelt, and empty if absent. */
struct message {
    struct span id;
    struct span params;
    struct strbuf method;
    bool is_response;
};

void message_deinit(struct message *message);

/*
 * Whether it is one JSON value in UTF-8. This is stricter than the JSON reader, since parts of a
 * message are sent on as they were spelt. All that follows takes only text that has passed.
 */
MUST_USE struct error *message_check_syntax(struct span text);
/* A failure still sets the id, if there is a valid one. */
MUST_USE struct error *message_read(struct span text, struct message *message);

/* JSON_TYPE_NONE for an empty one. */
enum json_type value_type(struct span value);
/* The last member of that name; empty if there is none, or if `object` is not one. */
struct span value_member(struct span object, const char *name);
/* Appends its text; false if it is not a string. */
bool value_read_string(struct span value, struct strbuf *text);
/* The reader's next value, which it passes over. */
struct span value_take(struct json_reader *json);

/* Opens a message's object, for the caller to fill and end. An empty id is left out. */
void message_begin(struct json_writer *json, struct span id);
