/* Writes gzipped pprof. Only what the samples refer to is written. */
#include "base/compress.h"
#include "base/file.h"
#include "base/protobuf.h"
#include "formats/pprof.h"

struct mapping {
    uint32_t module;
    uint32_t build_id;
};

struct function {
    uint32_t name;
    uint32_t file;
    uint32_t start_line;
};

/* The location at the leaf of a stack, and the stack that is left above it. */
struct step {
    uint32_t location;
    uint32_t rest;
};

struct writer {
    const struct profile *profile;
    struct strbuf out;
    uint32_t *string_ids;             /* by the profile's id; 0 until used */
    VECTOR(struct span) strings;      /* the file's table */
    struct step *steps;               /* by stack id; 0 until used */
    struct interner locations;        /* of frame ids, the innermost first */
    struct interner functions;        /* of struct function */
    struct interner mappings;         /* of struct mapping */
    uint32_t main_mapping, main_rank; /* the likeliest to be the main program */
    uint32_t time_key, time_unit;
    u32_vector frames;
};

static void writer_deinit(struct writer *writer)
{
    strbuf_deinit(&writer->out);
    free(writer->string_ids);
    vector_deinit(&writer->strings);
    free(writer->steps);
    interner_deinit(&writer->locations);
    interner_deinit(&writer->functions);
    interner_deinit(&writer->mappings);
    vector_deinit(&writer->frames);
}

static uint32_t add_string(struct writer *writer, struct span text)
{
    vector_push(&writer->strings, text);
    return (uint32_t)writer->strings.count - 1;
}

static uint32_t string_id(struct writer *writer, uint32_t id)
{
    if (id && !writer->string_ids[id])
        writer->string_ids[id] = add_string(writer, profile_string(writer->profile, id));
    return writer->string_ids[id];
}

static void write_string_field(struct writer *writer, uint32_t number, uint32_t id)
{
    pb_add_number(&writer->out, number, string_id(writer, id));
}

static void write_type(struct writer *writer, uint32_t number, struct sample_type type)
{
    size_t start = pb_begin(&writer->out, number);
    write_string_field(writer, VALUE_TYPE_NAME, type.name);
    write_string_field(writer, VALUE_TYPE_UNIT, type.unit);
    if (type.grain)
        pb_add_number(&writer->out, VALUE_TYPE_GRAIN, (uint64_t)type.grain);
    pb_end(&writer->out, start);
}

static struct step make_step(struct writer *writer, uint32_t id)
{
    const struct profile *profile = writer->profile;
    writer->frames.count = 0;
    struct stack stack;
    do {
        stack = profile_stack(profile, id);
        vector_push(&writer->frames, stack.frame);
        id = stack.parent;
    } while (id && frame_is_inlined_in(profile_frame(profile, stack.frame),
                                       profile_frame(profile, profile_stack(profile, id).frame)));
    struct span key = {(const char *)writer->frames.items, writer->frames.count * sizeof(uint32_t)};
    return (struct step){interner_add(&writer->locations, key), id};
}

static void write_label(struct strbuf *out, struct label label)
{
    size_t start = pb_begin(out, SAMPLE_LABEL);
    pb_add_number(out, LABEL_KEY, label.key);
    pb_add_number(out, LABEL_TEXT, label.text);
    pb_add_number(out, LABEL_NUMBER, (uint64_t)label.number);
    pb_add_number(out, LABEL_UNIT, label.unit);
    pb_end(out, start);
}

static void write_labels(struct writer *writer, struct sample sample)
{
    struct label_list labels = profile_labels(writer->profile, sample.labels);
    for (size_t i = 0; i < labels.count; i++) {
        struct label label = labels.items[i];
        label.key = string_id(writer, label.key);
        label.text = string_id(writer, label.text);
        label.unit = string_id(writer, label.unit);
        write_label(&writer->out, label);
    }
    if (!sample.time)
        return;
    if (!writer->time_key) {
        writer->time_key = add_string(writer, span_of(PPROF_TIME_LABEL));
        writer->time_unit = add_string(writer, span_of("nanoseconds"));
    }
    write_label(&writer->out, (struct label){writer->time_key, 0, sample.time, writer->time_unit});
}

static void write_sample(struct writer *writer, size_t index)
{
    const struct profile *profile = writer->profile;
    struct strbuf *out = &writer->out;
    struct sample sample = profile->samples.items[index];
    size_t start = pb_begin(out, PROFILE_SAMPLE);
    size_t list = pb_begin(out, SAMPLE_LOCATION);
    for (uint32_t id = sample.stack; id; id = writer->steps[id].rest) {
        if (!writer->steps[id].location)
            writer->steps[id] = make_step(writer, id);
        pb_add_varint(out, writer->steps[id].location);
    }
    pb_end(out, list);
    list = pb_begin(out, SAMPLE_VALUE);
    for (size_t i = 0; i < profile->types.count; i++)
        pb_add_varint(out, (uint64_t)profile_values(profile, index)[i]);
    pb_end(out, list);
    write_labels(writer, sample);
    pb_end(out, start);
}

/* How strongly a frame suggests that its module is the main program. */
static uint32_t main_rank(const struct profile *profile, const struct frame *frame)
{
    const char *module = path_basename(profile_text(profile, frame->module));
    struct span name = profile_string(profile, frame->name);
    if (frame->kind == FRAME_KERNEL || *module == '[')
        return 1;
    if (span_is(name, "main") || span_is(name, "main.main"))
        return 4;
    return strstr(module, ".so") || frame->kind == FRAME_JIT ? 2 : 3;
}

static uint32_t mapping_id(struct writer *writer, const struct frame *frame)
{
    if (!frame->module && !frame->build_id)
        return 0;
    struct mapping key = {frame->module, frame->build_id};
    uint32_t id = interner_add(&writer->mappings, (struct span){(const char *)&key, sizeof(key)});
    uint32_t rank = main_rank(writer->profile, frame);
    if (rank > writer->main_rank) {
        writer->main_rank = rank;
        writer->main_mapping = id;
    }
    return id;
}

static uint32_t function_id(struct writer *writer, const struct frame *frame)
{
    struct function key = {frame->name, frame->file, frame->start_line};
    return interner_add(&writer->functions, (struct span){(const char *)&key, sizeof(key)});
}

static void write_location(struct writer *writer, uint32_t id)
{
    struct strbuf *out = &writer->out;
    struct span key = interner_get(&writer->locations, id);
    const uint32_t *frames = (const void *)key.data;
    size_t count = key.length / sizeof(*frames);
    const struct frame *outermost = profile_frame(writer->profile, frames[count - 1]);
    size_t start = pb_begin(out, PROFILE_LOCATION);
    pb_add_number(out, LOCATION_ID, id);
    pb_add_number(out, LOCATION_MAPPING, mapping_id(writer, outermost));
    for (size_t i = 0; i < count; i++) {
        const struct frame *frame = profile_frame(writer->profile, frames[i]);
        size_t line = pb_begin(out, LOCATION_LINE);
        pb_add_number(out, LINE_FUNCTION, function_id(writer, frame));
        pb_add_number(out, LINE_NUMBER, frame->line);
        pb_end(out, line);
    }
    pb_add_number(out, LOCATION_KIND, outermost->kind + 1U);
    pb_add_number(out, LOCATION_INLINED, outermost->inlined);
    pb_end(out, start);
}

/* There is no system name: given one, pprof would demangle and shorten the name again. */
static void write_function(struct writer *writer, uint32_t id)
{
    const struct function *function = (const void *)interner_get(&writer->functions, id).data;
    size_t start = pb_begin(&writer->out, PROFILE_FUNCTION);
    pb_add_number(&writer->out, FUNCTION_ID, id);
    write_string_field(writer, FUNCTION_NAME, function->name);
    write_string_field(writer, FUNCTION_FILE, function->file);
    pb_add_number(&writer->out, FUNCTION_START_LINE, function->start_line);
    pb_end(&writer->out, start);
}

static void write_mapping(struct writer *writer, uint32_t id)
{
    const struct mapping *mapping = (const void *)interner_get(&writer->mappings, id).data;
    size_t start = pb_begin(&writer->out, PROFILE_MAPPING);
    pb_add_number(&writer->out, MAPPING_ID, id);
    write_string_field(writer, MAPPING_FILE, mapping->module);
    write_string_field(writer, MAPPING_BUILD_ID, mapping->build_id);
    /* Functions, files, lines and inlined frames: pprof need not look for the binary. */
    for (uint32_t flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINE_FRAMES; flag++)
        pb_add_number(&writer->out, flag, true);
    pb_end(&writer->out, start);
}

static void write_header(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    struct strbuf *out = &writer->out;
    vector_for_each(type, &profile->types)
        write_type(writer, PROFILE_SAMPLE_TYPE, *type);
    pb_add_number(out, PROFILE_TIME, (uint64_t)profile->start);
    pb_add_number(out, PROFILE_DURATION, (uint64_t)profile->duration);
    write_type(writer, PROFILE_PERIOD_TYPE, profile->period_type);
    pb_add_number(out, PROFILE_PERIOD, (uint64_t)profile->period);
    vector_for_each(comment, &profile->comments) {
        pb_add_varint(out, PB_TAG(PROFILE_COMMENT, PB_VARINT));
        pb_add_varint(out, string_id(writer, *comment));
    }
}

struct error *pprof_write(const struct profile *profile, const struct write_options *options,
                          struct strbuf *out)
{
    TRY(format_check_frames(profile));
    uint32_t default_type = profile->default_type;
    if (options->type) {
        size_t column;
        TRY(profile_find_type(profile, options->type, &column));
        default_type = profile->types.items[column].name;
    }
    CLEANUP(writer_deinit) struct writer writer = {profile};
    writer.string_ids = xcalloc(interner_count(&profile->strings), sizeof(*writer.string_ids));
    writer.steps = xcalloc(profile->stacks.count + 1, sizeof(*writer.steps));
    add_string(&writer, span_of(""));

    write_header(&writer);
    write_string_field(&writer, PROFILE_DEFAULT_TYPE, default_type);
    for (size_t i = 0; i < profile->samples.count; i++)
        write_sample(&writer, i);
    for (uint32_t id = 1; id < interner_count(&writer.locations); id++)
        write_location(&writer, id);
    for (uint32_t id = 1; id < interner_count(&writer.functions); id++)
        write_function(&writer, id);
    if (writer.main_mapping)
        write_mapping(&writer, writer.main_mapping);
    for (uint32_t id = 1; id < interner_count(&writer.mappings); id++) {
        if (id != writer.main_mapping)
            write_mapping(&writer, id);
    }
    vector_for_each(text, &writer.strings)
        pb_add_bytes(&writer.out, PROFILE_STRING, *text);
    gzip_compress(strbuf_span(&writer.out), out);
    return NULL;
}
