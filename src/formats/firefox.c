/*
 * The Firefox Profiler's two formats: Gecko, which Firefox writes, and processed, which the
 * profiler's page and other tools write. Tables are found by what the file has, not by its version.
 */
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "formats/firefox_stacks.h"
#include "formats/ledger.h"
#include "formats/timed_writer.h"
#include "formats/weights.h"
#include "profile/recorded.h"

#define OLDEST_GECKO_VERSION 3
#define NEWEST_GECKO_VERSION 36
#define NEWEST_PROCESSED_VERSION 70
/* Of processes within processes, each of which is passed over once for every level above it. */
#define MAX_PROCESS_DEPTH 8

/* A Gecko subprocess that is still to be read. */
struct child {
    struct span text;
    size_t position;
    int depth;
};

struct parser {
    struct reader *reader;
    struct weights weights;
    struct ledger ledger; /* if we wrote it, that has the values */
    VECTOR(struct child) children;
    struct arena texts;           /* of the subprocesses that early versions wrote as strings */
    double first_time, last_time; /* in milliseconds since the epoch */
    size_t unnamed, frees;
    const char *newer_format; /* NULL unless some version is newer than we know */
    int64_t newer_version;
};

/* A whole processed profile, or one process of a Gecko profile. */
struct document {
    struct parser *parser;
    struct firefox_source source;
    int depth;
    int64_t version;
    double start_time;
    firefox_libraries libraries;
    struct firefox_stacks *shared; /* may be NULL */
};

struct weight_type {
    const char *spelling, *name, *unit;
};

static const struct weight_type weight_types[] = {
    {"samples", "samples", "count"},
    {"tracing-ms", "time", "milliseconds"},
    {"bytes", "space", "bytes"},
};
static const struct weight_type js_allocations = {.name = "js_alloc_space", .unit = "bytes"};
static const struct weight_type native_allocations = {.name = "alloc_space", .unit = "bytes"};
static const struct weight_type own_types[] = {
    {SUFFIX_OF_REGIONS, TYPE_REGIONS, "milliseconds"},
    {SUFFIX_OF_MARKERS, TYPE_MARKERS, "count"},
};
_Static_assert(ARRAY_SIZE(weight_types) + ARRAY_SIZE(own_types) + 2 <= WEIGHTS_MAX_COLUMNS,
               "each type needs a column");

static void parser_deinit(struct parser *parser)
{
    weights_deinit(&parser->weights);
    ledger_deinit(&parser->ledger);
    vector_deinit(&parser->children);
    arena_deinit(&parser->texts);
}

static void document_deinit(struct document *document)
{
    firefox_stacks_destroy(document->shared);
    vector_deinit(&document->libraries);
    json_reader_deinit(&document->source.json);
}

/* Finds the profile: the whole text, or the `profile` of a DevTools recording. */
static bool find_profile(struct span bytes, size_t *position)
{
    *position = 0;
    for (int level = 0; level < 2; level++) {
        CLEANUP(json_reader_deinit) struct json_reader json = {bytes};
        size_t meta = 0;
        size_t other = 0;
        size_t inner = 0;
        JSON_LOCATE(json_at(&json, *position), {"meta", &meta}, {"threads", &other},
                    {"libs", &other}, {"profile", &inner});
        if (meta && (other || json_probe(bytes, meta, "interval")))
            return true;
        if (!inner)
            break;
        *position = inner;
    }
    return false;
}

static bool firefox_recognise(struct span bytes)
{
    size_t position;
    return find_profile(bytes, &position);
}

/* An id may be a number, a string such as "812", or "812.1" for its second use. 0 if it is none. */
static int64_t id_at(struct json_reader *json, size_t position)
{
    if (!position)
        return 0;
    if (json_peek(json_at(json, position)) == JSON_TYPE_NUMBER)
        return json_read_scaled(json, 0);
    struct span text = json_read_string(json);
    struct span digits = {0};
    span_split(&text, '.', &digits);
    CLEANUP(json_reader_deinit) struct json_reader number = {digits};
    int64_t id = json_read_int(&number);
    return json_at_end(&number) ? id : 0;
}

struct thread {
    size_t name, process, tid, pid, samples, js_allocations, native_allocations; /* positions */
};

/*
 * The tracks that we add beside a thread's own are that thread again, with a type of their own.
 * Takes the mark of one off its name. NULL for any other.
 */
static const struct weight_type *take_own_type(struct document *document,
                                               const struct thread *thread, struct span *name)
{
    struct json_reader *json = &document->source.json;
    bool is_beside = document->source.is_own && thread->tid &&
                     json_peek(json_at(json, thread->tid)) == JSON_TYPE_STRING;
    for (size_t i = 0; is_beside && i < ARRAY_SIZE(own_types); i++) {
        if (span_ends_with(*name, own_types[i].spelling)) {
            name->length -= strlen(own_types[i].spelling);
            return &own_types[i];
        }
    }
    return NULL;
}

static uint32_t read_labels(struct document *document, const struct thread *thread,
                            struct span name)
{
    struct json_reader *json = &document->source.json;
    struct profile *profile = document->parser->reader->profile;
    struct label all[4] = {{profile_add_text(profile, "thread")},
                           {profile_add_text(profile, "process")},
                           {profile_add_text(profile, "tid")},
                           {profile_add_text(profile, "pid")}};
    all[0].text = profile_add_string(profile, name);
    all[1].text = profile_add_string(profile, json_string_at(json, thread->process));
    all[2].number = id_at(json, thread->tid);
    all[3].number = id_at(json, thread->pid);
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
        if (all[i].text || all[i].number)
            all[count++] = all[i];
    }
    return profile_add_labels(profile, all, count);
}

/* NULL after a fault. */
static const struct weight_type *read_weight_type(struct json_reader *json, size_t samples)
{
    size_t position = json_probe(json->text, samples, "weightType");
    struct span spelling = position ? json_string_at(json, position) : span_of("samples");
    for (size_t i = 0; i < ARRAY_SIZE(weight_types); i++) {
        if (span_is(spelling, weight_types[i].spelling))
            return &weight_types[i];
    }
    json_fail(json, "the weight type \"%.*s\" is unknown", (int)MIN(spelling.length, 40),
              spelling.data);
    return NULL;
}

struct samples {
    firefox_column stack, weight, time, time_delta;
};

static void samples_deinit(struct samples *samples)
{
    vector_deinit(&samples->stack);
    vector_deinit(&samples->weight);
    vector_deinit(&samples->time);
    vector_deinit(&samples->time_delta);
}

/* 0 if it is out of range. */
static int64_t to_nanoseconds(long double milliseconds)
{
    long double nanoseconds = milliseconds * MILLISECOND;
    return nanoseconds > 0 && nanoseconds < INT64_MAX / 2 ? (int64_t)roundl(nanoseconds) : 0;
}

/* Afterwards `time` has the times, however they were spelt. */
static void widen_time_range(struct document *document, struct samples *samples)
{
    struct parser *parser = document->parser;
    if (samples->time_delta.count) {
        samples->time.count = 0;
        double sum = 0;
        vector_for_each(delta, &samples->time_delta)
            vector_push(&samples->time, sum += *delta);
    }
    vector_for_each(time, &samples->time) {
        parser->first_time = fmin(parser->first_time, document->start_time + *time);
        parser->last_time = fmax(parser->last_time, document->start_time + *time);
    }
}

/* The file says when a sample begins. The profile has no start yet, so this counts from 1970. */
static int64_t time_of(struct document *document, const struct samples *samples, size_t row,
                       const struct weight_type *type, double weight)
{
    struct reader *reader = document->parser->reader;
    if (row >= samples->time.count || isnan(samples->time.items[row]))
        return 0;
    long double end = (long double)document->start_time + samples->time.items[row];
    if (strcmp(type->unit, "milliseconds") == 0)
        end += MAX(weight, 0);
    else if (type == &weight_types[0])
        end += MAX(weight, 0) * (long double)reader->profile->period / MILLISECOND;
    return reader_time(reader, to_nanoseconds(end));
}

static struct error *read_own_samples(struct document *document, struct firefox_stacks *stacks,
                                      size_t table, uint32_t labels)
{
    struct json_reader *json = &document->source.json;
    CLEANUP(samples_deinit) struct samples samples = {0};
    FIREFOX_TABLE_READ(&document->source, table, {"stack", &samples.stack});
    TRY(json_check(json));
    /* Resolving a stack moves the other. */
    CLEANUP(json_reader_deinit) struct json_reader rows = {json->text};
    json_enter_array(json_need(&rows, json_probe(json->text, table, LEDGER_KEY), LEDGER_KEY));
    size_t count = 0;
    for (; json_next_item(&rows); count++) {
        if (json_take_null(&rows))
            continue;
        struct sample sample = {.labels = labels};
        TRY(firefox_stacks_resolve(stacks, firefox_cell(&samples.stack, count), &sample.stack));
        ledger_read_row(&document->parser->ledger, &rows, document->parser->reader, sample);
    }
    if (count != samples.stack.count)
        json_fail(&rows, "there are %zu samples but %zu rows of values", samples.stack.count,
                  count);
    return json_check(&rows);
}

static struct error *read_samples(struct document *document, struct firefox_stacks *stacks,
                                  size_t table, const struct weight_type *type, uint32_t labels)
{
    struct parser *parser = document->parser;
    struct profile *profile = parser->reader->profile;
    struct json_reader *json = &document->source.json;
    CLEANUP(samples_deinit) struct samples samples = {0};
    FIREFOX_TABLE_READ(&document->source, table, {"stack", &samples.stack},
                       {"weight", &samples.weight}, {"time", &samples.time},
                       {"timeDeltas", &samples.time_delta});
    if (samples.weight.count && samples.weight.count != samples.stack.count)
        json_fail(json_at(json, table), "there are %zu samples but %zu weights",
                  samples.stack.count, samples.weight.count);
    if (json->fault || !samples.stack.count)
        return json_check(json);
    widen_time_range(document, &samples);
    size_t column = profile_add_type(profile, span_of(type->name), span_of(type->unit));
    for (size_t i = 0; i < samples.stack.count; i++) {
        bool has_weight = samples.weight.count && !isnan(samples.weight.items[i]);
        double weight = has_weight ? samples.weight.items[i] : 1;
        if (weight < 0 && type == &native_allocations) {
            parser->frees++;
            continue;
        }
        struct sample sample = {.labels = labels,
                                .time = time_of(document, &samples, i, type, weight)};
        TRY(firefox_stacks_resolve(stacks, firefox_cell(&samples.stack, i), &sample.stack));
        weights_add(&parser->weights, profile, sample, column, weight);
    }
    return NULL;
}

static struct error *read_thread(struct document *document, size_t position)
{
    struct json_reader *json = &document->source.json;
    struct thread thread = {0};
    JSON_LOCATE(json_at(json, position), {"name", &thread.name}, {"processName", &thread.process},
                {"tid", &thread.tid}, {"pid", &thread.pid}, {"samples", &thread.samples},
                {"jsAllocations", &thread.js_allocations},
                {"nativeAllocations", &thread.native_allocations});
    json_need(json, thread.samples, "samples");
    struct firefox_tables tables = {0};
    firefox_tables_locate(json_at(json, position), &tables);
    if (!document->shared)
        json_need(json, tables.stacks, "stackTable");
    CLEANUP(firefox_stacks_destroyp) struct firefox_stacks *own = NULL;
    if (tables.stacks)
        own = firefox_stacks_create(document->parser->reader, &document->source, &tables,
                                    document->version, document->shared, &document->libraries);
    struct firefox_stacks *stacks = own ? own : document->shared;
    struct span name = json_string_at(json, thread.name);
    const struct weight_type *type = take_own_type(document, &thread, &name);
    uint32_t labels = read_labels(document, &thread, name);
    if (document->parser->ledger.is_present)
        return read_own_samples(document, stacks, thread.samples, labels);
    type = type ? type : read_weight_type(json, thread.samples);
    if (!type || json->fault)
        return json_check(json);
    TRY(read_samples(document, stacks, thread.samples, type, labels));
    TRY(read_samples(document, stacks, thread.js_allocations, &js_allocations, labels));
    TRY(read_samples(document, stacks, thread.native_allocations, &native_allocations, labels));
    document->parser->unnamed += own ? firefox_stacks_count_unnamed(own) : 0;
    return NULL;
}

/* Takes a subprocess, which is an object or a string of JSON, to be read later. */
static void add_child(struct document *document)
{
    struct json_reader *json = &document->source.json;
    struct child child = {json->text, json_position(json), document->depth + 1};
    if (child.depth > MAX_PROCESS_DEPTH)
        json_fail(json, "processes are nested deeper than the limit of %d", MAX_PROCESS_DEPTH);
    if (json_peek(json) == JSON_TYPE_STRING) {
        struct span text = json_read_string(json);
        child.text = (struct span){arena_copy(&document->parser->texts, text.data, text.length),
                                   text.length};
        child.position = 0;
    } else {
        json_skip(json);
    }
    vector_push(&document->parser->children, child);
}

static struct error *read_threads(struct document *document)
{
    struct json_reader *json = &document->source.json;
    json_enter_array(json);
    for (size_t number = 1; json_next_item(json); number++) {
        if (json_peek(json) == JSON_TYPE_STRING && !document->source.is_own) {
            add_child(document);
            continue;
        }
        size_t position = json_position(json);
        json_skip(json);
        size_t end = json->at;
        TRY(error_wrap(read_thread(document, position), "thread %zu", number));
        json_seek(json, end);
    }
    return json_check(json);
}

/* The first processed profiles had no version of their own. */
static bool has_functions(struct span text, size_t threads)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {text};
    json_enter_array(json_at(&json, threads));
    return json_next_item(&json) && json_probe(text, json_position(&json), "funcTable");
}

static size_t count_items(struct span text, size_t array)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {text};
    size_t count = 0;
    for (json_enter_array(json_need(&json, array, "array")); json_next_item(&json);
         json_skip(&json))
        count++;
    return count;
}

/* The viewer keeps our header when it saves a part of a profile, but not the rows that go with it.
 */
static bool has_all_rows(struct span text, size_t threads)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {text};
    for (json_enter_array(json_at(&json, threads)); json_next_item(&json); json_skip(&json)) {
        size_t samples = json_probe(text, json_position(&json), "samples");
        if (count_items(text, json_probe(text, samples, LEDGER_KEY)) !=
            count_items(text, json_probe(text, samples, "stack")))
            return false;
    }
    return true;
}

static struct error *read_meta(struct document *document, size_t meta, size_t threads)
{
    struct parser *parser = document->parser;
    struct firefox_source *source = &document->source;
    struct json_reader *json = &source->json;
    struct {
        size_t gecko, processed, start_time, interval, ledger;
    } at = {0};
    JSON_LOCATE(json_need(json, meta, "meta"), {"version", &at.gecko},
                {"preprocessedProfileVersion", &at.processed}, {"startTime", &at.start_time},
                {"interval", &at.interval}, {LEDGER_KEY, &at.ledger});
    source->is_gecko = !at.processed && !has_functions(json->text, threads);
    if (source->is_gecko)
        document->version = json_read_int(json_need(json, at.gecko, "version"));
    else if (at.processed)
        document->version = json_read_int(json_at(json, at.processed));
    if (at.start_time)
        document->start_time = json_read_double(json_at(json, at.start_time));
    struct profile *profile = parser->reader->profile;
    if (at.interval && !document->depth) {
        profile->period = json_read_scaled(json_at(json, at.interval), 6);
        profile->period_type = (struct sample_type){profile_add_text(profile, "wall"),
                                                    profile_add_text(profile, "nanoseconds")};
    }
    source->is_own = at.ledger && at.processed && !document->depth;
    if (source->is_own && has_all_rows(json->text, threads))
        ledger_read_header(&parser->ledger, json_at(json, at.ledger), parser->reader);
    TRY(json_check(json));
    if (source->is_gecko && document->version < OLDEST_GECKO_VERSION)
        return error_create(ERROR_UNSUPPORTED,
                            "it is version %" PRId64 " of the Gecko format, and the oldest that "
                            "can be read is %d",
                            document->version, OLDEST_GECKO_VERSION);
    source->is_newer =
        document->version > (source->is_gecko ? NEWEST_GECKO_VERSION : NEWEST_PROCESSED_VERSION);
    if (source->is_newer) {
        parser->newer_format = source->is_gecko ? "Gecko" : "processed";
        parser->newer_version = document->version;
    }
    return NULL;
}

static struct error *read_libraries(struct document *document)
{
    struct json_reader *json = &document->source.json;
    struct profile *profile = document->parser->reader->profile;
    if (json_peek(json) == JSON_TYPE_STRING) {
        CLEANUP(json_reader_deinit) struct json_reader inner = {json_read_string(json)};
        firefox_libraries_read(&inner, profile, &document->libraries);
        TRY(error_wrap(json_check(&inner), "the string \"libs\""));
    } else {
        firefox_libraries_read(json, profile, &document->libraries);
    }
    if (document->source.is_gecko)
        firefox_libraries_sort(&document->libraries);
    return json_check(json);
}

static struct error *read_document(struct parser *parser, struct child place)
{
    CLEANUP(document_deinit) struct document document = {parser, {{place.text}}, place.depth};
    struct json_reader *json = &document.source.json;
    struct {
        size_t meta, libraries, shared, threads, processes;
    } at = {0};
    JSON_LOCATE(json_at(json, place.position), {"meta", &at.meta}, {"libs", &at.libraries},
                {"shared", &at.shared}, {"threads", &at.threads}, {"processes", &at.processes});
    TRY(read_meta(&document, at.meta, at.threads));
    if (at.libraries) {
        json_seek(json, at.libraries);
        TRY(read_libraries(&document));
    }
    if (at.shared) {
        struct firefox_tables tables = {0};
        firefox_tables_locate(json_at(json, at.shared), &tables);
        document.shared = firefox_stacks_create(parser->reader, &document.source, &tables,
                                                document.version, NULL, &document.libraries);
    }
    json_need(json, at.threads, "threads");
    TRY(read_threads(&document));
    parser->unnamed += document.shared ? firefox_stacks_count_unnamed(document.shared) : 0;
    if (at.processes && !document.source.is_own) {
        for (json_enter_array(json_at(json, at.processes)); json_next_item(json);)
            add_child(&document);
    }
    return json_check(json);
}

static struct error *read_documents(struct parser *parser, struct child root)
{
    TRY(read_document(parser, root));
    for (size_t i = 0; i < parser->children.count; i++)
        TRY(error_wrap(read_document(parser, parser->children.items[i]), "subprocess %zu", i + 1));
    return NULL;
}

static void finish(struct parser *parser)
{
    struct reader *reader = parser->reader;
    struct profile *profile = reader->profile;
    if (parser->ledger.is_present)
        return;
    if (!profile->types.count)
        profile_add_type(profile, span_of("samples"), span_of("count"));
    profile->default_type = profile->types.items[0].name;
    profile->start = to_nanoseconds(parser->first_time);
    profile->duration = to_nanoseconds(parser->last_time - parser->first_time);
    weights_store(&parser->weights, reader);
    if (parser->newer_format)
        reader_note(reader,
                    "version %" PRId64 " of the %s format is newer than Smolder knows; it was read "
                    "because its tables have not changed",
                    parser->newer_version, parser->newer_format);
    if (parser->unnamed)
        reader_note(reader, "frames that were never symbolicated, and are named by address: %zu",
                    parser->unnamed);
    if (parser->frees)
        reader_note(reader, "frees, which are not taken off alloc_space: %zu", parser->frees);
}

static struct error *firefox_read(struct reader *reader, struct span bytes)
{
    CLEANUP(json_reader_deinit) struct json_reader whole = {bytes};
    json_skip(&whole);
    TRY(json_finish(&whole));
    struct child root = {bytes};
    find_profile(bytes, &root.position);
    CLEANUP(parser_deinit) struct parser parser = {reader, .first_time = NAN, .last_time = NAN};
    struct error *error = read_documents(&parser, root);
    if (!error)
        finish(&parser);
    else if (parser.newer_format)
        error =
            error_wrap(error, "version %" PRId64 " of the %s format is newer than Smolder knows",
                       parser.newer_version, parser.newer_format);
    return error;
}

const struct format firefox_format = {
    .name = "firefox",
    .extensions = {".firefox.json"},
    .media_type = "application/json",
    .shows_times = true,
    .recognise = firefox_recognise,
    .read = firefox_read,
    .write = firefox_write,
};
