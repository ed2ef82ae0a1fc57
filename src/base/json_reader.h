/*
 * Reads JSON in place, a value at a time, building no tree.
 *
 *     struct span key;
 *     for (json_enter_object(json); json_next_member(json, &key);) {
 *         if (span_is(key, "samples"))
 *             for (json_enter_array(json); json_next_item(json);)
 *                 use(json_read_int(json));
 *         else
 *             json_skip(json);
 *     }
 *     TRY(json_check(json));
 *
 * Exactly one value must be read or skipped for each member or item. As with a cursor, failure is
 * sticky: after the first fault every read gives zero, every loop ends, and json_check says what
 * and where it was. Members come in any order, so to read a value later, keep json_position and
 * return with json_seek.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

/* Of a value that json_skip passes over. A caller that descends by itself sets its own limit. */
#define JSON_MAX_DEPTH 2100000

enum json_type {
    JSON_TYPE_NONE, /* the end of the text, or a fault */
    JSON_TYPE_NULL,
    JSON_TYPE_BOOL,
    JSON_TYPE_NUMBER,
    JSON_TYPE_STRING,
    JSON_TYPE_ARRAY,
    JSON_TYPE_OBJECT,
};

/* Set `text`, and leave the rest zero. */
struct json_reader {
    struct span text;
    size_t at;
    bool is_first;       /* nothing has been read in the array or object that was just entered */
    struct error *fault; /* the first */
    struct strbuf key, string, nesting;
};

void json_reader_deinit(struct json_reader *json);

/* Of the next value. */
enum json_type json_peek(struct json_reader *json);

void json_enter_object(struct json_reader *json);
/* False after the last member, having left the object. `key` is valid until the next key is read.
 */
bool json_next_member(struct json_reader *json, struct span *key);
void json_enter_array(struct json_reader *json);
bool json_next_item(struct json_reader *json);
/*
 * Enters an object, and skips to the value of `key`. False if there is none, or if it is not an
 * object; neither is a fault.
 */
bool json_find_member(struct json_reader *json, const char *key);

/*
 * Valid until the next string value is read. Bytes that are not UTF-8 are kept, and half a
 * surrogate pair becomes U+FFFD.
 */
struct span json_read_string(struct json_reader *json);
/* Exact for all 64 bits. It may be spelt 1e3 or 2.0, but must be whole and in range. */
int64_t json_read_int(struct json_reader *json);
/* Always finite. */
double json_read_double(struct json_reader *json);
/* The number times 10 to the `decimals`, rounded, and exact where a double would not be. */
int64_t json_read_scaled(struct json_reader *json, int decimals);
/* The number as it is spelt. */
struct span json_read_number(struct json_reader *json);
bool json_read_bool(struct json_reader *json);
/* Takes the next value only if it is null. */
bool json_take_null(struct json_reader *json);
void json_skip(struct json_reader *json);

/* Where the next value begins; never 0 inside an array or object, so 0 can mean "not seen". */
size_t json_position(struct json_reader *json);
/* To a value's position; or to `json->at` as it was just after a value, to go on from there. */
void json_seek(struct json_reader *json, size_t position);
/* Whether only blanks are left. */
bool json_at_end(struct json_reader *json);

/* A fault that only the caller can see, at the present place. */
PRINTF_LIKE(2, 3) void json_fail(struct json_reader *json, const char *format, ...);
/* NULL, or an error "line L, byte B: CAUSE". */
MUST_USE struct error *json_check(const struct json_reader *json);
/* The same, but text after the value that was read last is a fault too. */
MUST_USE struct error *json_finish(struct json_reader *json);
