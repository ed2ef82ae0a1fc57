/* Reads OTLP profiles: first the dictionary, wherever it is, and then the samples. */
#include <inttypes.h>

#include "base/protobuf.h"
#include "formats/otlp.h"

#define MAX_TYPES 256
/* Shared tables let a few bytes stand for many frames and labels. Real files stay far below. */
#define MAX_ITEMS_PER_BYTE 64
#define OLD_STRINGS 6 /* of the top message, in 1.6 */

/* A run of `frames` or of `table_labels`. */
struct run {
    size_t first, count;
};

struct attribute {
    struct run labels; /* several, for an array */
    bool describes_code;
    size_t last_sample; /* that used it */
};

/* A message's fields by number; of a repeated one, the last. */
struct fields {
    struct pb_field of[OTLP_PROFILE_ATTRIBUTES + 1];
};

typedef VECTOR(struct label) label_vector;

struct parser {
    struct reader *reader;
    struct profile *profile;
    bool is_the_file;
    otlp_visitor *visit; /* or NULL, to gather all profiles in one */
    void *context;
    uint64_t items_left;
    size_t samples, dropped_values;

    u32_vector strings, stacks, frames;
    label_vector table_labels;
    VECTOR(struct attribute) attributes;
    VECTOR(struct run) links, locations;
    VECTOR(struct file_mapping) mappings;
    VECTOR(struct frame) functions;

    label_vector inherited; /* from the resource and the profile being read */
    size_t column;
    struct map comments; /* those of the profile, as a set */

    /* Reused from message to message. */
    label_vector labels;
    VECTOR(struct frame) lines;
    u64_vector numbers;
    struct strbuf text;
};

typedef struct error *message_reader(struct parser *parser, struct cursor message);

static void parser_deinit(struct parser *parser)
{
    vector_deinit(&parser->strings);
    vector_deinit(&parser->stacks);
    vector_deinit(&parser->frames);
    vector_deinit(&parser->table_labels);
    vector_deinit(&parser->attributes);
    vector_deinit(&parser->links);
    vector_deinit(&parser->locations);
    vector_deinit(&parser->mappings);
    vector_deinit(&parser->functions);
    vector_deinit(&parser->inherited);
    map_deinit(&parser->comments);
    vector_deinit(&parser->labels);
    vector_deinit(&parser->lines);
    vector_deinit(&parser->numbers);
    strbuf_deinit(&parser->text);
}

static struct span rest_of(struct cursor body)
{
    return cursor_bytes(&body, cursor_left(&body));
}

static struct error *spend(struct parser *parser, size_t items)
{
    if (__builtin_sub_overflow(parser->items_left, items, &parser->items_left))
        return error_create(
            ERROR_TOO_LARGE,
            "the file expands to more than the limit of %d frames and labels a byte",
            MAX_ITEMS_PER_BYTE);
    return NULL;
}

/* Index 0 means "none", so it is allowed even if the table leaves out its empty first entry. */
static struct error *check_index(uint64_t index, size_t count, const char *what)
{
    if (index && index >= count)
        return error_create(ERROR_INPUT, "it refers to %s %" PRId64 " of only %zu", what,
                            (int64_t)index, count);
    return NULL;
}

#define LOOK_UP(table, index, what, entry)             \
    do {                                               \
        TRY(check_index(index, (table)->count, what)); \
        if ((index) < (table)->count)                  \
            *(entry) = (table)->items[index];          \
    } while (0)

static struct error *get_string(const struct parser *parser, uint64_t index, uint32_t *id)
{
    LOOK_UP(&parser->strings, index, "string", id);
    return NULL;
}

static struct error *read_fields(struct cursor message, struct fields *fields)
{
    for (size_t i = 0; i < ARRAY_SIZE(fields->of); i++)
        fields->of[i] = (struct pb_field){.body = {message.origin, message.at, message.at}};
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.tag >> 3 < ARRAY_SIZE(fields->of))
            fields->of[field.tag >> 3] = field;
    }
    return cursor_check(&message, "it");
}

/* Replaces `numbers` with those of a repeated field. */
static struct error *read_numbers(struct parser *parser, struct cursor message, uint32_t number)
{
    parser->numbers.count = 0;
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.tag >> 3 == number)
            pb_take_varints(&message, &field, &parser->numbers);
    }
    return cursor_check(&message, "it");
}

static struct error *read_each(struct parser *parser, struct cursor message, uint32_t number,
                               const char *what, message_reader *read)
{
    size_t index = 0;
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.tag != PB_TAG(number, PB_BYTES))
            continue;
        struct error *error = read(parser, field.body);
        if (error && parser->is_the_file)
            return error_wrap(error, "the %s at byte %zu", what, cursor_offset(&field.body));
        if (error)
            return error_wrap(error, "%s %zu", what, index);
        index++;
    }
    return cursor_check(&message, "it");
}

static uint32_t add_hex(struct parser *parser, struct span bytes)
{
    strbuf_set_length(&parser->text, 0);
    for (size_t i = 0; i < bytes.length; i++)
        strbuf_printf(&parser->text, "%02x", (uint8_t)bytes.data[i]);
    return profile_add_string(parser->profile, strbuf_span(&parser->text));
}

/* Completes `label` with an AnyValue that is no array, and adds it unless the value is empty. */
static struct error *add_scalar(struct parser *parser, struct label label, struct cursor value,
                                label_vector *labels)
{
    struct profile *profile = parser->profile;
    struct pb_field field;
    if (!pb_next(&value, &field))
        return cursor_check(&value, "a value");
    if (field.tag == PB_TAG(OTLP_VALUE_INT, PB_VARINT)) {
        label.number = (int64_t)field.value;
    } else if (field.tag == PB_TAG(OTLP_VALUE_STRING, PB_BYTES)) {
        label.text = profile_add_string(profile, rest_of(field.body));
    } else if (field.tag == PB_TAG(OTLP_VALUE_STRING_INDEX, PB_VARINT)) {
        TRY(get_string(parser, field.value, &label.text));
    } else if (field.tag == PB_TAG(OTLP_VALUE_BOOL, PB_VARINT)) {
        label.text = profile_add_text(profile, field.value ? "true" : "false");
    } else if (field.tag == PB_TAG(OTLP_VALUE_BYTES, PB_BYTES)) {
        label.text = add_hex(parser, rest_of(field.body));
    } else if (field.tag == PB_TAG(OTLP_VALUE_DOUBLE, PB_FIXED64)) {
        double number;
        memcpy(&number, &field.value, sizeof(number));
        CLEANUP(freep) char *text = xasprintf("%.15g", number);
        label.text = profile_add_text(profile, text);
    } else {
        parser->dropped_values++;
    }
    if (label.text || field.tag == PB_TAG(OTLP_VALUE_INT, PB_VARINT))
        vector_push(labels, label);
    return NULL;
}

/* An array gives a label for each item. */
static struct error *add_value(struct parser *parser, struct label label, struct cursor value,
                               label_vector *labels)
{
    struct span key = profile_string(parser->profile, label.key);
    TRY(spend(parser, key.length));
    label.key = profile_add_string(parser->profile, otlp_label_key(key));
    struct cursor ahead = value;
    struct pb_field array;
    if (!pb_next(&ahead, &array) || array.tag != PB_TAG(OTLP_VALUE_ARRAY, PB_BYTES))
        return add_scalar(parser, label, value, labels);
    for (struct pb_field item; pb_next(&array.body, &item);)
        TRY(add_scalar(parser, label, item.body, labels));
    return cursor_check(&array.body, "an array");
}

/* Adds a KeyValue, as resources and scopes have them, to `labels`. */
static struct error *read_pair(struct parser *parser, struct cursor message)
{
    struct fields fields;
    TRY(read_fields(message, &fields));
    struct label label = {
        profile_add_string(parser->profile, rest_of(fields.of[OTLP_ATTRIBUTE_KEY].body))};
    if (!label.key)
        TRY(get_string(parser, fields.of[OTLP_PAIR_KEY_INDEX].value, &label.key));
    return add_value(parser, label, fields.of[OTLP_ATTRIBUTE_VALUE].body, &parser->labels);
}

static struct error *add_table_labels(struct parser *parser, struct run run)
{
    TRY(spend(parser, run.count));
    if (run.count)
        vector_append(&parser->labels, parser->table_labels.items + run.first, run.count);
    return NULL;
}

/* Replaces `labels` with the attributes that a field refers to. */
static struct error *read_references(struct parser *parser, struct cursor message, uint32_t number,
                                     bool describe_code)
{
    parser->labels.count = 0;
    TRY(read_numbers(parser, message, number));
    vector_for_each(index, &parser->numbers) {
        TRY(check_index(*index, parser->attributes.count, "attribute"));
        if (*index >= parser->attributes.count)
            continue;
        parser->attributes.items[*index].describes_code |= describe_code;
        TRY(add_table_labels(parser, parser->attributes.items[*index].labels));
    }
    return NULL;
}

/* The text of that key among `labels`, or 0. */
static uint32_t find_text(const struct parser *parser, const char *key)
{
    vector_for_each(label, &parser->labels) {
        if (span_is(profile_string(parser->profile, label->key), key))
            return label->text;
    }
    return 0;
}

static struct error *read_string(struct parser *parser, struct cursor message)
{
    if (!parser->strings.count && cursor_left(&message))
        return error_create(ERROR_INPUT, "the first string must be empty");
    vector_push(&parser->strings, profile_add_string(parser->profile, rest_of(message)));
    return NULL;
}

static struct error *read_attribute(struct parser *parser, struct cursor message)
{
    struct fields fields;
    TRY(read_fields(message, &fields));
    if (fields.of[OTLP_ATTRIBUTE_KEY].tag == PB_TAG(OTLP_ATTRIBUTE_KEY, PB_BYTES))
        return error_create(ERROR_INPUT, OTLP_OLD_LAYOUT("1.7"));
    struct label label = {0};
    TRY(get_string(parser, fields.of[OTLP_ATTRIBUTE_KEY].value, &label.key));
    TRY(get_string(parser, fields.of[OTLP_ATTRIBUTE_UNIT].value, &label.unit));
    size_t first = parser->table_labels.count;
    if (label.key)
        TRY(add_value(parser, label, fields.of[OTLP_ATTRIBUTE_VALUE].body, &parser->table_labels));
    vector_push(&parser->attributes,
                (struct attribute){{first, parser->table_labels.count - first}});
    return NULL;
}

/* An id of all zeros is no id. */
static void add_link_id(struct parser *parser, const char *key, struct cursor id)
{
    struct label label = {profile_add_text(parser->profile, key), add_hex(parser, rest_of(id))};
    if (strspn(strbuf_text(&parser->text), "0") < parser->text.length)
        vector_push(&parser->table_labels, label);
}

static struct error *read_link(struct parser *parser, struct cursor message)
{
    struct fields fields;
    TRY(read_fields(message, &fields));
    size_t first = parser->table_labels.count;
    add_link_id(parser, "trace_id", fields.of[OTLP_LINK_TRACE].body);
    add_link_id(parser, "span_id", fields.of[OTLP_LINK_SPAN].body);
    vector_push(&parser->links, (struct run){first, parser->table_labels.count - first});
    return NULL;
}

static struct error *read_mapping(struct parser *parser, struct cursor message)
{
    struct fields fields;
    TRY(read_fields(message, &fields));
    struct file_mapping mapping = {fields.of[OTLP_MAPPING_START].value,
                                   fields.of[OTLP_MAPPING_OFFSET].value};
    TRY(get_string(parser, fields.of[OTLP_MAPPING_FILE].value, &mapping.file));
    TRY(read_references(parser, message, OTLP_MAPPING_ATTRIBUTES, true));
    mapping.build_id = find_text(parser, OTLP_KEY_BUILD_ID);
    vector_push(&parser->mappings, mapping);
    return NULL;
}

static struct error *read_function(struct parser *parser, struct cursor message)
{
    struct fields fields;
    TRY(read_fields(message, &fields));
    struct frame function = {.start_line = line_number(fields.of[OTLP_FUNCTION_START_LINE].value)};
    TRY(get_string(parser, fields.of[OTLP_FUNCTION_NAME].value, &function.name));
    if (!function.name)
        TRY(get_string(parser, fields.of[OTLP_FUNCTION_SYSTEM_NAME].value, &function.name));
    TRY(get_string(parser, fields.of[OTLP_FUNCTION_FILE].value, &function.file));
    vector_push(&parser->functions, function);
    return NULL;
}

static struct error *read_line(struct parser *parser, struct cursor message)
{
    struct fields fields;
    TRY(read_fields(message, &fields));
    struct frame frame = {0};
    LOOK_UP(&parser->functions, fields.of[OTLP_LINE_FUNCTION].value, "function", &frame);
    frame.line = line_number(fields.of[OTLP_LINE_NUMBER].value);
    vector_push(&parser->lines, frame);
    return reader_check_stack(parser->reader, parser->lines.count);
}

/* What a location's attributes, in `labels`, say; FRAME_KIND_COUNT if nothing. */
static enum frame_kind stated_kind(const struct parser *parser)
{
    static const struct {
        const char *type;
        enum frame_kind kind;
    } types[] = {
        {"native", FRAME_NATIVE},   {"go", FRAME_NATIVE}, {"rust", FRAME_NATIVE},
        {"kernel", FRAME_KERNEL},   {"jvm", FRAME_JAVA},  {"dotnet", FRAME_DOTNET},
        {"v8js", FRAME_JAVASCRIPT}, {"beam", FRAME_JIT},  {"luajit", FRAME_JIT},
        {"cpython", FRAME_PYTHON},  {"ruby", FRAME_RUBY}, {"php", FRAME_PHP},
    };
    struct span type = profile_string(parser->profile, find_text(parser, OTLP_KEY_FRAME_TYPE));
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (span_is(type, types[i].type))
            return types[i].kind;
    }
    struct span name = profile_string(parser->profile, find_text(parser, OTLP_KEY_FRAME_KIND));
    enum frame_kind kind = 0;
    while (kind < FRAME_KIND_COUNT && !span_is(name, frame_kind_name(kind)))
        kind++;
    return kind;
}

static struct error *read_location(struct parser *parser, struct cursor message)
{
    struct profile *profile = parser->profile;
    struct fields fields;
    TRY(read_fields(message, &fields));
    struct file_mapping mapping = {0};
    LOOK_UP(&parser->mappings, fields.of[OTLP_LOCATION_MAPPING].value, "mapping", &mapping);
    parser->lines.count = 0;
    TRY(read_each(parser, message, OTLP_LOCATION_LINES, "line", read_line));
    if (!parser->lines.count)
        vector_push(&parser->lines, (struct frame){0});
    TRY(read_references(parser, message, OTLP_LOCATION_ATTRIBUTES, true));
    enum frame_kind kind = stated_kind(parser);
    bool is_inlined = find_text(parser, OTLP_KEY_INLINED);

    vector_push(&parser->locations, (struct run){parser->frames.count, parser->lines.count});
    vector_for_each(frame, &parser->lines) {
        if (!frame->name)
            frame->name = name_by_address(profile, mapping, fields.of[OTLP_LOCATION_ADDRESS].value);
        frame->module = mapping.file;
        frame->build_id = mapping.build_id;
        frame->inlined = is_inlined || frame != &vector_last(&parser->lines);
        frame->kind = kind < FRAME_KIND_COUNT
                          ? kind
                          : guess_frame_kind(profile_string(profile, frame->name),
                                             profile_string(profile, frame->module));
        vector_push(&parser->frames, profile_add_frame(profile, *frame));
    }
    return NULL;
}

static struct error *read_stack(struct parser *parser, struct cursor message)
{
    /* Refused before it is decoded, which takes eight times the memory. */
    TRY(reader_check_stack(parser->reader, cursor_left(&message) / PB_MAX_VARINT_SIZE));
    TRY(read_numbers(parser, message, OTLP_STACK_LOCATIONS));
    uint32_t stack = 0;
    size_t depth = 0;
    for (size_t i = parser->numbers.count; i--;) {
        struct run location = {0};
        LOOK_UP(&parser->locations, parser->numbers.items[i], "location", &location);
        depth += location.count;
        TRY(reader_check_stack(parser->reader, depth));
        TRY(spend(parser, location.count));
        for (size_t j = location.count; j--;)
            stack =
                profile_add_stack(parser->profile, stack, parser->frames.items[location.first + j]);
    }
    vector_push(&parser->stacks, stack);
    return NULL;
}

/*
 * Before 1.10 a sample's fields 2, 3 and 4 were its values, attributes and link, and nothing else
 * tells the two layouts apart. So a sample is refused if it makes sense only in the old one, or if
 * a bare field 4 could be a link.
 */
static bool is_old_sample(struct parser *parser, const struct fields *fields)
{
    const struct pb_field *link = &fields->of[OTLP_SAMPLE_LINK];
    const struct pb_field *values = &fields->of[OTLP_SAMPLE_VALUES];
    if (link->tag == PB_TAG(OTLP_SAMPLE_LINK, PB_BYTES))
        return true;
    if (values->tag)
        return !link->tag && values->value && values->value < parser->links.count;
    if (!fields->of[OTLP_SAMPLE_TIMES].tag)
        return parser->numbers.count > 0;
    vector_for_each(index, &parser->numbers) {
        if (*index >= parser->attributes.count)
            return true;
        struct attribute *attribute = &parser->attributes.items[*index];
        if (attribute->describes_code || attribute->last_sample == parser->samples)
            return true;
        attribute->last_sample = parser->samples;
    }
    return false;
}

/* The sum of the values; without any, the number of timestamps. */
static struct error *read_worth(struct parser *parser, struct cursor message, int64_t *worth)
{
    TRY(read_numbers(parser, message, OTLP_SAMPLE_VALUES));
    vector_for_each(value, &parser->numbers)
        value_add(worth, (int64_t)*value);
    for (struct pb_field field; !parser->numbers.count && pb_next(&message, &field);) {
        if (field.tag == PB_TAG(OTLP_SAMPLE_TIMES, PB_FIXED64))
            ++*worth;
        else if (field.tag == PB_TAG(OTLP_SAMPLE_TIMES, PB_BYTES))
            *worth += (int64_t)(cursor_left(&field.body) / sizeof(uint64_t));
    }
    return NULL;
}

static void read_times(struct cursor message, i64_vector *times)
{
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.tag == PB_TAG(OTLP_SAMPLE_TIMES, PB_FIXED64))
            vector_push(times, (int64_t)field.value);
        while (field.tag == PB_TAG(OTLP_SAMPLE_TIMES, PB_BYTES) &&
               cursor_left(&field.body) >= sizeof(uint64_t))
            vector_push(times, (int64_t)cursor_u64(&field.body));
    }
}

/* Adds a sample for each timestamp. False, having added none, unless each has a value of its own.
 */
static bool add_timed(struct parser *parser, struct cursor message, struct sample sample)
{
    CLEANUP(vector_deinit) i64_vector times = {0};
    read_times(message, &times);
    CLEANUP(error_destroyp) struct error *error = read_numbers(parser, message, OTLP_SAMPLE_VALUES);
    if (error || !times.count || (parser->numbers.count && parser->numbers.count != times.count))
        return false;
    for (size_t i = 0; i < times.count; i++) {
        sample.time = times.items[i];
        value_add(&profile_add_sample(parser->profile, sample)[parser->column],
                  parser->numbers.count ? (int64_t)parser->numbers.items[i] : 1);
    }
    return true;
}

static struct error *read_sample(struct parser *parser, struct cursor message)
{
    struct fields fields;
    TRY(read_fields(message, &fields));
    parser->samples++;
    TRY(read_numbers(parser, message, OTLP_SAMPLE_ATTRIBUTES));
    if (is_old_sample(parser, &fields))
        return error_create(ERROR_INPUT, OTLP_OLD_LAYOUT("1.8 or 1.9"));
    struct sample sample = {0};
    LOOK_UP(&parser->stacks, fields.of[OTLP_SAMPLE_STACK].value, "stack", &sample.stack);
    int64_t worth = 0;
    TRY(read_worth(parser, message, &worth));

    TRY(read_references(parser, message, OTLP_SAMPLE_ATTRIBUTES, false));
    struct run link = {0};
    LOOK_UP(&parser->links, fields.of[OTLP_SAMPLE_LINK].value, "link", &link);
    TRY(add_table_labels(parser, link));
    TRY(spend(parser, parser->inherited.count));
    vector_append(&parser->labels, parser->inherited.items, parser->inherited.count);
    sample.labels = profile_add_labels(parser->profile, parser->labels.items, parser->labels.count);
    bool has_times = fields.of[OTLP_SAMPLE_TIMES].tag;
    parser->reader->report.has_times |= has_times;
    if (!has_times || !parser->reader->limits.keeps_times || !add_timed(parser, message, sample))
        value_add(&profile_add_sample(parser->profile, sample)[parser->column], worth);
    return NULL;
}

static struct error *read_type(struct parser *parser, struct cursor message,
                               struct sample_type *type)
{
    struct fields fields;
    TRY(read_fields(message, &fields));
    TRY(get_string(parser, fields.of[OTLP_TYPE_NAME].value, &type->name));
    return get_string(parser, fields.of[OTLP_TYPE_UNIT].value, &type->unit);
}

/* The profiles of a file run side by side, so together they last from the first to the last. */
static void cover_time(struct profile *profile, int64_t start, int64_t duration)
{
    if (start > 0 && profile->start > start)
        value_add(&profile->duration, profile->start - start);
    if (start > 0 && (!profile->start || profile->start > start))
        profile->start = start;
    value_add(&duration, start > 0 ? start - profile->start : 0);
    profile->duration = MAX(profile->duration, duration);
}

/* Hands `labels` down to the samples that follow. Comments go to the profile instead. */
static void inherit_labels(struct parser *parser)
{
    struct profile *profile = parser->profile;
    vector_for_each(label, &parser->labels) {
        if (!span_is(profile_string(profile, label->key), OTLP_KEY_COMMENT))
            vector_push(&parser->inherited, *label);
        else if (!map_put(&parser->comments, label->text)->value++)
            vector_push(&profile->comments, label->text);
    }
}

/* Leaves only the dictionary, for the next profile. */
static struct error *hand_over(struct parser *parser)
{
    struct profile *profile = parser->profile;
    struct label_list resource = {parser->inherited.items, parser->inherited.count};
    TRY(parser->visit(parser->context, profile, resource));
    id_index_deinit(&profile->sample_index);
    profile->samples.count = profile->values.count = profile->types.count = 0;
    profile->start = profile->duration = profile->period = 0;
    return NULL;
}

static struct error *read_profile(struct parser *parser, struct cursor message)
{
    struct profile *profile = parser->profile;
    struct fields fields;
    TRY(read_fields(message, &fields));
    uint64_t time_tag = fields.of[OTLP_PROFILE_TIME].tag;
    if (time_tag && time_tag != PB_TAG(OTLP_PROFILE_TIME, PB_FIXED64))
        return error_create(ERROR_INPUT, OTLP_OLD_LAYOUT("1.7"));
    cover_time(profile, (int64_t)fields.of[OTLP_PROFILE_TIME].value,
               (int64_t)fields.of[OTLP_PROFILE_DURATION].value);
    if (!profile->period) {
        profile->period = (int64_t)fields.of[OTLP_PROFILE_PERIOD].value;
        TRY(read_type(parser, fields.of[OTLP_PROFILE_PERIOD_TYPE].body, &profile->period_type));
    }
    struct sample_type type = {0};
    TRY(read_type(parser, fields.of[OTLP_PROFILE_TYPE].body, &type));
    struct span name = profile_string(profile, type.name);
    struct span unit = profile_string(profile, type.unit);
    TRY(spend(parser, name.length + unit.length));
    parser->column = profile_add_type(profile, name, unit);
    if (profile->types.count > MAX_TYPES)
        return error_create(ERROR_TOO_LARGE, "there are more than the limit of %d sample types",
                            MAX_TYPES);
    size_t of_resource = parser->inherited.count;
    TRY(read_references(parser, message, OTLP_PROFILE_ATTRIBUTES, false));
    inherit_labels(parser);
    TRY(read_each(parser, message, OTLP_PROFILE_SAMPLES, "sample", read_sample));
    parser->inherited.count = of_resource;
    return parser->visit ? hand_over(parser) : NULL;
}

/* Replaces `labels` with the attributes of a resource or a scope. */
static struct error *read_head(struct parser *parser, struct cursor group, uint32_t number)
{
    struct fields fields;
    TRY(read_fields(group, &fields));
    parser->labels.count = 0;
    return read_each(parser, fields.of[OTLP_GROUP_HEAD].body, number, "attribute", read_pair);
}

static struct error *read_scope(struct parser *parser, struct cursor message)
{
    TRY(read_head(parser, message, OTLP_SCOPE_ATTRIBUTES));
    if (!parser->profile->default_type)
        parser->profile->default_type = find_text(parser, OTLP_KEY_DEFAULT_TYPE);
    return read_each(parser, message, OTLP_GROUP_MEMBERS, "profile", read_profile);
}

static struct error *read_resource(struct parser *parser, struct cursor message)
{
    TRY(read_head(parser, message, OTLP_RESOURCE_ATTRIBUTES));
    parser->inherited.count = 0;
    inherit_labels(parser);
    return read_each(parser, message, OTLP_GROUP_MEMBERS, "scope", read_scope);
}

/* Each table is read after those that it refers to. */
static struct error *read_dictionary(struct parser *parser, struct cursor message)
{
    TRY(read_each(parser, message, OTLP_STRINGS, "string", read_string));
    TRY(read_each(parser, message, OTLP_ATTRIBUTES, "attribute", read_attribute));
    TRY(read_each(parser, message, OTLP_LINKS, "link", read_link));
    TRY(read_each(parser, message, OTLP_MAPPINGS, "mapping", read_mapping));
    TRY(read_each(parser, message, OTLP_FUNCTIONS, "function", read_function));
    TRY(read_each(parser, message, OTLP_LOCATIONS, "location", read_location));
    return read_each(parser, message, OTLP_STACKS, "stack", read_stack);
}

static struct error *read_data(struct parser *parser, struct cursor data)
{
    parser->items_left = cursor_left(&data) * MAX_ITEMS_PER_BYTE + parser->reader->limits.depth;
    struct cursor dictionary = {0};
    size_t dictionaries = 0;
    struct cursor rest = data;
    for (struct pb_field field; pb_next(&rest, &field);) {
        if (field.tag == PB_TAG(OLD_STRINGS, PB_BYTES))
            return error_create(ERROR_INPUT, OTLP_OLD_LAYOUT("1.6"));
        if (field.tag == PB_TAG(OTLP_DATA_DICTIONARY, PB_BYTES)) {
            dictionary = field.body;
            dictionaries++;
        }
    }
    TRY(cursor_check(&rest, "it"));
    if (!dictionaries)
        return error_create(ERROR_INPUT, "there is no dictionary: it is cut short, is not of "
                                         "profiles, or " OTLP_OLD_LAYOUT("1.5 or earlier"));
    if (dictionaries > 1)
        return error_create(ERROR_INPUT, "it is %zu messages joined; give each as its own file",
                            dictionaries);
    TRY(read_dictionary(parser, dictionary));
    return read_each(parser, data, OTLP_DATA_RESOURCES, "resource", read_resource);
}

/* The order of a file's profiles means nothing, so its last type is no natural default. */
static void choose_default_type(struct profile *profile)
{
    vector_for_each(type, &profile->types) {
        struct span name = profile_string(profile, type->name);
        if (!profile->default_type && (span_is(name, "cpu") || span_is(name, "samples")))
            profile->default_type = type->name;
    }
}

struct error *otlp_read_message(struct reader *reader, struct span bytes, bool is_the_file)
{
    CLEANUP(parser_deinit) struct parser parser = {reader, reader->profile, is_the_file};
    TRY(error_wrap(read_data(&parser, cursor_of(bytes)), "the OTLP data"));
    choose_default_type(reader->profile);
    if (parser.dropped_values)
        reader_note(reader, "attribute values left out, as they are maps or nested arrays: %zu",
                    parser.dropped_values);
    return NULL;
}

struct error *otlp_visit_profiles(struct span bytes, otlp_visitor *visit, void *context,
                                  size_t *dropped_values)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    struct reader reader = {&profile, {DEFAULT_INFLATED_SIZE, DEFAULT_DEPTH, DEFAULT_STACKS}};
    CLEANUP(parser_deinit) struct parser parser = {&reader, &profile, false, visit, context};
    TRY(error_wrap(read_data(&parser, cursor_of(bytes)), "the OTLP data"));
    *dropped_values = parser.dropped_values;
    return NULL;
}
