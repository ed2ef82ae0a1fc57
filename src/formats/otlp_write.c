/* Writes binary OTLP: a resource for each service, and in it a profile for each type. */
#include "base/protobuf.h"
#include "base/text.h"
#include "formats/otlp.h"

/* Samples are sorted by service, which OTLP wants on the resource. */
struct row {
    uint32_t service;
    uint32_t sample;
};

struct writer {
    const struct profile *profile;
    struct strbuf *out;
    /*
     * The dictionary's tables, by field number, hold encoded entries. An interner's id 0 is the
     * empty entry, with which each table must begin, and it keeps out duplicates as OTLP asks.
     */
    struct interner tables[OTLP_STACKS + 1];
    struct strbuf entries[OTLP_STACKS + 1]; /* the entry being built for each table */
    struct map stacks;                      /* the profile's id to the index */
    struct map steps; /* a stack's id to its leaf location (high half) and the stack above that */
    struct map label_sets;      /* the profile's id to one of `identities` */
    struct interner identities; /* a sample's attributes and link, encoded */
    struct strbuf key, identity;
    VECTOR(struct row) rows;
};

static void writer_deinit(struct writer *writer)
{
    for (size_t i = 0; i < ARRAY_SIZE(writer->tables); i++) {
        interner_deinit(&writer->tables[i]);
        strbuf_deinit(&writer->entries[i]);
    }
    map_deinit(&writer->stacks);
    map_deinit(&writer->steps);
    map_deinit(&writer->label_sets);
    interner_deinit(&writer->identities);
    strbuf_deinit(&writer->key);
    strbuf_deinit(&writer->identity);
    vector_deinit(&writer->rows);
}

/* Adds the entry that was being built, and returns its index. */
static uint32_t finish_entry(struct writer *writer, int table)
{
    uint32_t index = interner_add(&writer->tables[table], strbuf_span(&writer->entries[table]));
    strbuf_set_length(&writer->entries[table], 0);
    return index;
}

/* Decoders refuse the whole message for one string that is not UTF-8. */
static void write_text(struct strbuf *out, uint32_t number, struct span text)
{
    size_t start = pb_begin(out, number);
    utf8_add_repaired(out, text);
    pb_end(out, start);
}

static uint32_t add_string(struct writer *writer, struct span text)
{
    utf8_add_repaired(&writer->entries[OTLP_STRINGS], text);
    return finish_entry(writer, OTLP_STRINGS);
}

static void write_string_index(struct writer *writer, struct strbuf *out, uint32_t number,
                               uint32_t id)
{
    pb_add_number(out, number, add_string(writer, profile_string(writer->profile, id)));
}

static void write_text_value(struct strbuf *out, uint32_t number, struct span text)
{
    size_t start = pb_begin(out, number);
    write_text(out, OTLP_VALUE_STRING, text);
    pb_end(out, start);
}

static void write_pair(struct strbuf *out, uint32_t number, const char *key, struct span text)
{
    size_t start = pb_begin(out, number);
    pb_add_bytes(out, OTLP_ATTRIBUTE_KEY, span_of(key));
    write_text_value(out, OTLP_ATTRIBUTE_VALUE, text);
    pb_end(out, start);
}

static struct strbuf *begin_attribute(struct writer *writer, struct span key)
{
    struct strbuf *entry = &writer->entries[OTLP_ATTRIBUTES];
    pb_add_number(entry, OTLP_ATTRIBUTE_KEY, add_string(writer, key));
    return entry;
}

static uint32_t add_text_attribute(struct writer *writer, const char *key, struct span text)
{
    write_text_value(begin_attribute(writer, span_of(key)), OTLP_ATTRIBUTE_VALUE, text);
    return finish_entry(writer, OTLP_ATTRIBUTES);
}

static uint32_t add_mapping(struct writer *writer, const struct frame *frame)
{
    struct strbuf *entry = &writer->entries[OTLP_MAPPINGS];
    write_string_index(writer, entry, OTLP_MAPPING_FILE, frame->module);
    if (frame->build_id)
        pb_add_number(entry, OTLP_MAPPING_ATTRIBUTES,
                      add_text_attribute(writer, OTLP_KEY_BUILD_ID,
                                         profile_string(writer->profile, frame->build_id)));
    return finish_entry(writer, OTLP_MAPPINGS);
}

static void write_line(struct writer *writer, struct strbuf *out, const struct frame *frame)
{
    struct strbuf *function = &writer->entries[OTLP_FUNCTIONS];
    write_string_index(writer, function, OTLP_FUNCTION_NAME, frame->name);
    write_string_index(writer, function, OTLP_FUNCTION_FILE, frame->file);
    pb_add_number(function, OTLP_FUNCTION_START_LINE, frame->start_line);
    size_t start = pb_begin(out, OTLP_LOCATION_LINES);
    pb_add_number(out, OTLP_LINE_FUNCTION, finish_entry(writer, OTLP_FUNCTIONS));
    pb_add_number(out, OTLP_LINE_NUMBER, frame->line);
    pb_end(out, start);
}

static const struct frame *leaf_of(const struct profile *profile, uint32_t stack)
{
    return profile_frame(profile, profile_stack(profile, stack).frame);
}

/* Takes the leaf off `stack`, with the frames that it was inlined into. */
static uint32_t add_location(struct writer *writer, uint32_t *stack)
{
    const struct profile *profile = writer->profile;
    struct strbuf *entry = &writer->entries[OTLP_LOCATIONS];
    pb_add_number(entry, OTLP_LOCATION_MAPPING, add_mapping(writer, leaf_of(profile, *stack)));
    const struct frame *frame;
    do {
        frame = leaf_of(profile, *stack);
        write_line(writer, entry, frame);
        *stack = profile_stack(profile, *stack).parent;
    } while (*stack && frame_is_inlined_in(frame, leaf_of(profile, *stack)));
    static const char *const standard[FRAME_KIND_COUNT] = {
        [FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel", [FRAME_PYTHON] = "cpython",
        [FRAME_RUBY] = "ruby",     [FRAME_PHP] = "php",       [FRAME_JAVASCRIPT] = "v8js",
        [FRAME_JAVA] = "jvm",      [FRAME_DOTNET] = "dotnet",
    };
    const char *type = frame->kind < FRAME_KIND_COUNT ? standard[frame->kind] : NULL;
    pb_add_number(entry, OTLP_LOCATION_ATTRIBUTES,
                  add_text_attribute(writer, type ? OTLP_KEY_FRAME_TYPE : OTLP_KEY_FRAME_KIND,
                                     span_of(type ? type : frame_kind_name(frame->kind))));
    if (frame->inlined)
        pb_add_number(entry, OTLP_LOCATION_ATTRIBUTES,
                      add_text_attribute(writer, OTLP_KEY_INLINED, span_of("true")));
    return finish_entry(writer, OTLP_LOCATIONS);
}

static uint32_t add_stack(struct writer *writer, uint32_t stack)
{
    struct map_entry *known = map_put(&writer->stacks, stack);
    if (known->value || !stack)
        return (uint32_t)known->value;
    struct strbuf *entry = &writer->entries[OTLP_STACKS];
    size_t start = pb_begin(entry, OTLP_STACK_LOCATIONS);
    while (stack) {
        struct map_entry *step = map_put(&writer->steps, stack);
        if (!step->value) {
            uint64_t location = add_location(writer, &stack);
            step->value = location << 32 | stack;
        }
        pb_add_varint(entry, step->value >> 32);
        stack = (uint32_t)step->value;
    }
    pb_end(entry, start);
    known->value = finish_entry(writer, OTLP_STACKS);
    return (uint32_t)known->value;
}

static uint32_t add_label(struct writer *writer, const struct label *label)
{
    strbuf_set_length(&writer->key, 0);
    otlp_add_attribute_key(profile_string(writer->profile, label->key), &writer->key);
    struct strbuf *entry = begin_attribute(writer, strbuf_span(&writer->key));
    if (label->text) {
        write_text_value(entry, OTLP_ATTRIBUTE_VALUE, profile_string(writer->profile, label->text));
    } else {
        size_t start = pb_begin(entry, OTLP_ATTRIBUTE_VALUE);
        pb_add_varint(entry, PB_TAG(OTLP_VALUE_INT, PB_VARINT));
        pb_add_varint(entry, (uint64_t)label->number);
        pb_end(entry, start);
    }
    write_string_index(writer, entry, OTLP_ATTRIBUTE_UNIT, label->unit);
    return finish_entry(writer, OTLP_ATTRIBUTES);
}

static const struct label *find_text_label(const struct profile *profile, struct label_list labels,
                                           const char *key)
{
    for (size_t i = 0; i < labels.count; i++) {
        const struct label *label = &labels.items[i];
        if (label->text && !label->unit && span_is(profile_string(profile, label->key), key))
            return label;
    }
    return NULL;
}

/* Whether it would come back the same from a link. */
static bool is_link_id(const struct profile *profile, const struct label *label, size_t size)
{
    struct span text = profile_string(profile, label ? label->text : 0);
    return text.length == 2 * size && strspn(text.data, "0123456789abcdef") == text.length &&
           strspn(text.data, "0") < text.length;
}

static void write_link_id(struct strbuf *out, uint32_t number, const char *hex)
{
    size_t start = pb_begin(out, number);
    for (; *hex; hex += 2)
        strbuf_add_char(out, (char)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16));
    pb_end(out, start);
}

static uint32_t add_identity(struct writer *writer, struct label_list labels)
{
    const struct profile *profile = writer->profile;
    const struct label *service = find_text_label(profile, labels, "service");
    const struct label *trace = find_text_label(profile, labels, "trace_id");
    const struct label *span = find_text_label(profile, labels, "span_id");
    bool has_link = is_link_id(profile, trace, OTLP_TRACE_ID_SIZE) &&
                    is_link_id(profile, span, OTLP_SPAN_ID_SIZE);
    struct strbuf *out = &writer->identity;
    strbuf_set_length(out, 0);
    size_t start = pb_begin(out, OTLP_SAMPLE_ATTRIBUTES);
    for (size_t i = 0; i < labels.count; i++) {
        const struct label *label = &labels.items[i];
        if (label != service && !(has_link && (label == trace || label == span)))
            pb_add_varint(out, add_label(writer, label));
    }
    pb_end(out, start);
    if (has_link) {
        struct strbuf *link = &writer->entries[OTLP_LINKS];
        write_link_id(link, OTLP_LINK_TRACE, profile_text(profile, trace->text));
        write_link_id(link, OTLP_LINK_SPAN, profile_text(profile, span->text));
        pb_add_number(out, OTLP_SAMPLE_LINK, finish_entry(writer, OTLP_LINKS));
    }
    return interner_add(&writer->identities, strbuf_span(out));
}

/* A value of 0 is left out, unless the sample would then be in no profile at all. */
static bool is_in_column(const struct profile *profile, size_t sample, size_t column)
{
    const int64_t *values = profile_values(profile, sample);
    if (values[column] || column)
        return values[column] != 0;
    for (size_t i = 1; i < profile->types.count; i++) {
        if (values[i])
            return false;
    }
    return true;
}

static void write_sample(struct writer *writer, size_t index, size_t column)
{
    const struct profile *profile = writer->profile;
    struct strbuf *out = writer->out;
    struct sample sample = profile->samples.items[index];
    struct map_entry *identity = map_put(&writer->label_sets, sample.labels);
    if (sample.labels && !identity->value)
        identity->value = add_identity(writer, profile_labels(profile, sample.labels));
    size_t start = pb_begin(out, OTLP_PROFILE_SAMPLES);
    pb_add_number(out, OTLP_SAMPLE_STACK, add_stack(writer, sample.stack));
    strbuf_add_span(out, interner_get(&writer->identities, (uint32_t)identity->value));
    size_t values = pb_begin(out, OTLP_SAMPLE_VALUES);
    pb_add_varint(out, (uint64_t)profile_values(profile, index)[column]);
    pb_end(out, values);
    if (sample.time)
        pb_add_fixed64(out, OTLP_SAMPLE_TIMES, (uint64_t)sample.time);
    pb_end(out, start);
}

static void write_type(struct writer *writer, uint32_t number, struct sample_type type)
{
    size_t start = pb_begin(writer->out, number);
    write_string_index(writer, writer->out, OTLP_TYPE_NAME, type.name);
    write_string_index(writer, writer->out, OTLP_TYPE_UNIT, type.unit);
    pb_end(writer->out, start);
}

static uint32_t add_comments(struct writer *writer)
{
    struct strbuf *entry = begin_attribute(writer, span_of(OTLP_KEY_COMMENT));
    size_t value = pb_begin(entry, OTLP_ATTRIBUTE_VALUE);
    size_t array = pb_begin(entry, OTLP_VALUE_ARRAY);
    vector_for_each(comment, &writer->profile->comments)
        write_text_value(entry, OTLP_ARRAY_VALUES, profile_string(writer->profile, *comment));
    pb_end(entry, array);
    pb_end(entry, value);
    return finish_entry(writer, OTLP_ATTRIBUTES);
}

/* Of the rows from `first` up to `end`. */
static void write_profile(struct writer *writer, size_t first, size_t end, size_t column)
{
    const struct profile *profile = writer->profile;
    struct strbuf *out = writer->out;
    size_t start = pb_begin(out, OTLP_GROUP_MEMBERS);
    write_type(writer, OTLP_PROFILE_TYPE, profile->types.items[column]);
    for (size_t i = first; i < end; i++) {
        if (is_in_column(profile, writer->rows.items[i].sample, column))
            write_sample(writer, writer->rows.items[i].sample, column);
    }
    pb_add_fixed64(out, OTLP_PROFILE_TIME, (uint64_t)profile->start);
    pb_add_number(out, OTLP_PROFILE_DURATION, (uint64_t)profile->duration);
    write_type(writer, OTLP_PROFILE_PERIOD_TYPE, profile->period_type);
    pb_add_number(out, OTLP_PROFILE_PERIOD, (uint64_t)profile->period);
    if (profile->comments.count && !first && !column)
        pb_add_number(out, OTLP_PROFILE_ATTRIBUTES, add_comments(writer));
    pb_end(out, start);
}

/* Writes the rows that have the same service as `first`, and returns where they end. */
static size_t write_resource(struct writer *writer, size_t first, uint32_t default_type)
{
    const struct profile *profile = writer->profile;
    struct strbuf *out = writer->out;
    uint32_t service = first < writer->rows.count ? writer->rows.items[first].service : 0;
    size_t end = first;
    while (end < writer->rows.count && writer->rows.items[end].service == service)
        end++;

    size_t resource = pb_begin(out, OTLP_DATA_RESOURCES);
    size_t head = pb_begin(out, OTLP_GROUP_HEAD);
    if (service)
        write_pair(out, OTLP_RESOURCE_ATTRIBUTES, "service.name", profile_string(profile, service));
    pb_end(out, head);
    size_t scope = pb_begin(out, OTLP_GROUP_MEMBERS);
    head = pb_begin(out, OTLP_GROUP_HEAD);
    pb_add_bytes(out, OTLP_SCOPE_NAME, span_of("smolder"));
    if (default_type)
        write_pair(out, OTLP_SCOPE_ATTRIBUTES, OTLP_KEY_DEFAULT_TYPE,
                   profile_string(profile, default_type));
    pb_end(out, head);
    for (size_t column = 0; column < profile->types.count; column++)
        write_profile(writer, first, end, column);
    pb_end(out, scope);
    pb_end(out, resource);
    return end;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    return a->service != b->service ? COMPARE(a->service, b->service)
                                    : COMPARE(a->sample, b->sample);
}

struct error *otlp_write(const struct profile *profile, const struct write_options *options,
                         struct strbuf *out)
{
    TRY(format_check_frames(profile));
    uint32_t default_type = 0;
    if (options->type || profile->types.count) {
        size_t column;
        TRY(profile_find_type(profile, options->type, &column));
        default_type = profile->types.items[column].name;
    }
    CLEANUP(writer_deinit) struct writer writer = {profile, out};
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        struct label_list labels = profile_labels(profile, profile->samples.items[i].labels);
        const struct label *service = find_text_label(profile, labels, "service");
        vector_push(&writer.rows, (struct row){service ? service->text : 0, i});
    }
    vector_sort(&writer.rows, compare_rows);
    size_t next = 0;
    do
        next = write_resource(&writer, next, default_type);
    while (next < writer.rows.count);

    size_t start = pb_begin(out, OTLP_DATA_DICTIONARY);
    for (uint32_t table = OTLP_MAPPINGS; table <= OTLP_STACKS; table++) {
        for (uint32_t id = 0; id < interner_count(&writer.tables[table]); id++)
            pb_add_bytes(out, table, interner_get(&writer.tables[table], id));
    }
    pb_end(out, start);
    return NULL;
}
