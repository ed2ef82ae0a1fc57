#include "formats/jfr_chunk.h"

#include <inttypes.h>

#include "base/text.h"

#define HEADER_SIZE 68
#define METADATA_EVENT 0
#define CHECKPOINT_EVENT 1
#define MAX_NESTING 32
/* Shared constants and empty classes let a few bytes stand for much. Real files stay far below. */
#define MAX_WORK_PER_BYTE 64

enum string_encoding {
    STRING_NULL,
    STRING_EMPTY,
    STRING_POOLED,
    STRING_UTF8,
    STRING_UTF16,
    STRING_LATIN1,
};

static const struct {
    const char *text;
    enum jfr_name name;
} field_names[] = {
    {"allocationSize", JFR_ALLOCATION_SIZE},
    {"description", JFR_DESCRIPTION},
    {"descriptor", JFR_DESCRIPTOR},
    {"duration", JFR_DURATION},
    {"eventThread", JFR_THREAD},
    {"frames", JFR_FRAMES},
    {"id", JFR_ID},
    {"javaName", JFR_JAVA_NAME},
    {"lineNumber", JFR_LINE_NUMBER},
    {"lostSamples", JFR_LOST_SAMPLES},
    {"method", JFR_METHOD},
    {"monitorClass", JFR_OBJECT_CLASS},
    {"name", JFR_NAME},
    {"objectClass", JFR_OBJECT_CLASS},
    {"osName", JFR_OS_NAME},
    {"osThreadId", JFR_OS_THREAD_ID},
    {"parkedClass", JFR_OBJECT_CLASS},
    {"sampledThread", JFR_THREAD},
    {"samples", JFR_SAMPLES},
    {"samplingPeriod", JFR_SAMPLING_PERIOD},
    {"stackTrace", JFR_STACK_TRACE},
    {"startTime", JFR_START_TIME},
    {"state", JFR_STATE},
    {"string", JFR_STRING},
    {"tlabSize", JFR_TLAB_SIZE},
    {"truncated", JFR_TRUNCATED},
    {"type", JFR_TYPE},
    {"value", JFR_VALUE},
    {"weight", JFR_WEIGHT},
};

static const struct {
    const char *name;
    uint8_t size;
    bool is_float;
} primitives[] = {
    {"boolean", 1}, {"byte", 1}, {"char", 2},        {"short", 2},
    {"int", 4},     {"long", 8}, {"float", 4, true}, {"double", 8, true},
};

static void fail(struct jfr_chunk *chunk, struct error *error)
{
    if (chunk->fault)
        error_destroy(error);
    else
        chunk->fault = error;
}

static void fail_at(struct jfr_chunk *chunk, const struct cursor *place, const char *cause)
{
    fail(chunk, error_create(ERROR_INPUT, "byte %zu: %s", cursor_offset(place), cause));
}

static void check_cursor(struct jfr_chunk *chunk, const struct cursor *cursor, const char *what)
{
    if (UNLIKELY(cursor->failed))
        fail(chunk, cursor_check(cursor, what));
}

/* False once there is a fault of any kind. */
static bool spend(struct jfr_chunk *chunk, uint64_t work)
{
    if (UNLIKELY(work > chunk->work_left))
        fail(chunk,
             error_create(ERROR_TOO_LARGE, "it expands to more than the limit of %d values a byte",
                          MAX_WORK_PER_BYTE));
    else
        chunk->work_left -= work;
    return !chunk->fault;
}

struct error *jfr_check(struct jfr_chunk *chunk)
{
    return MOVE(chunk->fault);
}

static uint64_t take_big_endian(struct cursor *from, size_t size)
{
    return __builtin_bswap64(cursor_uint(from, size)) >> (64 - 8 * size);
}

/* Compressed, it is LEB128 except that a ninth byte has eight bits. */
static uint64_t take_integer(const struct jfr_chunk *chunk, struct cursor *from, size_t size)
{
    if (size == 1 || !chunk->header.is_compressed)
        return take_big_endian(from, size);
    uint64_t value = 0;
    for (int shift = 0; shift < 56; shift += 7) {
        uint8_t byte = cursor_u8(from);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return value | (uint64_t)cursor_u8(from) << 56;
}

static uint32_t take_int(const struct jfr_chunk *chunk, struct cursor *from)
{
    return (uint32_t)take_integer(chunk, from, 4);
}

static uint64_t take_long(const struct jfr_chunk *chunk, struct cursor *from)
{
    return take_integer(chunk, from, 8);
}

static void take_characters(const struct jfr_chunk *chunk, struct cursor *from, size_t size,
                            struct strbuf *out)
{
    for (uint32_t left = take_int(chunk, from); left && !from->failed; left--) {
        uint32_t character = (uint16_t)take_integer(chunk, from, size);
        if (character >> 10 == 0xd800 >> 10 && left > 1) {
            struct cursor ahead = *from;
            uint32_t low = (uint16_t)take_integer(chunk, &ahead, size);
            if (low >> 10 == 0xdc00 >> 10) {
                character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
                *from = ahead;
                left--;
            }
        }
        if (out)
            utf8_add(out, character >> 11 == 0xd800 >> 11 ? REPLACEMENT_CHARACTER : character);
    }
}

/* Appends to `out`, unless that is NULL. True if the string is in the pool instead, under `id`. */
static bool take_string(struct jfr_chunk *chunk, struct cursor *from, struct strbuf *out,
                        uint64_t *id)
{
    size_t start = cursor_offset(from);
    uint8_t encoding = cursor_u8(from);
    if (encoding == STRING_POOLED) {
        *id = take_long(chunk, from);
    } else if (encoding == STRING_UTF8) {
        struct span text = cursor_bytes(from, take_int(chunk, from));
        if (out)
            strbuf_add_span(out, text);
    } else if (encoding == STRING_UTF16 || encoding == STRING_LATIN1) {
        take_characters(chunk, from, encoding == STRING_UTF16 ? 2 : 1, out);
    } else if (encoding != STRING_NULL && encoding != STRING_EMPTY) {
        fail_at(chunk, from, "a string has an unknown encoding");
    }
    spend(chunk, cursor_offset(from) - start);
    return encoding == STRING_POOLED;
}

/* Returns what a jfr_value's `number` holds. `object`, unless NULL, gets the fields. */
/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_NESTING deep */
static uint64_t take_value(struct jfr_chunk *chunk, const struct jfr_class *class, int depth,
                           struct cursor *from, struct jfr_object *object)
{
    uint64_t offset = cursor_offset(from);
    if (!class || depth > MAX_NESTING) {
        fail_at(chunk, from,
                class ? "objects are nested more than 32 deep"
                      : "a value is of a class that the metadata lacks");
        return 0;
    }
    if (class->size)
        return class->is_float ? take_big_endian(from, class->size)
                               : take_integer(chunk, from, class->size);
    if (class->is_string) {
        uint64_t id;
        take_string(chunk, from, NULL, &id);
        return offset;
    }
    for (size_t i = 0; i < class->field_count && !from->failed && spend(chunk, 1); i++) {
        const struct jfr_field *field = &chunk->fields.items[class->first_field + i];
        uint64_t start = cursor_offset(from);
        uint64_t number = 0;
        for (uint32_t left = field->is_array ? take_int(chunk, from) : 1;
             left && !from->failed && spend(chunk, field->is_array); left--)
            number = field->is_pooled ? take_long(chunk, from)
                                      : take_value(chunk, field->class, depth + 1, from, NULL);
        if (object)
            object->of[field->name] = (struct jfr_value){field, field->is_array ? start : number};
    }
    return offset;
}

void jfr_read_object(struct jfr_chunk *chunk, const struct jfr_class *class, struct cursor *from,
                     struct jfr_object *object)
{
    *object = (struct jfr_object){0};
    take_value(chunk, class, 0, from, object);
    check_cursor(chunk, from, "an event or a constant");
}

/* Where a value's bytes are. */
static bool locate(const struct jfr_chunk *chunk, struct jfr_value value, struct cursor *place)
{
    const struct jfr_field *field = value.field;
    if (chunk->fault || !field || !field->class || field->class->size || field->is_array)
        return false;
    if (field->is_pooled) {
        const struct map_entry *entry = map_find(&field->class->pool, value.number);
        if (!entry)
            return false;
        value.number = entry->value;
    }
    *place = cursor_at(chunk->bytes, value.number);
    return true;
}

bool jfr_follow(struct jfr_chunk *chunk, struct jfr_value value, struct jfr_object *object)
{
    struct cursor place;
    if (!locate(chunk, value, &place)) {
        *object = (struct jfr_object){0};
        return false;
    }
    jfr_read_object(chunk, value.field->class, &place, object);
    return true;
}

uint32_t jfr_open_array(struct jfr_chunk *chunk, struct jfr_value value, struct cursor *items)
{
    if (chunk->fault || !value.field || !value.field->is_array || value.field->is_pooled)
        return 0;
    *items = cursor_at(chunk->bytes, value.number);
    uint32_t count = take_int(chunk, items);
    return spend(chunk, count) ? count : 0;
}

void jfr_add_text(struct jfr_chunk *chunk, struct jfr_value value, struct strbuf *out)
{
    struct jfr_field pooled = {.is_pooled = true};
    struct cursor place;
    for (int hops = 0; hops < MAX_NESTING && locate(chunk, value, &place); hops++) {
        const struct jfr_class *class = value.field->class;
        if (class->is_string) {
            if (!take_string(chunk, &place, out, &value.number))
                return;
            pooled.class = class;
            value.field = &pooled;
        } else {
            struct jfr_object object;
            jfr_read_object(chunk, class, &place, &object);
            value = object.of[JFR_STRING].field ? object.of[JFR_STRING] : object.of[JFR_NAME];
            value = value.field ? value : object.of[JFR_DESCRIPTION];
        }
    }
}

int64_t jfr_integer(struct jfr_value value)
{
    const struct jfr_field *field = value.field;
    if (!field || !field->class || field->is_pooled || field->is_array || !field->class->size ||
        field->class->is_float)
        return 0;
    return field->class->size == 4 ? (int32_t)value.number : (int64_t)value.number;
}

static struct jfr_class *find_class(const struct jfr_chunk *chunk, uint64_t id)
{
    const struct map_entry *entry = map_find(&chunk->class_rows, id);
    return entry ? &chunk->classes.items[entry->value] : NULL;
}

/* Returns the id of the event's class. An event's size counts the size itself. */
static uint64_t take_event(struct jfr_chunk *chunk, struct cursor *from, struct cursor *body)
{
    size_t start = cursor_offset(from);
    uint64_t size = take_int(chunk, from);
    *body = cursor_sub(from, size - (cursor_offset(from) - start));
    uint64_t id = take_long(chunk, body);
    check_cursor(chunk, body, "an event");
    return id;
}

struct cursor jfr_events(const struct jfr_chunk *chunk)
{
    return cursor_at(chunk->bytes, chunk->header.offset + HEADER_SIZE);
}

bool jfr_next_event(struct jfr_chunk *chunk, struct cursor *events, const struct jfr_class **class,
                    struct cursor *body)
{
    while (cursor_left(events) && !chunk->fault) {
        uint64_t id = take_event(chunk, events, body);
        *class = id > CHECKPOINT_EVENT ? find_class(chunk, id) : NULL;
        if (*class)
            return !chunk->fault;
    }
    return false;
}

/* The metadata is a tree of elements with attributes, as in XML, over a table of strings. */
struct element {
    struct span tag, name;
    uint64_t id, class_id;
    bool is_pooled, is_array;
};

static struct span take_metadata_string(const struct jfr_chunk *chunk, const u32_vector *strings,
                                        struct cursor *from)
{
    uint32_t index = take_int(chunk, from);
    if (index >= strings->count)
        cursor_fail(from);
    return interner_get(&chunk->strings, index < strings->count ? strings->items[index] : 0);
}

static uint64_t parse_id(struct span text)
{
    return text.length <= sizeof("18446744073709551615") ? strtoull(text.data, NULL, 10) : 0;
}

static struct element take_element(const struct jfr_chunk *chunk, const u32_vector *strings,
                                   struct cursor *from)
{
    struct element element = {take_metadata_string(chunk, strings, from)};
    for (uint32_t left = take_int(chunk, from); left && !from->failed; left--) {
        struct span key = take_metadata_string(chunk, strings, from);
        struct span value = take_metadata_string(chunk, strings, from);
        if (span_is(key, "name"))
            element.name = value;
        else if (span_is(key, "id"))
            element.id = parse_id(value);
        else if (span_is(key, "class"))
            element.class_id = parse_id(value);
        else if (span_is(key, "constantPool"))
            element.is_pooled = span_is(value, "true");
        else if (span_is(key, "dimension"))
            element.is_array = parse_id(value) > 0;
    }
    return element;
}

static void add_class(struct jfr_chunk *chunk, const struct element *element)
{
    struct jfr_class class = {element->id, element->name, .first_field = chunk->fields.count};
    class.is_string = span_is(class.name, "java.lang.String");
    for (size_t i = 0; i < ARRAY_SIZE(primitives); i++) {
        if (span_is(class.name, primitives[i].name)) {
            class.size = primitives[i].size;
            class.is_float = primitives[i].is_float;
        }
    }
    map_put(&chunk->class_rows, class.id)->value = chunk->classes.count;
    vector_push(&chunk->classes, class);
}

static void add_field(struct jfr_chunk *chunk, const struct element *element)
{
    struct jfr_field field = {JFR_OTHER, element->class_id, NULL, element->is_pooled,
                              element->is_array};
    for (size_t i = 0; i < ARRAY_SIZE(field_names); i++) {
        if (span_is(element->name, field_names[i].text))
            field.name = field_names[i].name;
    }
    vector_push(&chunk->fields, field);
    vector_last(&chunk->classes).field_count++;
}

static void read_metadata(struct jfr_chunk *chunk)
{
    struct cursor from = cursor_at(chunk->bytes, chunk->header.offset + chunk->header.metadata);
    struct cursor body;
    if (take_event(chunk, &from, &body) != METADATA_EVENT)
        fail_at(chunk, &body, "the metadata is not where the header says");
    for (int i = 0; i < 3; i++)
        take_long(chunk, &body); /* start, duration and version */

    CLEANUP(vector_deinit) u32_vector strings = {0};
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    for (uint32_t left = take_int(chunk, &body); left && !body.failed && !chunk->fault; left--) {
        uint64_t id;
        strbuf_set_length(&text, 0);
        take_string(chunk, &body, &text, &id);
        vector_push(&strings, interner_add(&chunk->strings, strbuf_span(&text)));
    }
    /* Children follow their parent, so a field belongs to the class that came last. */
    for (uint64_t left = 1; left && !body.failed && !chunk->fault; left--) {
        struct element element = take_element(chunk, &strings, &body);
        if (span_is(element.tag, "class"))
            add_class(chunk, &element);
        else if (span_is(element.tag, "field") && chunk->classes.count)
            add_field(chunk, &element);
        left += take_int(chunk, &body);
    }
    check_cursor(chunk, &body, "the metadata");
    vector_for_each(field, &chunk->fields)
        field->class = find_class(chunk, field->class_id);
}

static void index_pool(struct jfr_chunk *chunk, struct cursor *from)
{
    struct jfr_class *class = find_class(chunk, take_long(chunk, from));
    for (uint32_t left = take_int(chunk, from); left && !from->failed && !chunk->fault; left--) {
        uint64_t id = take_long(chunk, from);
        size_t offset = cursor_offset(from);
        take_value(chunk, class, 0, from, NULL);
        if (class)
            map_put(&class->pool, id)->value = offset;
    }
}

/* The header points to the last checkpoint, and each one to the one before. */
static void index_checkpoints(struct jfr_chunk *chunk)
{
    struct span before = chunk->bytes;
    uint64_t offset = chunk->header.offset + chunk->header.checkpoint;
    for (uint64_t back = 1; back && !chunk->fault; offset -= back) {
        struct cursor from = cursor_at(before, offset);
        struct cursor body;
        if (take_event(chunk, &from, &body) != CHECKPOINT_EVENT)
            fail_at(chunk, &body, "a checkpoint is not where it is said to be");
        take_long(chunk, &body); /* start */
        take_long(chunk, &body); /* duration */
        back = -take_long(chunk, &body);
        if (back > offset - chunk->header.offset)
            fail_at(chunk, &body, "a checkpoint does not point back into its chunk");
        cursor_u8(&body); /* why it was written */
        for (uint32_t left = take_int(chunk, &body); left && !body.failed && !chunk->fault; left--)
            index_pool(chunk, &body);
        check_cursor(chunk, &body, "a checkpoint");
        before.length = offset;
    }
}

struct error *jfr_read_header(struct span file, uint64_t offset, struct jfr_header *header)
{
    struct cursor from = cursor_at(file, offset);
    struct span magic = cursor_bytes(&from, JFR_MAGIC_SIZE);
    if (!from.failed && !span_equal(magic, (struct span){JFR_MAGIC, JFR_MAGIC_SIZE}))
        return error_create(ERROR_INPUT, "it does not begin with \"FLR\"");
    uint64_t major = take_big_endian(&from, 2);
    uint64_t minor = take_big_endian(&from, 2);
    if (!from.failed && major != 1 && major != 2)
        return error_create(ERROR_INPUT,
                            "it is of version %" PRIu64 ".%" PRIu64 "%s; only 1 and 2 are read",
                            major, minor, major ? "" : ", from Oracle JDK 7 or 8");
    *header = (struct jfr_header){offset};
    header->size = take_big_endian(&from, 8);
    header->checkpoint = take_big_endian(&from, 8);
    header->metadata = take_big_endian(&from, 8);
    header->start = (int64_t)take_big_endian(&from, 8);
    header->duration = (int64_t)take_big_endian(&from, 8);
    header->start_ticks = (int64_t)take_big_endian(&from, 8);
    header->ticks_per_second = (int64_t)take_big_endian(&from, 8);
    uint64_t flags = take_big_endian(&from, 4);
    header->is_compressed = flags & 1;
    header->is_finished = flags >> 24 == 0;
    header->is_readable = !from.failed && header->size <= file.length - offset &&
                          header->checkpoint && header->metadata;
    if (!header->is_readable)
        return NULL;
    if (MIN(header->checkpoint, header->metadata) < HEADER_SIZE ||
        MAX(header->checkpoint, header->metadata) >= header->size)
        return error_create(ERROR_INPUT, "its header points outside it");
    if (header->ticks_per_second <= 0)
        return error_create(ERROR_INPUT, "its header has no clock rate");
    return NULL;
}

struct error *jfr_chunk_init(struct span file, const struct jfr_header *header,
                             struct jfr_chunk *chunk)
{
    *chunk = (struct jfr_chunk){
        .header = *header,
        .bytes = {file.data, header->offset + header->size},
        .work_left = header->size * MAX_WORK_PER_BYTE,
    };
    read_metadata(chunk);
    index_checkpoints(chunk);
    return jfr_check(chunk);
}

void jfr_chunk_deinit(struct jfr_chunk *chunk)
{
    vector_for_each(class, &chunk->classes)
        map_deinit(&class->pool);
    vector_deinit(&chunk->classes);
    vector_deinit(&chunk->fields);
    map_deinit(&chunk->class_rows);
    interner_deinit(&chunk->strings);
    error_destroy(MOVE(chunk->fault));
}
