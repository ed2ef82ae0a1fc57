/*
 * The results of Ruby's stackprof, as JSON.
 *
 * `frames` maps ids to methods and their counts. `raw`, if it was asked for, is a flat list of
 * runs: a depth, that many ids from the root down, and a count. `raw_lines` has the same shape,
 * with lines in place of ids.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "formats/json_members.h"
#include "formats/reader.h"

/* The size of stackprof's buffer. It keeps the innermost frames of a deeper stack. */
#define MAX_RECORDED_DEPTH 2048
/* How Ruby's Marshal begins a hash. This is what stackprof writes unless it is asked for JSON. */
#define MARSHAL_HASH "\x04\x08{"

struct method {
    struct frame frame;
    size_t samples, lines; /* positions */
};

struct parser {
    struct reader *reader;
    struct json_reader json;
    struct interner ids;           /* as they are spelt: merged reports have digests, not numbers */
    VECTOR(struct method) methods; /* id N is at N - 1 */
    size_t cut_runs;
};

static void parser_deinit(struct parser *parser)
{
    json_reader_deinit(&parser->json);
    interner_deinit(&parser->ids);
    vector_deinit(&parser->methods);
}

static bool stackprof_recognise(struct span bytes)
{
    if (span_starts_with(bytes, MARSHAL_HASH))
        return memmem(bytes.data, bytes.length, "missed_samples", strlen("missed_samples"));
    CLEANUP(json_reader_deinit) struct json_reader json = {bytes};
    size_t mode = 0;
    size_t other = 0;
    JSON_LOCATE(&json, {"mode", &mode}, {"frames", &other}, {"gc_samples", &other});
    return mode && other;
}

static int64_t read_count(struct json_reader *json)
{
    int64_t count = json_read_int(json);
    if (count < 0)
        json_fail(json, "a count is negative");
    return MAX(count, 0);
}

static int64_t count_at(struct json_reader *json, size_t position)
{
    return position ? read_count(json_at(json, position)) : 0;
}

static void read_methods(struct parser *parser)
{
    struct json_reader *json = &parser->json;
    struct profile *profile = parser->reader->profile;
    struct span id;
    for (json_enter_object(json); json_next_member(json, &id);) {
        if (interner_add(&parser->ids, id) <= parser->methods.count)
            json_fail(json, "a frame's id is empty or is used twice");
        struct method method = {.frame.kind = FRAME_RUBY};
        size_t name = 0;
        size_t file = 0;
        size_t line = 0;
        JSON_LOCATE(json, {"name", &name}, {"file", &file}, {"line", &line},
                    {"samples", &method.samples}, {"lines", &method.lines});
        size_t end = json->at;
        struct frame *frame = &method.frame;
        frame->file = profile_add_string(profile, json_string_at(json, file));
        frame->start_line = json_line_at(json, line);
        frame->name = profile_add_string(profile, json_string_at(json, name));
        if (!frame->name) {
            frame->name = profile_add_text(profile, MARKER_UNKNOWN);
            frame->kind = FRAME_MARKER;
        }
        vector_push(&parser->methods, method);
        json_seek(json, end);
    }
}

static void add_count(struct profile *profile, uint32_t stack, int64_t count)
{
    if (count)
        value_add(profile_add_sample(profile, (struct sample){stack}), count);
}

static uint32_t add_truncated_root(struct profile *profile)
{
    return profile_add_stack(profile, 0, profile_add_marker(profile, MARKER_TRUNCATED));
}

static struct json_reader *next_in_run(struct json_reader *json)
{
    if (!json_next_item(json))
        json_fail(json, "the list ends in the middle of a stack");
    return json;
}

/* `lines` is NULL if there are none. */
static struct error *read_run(struct parser *parser, struct json_reader *lines)
{
    struct json_reader *json = &parser->json;
    struct profile *profile = parser->reader->profile;
    int64_t depth = read_count(json);
    if (lines && json_read_int(next_in_run(lines)) != depth)
        json_fail(lines, "\"raw_lines\" does not match \"raw\"");
    uint32_t stack = 0;
    if (depth == MAX_RECORDED_DEPTH) {
        stack = add_truncated_root(profile);
        parser->cut_runs++;
    }
    for (int64_t i = 0; i < depth; i++) {
        struct span spelling = json_read_number(next_in_run(json));
        uint32_t id = interner_add(&parser->ids, spelling);
        if (!id || id > parser->methods.count) {
            json_fail(json, "there is no frame %.*s", (int)MIN(spelling.length, 40), spelling.data);
            break;
        }
        struct frame frame = parser->methods.items[id - 1].frame;
        if (lines) {
            int64_t line = json_read_int(next_in_run(lines));
            frame.line = line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0;
        }
        TRY(reader_check_stack(parser->reader, (size_t)i + 1));
        stack = profile_add_stack(profile, stack, profile_add_frame(profile, frame));
    }
    add_count(profile, stack, read_count(next_in_run(json)));
    TRY(json_check(json));
    if (!lines)
        return NULL;
    json_skip(next_in_run(lines));
    return json_check(lines);
}

static struct error *read_raw(struct parser *parser, size_t raw, size_t raw_lines)
{
    struct json_reader *json = &parser->json;
    CLEANUP(json_reader_deinit) struct json_reader lines = {json->text};
    if (raw_lines)
        json_enter_array(json_at(&lines, raw_lines));
    for (json_enter_array(json_at(json, raw)); json_next_item(json);)
        TRY(read_run(parser, raw_lines ? &lines : NULL));
    if (parser->cut_runs)
        reader_note(parser->reader,
                    "stacks at stackprof's limit of %d frames, marked " MARKER_TRUNCATED ": %zu",
                    MAX_RECORDED_DEPTH, parser->cut_runs);
    return NULL;
}

static void add_leaf(struct profile *profile, struct frame frame, int64_t count)
{
    if (!count)
        return;
    uint32_t root = add_truncated_root(profile);
    add_count(profile, profile_add_stack(profile, root, profile_add_frame(profile, frame)), count);
}

/* `lines` maps a line to [total, self]. Returns the sum of the self counts. */
static int64_t read_self_by_line(struct parser *parser, struct frame frame)
{
    struct json_reader *json = &parser->json;
    int64_t sum = 0;
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key);) {
        CLEANUP(json_reader_deinit) struct json_reader number = {key};
        frame.line = (uint32_t)json_read_int(&number);
        json_enter_array(json);
        for (size_t i = 0; json_next_item(json); i++) {
            int64_t count = read_count(json);
            if (i == 1) {
                add_leaf(parser->reader->profile, frame, count);
                value_add(&sum, count);
            }
        }
    }
    return sum;
}

/* The edges tell who called whom, but not on which path, so no stack can be made of them. */
static struct error *read_self_counts(struct parser *parser)
{
    struct json_reader *json = &parser->json;
    vector_for_each(method, &parser->methods) {
        int64_t self = count_at(json, method->samples);
        if (method->lines) {
            json_seek(json, method->lines);
            self -= read_self_by_line(parser, method->frame);
        }
        if (self < 0)
            json_fail(json, "a frame's lines have more samples than the frame");
        TRY(json_check(json));
        add_leaf(parser->reader->profile, method->frame, self);
        TRY(reader_check_stack(parser->reader, 2));
    }
    if (parser->methods.count)
        reader_note(parser->reader,
                    "it has no stacks, only self counts, which are shown under " MARKER_TRUNCATED
                    "; record with `raw: true` to get callers");
    return NULL;
}

static int64_t read_duration(struct json_reader *json)
{
    int64_t microseconds = 0;
    for (json_enter_array(json); json_next_item(json);)
        value_add(&microseconds, json_read_int(json));
    return microseconds > 0 && microseconds < INT64_MAX / MICROSECOND ? microseconds * MICROSECOND
                                                                      : 0;
}

static void read_period(struct parser *parser, size_t mode, size_t interval, size_t missed)
{
    struct json_reader *json = &parser->json;
    struct profile *profile = parser->reader->profile;
    struct span name = json_string_at(json, mode);
    if (span_is(name, "object")) {
        /* Its `missed_samples` are only the allocations that the interval passes over. */
        profile->period_type = (struct sample_type){profile_add_text(profile, "objects"),
                                                    profile_add_text(profile, "count")};
        profile->period = interval ? count_at(json, interval) : 1;
    } else if (span_is(name, "cpu") || span_is(name, "wall")) {
        profile->period_type = (struct sample_type){profile_add_string(profile, name),
                                                    profile_add_text(profile, "nanoseconds")};
        profile->period = interval ? json_read_scaled(json_at(json, interval), 3) : 0;
        int64_t count = count_at(json, missed);
        if (count)
            reader_note(parser->reader,
                        "samples that stackprof missed, which are in no total: %" PRId64, count);
    }
}

static struct error *stackprof_read(struct reader *reader, struct span bytes)
{
    if (span_starts_with(bytes, MARSHAL_HASH))
        return error_create(ERROR_UNSUPPORTED, "it is a stackprof dump in Ruby's Marshal format; "
                                               "turn it into JSON with `stackprof --json`");
    CLEANUP(parser_deinit) struct parser parser = {reader, {bytes}};
    struct json_reader *json = &parser.json;
    struct {
        size_t mode, interval, samples, missed, frames, raw, raw_lines, deltas;
    } at = {0};
    JSON_LOCATE(json, {"mode", &at.mode}, {"interval", &at.interval}, {"samples", &at.samples},
                {"missed_samples", &at.missed}, {"frames", &at.frames}, {"raw", &at.raw},
                {"raw_lines", &at.raw_lines}, {"raw_timestamp_deltas", &at.deltas});
    TRY(json_finish(json));
    struct profile *profile = reader->profile;
    profile_add_type(profile, span_of("samples"), span_of("count"));
    json_need(json, at.frames, "frames");
    read_methods(&parser);
    TRY(json_check(json));
    TRY(at.raw ? read_raw(&parser, at.raw, at.raw_lines) : read_self_counts(&parser));
    /* A sample that found no Ruby frame is counted here and nowhere else. */
    int64_t without_stack = count_at(json, at.samples) - profile_total(profile, 0);
    add_count(profile, 0, MAX(without_stack, 0));
    read_period(&parser, at.mode, at.interval, at.missed);
    if (at.deltas)
        profile->duration = read_duration(json_at(json, at.deltas));
    return json_check(json);
}

const struct format stackprof_format = {
    .name = "stackprof",
    .media_type = "application/json",
    .recognise = stackprof_recognise,
    .read = stackprof_read,
};
