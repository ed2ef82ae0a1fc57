/*
 * Writes compact JSON: `struct json_writer json = {&buffer};`. It places the commas; the caller
 * matches the brackets, and gives a key before each value in an object.
 *
 * Strings come out as valid UTF-8 whatever their bytes, with every control character and `<`, `>`
 * and `&` escaped, so the result is safe on a terminal and inside an HTML script element.
 */
#pragma once

#include "base/strbuf.h"

struct json_writer {
    struct strbuf *out;
    bool needs_comma;
};

void json_begin_object(struct json_writer *json);
void json_end_object(struct json_writer *json);
void json_begin_array(struct json_writer *json);
void json_end_array(struct json_writer *json);

/* Returns `json`, so that a member is one line: `json_add_int(json_key(json, "total"), 7)`. */
struct json_writer *json_key(struct json_writer *json, const char *key);
struct json_writer *json_key_span(struct json_writer *json, struct span key);

void json_add_string(struct json_writer *json, struct span text);
void json_add_text(struct json_writer *json, const char *text);
void json_add_int(struct json_writer *json, int64_t value);
void json_add_bool(struct json_writer *json, bool value);
/* A value that is JSON already. */
void json_add_raw(struct json_writer *json, struct span value);
