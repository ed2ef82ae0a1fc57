#include "formats/json_members.h"

void json_locate(struct json_reader *json, const struct json_member *members, size_t count)
{
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key); json_skip(json)) {
        for (size_t i = 0; i < count; i++) {
            if (span_is(key, members[i].key) && json_peek(json) != JSON_TYPE_NULL)
                *members[i].position = json_position(json);
        }
    }
}

struct json_reader *json_at(struct json_reader *json, size_t position)
{
    json_seek(json, position);
    return json;
}

struct json_reader *json_need(struct json_reader *json, size_t position, const char *key)
{
    if (!position)
        json_fail(json, "\"%s\" is missing", key);
    return json_at(json, position);
}

size_t json_probe(struct span text, size_t object, const char *key)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {text};
    if (!object || !json_find_member(json_at(&json, object), key) || json_take_null(&json))
        return 0;
    return json_position(&json);
}

struct span json_string_at(struct json_reader *json, size_t position)
{
    return position ? json_read_string(json_at(json, position)) : span_of("");
}

uint32_t json_line_at(struct json_reader *json, size_t position)
{
    if (!position || json_peek(json_at(json, position)) != JSON_TYPE_NUMBER)
        return 0;
    double line = json_read_double(json);
    return line >= 1 && line <= UINT32_MAX ? (uint32_t)line : 0;
}
