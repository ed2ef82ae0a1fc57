#include "runtimes/dotnet/layout.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "base/json_reader.h"

enum {
    FIRST_MAJOR = 8,
    LAST_MAJOR = 10,
    MAX_OFFSET = 1 << 16,
};

static const struct {
    const char *type, *member;
    size_t place;
    uint32_t values[LAST_MAJOR - FIRST_MAJOR + 1];
} fields[] = {
#define FIELD(name, type, member, ...) \
    {type, member, offsetof(struct dotnet_layout, name), {__VA_ARGS__}},
#include "runtimes/dotnet/layout.def"
#undef FIELD
};

/* The algorithms that we follow, and their latest revisions that we know. */
static const struct {
    const char *name;
    int64_t latest;
} contracts[] = {{"ExecutionManager", 2}, {"RuntimeTypeSystem", 1}, {"CodeVersions", 1}};

/* From the first `text` in `bytes` on; failed if there is none. */
static struct cursor find_text(struct span bytes, const char *text)
{
    const char *found = bytes.length ? memmem(bytes.data, bytes.length, text, strlen(text)) : NULL;
    return cursor_at(bytes, found ? (size_t)(found - bytes.data) : bytes.length + 1);
}

static unsigned read_up_to_dot(struct cursor *text)
{
    unsigned number = 0;
    uint8_t byte = cursor_u8(text);
    do {
        if (byte < '0' || byte > '9' || number > 9999)
            cursor_fail(text);
        number = number * 10 + byte - '0';
    } while ((byte = cursor_u8(text)) != '.' && !text->failed);
    return number;
}

bool dotnet_find_version(struct span data, struct dotnet_version *version)
{
    /* The file version: 8.0.1525.16413 is release 8.0.15, built in 2025. */
    static const char mark[] = "@(#)Version ";
    struct cursor text = find_text(data, mark);
    cursor_skip(&text, strlen(mark));
    version->major = read_up_to_dot(&text);
    version->minor = read_up_to_dot(&text);
    version->patch = read_up_to_dot(&text) / 100;
    return !text.failed;
}

struct span dotnet_find_descriptor(struct span constants)
{
    /* By its text, since a single-file host has the descriptor but does not export it. */
    struct cursor text = find_text(constants, "{\"version\":0,\"baseline\":");
    return cursor_string(&text);
}

static void set_field(struct dotnet_layout *layout, size_t field, uint32_t value)
{
    memcpy((char *)layout + fields[field].place, &value, sizeof(value));
}

/* An offset stands alone, or first in an array. */
static uint32_t read_offset(struct json_reader *json)
{
    bool is_typed = json_peek(json) == JSON_TYPE_ARRAY;
    if (is_typed) {
        json_enter_array(json);
        json_next_item(json);
    }
    int64_t offset = json_read_int(json);
    while (is_typed && json_next_item(json))
        json_skip(json);
    if (offset < 0 || offset > MAX_OFFSET)
        json_fail(json, "%" PRId64 " is no offset", offset);
    return (uint32_t)offset;
}

static void read_type(struct json_reader *json, struct span type, struct dotnet_layout *layout)
{
    struct span member;
    for (json_enter_object(json); json_next_member(json, &member);) {
        size_t i = 0;
        while (i < ARRAY_SIZE(fields) &&
               !(span_is(type, fields[i].type) && span_is(member, fields[i].member)))
            i++;
        if (i < ARRAY_SIZE(fields))
            set_field(layout, i, read_offset(json));
        else
            json_skip(json);
    }
}

static void read_types(struct json_reader *json, struct dotnet_layout *layout)
{
    CLEANUP(strbuf_deinit) struct strbuf type = {0};
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key);) {
        strbuf_set_length(&type, 0);
        strbuf_add_span(&type, key);
        read_type(json, strbuf_span(&type), layout);
    }
}

static void check_contracts(struct json_reader *json)
{
    struct span name;
    for (json_enter_object(json); json_next_member(json, &name);) {
        size_t i = 0;
        while (i < ARRAY_SIZE(contracts) && !span_is(name, contracts[i].name))
            i++;
        if (i == ARRAY_SIZE(contracts))
            json_skip(json);
        else if (json_read_int(json) > contracts[i].latest)
            json_fail(json, "its %s is later than we know", contracts[i].name);
    }
}

struct error *dotnet_layout_read(struct dotnet_version version, struct span descriptor,
                                 struct dotnet_layout *layout)
{
    if (version.major < FIRST_MAJOR || version.major > LAST_MAJOR)
        return error_create(ERROR_UNSUPPORTED, ".NET %u.%u.%u is not supported (%d to %d are)",
                            version.major, version.minor, version.patch, FIRST_MAJOR, LAST_MAJOR);
    layout->major = version.major;
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        set_field(layout, i, fields[i].values[version.major - FIRST_MAJOR]);
    if (!descriptor.length)
        return NULL;
    CLEANUP(json_reader_deinit) struct json_reader json = {descriptor};
    struct span key;
    for (json_enter_object(&json); json_next_member(&json, &key);) {
        if (span_is(key, "types"))
            read_types(&json, layout);
        else if (span_is(key, "contracts"))
            check_contracts(&json);
        else
            json_skip(&json);
    }
    return error_wrap(json_finish(&json), "cannot use the contract descriptor of .NET %u.%u.%u",
                      version.major, version.minor, version.patch);
}
