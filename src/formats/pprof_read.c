/*
 * Reads pprof. Fields may come in any order, so one pass finds where the messages are, and then
 * each table is read after those that it refers to.
 */
#include <inttypes.h>

#include "base/protobuf.h"
#include "formats/pprof.h"
#include "profile/merge.h"

#define MAX_TYPES 256
/* Inlined lines let a few bytes stand for many frames. Real files stay far below this ratio. */
#define MAX_FRAMES_PER_BYTE 64

/* Finds rows by the file's ids, which are arbitrary but nearly always count up from 1. */
struct id_table {
    const char *what;
    size_t count;
    size_t in_order;   /* the ids from 1 to this are the first rows */
    struct map others; /* id to row */
};

/* A run of `frames`, the innermost first. */
struct location {
    uint32_t first;
    uint32_t count;
};

/* One level of the stack of the sample that was read last. */
struct level {
    uint64_t location;
    uint32_t stack;
    uint32_t depth;
};

/* The fields of a message that has only numbers, by field number. */
struct numbers {
    uint64_t field[PROFILE_LAST_FIELD + 1];
};

struct parser {
    struct reader *reader;
    struct profile *profile; /* takes the samples: the reader's sum, if it has one */
    struct column_map columns;
    struct span bytes;
    /* By field number: the part of the file from the first such field to the last. */
    struct cursor extents[PROFILE_LAST_FIELD + 1];
    struct numbers header;
    VECTOR(struct span) texts;
    u32_vector strings; /* the ids of `texts` */
    struct id_table mapping_ids, function_ids, location_ids;
    VECTOR(struct file_mapping) mappings;
    VECTOR(struct frame) functions;
    VECTOR(struct location) locations;
    VECTOR(struct frame) new_frames;
    u32_vector frames; /* the ids of `new_frames` */
    uint64_t frames_allowed;

    /* Reused from message to message. */
    VECTOR(struct frame) lines;
    VECTOR(struct level) levels;
    VECTOR(struct label) labels;
    u64_vector ids, values;
};

static void parser_deinit(struct parser *parser)
{
    column_map_deinit(&parser->columns);
    vector_deinit(&parser->texts);
    vector_deinit(&parser->strings);
    vector_deinit(&parser->new_frames);
    map_deinit(&parser->mapping_ids.others);
    map_deinit(&parser->function_ids.others);
    map_deinit(&parser->location_ids.others);
    vector_deinit(&parser->mappings);
    vector_deinit(&parser->functions);
    vector_deinit(&parser->locations);
    vector_deinit(&parser->frames);
    vector_deinit(&parser->lines);
    vector_deinit(&parser->levels);
    vector_deinit(&parser->labels);
    vector_deinit(&parser->ids);
    vector_deinit(&parser->values);
}

static bool id_table_find(const struct id_table *table, uint64_t id, size_t *row)
{
    if (LIKELY(id - 1 < table->in_order)) {
        *row = id - 1;
        return true;
    }
    const struct map_entry *entry = map_find(&table->others, id);
    *row = entry ? entry->value : 0;
    return entry != NULL;
}

static struct error *id_table_get(const struct id_table *table, uint64_t id, size_t *row)
{
    if (LIKELY(id_table_find(table, id, row)))
        return NULL;
    return error_create(ERROR_INPUT, "there is no %s with the id %" PRIu64, table->what, id);
}

static struct error *id_table_add(struct id_table *table, uint64_t id)
{
    size_t row;
    if (!id)
        return error_create(ERROR_INPUT, "it has no id");
    if (id_table_find(table, id, &row))
        return error_create(ERROR_INPUT, "the id %" PRIu64 " is used twice", id);
    if (table->in_order == table->count && id == table->count + 1)
        table->in_order++;
    else
        map_put(&table->others, id)->value = table->count;
    table->count++;
    return NULL;
}

static struct error *check_message(const struct cursor *message)
{
    return cursor_check(message, "it");
}

static struct error *read_numbers(struct cursor message, struct numbers *numbers)
{
    *numbers = (struct numbers){0};
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.tag >> 3 < ARRAY_SIZE(numbers->field))
            numbers->field[field.tag >> 3] = field.value;
    }
    return check_message(&message);
}

static struct error *get_string(const struct parser *parser, uint64_t index, uint32_t *id)
{
    if (index >= parser->strings.count)
        return error_create(ERROR_INPUT, "it refers to string %" PRIu64 " of only %zu", index,
                            parser->strings.count);
    *id = parser->strings.items[index];
    return NULL;
}

/* For the types and the header, which stay in the reader's own profile. */
static struct error *get_own_string(const struct parser *parser, uint64_t index, uint32_t *id)
{
    TRY(get_string(parser, index, id));
    *id = profile_add_string(parser->reader->profile, profile_string(parser->profile, *id));
    return NULL;
}

static struct error *read_string(struct parser *parser, struct cursor message)
{
    struct span text = cursor_bytes(&message, cursor_left(&message));
    if (!parser->texts.count && text.length)
        return error_create(ERROR_INPUT, "the first string must be empty");
    vector_push(&parser->texts, text);
    return NULL;
}

static struct error *finish_strings(struct parser *parser)
{
    vector_resize(&parser->strings, parser->texts.count);
    interner_add_many(&parser->profile->strings, parser->texts.items, parser->texts.count,
                      parser->strings.items);
    return NULL;
}

static struct error *read_value_type(struct parser *parser, struct cursor message,
                                     struct sample_type *type)
{
    struct numbers numbers;
    TRY(read_numbers(message, &numbers));
    TRY(get_own_string(parser, numbers.field[VALUE_TYPE_NAME], &type->name));
    return get_own_string(parser, numbers.field[VALUE_TYPE_UNIT], &type->unit);
}

static struct error *read_period_type(struct parser *parser, struct cursor message)
{
    return read_value_type(parser, message, &parser->reader->profile->period_type);
}

static struct error *read_sample_type(struct parser *parser, struct cursor message)
{
    struct profile *profile = parser->reader->profile;
    size_t column = profile->types.count;
    if (column == MAX_TYPES)
        return error_create(ERROR_TOO_LARGE, "there are more than the limit of %d", MAX_TYPES);
    struct sample_type type = {0};
    TRY(read_value_type(parser, message, &type));
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    strbuf_add_span(&name, profile_string(profile, type.name));
    /* A type that is listed twice keeps its own values, under a name that tells it apart. */
    while (profile_add_type(profile, strbuf_span(&name), profile_string(profile, type.unit)) !=
           column)
        strbuf_printf(&name, "#%zu", column + 1);
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.tag == PB_TAG(VALUE_TYPE_GRAIN, PB_VARINT))
            profile->types.items[column].grain = MAX((int64_t)field.value, 0);
    }
    return NULL;
}

static struct error *finish_sample_types(struct parser *parser)
{
    return column_map_init(parser->profile, parser->reader->profile, &parser->columns);
}

static struct error *read_mapping(struct parser *parser, struct cursor message)
{
    struct numbers numbers;
    TRY(read_numbers(message, &numbers));
    struct file_mapping mapping = {numbers.field[MAPPING_START], numbers.field[MAPPING_OFFSET]};
    TRY(get_string(parser, numbers.field[MAPPING_FILE], &mapping.file));
    TRY(get_string(parser, numbers.field[MAPPING_BUILD_ID], &mapping.build_id));
    vector_push(&parser->mappings, mapping);
    return id_table_add(&parser->mapping_ids, numbers.field[MAPPING_ID]);
}

static struct error *read_function(struct parser *parser, struct cursor message)
{
    struct numbers numbers;
    TRY(read_numbers(message, &numbers));
    struct frame function = {.start_line = line_number(numbers.field[FUNCTION_START_LINE])};
    TRY(get_string(parser, numbers.field[FUNCTION_NAME], &function.name));
    if (!function.name)
        TRY(get_string(parser, numbers.field[FUNCTION_SYSTEM_NAME], &function.name));
    TRY(get_string(parser, numbers.field[FUNCTION_FILE], &function.file));
    vector_push(&parser->functions, function);
    return id_table_add(&parser->function_ids, numbers.field[FUNCTION_ID]);
}

static struct error *read_line(struct parser *parser, struct cursor message)
{
    struct numbers numbers;
    TRY(read_numbers(message, &numbers));
    struct frame frame = {0};
    if (numbers.field[LINE_FUNCTION]) {
        size_t row;
        TRY(id_table_get(&parser->function_ids, numbers.field[LINE_FUNCTION], &row));
        frame = parser->functions.items[row];
    }
    frame.line = line_number(numbers.field[LINE_NUMBER]);
    vector_push(&parser->lines, frame);
    return NULL;
}

struct location_fields {
    uint64_t id, mapping, address, kind, inlined;
};

static void add_location(struct parser *parser, const struct location_fields *fields)
{
    struct profile *profile = parser->profile;
    /* As in pprof itself, a mapping that is not there is no mapping. */
    size_t row;
    struct file_mapping mapping = {0};
    if (id_table_find(&parser->mapping_ids, fields->mapping, &row))
        mapping = parser->mappings.items[row];
    if (!parser->lines.count)
        vector_push(&parser->lines, (struct frame){0});
    vector_push(&parser->locations, (struct location){(uint32_t)parser->new_frames.count,
                                                      (uint32_t)parser->lines.count});
    vector_for_each(frame, &parser->lines) {
        if (!frame->name)
            frame->name = name_by_address(profile, mapping, fields->address);
        frame->module = mapping.file;
        frame->build_id = mapping.build_id;
        frame->inlined = frame != &vector_last(&parser->lines) || fields->inlined;
        if (fields->kind && fields->kind <= FRAME_KIND_COUNT)
            frame->kind = (uint16_t)(fields->kind - 1);
        else
            frame->kind = guess_frame_kind(profile_string(profile, frame->name),
                                           profile_string(profile, frame->module));
        vector_push(&parser->new_frames, *frame);
    }
}

static struct error *read_location(struct parser *parser, struct cursor message)
{
    struct location_fields fields = {0};
    parser->lines.count = 0;
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.tag == PB_TAG(LOCATION_ID, PB_VARINT))
            fields.id = field.value;
        else if (field.tag == PB_TAG(LOCATION_MAPPING, PB_VARINT))
            fields.mapping = field.value;
        else if (field.tag == PB_TAG(LOCATION_ADDRESS, PB_VARINT))
            fields.address = field.value;
        else if (field.tag == PB_TAG(LOCATION_LINE, PB_BYTES))
            TRY(read_line(parser, field.body));
        else if (field.tag == PB_TAG(LOCATION_KIND, PB_VARINT))
            fields.kind = field.value;
        else if (field.tag == PB_TAG(LOCATION_INLINED, PB_VARINT))
            fields.inlined = field.value;
        if (parser->lines.count > parser->reader->limits.depth)
            return reader_check_stack(parser->reader, parser->lines.count);
    }
    TRY(check_message(&message));
    add_location(parser, &fields);
    return id_table_add(&parser->location_ids, fields.id);
}

static struct error *finish_locations(struct parser *parser)
{
    vector_resize(&parser->frames, parser->new_frames.count);
    profile_add_frames(parser->profile, parser->new_frames.items, parser->new_frames.count,
                       parser->frames.items);
    return NULL;
}

static struct error *read_label(struct parser *parser, struct cursor message, int64_t *time)
{
    struct numbers numbers;
    TRY(read_numbers(message, &numbers));
    struct label label = {.number = (int64_t)numbers.field[LABEL_NUMBER]};
    TRY(get_string(parser, numbers.field[LABEL_KEY], &label.key));
    TRY(get_string(parser, numbers.field[LABEL_TEXT], &label.text));
    TRY(get_string(parser, numbers.field[LABEL_UNIT], &label.unit));
    if (!label.text && span_is(profile_string(parser->profile, label.key), PPROF_TIME_LABEL))
        *time = label.number;
    else
        vector_push(&parser->labels, label);
    return NULL;
}

static struct error *add_level(struct parser *parser, uint64_t id, struct level *level)
{
    size_t row;
    TRY(id_table_get(&parser->location_ids, id, &row));
    struct location location = parser->locations.items[row];
    level->location = id;
    level->depth += location.count;
    if (UNLIKELY(level->depth > parser->reader->limits.depth))
        return reader_check_stack(parser->reader, level->depth);
    if (UNLIKELY(__builtin_sub_overflow(parser->frames_allowed, location.count,
                                        &parser->frames_allowed)))
        return error_create(ERROR_TOO_LARGE,
                            "the stacks expand to more than the limit of %d frames a byte",
                            MAX_FRAMES_PER_BYTE);
    for (uint32_t i = location.count; i--;)
        level->stack = profile_add_stack(parser->profile, level->stack,
                                         parser->frames.items[location.first + i]);
    return NULL;
}

/* Samples mostly begin as the one before did, and that part needs no looking up. */
static struct error *add_stack(struct parser *parser, uint32_t *stack)
{
    TRY(reader_check_stack(parser->reader, parser->ids.count));
    const uint64_t *ids = parser->ids.items;
    size_t count = parser->ids.count;
    size_t shared = 0;
    while (shared < MIN(count, parser->levels.count) &&
           parser->levels.items[shared].location == ids[count - 1 - shared])
        shared++;
    parser->levels.count = shared;
    struct level level = shared ? parser->levels.items[shared - 1] : (struct level){0};
    for (size_t i = count - shared; i--;) {
        TRY(add_level(parser, ids[i], &level));
        vector_push(&parser->levels, level);
    }
    *stack = level.stack;
    return NULL;
}

static struct error *read_sample(struct parser *parser, struct cursor message)
{
    struct profile *profile = parser->profile;
    struct sample sample = {0};
    parser->ids.count = parser->values.count = parser->labels.count = 0;
    for (struct pb_field field; pb_next(&message, &field);) {
        /* Refused before it is decoded, which takes eight times the memory. */
        if (cursor_left(&field.body) / PB_MAX_VARINT_SIZE > parser->reader->limits.depth)
            return reader_check_stack(parser->reader, SIZE_MAX);
        if (field.tag >> 3 == SAMPLE_LOCATION)
            pb_take_varints(&message, &field, &parser->ids);
        else if (field.tag >> 3 == SAMPLE_VALUE)
            pb_take_varints(&message, &field, &parser->values);
        else if (field.tag == PB_TAG(SAMPLE_LABEL, PB_BYTES))
            TRY(read_label(parser, field.body, &sample.time));
        if (MAX(parser->ids.count, parser->values.count) > parser->reader->limits.depth)
            break;
    }
    TRY(check_message(&message));
    TRY(add_stack(parser, &sample.stack));
    if (parser->values.count != parser->columns.count)
        return error_create(ERROR_INPUT, "it has %zu values, but there are %zu sample types",
                            parser->values.count, parser->columns.count);
    sample.labels = profile_add_labels(profile, parser->labels.items, parser->labels.count);
    column_map_add(&parser->columns, (const int64_t *)parser->values.items, sample, profile);
    return NULL;
}

static struct error *index_fields(struct parser *parser)
{
    struct cursor file = cursor_of(parser->bytes);
    struct cursor before = file;
    for (struct pb_field field; pb_next(&file, &field); before = file) {
        uint64_t number = field.tag >> 3;
        if (number > PROFILE_LAST_FIELD)
            continue;
        if (number == PROFILE_TIME && parser->header.field[number])
            return error_create(ERROR_INPUT,
                                "a second pprof profile begins before byte %zu; give them as "
                                "separate files",
                                cursor_offset(&file));
        parser->header.field[number] = field.value;
        if (!parser->extents[number].origin)
            parser->extents[number] = before;
        parser->extents[number].end = file.at;
    }
    return cursor_check(&file, "the pprof data");
}

static struct error *read_header(struct parser *parser)
{
    struct profile *profile = parser->reader->profile;
    profile->start = (int64_t)parser->header.field[PROFILE_TIME];
    profile->duration = (int64_t)parser->header.field[PROFILE_DURATION];
    profile->period = (int64_t)parser->header.field[PROFILE_PERIOD];
    TRY(get_own_string(parser, parser->header.field[PROFILE_DEFAULT_TYPE], &profile->default_type));
    struct cursor extent = parser->extents[PROFILE_COMMENT];
    parser->ids.count = 0;
    for (struct pb_field field; pb_next(&extent, &field);) {
        if (field.tag >> 3 == PROFILE_COMMENT)
            pb_take_varints(&extent, &field, &parser->ids);
    }
    TRY(check_message(&extent));
    vector_for_each(index, &parser->ids) {
        uint32_t comment = 0;
        TRY(get_own_string(parser, *index, &comment));
        vector_push(&profile->comments, comment);
    }
    return NULL;
}

/* In the order in which they must be read. */
static const struct table {
    uint32_t number;
    const char *what;
    struct error *(*read)(struct parser *parser, struct cursor message);
    struct error *(*finish)(struct parser *parser); /* or NULL */
} tables[] = {
    {PROFILE_STRING, "string", read_string, finish_strings},
    {PROFILE_SAMPLE_TYPE, "sample type", read_sample_type, finish_sample_types},
    {PROFILE_PERIOD_TYPE, "period type", read_period_type},
    {PROFILE_MAPPING, "mapping", read_mapping},
    {PROFILE_FUNCTION, "function", read_function},
    {PROFILE_LOCATION, "location", read_location, finish_locations},
    {PROFILE_SAMPLE, "sample", read_sample},
};

static struct error *read_table(struct parser *parser, const struct table *table)
{
    struct cursor extent = parser->extents[table->number];
    for (struct pb_field field; pb_next(&extent, &field);) {
        if (field.tag >> 3 != table->number)
            continue;
        struct error *error = (field.tag & 7) == PB_BYTES
                                  ? table->read(parser, field.body)
                                  : error_create(ERROR_INPUT, "it is a bare number");
        if (error)
            return error_wrap(error, "the pprof %s at byte %zu", table->what,
                              cursor_offset(&field.body));
    }
    return table->finish ? table->finish(parser) : NULL;
}

struct error *pprof_read(struct reader *reader, struct span bytes)
{
    CLEANUP(parser_deinit)
    struct parser parser = {
        .reader = reader,
        .profile = reader->sum ? reader->sum : reader->profile,
        .bytes = bytes,
        .function_ids.what = "function",
        .location_ids.what = "location",
        .frames_allowed = bytes.length * MAX_FRAMES_PER_BYTE + reader->limits.depth,
    };
    TRY(index_fields(&parser));
    if (!parser.extents[PROFILE_STRING].origin)
        return error_create(
            ERROR_INPUT,
            "it is a pprof profile cut short before its strings, or some other protocol buffer");
    if (!parser.extents[PROFILE_SAMPLE_TYPE].origin && parser.extents[PROFILE_SAMPLE].origin)
        return error_create(ERROR_INPUT, "the pprof data has samples but no sample types");
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        TRY(read_table(&parser, &tables[i]));
    return error_wrap(read_header(&parser), "the pprof header");
}

static bool is_profile_tag(uint64_t tag)
{
    uint64_t number = tag >> 3;
    bool is_message = number <= PROFILE_STRING || number == PROFILE_PERIOD_TYPE;
    return number <= PROFILE_LAST_FIELD &&
           (tag == PB_TAG(number, is_message ? PB_BYTES : PB_VARINT) ||
            tag == PB_TAG(PROFILE_COMMENT, PB_BYTES));
}

/* There is no magic number, and a line of text can pass for a few fields. */
bool pprof_recognise(struct span bytes)
{
    enum {
        FIELDS_TO_TRY = 4
    };
    struct cursor file = cursor_of(bytes);
    int count = 0;
    for (struct pb_field field; count < FIELDS_TO_TRY && pb_next(&file, &field); count++) {
        if (!is_profile_tag(field.tag))
            return false;
    }
    return count >= 2 && looks_binary(bytes);
}
