/* Writes one sampled profile for each thread. */
#include <inttypes.h>

#include "formats/speedscope.h"
#include "profile/measure.h"

struct thread {
    uint32_t name; /* string */
    int64_t id;
};

struct row {
    struct thread thread;
    uint32_t stack;
    int64_t value;
};

/* All that speedscope knows of a frame. No padding, so it is interned as bytes. */
struct place {
    uint32_t name, file, line;
};

struct writer {
    const struct profile *profile;
    struct measure measure;
    struct json_writer json;
    size_t start; /* of our bytes in the output */
    VECTOR(struct row) rows;
    struct interner places; /* place N has the index N - 1 in the file */
    u32_vector place_of_frame;
    u32_vector frames;
};

static void writer_deinit(struct writer *writer)
{
    vector_deinit(&writer->rows);
    interner_deinit(&writer->places);
    vector_deinit(&writer->place_of_frame);
    vector_deinit(&writer->frames);
}

static struct thread find_thread(const struct profile *profile, uint32_t label_set)
{
    struct thread thread = {0};
    struct label_list labels = profile_labels(profile, label_set);
    for (size_t i = 0; i < labels.count; i++) {
        struct span key = profile_string(profile, labels.items[i].key);
        if (span_is(key, "thread"))
            thread.name = labels.items[i].text;
        else if (span_is(key, "tid"))
            thread.id = labels.items[i].number;
    }
    return thread;
}

static int compare_threads(struct thread a, struct thread b)
{
    return a.name != b.name ? COMPARE(a.name, b.name) : COMPARE(a.id, b.id);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    int order = compare_threads(a->thread, b->thread);
    return order ? order : COMPARE(a->stack, b->stack);
}

/* One for each stack of each thread, sorted. */
static void gather_rows(struct writer *writer, size_t column)
{
    const struct profile *profile = writer->profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample sample = profile->samples.items[i];
        int64_t value = profile_values(profile, i)[column];
        if (value)
            vector_push(&writer->rows,
                        (struct row){find_thread(profile, sample.labels), sample.stack, value});
    }
    vector_sort(&writer->rows, compare_rows);
    size_t kept = 0;
    vector_for_each(row, &writer->rows) {
        if (kept && compare_rows(row, &writer->rows.items[kept - 1]) == 0)
            value_add(&writer->rows.items[kept - 1].value, row->value);
        else
            writer->rows.items[kept++] = *row;
    }
    writer->rows.count = kept;
}

static struct error *check_size(const struct writer *writer)
{
    if (writer->json.out->length - writer->start <= MAX_WRITTEN_SIZE)
        return NULL;
    return error_create(ERROR_TOO_LARGE,
                        "the speedscope file would be over the limit of %s; filter the profile",
                        format_size(MAX_WRITTEN_SIZE).text);
}

static void write_stack(struct writer *writer, uint32_t stack)
{
    profile_stack_frames(writer->profile, stack, &writer->frames);
    json_begin_array(&writer->json);
    for (size_t i = writer->frames.count; i--;) {
        uint32_t *id = &writer->place_of_frame.items[writer->frames.items[i]];
        if (!*id) {
            const struct frame *frame = profile_frame(writer->profile, writer->frames.items[i]);
            struct place place = {frame->name, frame->file, frame->line};
            *id = interner_add(&writer->places, (struct span){(const char *)&place, sizeof(place)});
        }
        json_add_int(&writer->json, *id - 1);
    }
    json_end_array(&writer->json);
}

/* The thread's name, with its id where the name alone would not tell it from another. */
static void write_name(struct writer *writer, size_t begin, size_t end)
{
    const struct row *rows = writer->rows.items;
    struct thread thread = begin < end ? rows[begin].thread : (struct thread){0};
    bool is_shared = (begin && rows[begin - 1].thread.name == thread.name) ||
                     (end < writer->rows.count && rows[end].thread.name == thread.name);
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    strbuf_add_span(&name, thread.name ? profile_string(writer->profile, thread.name)
                                       : writer->measure.type);
    if (is_shared && thread.id)
        strbuf_printf(&name, " (%" PRId64 ")", thread.id);
    json_add_string(json_key(&writer->json, "name"), strbuf_span(&name));
}

static struct error *write_thread(struct writer *writer, size_t begin, size_t end)
{
    struct json_writer *json = &writer->json;
    const struct speedscope_unit *unit = speedscope_find_unit(writer->measure.unit);
    json_begin_object(json);
    json_add_text(json_key(json, "type"), "sampled");
    write_name(writer, begin, end);
    json_add_text(json_key(json, "unit"), unit ? unit->name : "none");
    json_begin_array(json_key(json, "samples"));
    for (size_t i = begin; i < end; i++) {
        write_stack(writer, writer->rows.items[i].stack);
        TRY(check_size(writer));
    }
    json_end_array(json);
    int64_t total = 0;
    json_begin_array(json_key(json, "weights"));
    for (size_t i = begin; i < end; i++) {
        int64_t value = writer->rows.items[i].value;
        if (value < 0)
            return error_create(ERROR_USAGE, "the profile has negative values, which speedscope "
                                             "refuses; write pprof or folded");
        json_add_raw(json, span_of(measure_format_exact(&writer->measure, value).text));
        value_add(&total, value);
    }
    json_end_array(json);
    json_add_int(json_key(json, "startValue"), 0);
    measure_add_json(&writer->measure, "endValue", total, json);
    json_end_object(json);
    return NULL;
}

/* speedscope opens no file without a profile, so there is one even with no rows. */
static struct error *write_threads(struct writer *writer)
{
    const struct row *rows = writer->rows.items;
    size_t end = 0;
    json_begin_array(&writer->json);
    do {
        size_t begin = end;
        while (end < writer->rows.count && !compare_threads(rows[begin].thread, rows[end].thread))
            end++;
        TRY(write_thread(writer, begin, end));
    } while (end < writer->rows.count);
    json_end_array(&writer->json);
    return NULL;
}

static struct error *write_frames(struct writer *writer)
{
    struct json_writer *json = &writer->json;
    json_begin_array(json);
    for (uint32_t id = 1; id < interner_count(&writer->places); id++) {
        struct place place;
        memcpy(&place, interner_get(&writer->places, id).data, sizeof(place));
        json_begin_object(json);
        json_add_string(json_key(json, "name"), profile_string(writer->profile, place.name));
        if (place.file)
            json_add_string(json_key(json, "file"), profile_string(writer->profile, place.file));
        if (place.line)
            json_add_int(json_key(json, "line"), place.line);
        json_end_object(json);
        TRY(check_size(writer));
    }
    json_end_array(json);
    return NULL;
}

struct error *speedscope_write(const struct profile *profile, const struct write_options *options,
                               struct strbuf *out)
{
    size_t column;
    TRY(profile_find_type(profile, options->type, &column));
    CLEANUP(writer_deinit)
    struct writer writer = {profile, measure_of(profile, column), {out}, out->length};
    vector_resize(&writer.place_of_frame, profile->frames.count + 1);
    gather_rows(&writer, column);

    struct json_writer *json = &writer.json;
    json_begin_object(json);
    json_add_text(json_key(json, "$schema"), SPEEDSCOPE_SCHEMA);
    json_add_text(json_key(json, "exporter"), "smolder");
    if (options->title)
        json_add_text(json_key(json, "name"), options->title);
    json_key(json, "profiles");
    TRY(write_threads(&writer));
    json_begin_object(json_key(json, "shared"));
    json_key(json, "frames");
    TRY(write_frames(&writer));
    json_end_object(json);
    json_end_object(json);
    strbuf_add_char(out, '\n');
    return NULL;
}
