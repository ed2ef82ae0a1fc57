#include "formats/format.h"

#include "base/compress.h"
#include "base/cursor.h"
#include "base/json_reader.h"
#include "base/protobuf.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/reader.h"
#include "profile/merge.h"

/* A gzipped profile is often compressed once more on its way; a file that holds itself is not. */
#define MAX_COMPRESSION_LAYERS 3
#define BYTE_ORDER_MARK 0xfeff

static const struct format *const formats[] = {
#define FORMAT(name) &name##_format,
#include "formats/formats.def"
#undef FORMAT
};

/* The names of the formats that can be written, or else of those that can be read. */
static void list_formats(bool writable, const char *separator, struct strbuf *out)
{
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (writable ? formats[i]->write != NULL : formats[i]->read != NULL)
            strbuf_printf(out, "%s%s", out->length ? separator : "", formats[i]->name);
    }
}

static uint32_t take_utf16_unit(struct cursor *cursor, bool big_endian)
{
    uint16_t unit = cursor_u16(cursor);
    return big_endian ? __builtin_bswap16(unit) : unit;
}

/* By its byte order mark; or without one, by starting as mostly ASCII with no control codes. */
static bool is_utf16(struct span bytes, bool big_endian)
{
    enum {
        UNITS_TO_TRY = 256
    };
    struct cursor cursor = cursor_of(bytes);
    int units = 0;
    int ascii = 0;
    for (; units < UNITS_TO_TRY && cursor_left(&cursor) >= 2; units++) {
        uint32_t unit = take_utf16_unit(&cursor, big_endian);
        if (!units && unit == BYTE_ORDER_MARK)
            return true;
        if (unit < ' ' && unit != '\t' && unit != '\n' && unit != '\r')
            return false;
        ascii += unit < 0x80;
    }
    return ascii >= 2 && 4 * ascii > units;
}

static void decode_utf16(struct span bytes, bool big_endian, struct strbuf *out)
{
    struct cursor cursor = cursor_of(bytes);
    while (cursor_left(&cursor) >= 2) {
        uint32_t character = take_utf16_unit(&cursor, big_endian);
        if (character == BYTE_ORDER_MARK && !out->length)
            continue;
        if (character >> 10 == 0xd800 >> 10) {
            struct cursor ahead = cursor;
            uint32_t low = take_utf16_unit(&ahead, big_endian);
            if (low >> 10 == 0xdc00 >> 10) {
                character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
                cursor = ahead;
            }
        }
        utf8_add(out, character >> 11 == 0xd800 >> 11 ? REPLACEMENT_CHARACTER : character);
    }
    /* Half a character: the reader must not take the last line for whole. */
    if (cursor_left(&cursor))
        utf8_add(out, REPLACEMENT_CHARACTER);
}

/* A tiny protocol buffer can have enough zeros, in the right places, to pass for UTF-16. */
static bool is_whole_protobuf(struct span bytes)
{
    struct cursor cursor = cursor_of(bytes);
    struct pb_field field;
    while (pb_next(&cursor, &field))
        continue;
    return !cursor.failed && (pprof_format.recognise(bytes) || otlp_format.recognise(bytes));
}

static struct span replace_contents(struct strbuf *storage, struct strbuf *contents)
{
    strbuf_deinit(storage);
    *storage = *contents;
    *contents = (struct strbuf){0};
    return strbuf_span(storage);
}

/* Undoes compression and text encodings. Afterwards `bytes` may point into `storage`. */
static struct error *unwrap(struct span *bytes, size_t limit, struct strbuf *storage)
{
    CLEANUP(strbuf_deinit) struct strbuf inner = {0};
    for (int layers = 0; is_compressed(*bytes); layers++) {
        if (layers == MAX_COMPRESSION_LAYERS)
            return error_create(ERROR_TOO_LARGE, "it is compressed more than %d times over",
                                MAX_COMPRESSION_LAYERS);
        TRY(decompress(*bytes, limit, &inner));
        *bytes = replace_contents(storage, &inner);
    }
    while (span_starts_with(*bytes, "\xef\xbb\xbf"))
        *bytes = (struct span){bytes->data + 3, bytes->length - 3};
    if (bytes->length >= 4 && (memcmp(bytes->data, "\xff\xfe\0\0", 4) == 0 ||
                               memcmp(bytes->data, "\0\0\xfe\xff", 4) == 0))
        return error_create(ERROR_INPUT, "it is text in UTF-32; save it as UTF-8");
    bool big_endian = is_utf16(*bytes, true);
    if ((big_endian || is_utf16(*bytes, false)) && !is_whole_protobuf(*bytes)) {
        decode_utf16(*bytes, big_endian, &inner);
        *bytes = replace_contents(storage, &inner);
    }
    return NULL;
}

static struct error *recognise(struct span bytes, const struct format **format)
{
    if (has_only(bytes, " \t\r\n"))
        return error_create(ERROR_INPUT, "it is empty");
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (formats[i]->recognise && formats[i]->recognise(bytes)) {
            *format = formats[i];
            return NULL;
        }
    }
    CLEANUP(json_reader_deinit) struct json_reader json = {bytes};
    if (json_peek(&json) == JSON_TYPE_OBJECT) {
        json_skip(&json);
        TRY(error_wrap(json_check(&json),
                       "it is damaged JSON, and so of no format that we can tell"));
    }
    CLEANUP(strbuf_deinit) struct strbuf known = {0};
    list_formats(false, ", ", &known);
    return error_create(ERROR_INPUT, "it is not a profile in a known format (%s)",
                        strbuf_text(&known));
}

static struct read_limits with_defaults(const struct read_limits *given)
{
    struct read_limits limits = given ? *given : (struct read_limits){0};
    limits.inflated_size = limits.inflated_size ? limits.inflated_size : DEFAULT_INFLATED_SIZE;
    limits.depth = limits.depth ? limits.depth : DEFAULT_DEPTH;
    limits.stacks = limits.stacks ? limits.stacks : DEFAULT_STACKS;
    return limits;
}

static struct error *read_unwrapped(struct reader *reader, struct span bytes)
{
    TRY(recognise(bytes, &reader->report.format));
    TRY(reader->report.format->read(reader, bytes));
    TRY(reader_check_stack(reader, 0));
    reader->profile->format = reader->report.format->name;
    return NULL;
}

static struct error *run_reader(struct reader *reader, struct span bytes)
{
    CLEANUP(strbuf_deinit) struct strbuf storage = {0};
    TRY(unwrap(&bytes, reader->limits.inflated_size, &storage));
    return read_unwrapped(reader, bytes);
}

struct error *format_read(struct span bytes, const struct read_limits *limits,
                          struct read_report *report, struct profile *profile)
{
    struct reader reader = {profile, with_defaults(limits)};
    TRY(run_reader(&reader, bytes));
    if (report)
        *report = reader.report;
    return NULL;
}

struct error *format_read_timeline(struct span bytes, const struct read_limits *limits,
                                   struct read_report *report, struct profile *profile,
                                   struct profile *timeline)
{
    struct reader reader = {profile, with_defaults(limits)};
    CLEANUP(strbuf_deinit) struct strbuf storage = {0};
    TRY(unwrap(&bytes, reader.limits.inflated_size, &storage));
    TRY(read_unwrapped(&reader, bytes));
    if (report)
        *report = reader.report;
    if (!reader.report.has_times)
        return NULL;
    reader = (struct reader){timeline, reader.limits};
    reader.limits.keeps_times = true;
    return read_unwrapped(&reader, bytes);
}

struct error *format_read_more(struct span bytes, const struct read_limits *limits,
                               struct read_report *report, struct profile *sum)
{
    CLEANUP(profile_deinit) struct profile part = {0};
    struct reader reader = {&part, with_defaults(limits), .sum = sum};
    TRY(run_reader(&reader, bytes));
    TRY(profile_merge(sum, &part));
    for (size_t i = 0; i < reader.report.note_count; i++)
        reader.report.notes[i] =
            profile_add_string(sum, profile_string(&part, reader.report.notes[i]));
    if (report)
        *report = reader.report;
    return NULL;
}

void format_list_writers(const char *separator, struct strbuf *out)
{
    list_formats(true, separator, out);
}

static bool has_extension(const struct format *format, const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(format->extensions) && format->extensions[i]; i++) {
        if (span_ends_with(span_of(path), format->extensions[i]))
            return true;
    }
    return false;
}

struct error *format_choose_writer(const char *name, const char *path,
                                   const struct format *fallback, const struct format **format)
{
    path = path ? path : "-";
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (formats[i]->write &&
            (name ? strcmp(name, formats[i]->name) == 0 : has_extension(formats[i], path))) {
            *format = formats[i];
            return NULL;
        }
    }
    if (!name && fallback && !span_ends_with(span_of(path), ".json")) {
        *format = fallback;
        return NULL;
    }
    CLEANUP(strbuf_deinit) struct strbuf known = {0};
    format_list_writers(", ", &known);
    if (name)
        return error_create(ERROR_USAGE, "cannot write the format \"%s\"; choose one of %s", name,
                            strbuf_text(&known));
    return error_create(ERROR_USAGE, "the name %s does not tell the format; give --format (%s)",
                        path, strbuf_text(&known));
}

const struct format *format_find_picture(const char *name, const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (formats[i]->write_comparison &&
            (name ? strcmp(name, formats[i]->name) == 0 : has_extension(formats[i], path)))
            return formats[i];
    }
    return NULL;
}

struct error *format_check_frames(const struct profile *profile)
{
    CLEANUP(freep) uint32_t *depths = xcalloc(profile->stacks.count + 1, sizeof(*depths));
    for (uint32_t id = 1; id <= profile->stacks.count; id++)
        depths[id] = depths[profile_stack(profile, id).parent] + 1;
    int64_t frames = 0;
    vector_for_each(sample, &profile->samples)
        frames += depths[sample->stack];
    if (frames <= MAX_WRITTEN_FRAMES)
        return NULL;
    return error_create(
        ERROR_TOO_LARGE,
        "its stacks would spell out %s frames, and the limit is %s; filter the profile, or draw it",
        format_count(frames).text, format_count(MAX_WRITTEN_FRAMES).text);
}

struct error *format_write(const struct format *format, const struct profile *profile,
                           const struct write_options *options, struct strbuf *out)
{
    static const struct write_options defaults;
    return format->write(profile, options ? options : &defaults, out);
}
