/* Reads OTLP's JSON encoding, by turning it into the binary one. */
#include <errno.h>

#include "base/json_reader.h"
#include "base/protobuf.h"
#include "formats/otlp.h"

#define MAX_NESTING 32

enum encoding {
    AS_MESSAGE,
    AS_STRING,
    AS_BYTES, /* base64 */
    AS_ID,    /* hex; or base64, from printers that know only protobuf's rules */
    AS_BOOL,
    AS_DOUBLE,
    AS_VARINT,
    AS_FIXED64,
    AS_PACKED, /* a list of varints */
    AS_OLD,    /* only an older layout has it */
};

/* A message is a list of these that ends in one with no name. Other members are passed over. */
struct member {
    const char *name; /* as in the schema; camelCase matches too */
    uint32_t number;
    enum encoding encoding;
    const struct member *message;
};

static const struct member any_value[9];
static const struct member array[] = {{"values", OTLP_ARRAY_VALUES, AS_MESSAGE, any_value}, {0}};
static const struct member ignored[] = {{0}};

static const struct member any_value[9] = {
    {"string_value", OTLP_VALUE_STRING, AS_STRING},
    {"bool_value", OTLP_VALUE_BOOL, AS_BOOL},
    {"int_value", OTLP_VALUE_INT, AS_VARINT},
    {"double_value", OTLP_VALUE_DOUBLE, AS_DOUBLE},
    {"array_value", OTLP_VALUE_ARRAY, AS_MESSAGE, array},
    {"kvlist_value", OTLP_VALUE_MAP, AS_MESSAGE, ignored},
    {"bytes_value", OTLP_VALUE_BYTES, AS_BYTES},
    {"string_value_strindex", OTLP_VALUE_STRING_INDEX, AS_VARINT},
    {0},
};

static const struct member pair[] = {
    {"key", OTLP_ATTRIBUTE_KEY, AS_STRING},
    {"value", OTLP_ATTRIBUTE_VALUE, AS_MESSAGE, any_value},
    {"key_strindex", OTLP_PAIR_KEY_INDEX, AS_VARINT},
    {0},
};

static const struct member attribute[] = {
    {"key_strindex", OTLP_ATTRIBUTE_KEY, AS_VARINT},
    {"value", OTLP_ATTRIBUTE_VALUE, AS_MESSAGE, any_value},
    {"unit_strindex", OTLP_ATTRIBUTE_UNIT, AS_VARINT},
    {0},
};

static const struct member mapping[] = {
    {"memory_start", OTLP_MAPPING_START, AS_VARINT},
    {"file_offset", OTLP_MAPPING_OFFSET, AS_VARINT},
    {"filename_strindex", OTLP_MAPPING_FILE, AS_VARINT},
    {"attribute_indices", OTLP_MAPPING_ATTRIBUTES, AS_PACKED},
    {0},
};

static const struct member line[] = {
    {"function_index", OTLP_LINE_FUNCTION, AS_VARINT},
    {"line", OTLP_LINE_NUMBER, AS_VARINT},
    {0},
};

static const struct member location[] = {
    {"mapping_index", OTLP_LOCATION_MAPPING, AS_VARINT},
    {"address", OTLP_LOCATION_ADDRESS, AS_VARINT},
    {"lines", OTLP_LOCATION_LINES, AS_MESSAGE, line},
    {"attribute_indices", OTLP_LOCATION_ATTRIBUTES, AS_PACKED},
    {"line", 0, AS_OLD},
    {0},
};

static const struct member function[] = {
    {"name_strindex", OTLP_FUNCTION_NAME, AS_VARINT},
    {"system_name_strindex", OTLP_FUNCTION_SYSTEM_NAME, AS_VARINT},
    {"filename_strindex", OTLP_FUNCTION_FILE, AS_VARINT},
    {"start_line", OTLP_FUNCTION_START_LINE, AS_VARINT},
    {0},
};

static const struct member span_link[] = {
    {"trace_id", OTLP_LINK_TRACE, AS_ID},
    {"span_id", OTLP_LINK_SPAN, AS_ID},
    {0},
};

static const struct member stack[] = {{"location_indices", OTLP_STACK_LOCATIONS, AS_PACKED}, {0}};

static const struct member dictionary[] = {
    {"mapping_table", OTLP_MAPPINGS, AS_MESSAGE, mapping},
    {"location_table", OTLP_LOCATIONS, AS_MESSAGE, location},
    {"function_table", OTLP_FUNCTIONS, AS_MESSAGE, function},
    {"link_table", OTLP_LINKS, AS_MESSAGE, span_link},
    {"string_table", OTLP_STRINGS, AS_STRING},
    {"attribute_table", OTLP_ATTRIBUTES, AS_MESSAGE, attribute},
    {"stack_table", OTLP_STACKS, AS_MESSAGE, stack},
    {0},
};

static const struct member value_type[] = {
    {"type_strindex", OTLP_TYPE_NAME, AS_VARINT},
    {"unit_strindex", OTLP_TYPE_UNIT, AS_VARINT},
    {0},
};

static const struct member sample[] = {
    {"stack_index", OTLP_SAMPLE_STACK, AS_VARINT},
    {"attribute_indices", OTLP_SAMPLE_ATTRIBUTES, AS_PACKED},
    {"link_index", OTLP_SAMPLE_LINK, AS_VARINT},
    {"values", OTLP_SAMPLE_VALUES, AS_PACKED},
    {"timestamps_unix_nano", OTLP_SAMPLE_TIMES, AS_FIXED64},
    {0},
};

static const struct member profile[] = {
    {"sample_type", OTLP_PROFILE_TYPE, AS_MESSAGE, value_type},
    {"samples", OTLP_PROFILE_SAMPLES, AS_MESSAGE, sample},
    {"time_unix_nano", OTLP_PROFILE_TIME, AS_FIXED64},
    {"duration_nano", OTLP_PROFILE_DURATION, AS_VARINT},
    {"period_type", OTLP_PROFILE_PERIOD_TYPE, AS_MESSAGE, value_type},
    {"period", OTLP_PROFILE_PERIOD, AS_VARINT},
    {"attribute_indices", OTLP_PROFILE_ATTRIBUTES, AS_PACKED},
    {"sample", 0, AS_OLD},
    {"profile", 0, AS_OLD},
    {0},
};

static const struct member scope[] = {{"attributes", OTLP_SCOPE_ATTRIBUTES, AS_MESSAGE, pair}, {0}};

static const struct member scope_profiles[] = {
    {"scope", OTLP_GROUP_HEAD, AS_MESSAGE, scope},
    {"profiles", OTLP_GROUP_MEMBERS, AS_MESSAGE, profile},
    {0},
};

static const struct member resource[] = {
    {"attributes", OTLP_RESOURCE_ATTRIBUTES, AS_MESSAGE, pair},
    {0},
};

static const struct member resource_profiles[] = {
    {"resource", OTLP_GROUP_HEAD, AS_MESSAGE, resource},
    {"scope_profiles", OTLP_GROUP_MEMBERS, AS_MESSAGE, scope_profiles},
    {0},
};

static const struct member profiles_data[] = {
    {"resource_profiles", OTLP_DATA_RESOURCES, AS_MESSAGE, resource_profiles},
    {"dictionary", OTLP_DATA_DICTIONARY, AS_MESSAGE, dictionary},
    {0},
};

static bool is_camel_case_of(struct span key, const char *name)
{
    size_t i = 0;
    for (; *name && i < key.length; name++, i++) {
        int expected = *name == '_' ? *++name - 'a' + 'A' : *name;
        if (key.data[i] != expected)
            return false;
    }
    return !*name && i == key.length;
}

static const struct member *find_member(const struct member *message, struct span key)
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
    bool is_hex = may_be_hex && text.length % (2 * (size_t)OTLP_SPAN_ID_SIZE) == 0;
    /* Each has two spellings: both cases of hex, and base64 for mail and for URLs. */
    const char *digits = is_hex
                             ? "0123456789abcdef0123456789ABCDEF"
                             : "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
                               "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    unsigned width = is_hex ? 4 : 6;
    unsigned bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < text.length && text.data[i] != '='; i++) {
        const char *digit = memchr(digits, text.data[i], 2U << width);
        if (!digit) {
            json_fail(json, "expected %s", is_hex ? "hex digits" : "base64");
            return;
        }
        bits = bits << width | (unsigned)(digit - digits) % (1U << width);
        held += width;
        if (held >= 8) {
            held -= 8;
            strbuf_add_char(out, (char)(bits >> held));
        }
    }
}

static void convert_scalar(struct json_reader *json, const struct member *member,
                           struct strbuf *out)
{
    enum encoding encoding = member->encoding;
    if (encoding == AS_OLD) {
        json_fail(json, OTLP_OLD_LAYOUT("1.8 or earlier"));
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
static void convert_message(struct json_reader *json, const struct member *message, int depth,
                            struct strbuf *out)
{
    if (depth > MAX_NESTING)
        json_fail(json, "values are nested more than %d deep", MAX_NESTING);
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key);) {
        const struct member *member = find_member(message, key);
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

/* The Collector's file exporter writes one message after another. */
static struct error *otlp_json_read(struct reader *reader, struct span bytes)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {bytes};
    CLEANUP(strbuf_deinit) struct strbuf binary = {0};
    while (!json_at_end(&json)) {
        size_t start = json_position(&json);
        strbuf_set_length(&binary, 0);
        convert_message(&json, profiles_data, 0, &binary);
        TRY(error_wrap(json_check(&json), "the OTLP JSON"));
        TRY(error_wrap(otlp_read_message(reader, strbuf_span(&binary), false),
                       "the JSON value at byte %zu", start));
    }
    return NULL;
}

static bool otlp_json_recognise(struct span bytes)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {bytes};
    const struct member *message = profiles_data;
    /* "dictionary" alone could be anyone's, so there the first table must be ours too. */
    for (int depth = 0; depth < 2; depth++) {
        struct span key;
        json_enter_object(&json);
        const struct member *member =
            json_next_member(&json, &key) ? find_member(message, key) : NULL;
        if (!member || member->message != dictionary)
            return member != NULL;
        message = dictionary;
    }
    return false;
}

const struct format otlp_json_format = {
    .name = "otlp-json",
    .recognise = otlp_json_recognise,
    .read = otlp_json_read,
};
