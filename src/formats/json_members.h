/* For JSON formats whose objects refer to one another, and so cannot be read in the file's order.
 */
#pragma once

#include "base/json_reader.h"

struct json_member {
    const char *key;
    size_t *position; /* left alone if the member is missing or null */
};

/*
 * Passes over an object, and notes where the wanted members' values are. Those before and at a
 * fault are still noted, which lets a damaged file be recognised.
 */
void json_locate(struct json_reader *json, const struct json_member *members, size_t count);

/* JSON_LOCATE(json, {"frames", &frames}, {"raw", &raw}) */
#define JSON_LOCATE(json, ...)                               \
    do {                                                     \
        const struct json_member located_[] = {__VA_ARGS__}; \
        json_locate(json, located_, ARRAY_SIZE(located_));   \
    } while (0)

/* Seeks and returns `json`, so that a read is one line: `json_read_int(json_at(json, line))`. */
struct json_reader *json_at(struct json_reader *json, size_t position);
/* The same for a member that must be there: a position of 0 is a fault. */
struct json_reader *json_need(struct json_reader *json, size_t position, const char *key);
/* The position of a member of the value at `object`, or 0. It minds no fault, and makes none. */
size_t json_probe(struct span text, size_t object, const char *key);

/* A member that may be missing, which gives the empty string. */
struct span json_string_at(struct json_reader *json, size_t position);
/* A line number, or 0 for the things that stand for none: null, -1 and the like. */
uint32_t json_line_at(struct json_reader *json, size_t position);
