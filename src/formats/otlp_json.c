/* Reads OTLP's JSON encoding, by turning it into the binary one. */
#include "base/pb_json.h"
#include "formats/otlp.h"

static const struct pb_member too_old[] = {{OTLP_OLD_LAYOUT("1.8 or earlier")}};

static const struct pb_member any_value[9];
static const struct pb_member array[] = {{"values", OTLP_ARRAY_VALUES, AS_MESSAGE, any_value}, {0}};
static const struct pb_member ignored[] = {{0}};

static const struct pb_member any_value[9] = {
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

static const struct pb_member pair[] = {
    {"key", OTLP_ATTRIBUTE_KEY, AS_STRING},
    {"value", OTLP_ATTRIBUTE_VALUE, AS_MESSAGE, any_value},
    {"key_strindex", OTLP_PAIR_KEY_INDEX, AS_VARINT},
    {0},
};

static const struct pb_member attribute[] = {
    {"key_strindex", OTLP_ATTRIBUTE_KEY, AS_VARINT},
    {"value", OTLP_ATTRIBUTE_VALUE, AS_MESSAGE, any_value},
    {"unit_strindex", OTLP_ATTRIBUTE_UNIT, AS_VARINT},
    {0},
};

static const struct pb_member mapping[] = {
    {"memory_start", OTLP_MAPPING_START, AS_VARINT},
    {"file_offset", OTLP_MAPPING_OFFSET, AS_VARINT},
    {"filename_strindex", OTLP_MAPPING_FILE, AS_VARINT},
    {"attribute_indices", OTLP_MAPPING_ATTRIBUTES, AS_PACKED},
    {0},
};

static const struct pb_member line[] = {
    {"function_index", OTLP_LINE_FUNCTION, AS_VARINT},
    {"line", OTLP_LINE_NUMBER, AS_VARINT},
    {0},
};

static const struct pb_member location[] = {
    {"mapping_index", OTLP_LOCATION_MAPPING, AS_VARINT},
    {"address", OTLP_LOCATION_ADDRESS, AS_VARINT},
    {"lines", OTLP_LOCATION_LINES, AS_MESSAGE, line},
    {"attribute_indices", OTLP_LOCATION_ATTRIBUTES, AS_PACKED},
    {"line", 0, AS_REFUSED, too_old},
    {0},
};

static const struct pb_member function[] = {
    {"name_strindex", OTLP_FUNCTION_NAME, AS_VARINT},
    {"system_name_strindex", OTLP_FUNCTION_SYSTEM_NAME, AS_VARINT},
    {"filename_strindex", OTLP_FUNCTION_FILE, AS_VARINT},
    {"start_line", OTLP_FUNCTION_START_LINE, AS_VARINT},
    {0},
};

static const struct pb_member span_link[] = {
    {"trace_id", OTLP_LINK_TRACE, AS_ID},
    {"span_id", OTLP_LINK_SPAN, AS_ID},
    {0},
};

static const struct pb_member stack[] = {{"location_indices", OTLP_STACK_LOCATIONS, AS_PACKED},
                                         {0}};

static const struct pb_member dictionary[] = {
    {"mapping_table", OTLP_MAPPINGS, AS_MESSAGE, mapping},
    {"location_table", OTLP_LOCATIONS, AS_MESSAGE, location},
    {"function_table", OTLP_FUNCTIONS, AS_MESSAGE, function},
    {"link_table", OTLP_LINKS, AS_MESSAGE, span_link},
    {"string_table", OTLP_STRINGS, AS_STRING},
    {"attribute_table", OTLP_ATTRIBUTES, AS_MESSAGE, attribute},
    {"stack_table", OTLP_STACKS, AS_MESSAGE, stack},
    {0},
};

static const struct pb_member value_type[] = {
    {"type_strindex", OTLP_TYPE_NAME, AS_VARINT},
    {"unit_strindex", OTLP_TYPE_UNIT, AS_VARINT},
    {0},
};

static const struct pb_member sample[] = {
    {"stack_index", OTLP_SAMPLE_STACK, AS_VARINT},
    {"attribute_indices", OTLP_SAMPLE_ATTRIBUTES, AS_PACKED},
    {"link_index", OTLP_SAMPLE_LINK, AS_VARINT},
    {"values", OTLP_SAMPLE_VALUES, AS_PACKED},
    {"timestamps_unix_nano", OTLP_SAMPLE_TIMES, AS_FIXED64},
    {0},
};

static const struct pb_member profile[] = {
    {"sample_type", OTLP_PROFILE_TYPE, AS_MESSAGE, value_type},
    {"samples", OTLP_PROFILE_SAMPLES, AS_MESSAGE, sample},
    {"time_unix_nano", OTLP_PROFILE_TIME, AS_FIXED64},
    {"duration_nano", OTLP_PROFILE_DURATION, AS_VARINT},
    {"period_type", OTLP_PROFILE_PERIOD_TYPE, AS_MESSAGE, value_type},
    {"period", OTLP_PROFILE_PERIOD, AS_VARINT},
    {"attribute_indices", OTLP_PROFILE_ATTRIBUTES, AS_PACKED},
    {"sample", 0, AS_REFUSED, too_old},
    {"profile", 0, AS_REFUSED, too_old},
    {0},
};

static const struct pb_member scope[] = {{"attributes", OTLP_SCOPE_ATTRIBUTES, AS_MESSAGE, pair},
                                         {0}};

static const struct pb_member scope_profiles[] = {
    {"scope", OTLP_GROUP_HEAD, AS_MESSAGE, scope},
    {"profiles", OTLP_GROUP_MEMBERS, AS_MESSAGE, profile},
    {0},
};

static const struct pb_member resource[] = {
    {"attributes", OTLP_RESOURCE_ATTRIBUTES, AS_MESSAGE, pair},
    {0},
};

static const struct pb_member resource_profiles[] = {
    {"resource", OTLP_GROUP_HEAD, AS_MESSAGE, resource},
    {"scope_profiles", OTLP_GROUP_MEMBERS, AS_MESSAGE, scope_profiles},
    {0},
};

const struct pb_member otlp_message[] = {
    {"resource_profiles", OTLP_DATA_RESOURCES, AS_MESSAGE, resource_profiles},
    {"dictionary", OTLP_DATA_DICTIONARY, AS_MESSAGE, dictionary},
    {0},
};

/* The Collector's file exporter writes one message after another. */
static struct error *otlp_json_read(struct reader *reader, struct span bytes)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {bytes};
    CLEANUP(strbuf_deinit) struct strbuf binary = {0};
    while (!json_at_end(&json)) {
        size_t start = json_position(&json);
        strbuf_set_length(&binary, 0);
        pb_from_json(&json, otlp_message, &binary);
        TRY(error_wrap(json_check(&json), "the OTLP JSON"));
        TRY(error_wrap(otlp_read_message(reader, strbuf_span(&binary), false),
                       "the JSON value at byte %zu", start));
    }
    return NULL;
}

static bool otlp_json_recognise(struct span bytes)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {bytes};
    const struct pb_member *message = otlp_message;
    /* "dictionary" alone could be anyone's, so there the first table must be ours too. */
    for (int depth = 0; depth < 2; depth++) {
        struct span key;
        json_enter_object(&json);
        const struct pb_member *member =
            json_next_member(&json, &key) ? pb_find_member(message, key) : NULL;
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
