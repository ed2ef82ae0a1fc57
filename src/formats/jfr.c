/* Reads the samples, allocations and lock waits of Java Flight Recorder files. */
#include "base/clock.h"
#include "base/units.h"
#include "formats/jfr_chunk.h"
#include "formats/reader.h"
#include "profile/java_name.h"

/* What async-profiler means by an interval of 0. */
#define DEFAULT_CPU_INTERVAL (10 * MILLISECOND)
#define DEFAULT_WALL_INTERVAL (50 * MILLISECOND)

enum event {
    EVENT_OTHER,
    EVENT_SETTING,
    EVENT_EXECUTION,
    EVENT_CPU_TIME,
    EVENT_CPU_TIME_LOST,
    EVENT_WALL,
    EVENT_ALLOCATION,
    EVENT_NEW_TLAB,
    EVENT_OUTSIDE_TLAB,
    EVENT_MONITOR,
    EVENT_PARK,
    EVENT_COUNT,
};

static const char *const event_names[EVENT_COUNT] = {
    [EVENT_SETTING] = "jdk.ActiveSetting",
    [EVENT_EXECUTION] = "jdk.ExecutionSample",
    [EVENT_CPU_TIME] = "jdk.CPUTimeSample",
    [EVENT_CPU_TIME_LOST] = "jdk.CPUTimeSamplesLost",
    [EVENT_WALL] = "profiler.WallClockSample",
    [EVENT_ALLOCATION] = "jdk.ObjectAllocationSample",
    [EVENT_NEW_TLAB] = "jdk.ObjectAllocationInNewTLAB",
    [EVENT_OUTSIDE_TLAB] = "jdk.ObjectAllocationOutsideTLAB",
    [EVENT_MONITOR] = "jdk.JavaMonitorEnter",
    [EVENT_PARK] = "jdk.ThreadPark",
};

/* The first of these that has events is the default. */
enum type {
    TYPE_SAMPLES,
    TYPE_CPU,
    TYPE_WALL,
    TYPE_ALLOC_SPACE,
    TYPE_ALLOC_OBJECTS,
    TYPE_LOCK_TIME,
    TYPE_LOCK_COUNT,
    TYPE_COUNT,
};

static const struct {
    const char *name, *unit;
} types[TYPE_COUNT] = {
    [TYPE_SAMPLES] = {"samples", "count"},
    [TYPE_CPU] = {"cpu", "nanoseconds"},
    [TYPE_WALL] = {"wall", "nanoseconds"},
    [TYPE_ALLOC_SPACE] = {"alloc_space", "bytes"},
    [TYPE_ALLOC_OBJECTS] = {"alloc_objects", "count"},
    [TYPE_LOCK_TIME] = {"lock_time", "nanoseconds"},
    [TYPE_LOCK_COUNT] = {"lock_count", "count"},
};

/* What jdk.ExecutionSample measures. Only async-profiler has a choice. */
enum clock {
    SAMPLES_CPU,
    SAMPLES_WALL,
    SAMPLES_OTHER,
};

/* What lasts from chunk to chunk. Settings do, as async-profiler writes them only once. */
struct recording {
    struct reader *reader;
    enum clock clock;
    bool has_period, has_wall_period;
    int64_t period, wall_period; /* 0 for the default */
    bool has_type[TYPE_COUNT];
    size_t columns[TYPE_COUNT];
    int64_t untimed, lost, unresolved, left_out;
};

struct parser {
    struct recording *recording;
    struct profile *profile;
    struct jfr_chunk chunk;
    VECTOR(enum event) events; /* by the row of the class */
    bool has_event[EVENT_COUNT];
    /* From the ids of this chunk's constants to those of the profile. */
    struct map stacks, methods, threads, frame_types, states, class_names;
    struct strbuf text;
    u32_vector frames;
    VECTOR(struct label) labels;
};

static void parser_deinit(struct parser *parser)
{
    jfr_chunk_deinit(&parser->chunk);
    vector_deinit(&parser->events);
    map_deinit(&parser->stacks);
    map_deinit(&parser->methods);
    map_deinit(&parser->threads);
    map_deinit(&parser->frame_types);
    map_deinit(&parser->states);
    map_deinit(&parser->class_names);
    strbuf_deinit(&parser->text);
    vector_deinit(&parser->frames);
    vector_deinit(&parser->labels);
}

/* Valid until the next call. */
static struct span text_of(struct parser *parser, struct jfr_value value)
{
    strbuf_set_length(&parser->text, 0);
    jfr_add_text(&parser->chunk, value, &parser->text);
    return strbuf_span(&parser->text);
}

/* The same, but java/lang/String becomes java.lang.String. */
static struct span dotted_text_of(struct parser *parser, struct jfr_value value)
{
    struct span text = text_of(parser, value);
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '/')
            parser->text.data[i] = '.';
    }
    return text;
}

/* A class, a state or a frame type, as a string of the profile. */
static uint32_t name_of(struct parser *parser, struct map *cache, struct jfr_value value)
{
    if (!value.field)
        return 0;
    struct map_entry *entry = map_put(cache, value.number);
    if (!entry->value)
        entry->value = profile_add_string(parser->profile, dotted_text_of(parser, value));
    return (uint32_t)entry->value;
}

static uint32_t read_method(struct parser *parser, struct jfr_value value)
{
    struct profile *profile = parser->profile;
    struct jfr_object method;
    if (!jfr_follow(&parser->chunk, value, &method) ||
        !text_of(parser, method.of[JFR_NAME]).length) {
        parser->recording->unresolved++;
        return profile_add_marker(profile, MARKER_UNKNOWN);
    }
    /* async-profiler gives machine code a descriptor that Java cannot, and its library as class. */
    struct span descriptor = text_of(parser, method.of[JFR_DESCRIPTOR]);
    struct frame frame = {.kind = FRAME_JAVA};
    if (span_is(descriptor, "()L;") || span_is(descriptor, "(Lk;)L;")) {
        frame.kind = span_is(descriptor, "()L;") ? FRAME_NATIVE : FRAME_KERNEL;
        frame.module = profile_add_string(profile, text_of(parser, method.of[JFR_TYPE]));
        strbuf_set_length(&parser->text, 0);
    } else if (dotted_text_of(parser, method.of[JFR_TYPE]).length) {
        strbuf_set_length(&parser->text, java_stable_class(strbuf_span(&parser->text)).length);
        strbuf_add_char(&parser->text, '.');
    }
    jfr_add_text(&parser->chunk, method.of[JFR_NAME], &parser->text);
    frame.name = profile_add_string(profile, strbuf_span(&parser->text));
    return frame.name ? profile_add_frame(profile, frame)
                      : profile_add_marker(profile, MARKER_UNKNOWN);
}

static uint32_t read_frame(struct parser *parser, const struct jfr_object *object)
{
    struct profile *profile = parser->profile;
    struct map_entry *method = map_put(&parser->methods, object->of[JFR_METHOD].number);
    if (!method->value)
        method->value = read_method(parser, object->of[JFR_METHOD]);
    struct frame frame = *profile_frame(profile, (uint32_t)method->value);
    if (frame.kind == FRAME_MARKER)
        return (uint32_t)method->value;
    int64_t line = jfr_integer(object->of[JFR_LINE_NUMBER]);
    frame.line = line > 0 ? (uint32_t)line : 0;
    struct span type =
        profile_string(profile, name_of(parser, &parser->frame_types, object->of[JFR_TYPE]));
    frame.inlined = span_is(type, "Inlined");
    if (span_is(type, "Kernel"))
        frame.kind = FRAME_KERNEL;
    else if (frame.kind == FRAME_JAVA && (span_is(type, "Native") || span_is(type, "C++")))
        frame.kind = FRAME_NATIVE;
    return profile_add_frame(profile, frame);
}

static struct error *read_stack(struct parser *parser, struct jfr_value value, uint32_t *stack)
{
    struct profile *profile = parser->profile;
    parser->frames.count = 0;
    struct jfr_object trace;
    if (!jfr_follow(&parser->chunk, value, &trace) && value.number) {
        parser->recording->unresolved++;
        vector_push(&parser->frames, profile_add_marker(profile, MARKER_UNKNOWN));
    }
    struct cursor items;
    uint32_t depth = jfr_open_array(&parser->chunk, trace.of[JFR_FRAMES], &items);
    TRY(reader_check_stack(parser->recording->reader, depth));
    for (uint32_t i = 0; i < depth; i++) {
        struct jfr_object frame;
        jfr_read_object(&parser->chunk, trace.of[JFR_FRAMES].field->class, &items, &frame);
        vector_push(&parser->frames, read_frame(parser, &frame));
    }
    if (jfr_integer(trace.of[JFR_TRUNCATED]))
        vector_push(&parser->frames, profile_add_marker(profile, MARKER_TRUNCATED));
    *stack = 0;
    for (size_t i = parser->frames.count; i--;)
        *stack = profile_add_stack(profile, *stack, parser->frames.items[i]);
    return NULL;
}

static struct error *stack_of(struct parser *parser, struct jfr_value value, uint32_t *stack)
{
    const struct map_entry *known = map_find(&parser->stacks, value.number);
    if (known) {
        *stack = (uint32_t)known->value;
        return NULL;
    }
    TRY(read_stack(parser, value, stack));
    map_put(&parser->stacks, value.number)->value = *stack;
    return NULL;
}

static uint32_t read_thread(struct parser *parser, struct jfr_value value)
{
    struct profile *profile = parser->profile;
    struct jfr_object thread;
    jfr_follow(&parser->chunk, value, &thread);
    struct span name = text_of(parser, thread.of[JFR_JAVA_NAME]);
    if (!name.length)
        name = text_of(parser, thread.of[JFR_OS_NAME]);
    struct label labels[2];
    size_t count = 0;
    if (name.length)
        labels[count++] =
            (struct label){profile_add_text(profile, "thread"), profile_add_string(profile, name)};
    int64_t tid = jfr_integer(thread.of[JFR_OS_THREAD_ID]);
    if (tid > 0)
        labels[count++] = (struct label){profile_add_text(profile, "tid"), 0, tid};
    return profile_add_labels(profile, labels, count);
}

static uint32_t labels_of(struct parser *parser, const struct jfr_object *event)
{
    struct profile *profile = parser->profile;
    struct map_entry *thread = map_put(&parser->threads, event->of[JFR_THREAD].number);
    if (!thread->value)
        thread->value = read_thread(parser, event->of[JFR_THREAD]);
    uint32_t class = name_of(parser, &parser->class_names, event->of[JFR_OBJECT_CLASS]);
    if (!class)
        return (uint32_t)thread->value;
    struct label_list own = profile_labels(profile, (uint32_t)thread->value);
    parser->labels.count = 0;
    vector_append(&parser->labels, own.items, own.count);
    vector_push(&parser->labels, (struct label){profile_add_text(profile, "class"), class});
    return profile_add_labels(profile, parser->labels.items, parser->labels.count);
}

/* `value` times `numerator` over `denominator`, from 0 to the end of the range. */
static int64_t scale(int64_t value, int64_t numerator, int64_t denominator)
{
    __int128 scaled = (__int128)MAX(value, 0) * numerator / denominator;
    return (int64_t)MIN(scaled, INT64_MAX);
}

static int64_t nanoseconds_of(const struct parser *parser, struct jfr_value ticks)
{
    return scale(jfr_integer(ticks), SECOND, parser->chunk.header.ticks_per_second);
}

/* When it ended. An event may have begun in an earlier chunk. */
static int64_t time_of(const struct parser *parser, const struct jfr_object *event)
{
    const struct jfr_header *header = &parser->chunk.header;
    if (!event->of[JFR_START_TIME].field || header->start <= 0)
        return 0;
    __int128 ticks = (__int128)jfr_integer(event->of[JFR_START_TIME]) - header->start_ticks +
                     jfr_integer(event->of[JFR_DURATION]);
    __int128 offset =
        ticks * SECOND / header->ticks_per_second + header->start - parser->profile->start;
    return reader_time(parser->recording->reader, (int64_t)MIN(MAX(offset, 0), INT64_MAX));
}

static int64_t wall_period(const struct recording *recording)
{
    int64_t period = recording->wall_period;
    if (!period && recording->clock == SAMPLES_WALL)
        period = recording->period;
    return period ? period : DEFAULT_WALL_INTERVAL;
}

static void weigh_execution(struct parser *parser, const struct jfr_object *event, int64_t *values)
{
    struct recording *recording = parser->recording;
    values[TYPE_SAMPLES] = 1;
    /* When async-profiler runs both clocks, it tells the thread's state only on the wall clock. */
    uint32_t state = name_of(parser, &parser->states, event->of[JFR_STATE]);
    if (recording->clock == SAMPLES_WALL ||
        (recording->has_wall_period && !parser->has_event[EVENT_WALL] &&
         !span_is(profile_string(parser->profile, state), "STATE_DEFAULT"))) {
        values[TYPE_WALL] = wall_period(recording);
    } else if (recording->clock == SAMPLES_CPU && !parser->has_event[EVENT_CPU_TIME]) {
        if (recording->has_period)
            values[TYPE_CPU] = recording->period ? recording->period : DEFAULT_CPU_INTERVAL;
        else
            recording->untimed++;
    }
}

/*
 * The JDK draws jdk.ObjectAllocationSample from the two TLAB events, so a chunk that has both
 * kinds tells of the same bytes twice. The TLAB events are the finer.
 */
static void weigh_allocation(struct parser *parser, enum event kind, const struct jfr_object *event,
                             int64_t *values)
{
    bool use_samples = parser->has_event[EVENT_ALLOCATION] && !parser->has_event[EVENT_NEW_TLAB];
    if (use_samples != (kind == EVENT_ALLOCATION)) {
        parser->recording->left_out++;
        return;
    }
    /* The object that opens a buffer stands for all those that fill it. */
    int64_t size = jfr_integer(event->of[JFR_ALLOCATION_SIZE]);
    int64_t weight = jfr_integer(event->of[kind == EVENT_ALLOCATION ? JFR_WEIGHT : JFR_TLAB_SIZE]);
    values[TYPE_ALLOC_SPACE] = MAX(size, weight);
    values[TYPE_ALLOC_OBJECTS] = size > 0 && weight > size ? weight / size : 1;
}

static void weigh(struct parser *parser, enum event kind, const struct jfr_object *event,
                  int64_t *values)
{
    if (kind == EVENT_EXECUTION) {
        weigh_execution(parser, event, values);
    } else if (kind == EVENT_CPU_TIME) {
        values[TYPE_CPU] = nanoseconds_of(parser, event->of[JFR_SAMPLING_PERIOD]);
    } else if (kind == EVENT_CPU_TIME_LOST) {
        value_add(&parser->recording->lost, jfr_integer(event->of[JFR_LOST_SAMPLES]));
    } else if (kind == EVENT_WALL) {
        values[TYPE_WALL] =
            scale(jfr_integer(event->of[JFR_SAMPLES]), wall_period(parser->recording), 1);
    } else if (kind == EVENT_MONITOR || kind == EVENT_PARK) {
        values[TYPE_LOCK_COUNT] = 1;
        values[TYPE_LOCK_TIME] = nanoseconds_of(parser, event->of[JFR_DURATION]);
    } else {
        weigh_allocation(parser, kind, event, values);
    }
}

static struct error *add_event(struct parser *parser, enum event kind,
                               const struct jfr_object *event)
{
    struct recording *recording = parser->recording;
    int64_t values[TYPE_COUNT] = {0};
    weigh(parser, kind, event, values);
    bool counts = false;
    for (size_t i = 0; i < TYPE_COUNT; i++) {
        counts |= values[i] > 0;
        if (values[i] > 0 && !recording->has_type[i]) {
            recording->has_type[i] = true;
            recording->columns[i] =
                profile_add_type(parser->profile, span_of(types[i].name), span_of(types[i].unit));
        }
    }
    if (!counts)
        return NULL;
    struct sample sample = {.labels = labels_of(parser, event), .time = time_of(parser, event)};
    TRY(stack_of(parser, event->of[JFR_STACK_TRACE], &sample.stack));
    int64_t *sums = profile_add_sample(parser->profile, sample);
    for (size_t i = 0; i < TYPE_COUNT; i++) {
        if (values[i] > 0)
            value_add(&sums[recording->columns[i]], values[i]);
    }
    return NULL;
}

/* "20 ms" from the JDK, bare nanoseconds from async-profiler. `text` ends in a NUL. */
static bool parse_period(struct span text, int64_t *period)
{
    static const struct {
        const char *unit;
        int64_t nanoseconds;
    } units[] = {{"", 1}, {"ns", 1}, {"us", MICROSECOND}, {"ms", MILLISECOND}, {"s", SECOND}};
    char *end;
    int64_t number = strtoll(text.data, &end, 10);
    for (size_t i = 0; i < ARRAY_SIZE(units) && end != text.data && number >= 0; i++) {
        if (span_is(trim_blanks(span_of(end)), units[i].unit)) {
            *period = scale(number, units[i].nanoseconds, 1);
            return true;
        }
    }
    return false;
}

static enum clock clock_of(struct span event)
{
    if (!event.length || span_is(event, "cpu") || span_is(event, "cpu-clock") ||
        span_is(event, "itimer") || span_is(event, "ctimer"))
        return SAMPLES_CPU;
    return span_is(event, "wall") ? SAMPLES_WALL : SAMPLES_OTHER;
}

static void read_setting(struct parser *parser, const struct jfr_object *setting)
{
    struct recording *recording = parser->recording;
    const struct map_entry *row =
        map_find(&parser->chunk.class_rows, (uint64_t)jfr_integer(setting->of[JFR_ID]));
    bool is_of_samples = row && parser->events.items[row->value] == EVENT_EXECUTION;
    struct span name = text_of(parser, setting->of[JFR_NAME]);
    struct jfr_value value = setting->of[JFR_VALUE];
    int64_t period;
    if (span_is(name, "event")) {
        recording->clock = clock_of(text_of(parser, value));
    } else if (is_of_samples && span_is(name, "wall")) {
        recording->has_wall_period = parse_period(text_of(parser, value), &recording->wall_period);
    } else if (is_of_samples && span_is(name, "interval")) {
        recording->has_period = parse_period(text_of(parser, value), &recording->period);
    } else if (is_of_samples && span_is(name, "period") &&
               parse_period(text_of(parser, value), &period) && period) {
        recording->has_period = true;
        recording->period = MAX(period, MILLISECOND); /* the JDK samples no faster */
    }
}

/* Events are in no order, so those that say how to weigh the others take a pass of their own. */
static struct error *read_events(struct parser *parser, bool is_survey)
{
    struct jfr_chunk *chunk = &parser->chunk;
    struct cursor events = jfr_events(chunk);
    struct cursor body;
    for (const struct jfr_class *class; jfr_next_event(chunk, &events, &class, &body);) {
        enum event kind = parser->events.items[class - chunk->classes.items];
        parser->has_event[kind] = true;
        if (kind == EVENT_OTHER || is_survey != (kind == EVENT_SETTING))
            continue;
        struct jfr_object event;
        jfr_read_object(chunk, class, &body, &event);
        if (is_survey)
            read_setting(parser, &event);
        else
            TRY(add_event(parser, kind, &event));
    }
    return jfr_check(chunk);
}

static enum event event_of(struct span name)
{
    for (enum event kind = EVENT_OTHER + 1; kind < EVENT_COUNT; kind++) {
        if (span_is(name, event_names[kind]))
            return kind;
    }
    return EVENT_OTHER;
}

static struct error *read_chunk(struct recording *recording, struct span file,
                                const struct jfr_header *header)
{
    struct profile *profile = recording->reader->profile;
    CLEANUP(parser_deinit) struct parser parser = {recording, profile};
    TRY(jfr_chunk_init(file, header, &parser.chunk));
    vector_resize(&parser.events, parser.chunk.classes.count);
    for (size_t i = 0; i < parser.events.count; i++)
        parser.events.items[i] = event_of(parser.chunk.classes.items[i].name);
    if (header->start > 0 && (!profile->start || header->start < profile->start))
        profile->start = header->start;
    TRY(read_events(&parser, true));
    TRY(read_events(&parser, false));
    value_add(&profile->duration, MAX(header->duration, 0));
    return NULL;
}

static struct error *read_chunks(struct recording *recording, struct span file, size_t *offset)
{
    for (bool follows_unfinished = false; *offset < file.length;) {
        struct jfr_header header = {0};
        CLEANUP(error_destroyp) struct error *error = jfr_read_header(file, *offset, &header);
        if (error && follows_unfinished)
            return NULL; /* what was written after the last flush */
        if (error)
            return MOVE(error);
        if (!header.is_readable && !*offset)
            return error_create(ERROR_INPUT, "it is cut short, or was still being written");
        if (!header.is_readable) {
            reader_note(
                recording->reader,
                "the chunk at byte %zu is cut short or unfinished; the last %s were left out",
                *offset, format_size((int64_t)(file.length - *offset)).text);
            return NULL;
        }
        TRY(read_chunk(recording, file, &header));
        if (!header.is_finished && !follows_unfinished)
            reader_note(recording->reader,
                        "the chunk at byte %zu is unfinished; it was read up to its last flush",
                        *offset);
        follows_unfinished = !header.is_finished;
        *offset += header.size;
    }
    return NULL;
}

static void finish(const struct recording *recording)
{
    struct reader *reader = recording->reader;
    struct profile *profile = reader->profile;
    for (size_t i = TYPE_COUNT; i--;) {
        if (recording->has_type[i])
            profile->default_type = profile_add_text(profile, types[i].name);
    }
    if (recording->has_type[TYPE_CPU] && recording->has_period) {
        profile->period_type = profile->types.items[recording->columns[TYPE_CPU]];
        profile->period = recording->period ? recording->period : DEFAULT_CPU_INTERVAL;
    }
    if (!profile->types.count) {
        profile_add_type(profile, span_of("samples"), span_of("count"));
        reader_note(reader, "the recording has no samples, allocations or lock waits");
    }
    if (recording->has_type[TYPE_CPU] && recording->untimed)
        reader_note(reader, "samples with no known period, left out of the type cpu: %s",
                    format_count(recording->untimed).text);
    if (recording->lost)
        reader_note(reader, "CPU time samples that the JVM lost: %s",
                    format_count(recording->lost).text);
    if (recording->unresolved)
        reader_note(reader,
                    "stacks or methods that the file lacks, shown as " MARKER_UNKNOWN ": %s",
                    format_count(recording->unresolved).text);
    if (recording->left_out)
        reader_note(reader, "allocation events left out, as others count the same bytes: %s",
                    format_count(recording->left_out).text);
}

static struct error *jfr_read(struct reader *reader, struct span bytes)
{
    struct recording recording = {reader};
    size_t offset = 0;
    struct error *error = read_chunks(&recording, bytes, &offset);
    if (error)
        return error_wrap(error, "the JFR chunk at byte %zu", offset);
    finish(&recording);
    return NULL;
}

static bool jfr_recognise(struct span bytes)
{
    return bytes.length >= JFR_MAGIC_SIZE && memcmp(bytes.data, JFR_MAGIC, JFR_MAGIC_SIZE) == 0;
}

const struct format jfr_format = {
    .name = "jfr",
    .is_binary = true,
    .recognise = jfr_recognise,
    .read = jfr_read,
};
