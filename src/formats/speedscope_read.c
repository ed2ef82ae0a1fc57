/* Every version of the file has the same layout; later ones only add members. */
#include <inttypes.h>
#include <math.h>

#include "formats/json_members.h"
#include "formats/speedscope.h"
#include "formats/weights.h"

/* One of the file's profiles. The numbers are positions. */
struct part {
    size_t type, name, start_value, end_value, samples, weights, events;
    const struct speedscope_unit *unit;
};

struct column {
    const struct speedscope_unit *unit; /* the finest that any part has; NULL if there is none */
    size_t index;
};

struct parser {
    struct reader *reader;
    struct json_reader json;
    u32_vector frames; /* by the file's index */
    VECTOR(struct part) parts;
    struct column columns[SPEEDSCOPE_QUANTITY_COUNT];
    struct weights weights;
    struct strbuf digits;
    size_t left_open;
    long double origin; /* when the first evented profile starts, in nanoseconds */

    /* Of the part that is being read. */
    const struct part *part;
    uint32_t labels;
};

static void parser_deinit(struct parser *parser)
{
    json_reader_deinit(&parser->json);
    vector_deinit(&parser->frames);
    vector_deinit(&parser->parts);
    weights_deinit(&parser->weights);
    strbuf_deinit(&parser->digits);
}

bool speedscope_recognise(struct span bytes)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {bytes};
    size_t schema = 0;
    size_t shared = 0;
    size_t profiles = 0;
    JSON_LOCATE(&json, {"$schema", &schema}, {"shared", &shared}, {"profiles", &profiles});
    CLEANUP(json_reader_deinit) struct json_reader again = {bytes};
    if (span_is(json_string_at(&again, schema), SPEEDSCOPE_SCHEMA) ||
        json_probe(bytes, shared, "frames"))
        return true;
    json_enter_array(json_need(&again, profiles, "profiles"));
    return json_next_item(&again) && json_probe(bytes, json_position(&again), "startValue");
}

static void read_frames(struct parser *parser)
{
    struct json_reader *json = &parser->json;
    struct profile *profile = parser->reader->profile;
    for (json_enter_array(json); json_next_item(json);) {
        size_t name = 0;
        size_t file = 0;
        size_t line = 0;
        JSON_LOCATE(json, {"name", &name}, {"file", &file}, {"line", &line});
        size_t end = json->at;
        struct span text = json_string_at(json, name);
        text = text.length ? text : span_of(MARKER_UNKNOWN);
        struct frame frame = {.name = profile_add_string(profile, text),
                              .kind = guess_frame_kind(text, span_of(""))};
        frame.file = profile_add_string(profile, json_string_at(json, file));
        frame.line = json_line_at(json, line);
        vector_push(&parser->frames, profile_add_frame(profile, frame));
        json_seek(json, end);
    }
}

static void list_parts(struct parser *parser)
{
    struct json_reader *json = &parser->json;
    for (json_enter_array(json); json_next_item(json);) {
        struct part part = {0};
        size_t unit = 0;
        JSON_LOCATE(json, {"type", &part.type}, {"name", &part.name}, {"unit", &unit},
                    {"startValue", &part.start_value}, {"endValue", &part.end_value},
                    {"samples", &part.samples}, {"weights", &part.weights},
                    {"events", &part.events});
        size_t end = json->at;
        struct span name = unit ? json_string_at(json, unit) : span_of("none");
        part.unit = speedscope_find_unit(name);
        if (!part.unit) {
            json_fail(json, "the unit \"%.*s\" is not one of speedscope's",
                      (int)MIN(name.length, 40), name.data);
            return;
        }
        struct column *column = &parser->columns[part.unit->quantity];
        if (!column->unit || part.unit->size < column->unit->size)
            column->unit = part.unit;
        vector_push(&parser->parts, part);
        json_seek(json, end);
    }
}

/* The file names no types. Quantities that cannot be added each get one. */
static void add_types(struct parser *parser)
{
    static const char *const names[SPEEDSCOPE_QUANTITY_COUNT] = {"time", "space", "weight"};
    struct profile *profile = parser->reader->profile;
    size_t count = 0;
    for (size_t i = 0; i < SPEEDSCOPE_QUANTITY_COUNT; i++)
        count += parser->columns[i].unit != NULL;
    if (!count)
        profile_add_type(profile, span_of("weight"), span_of("none"));
    for (size_t i = 0; i < SPEEDSCOPE_QUANTITY_COUNT; i++) {
        struct column *column = &parser->columns[i];
        if (column->unit)
            column->index = profile_add_type(profile, span_of(count > 1 ? names[i] : "weight"),
                                             span_of(column->unit->name));
    }
    if (count > 1) {
        profile->default_type = profile->types.items[0].name;
        reader_note(parser->reader,
                    "its profiles are in units that cannot be added, so they are "
                    "%zu sample types; choose one with --type",
                    count);
    }
}

static long double read_value(struct parser *parser, struct json_reader *json)
{
    strbuf_set_length(&parser->digits, 0);
    strbuf_add_span(&parser->digits, json_read_number(json));
    long double value = strtold(strbuf_text(&parser->digits), NULL);
    if (fabsl(value) <= INT64_MAX)
        return value;
    json_fail(json, "the number does not fit in 64 bits");
    return 0;
}

/* 0 after a fault. */
static uint32_t read_frame_index(struct parser *parser)
{
    int64_t index = json_read_int(&parser->json);
    if ((uint64_t)index >= parser->frames.count)
        json_fail(&parser->json, "there is no frame %" PRId64 ": the file has %zu", index,
                  parser->frames.count);
    return parser->json.fault ? 0 : parser->frames.items[index];
}

static void find_origin(struct parser *parser)
{
    parser->origin = NAN;
    vector_for_each(part, &parser->parts) {
        if (part->events && part->start_value && part->unit->quantity == SPEEDSCOPE_TIME &&
            json_peek(json_at(&parser->json, part->start_value)) == JSON_TYPE_NUMBER)
            parser->origin =
                fminl(parser->origin, read_value(parser, &parser->json) * part->unit->size);
    }
}

/* For a sample that ends at `end`, in the unit of its part. */
static int64_t time_of(struct parser *parser, long double end)
{
    const struct speedscope_unit *unit = parser->part->unit;
    if (unit->quantity != SPEEDSCOPE_TIME || isnan(parser->origin))
        return 0;
    return reader_time(
        parser->reader,
        (int64_t)roundl(fminl(fmaxl(end * unit->size - parser->origin, 0), INT64_MAX)));
}

static void add_weight(struct parser *parser, uint32_t stack, long double weight, int64_t time)
{
    const struct speedscope_unit *unit = parser->part->unit;
    const struct column *column = &parser->columns[unit->quantity];
    int64_t factor = unit->size / column->unit->size;
    if (weight != 0)
        weights_add(&parser->weights, parser->reader->profile,
                    (struct sample){stack, parser->labels, time}, column->index, weight * factor);
}

static struct error *read_sampled(struct parser *parser)
{
    struct json_reader *json = &parser->json;
    CLEANUP(json_reader_deinit) struct json_reader weights = {json->text};
    json_enter_array(json_need(json, parser->part->weights, "weights"));
    json_enter_array(json_at(&weights, parser->part->weights));
    json_enter_array(json_need(json, parser->part->samples, "samples"));
    struct profile *profile = parser->reader->profile;
    /* Samples mostly begin as the one before did, and that part needs no looking up. */
    CLEANUP(vector_deinit) u32_vector last_stacks = {0};
    while (json_next_item(json)) {
        uint32_t stack = 0;
        size_t depth = 0;
        for (json_enter_array(json); json_next_item(json);) {
            uint32_t frame = read_frame_index(parser);
            TRY(json_check(json));
            TRY(reader_check_stack(parser->reader, ++depth));
            if (depth > last_stacks.count ||
                profile_stack(profile, last_stacks.items[depth - 1]).frame != frame) {
                last_stacks.count = depth - 1;
                vector_push(&last_stacks, profile_add_stack(profile, stack, frame));
            }
            stack = last_stacks.items[depth - 1];
        }
        if (!json_next_item(&weights))
            json_fail(json, "there are more samples than weights");
        TRY(json_check(json));
        add_weight(parser, stack, read_value(parser, &weights), 0);
        TRY(json_check(&weights));
    }
    TRY(json_check(json));
    if (json_next_item(&weights))
        json_fail(&weights, "there are more weights than samples");
    return json_check(&weights);
}

struct event {
    bool opens;
    uint32_t frame;
    long double time;
};

static struct event read_event(struct parser *parser)
{
    struct json_reader *json = &parser->json;
    size_t type = 0;
    size_t frame = 0;
    size_t time = 0;
    JSON_LOCATE(json, {"type", &type}, {"frame", &frame}, {"at", &time});
    size_t end = json->at;
    struct span letter = json_read_string(json_need(json, type, "type"));
    struct event event = {.opens = span_is(letter, "O")};
    if (!event.opens && !span_is(letter, "C"))
        json_fail(json, "an event's type is neither \"O\" nor \"C\"");
    event.time = read_value(parser, json_need(json_at(json, end), time, "at"));
    json_need(json_at(json, end), frame, "frame");
    event.frame = read_frame_index(parser);
    json_seek(json, end);
    return event;
}

static struct error *read_evented(struct parser *parser)
{
    struct json_reader *json = &parser->json;
    struct profile *profile = parser->reader->profile;
    uint32_t stack = 0;
    size_t depth = 0;
    long double now = -INFINITY;
    for (json_enter_array(json_need(json, parser->part->events, "events")); json_next_item(json);) {
        struct event event = read_event(parser);
        if (event.time < now)
            json_fail(json, "an event is earlier than the one before it");
        if (!event.opens && (!stack || profile_stack(profile, stack).frame != event.frame))
            json_fail(json, "an event closes a frame that is not the innermost open one");
        TRY(json_check(json));
        if (stack)
            add_weight(parser, stack, event.time - now, time_of(parser, event.time));
        now = event.time;
        depth = event.opens ? depth + 1 : depth - 1;
        TRY(reader_check_stack(parser->reader, depth));
        stack = event.opens ? profile_add_stack(profile, stack, event.frame)
                            : profile_stack(profile, stack).parent;
    }
    if (stack) {
        long double end = read_value(parser, json_need(json, parser->part->end_value, "endValue"));
        add_weight(parser, stack, fmaxl(end - now, 0), time_of(parser, end));
        parser->left_open += depth;
    }
    return json_check(json);
}

static struct error *read_part(struct parser *parser, const struct part *part)
{
    struct json_reader *json = &parser->json;
    struct profile *profile = parser->reader->profile;
    struct label thread = {.key = profile_add_text(profile, "thread"),
                           .text = profile_add_string(profile, json_string_at(json, part->name))};
    parser->labels = thread.text ? profile_add_labels(profile, &thread, 1) : 0;
    parser->part = part;
    struct span type = json_read_string(json_need(json, part->type, "type"));
    if (span_is(type, "sampled"))
        return read_sampled(parser);
    if (span_is(type, "evented"))
        return read_evented(parser);
    json_fail(json, "its type is neither \"sampled\" nor \"evented\"");
    return json_check(json);
}

struct error *speedscope_read(struct reader *reader, struct span bytes)
{
    CLEANUP(parser_deinit) struct parser parser = {reader, {bytes}};
    struct json_reader *json = &parser.json;
    size_t shared = 0;
    size_t profiles = 0;
    JSON_LOCATE(json, {"shared", &shared}, {"profiles", &profiles});
    TRY(json_finish(json));
    json_need(json, json_probe(bytes, shared, "frames"), "shared.frames");
    read_frames(&parser);
    json_need(json, profiles, "profiles");
    list_parts(&parser);
    TRY(json_check(json));
    add_types(&parser);
    find_origin(&parser);
    for (size_t i = 0; i < parser.parts.count; i++)
        TRY(error_wrap(read_part(&parser, &parser.parts.items[i]), "profile %zu", i + 1));
    weights_store(&parser.weights, reader);
    if (parser.left_open)
        reader_note(reader, "frames that are never closed, and end with their profile: %zu",
                    parser.left_open);
    return NULL;
}
