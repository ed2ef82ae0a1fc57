#include "runtimes/v8/heap.h"

#include "base/text.h"

/* These are the same in every version. */
enum {
    ARRAY_LENGTH = 8,
    ARRAY_DATA = 16,

    FIRST_NON_STRING = 128,
    STRING_FORM = 7,
    STRING_SEQUENTIAL = 0,
    STRING_JOINED = 1,
    STRING_EXTERNAL = 2,
    STRING_SLICED = 3,
    STRING_THIN = 5,
    STRING_ONE_BYTE = 8,
    STRING_UNCACHED = 16,

    STRING_LENGTH = 12,
    STRING_FIRST = 16, /* its characters, resource, parent, or first part */
    STRING_SECOND = 24,
    RESOURCE_DATA = 8,

    MAX_STRING_PARTS = 256,
};

uint64_t v8_word(const struct v8_reader *reader, uint64_t object, uint64_t offset)
{
    return v8_is_pointer(object) ? view_u64(reader->memory, object - 1 + offset) : 0;
}

int32_t v8_smi(const struct v8_reader *reader, uint64_t object, uint64_t offset)
{
    return (int32_t)(v8_word(reader, object, offset) >> 32);
}

uint32_t v8_type_of(const struct v8_reader *reader, uint64_t object)
{
    /* Every map has the same map, which is its own. Little else that is stale looks like that. */
    uint64_t map = v8_word(reader, object, 0);
    uint64_t meta = v8_word(reader, map, 0);
    uint64_t root = v8_word(reader, meta, 0);
    if (!v8_is_pointer(root) || v8_word(reader, root, 0) != root)
        return V8_NO_TYPE;
    return (uint16_t)v8_word(reader, map, reader->layout->map_type);
}

static uint64_t length_of(const struct v8_reader *reader, uint64_t array)
{
    return (uint32_t)v8_smi(reader, array, ARRAY_LENGTH);
}

uint64_t v8_element(const struct v8_reader *reader, uint64_t array, uint64_t index)
{
    if (index >= length_of(reader, array))
        return 0;
    uint64_t element = v8_word(reader, array, ARRAY_DATA + index * sizeof(element));
    return element & 1 ? element & ~UINT64_C(2) : element;
}

bool v8_add_bytes(const struct v8_reader *reader, uint64_t array, uint64_t start,
                  struct strbuf *out)
{
    uint64_t length = length_of(reader, array);
    return v8_type_of(reader, array) != V8_NO_TYPE && length <= V8_MAX_ARRAY &&
           view_add(reader->memory, array - 1 + start, length, out);
}

bool v8_add_byte_array(const struct v8_reader *reader, uint64_t array, struct strbuf *out)
{
    return v8_add_bytes(reader, array, ARRAY_DATA, out);
}

bool v8_is_string(const struct v8_reader *reader, uint64_t object)
{
    return v8_type_of(reader, object) < FIRST_NON_STRING;
}

uint32_t v8_string_length(const struct v8_reader *reader, uint64_t string)
{
    return v8_is_pointer(string) ? view_u32(reader->memory, string - 1 + STRING_LENGTH) : 0;
}

static bool read_flat(const struct v8_reader *reader, uint64_t string, uint32_t type, uint32_t from,
                      uint32_t count, uint16_t *units)
{
    uint64_t data = string - 1 + STRING_FIRST;
    if ((type & STRING_FORM) == STRING_EXTERNAL)
        data = type & STRING_UNCACHED
                   ? view_u64(reader->memory, v8_word(reader, string, STRING_FIRST) + RESOURCE_DATA)
                   : v8_word(reader, string, STRING_SECOND);
    if (!(type & STRING_ONE_BYTE))
        return view_read(reader->memory, data + 2 * (uint64_t)from, units, 2 * (size_t)count);
    const uint8_t *bytes = (const uint8_t *)units;
    if (!view_read(reader->memory, data + from, units, count))
        return false;
    for (size_t i = count; i--;)
        units[i] = bytes[i];
    return true;
}

/* Reads as much as lies in one flat part, and returns how much that was; or 0. */
static uint32_t read_part(const struct v8_reader *reader, uint64_t string, uint32_t from,
                          uint32_t count, uint16_t *units)
{
    for (int depth = 0; depth < MAX_STRING_PARTS; depth++) {
        uint32_t type = v8_type_of(reader, string);
        uint32_t length = v8_string_length(reader, string);
        if (type >= FIRST_NON_STRING || from >= length)
            return 0;
        count = MIN(count, length - from);
        uint64_t first = v8_word(reader, string, STRING_FIRST);
        switch (type & STRING_FORM) {
        case STRING_SEQUENTIAL:
        case STRING_EXTERNAL:
            return read_flat(reader, string, type, from, count, units) ? count : 0;
        case STRING_SLICED:
            from += (uint32_t)v8_smi(reader, string, STRING_SECOND);
            break;
        case STRING_JOINED:
            if (from >= v8_string_length(reader, first)) {
                from -= v8_string_length(reader, first);
                first = v8_word(reader, string, STRING_SECOND);
            }
            break;
        case STRING_THIN:
            break;
        default:
            return 0;
        }
        string = first;
    }
    return 0;
}

bool v8_read_units(const struct v8_reader *reader, uint64_t string, uint32_t from, uint32_t count,
                   uint16_t *units)
{
    for (uint32_t done = 0, parts = 0; done < count; parts++) {
        uint32_t read = read_part(reader, string, from + done, count - done, units + done);
        if (!read || parts == MAX_STRING_PARTS)
            return false;
        done += read;
    }
    return true;
}

bool v8_add_string(const struct v8_reader *reader, uint64_t string, struct strbuf *out)
{
    uint16_t units[FUNCTION_MAX_TEXT + 1];
    uint32_t length = v8_string_length(reader, string);
    length = MIN(length, ARRAY_SIZE(units));
    if (!v8_is_string(reader, string) || !v8_read_units(reader, string, 0, length, units))
        return false;
    for (uint32_t i = 0; i < length; i++) {
        uint32_t character = units[i];
        if (character >> 10 == 0xd800 >> 10 && i + 1 < length && units[i + 1] >> 10 == 0xdc00 >> 10)
            character = 0x10000 + ((character & 0x3ff) << 10 | (units[++i] & 0x3ffU));
        utf8_add(out, character >> 11 == 0xd800 >> 11 ? REPLACEMENT_CHARACTER : character);
    }
    return true;
}
