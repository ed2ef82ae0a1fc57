/*
 * Chrome's trace events. A trace is read in one pass, which sorts its events into timed slices,
 * samples and pieces of V8 profiles; these become stacks afterwards, as they come in any order.
 */
#include "formats/json_members.h"
#include "formats/ledger.h"
#include "formats/timed_writer.h"
#include "formats/trace_names.h"
#include "formats/trace_slices.h"
#include "formats/v8_profile.h"
#include "profile/recorded.h"

/* The members of an event, or of an entry of `samples`. */
struct event {
    uint32_t name, category, pid, tid; /* strings */
    size_t id, frame_id, args, row;    /* positions; 0 if absent */
    int64_t time, length;              /* nanoseconds */
    int64_t weight;
    char phase;
    bool has_time, has_bad_length;
};

struct trace_sample {
    int64_t weight;
    int64_t time;      /* NO_TIME if it has none */
    size_t row;        /* the position of its ledger's */
    uint32_t frame_id; /* in `ids` */
    uint32_t thread;
};

#define NO_TIME INT64_MIN

/* Only a timeline has a use for these. */
struct instant {
    int64_t time;
    uint32_t name; /* string */
    uint32_t thread;
};

/* An event that holds some of a V8 profile. */
struct v8_piece {
    uint64_t key; /* its pid above its id: chunks are written by a thread other than the sampled */
    int64_t time;
    size_t data; /* position */
    uint32_t thread;
    bool is_first;
};

struct trace {
    struct reader *reader;
    struct profile *profile;
    struct json_reader json;
    struct interner ids; /* of stack frames and V8 profiles */

    struct trace_threads threads;
    struct trace_slices slices;
    struct frame_tree stack_frames;
    VECTOR(struct trace_sample) samples;
    VECTOR(struct instant) instants;
    struct ledger ledger; /* if we wrote it, its samples say all */
    VECTOR(struct v8_piece) pieces;
    VECTOR(struct v8_profile) v8_profiles;

    int64_t epoch;       /* the time that the trace counts from; 0 if unknown */
    int64_t first, last; /* of the times of slices and samples */
    size_t malformed, asynchronous, summaries;
};

static void trace_deinit(struct trace *trace)
{
    json_reader_deinit(&trace->json);
    interner_deinit(&trace->ids);
    trace_threads_deinit(&trace->threads);
    trace_slices_deinit(&trace->slices);
    frame_tree_deinit(&trace->stack_frames);
    vector_deinit(&trace->samples);
    vector_deinit(&trace->instants);
    ledger_deinit(&trace->ledger);
    vector_deinit(&trace->pieces);
    vector_for_each(v8, &trace->v8_profiles)
        v8_profile_deinit(v8);
    vector_deinit(&trace->v8_profiles);
}

/* Writers put strings for numbers and numbers for strings. Any other value is empty. */
static struct span read_text(struct json_reader *json)
{
    enum json_type type = json_peek(json);
    if (type == JSON_TYPE_STRING)
        return json_read_string(json);
    if (type == JSON_TYPE_NUMBER)
        return json_read_number(json);
    json_skip(json);
    return span_of("");
}

static uint32_t read_name(struct trace *trace)
{
    return profile_add_string(trace->profile, read_text(&trace->json));
}

/* False, leaving `number` alone, if the value is no number or is out of range. */
static bool read_scaled(struct json_reader *json, int decimals, int64_t *number)
{
    CLEANUP(json_reader_deinit) struct json_reader inner = {.text = read_text(json)};
    int64_t value = json_read_scaled(&inner, decimals);
    if (inner.fault || !json_at_end(&inner) || value_magnitude(value) > SLICE_MAX_TIME)
        return false;
    *number = value;
    return true;
}

static size_t read_later(struct json_reader *json)
{
    size_t position = json_position(json);
    json_skip(json);
    return position;
}

static uint32_t read_id_at(struct trace *trace, size_t position)
{
    if (!position)
        return 0;
    json_seek(&trace->json, position);
    return interner_add(&trace->ids, read_text(&trace->json));
}

/* Goes to the value of `key` in the `args` at that position, if there is one. */
static bool find_argument(struct trace *trace, size_t args, const char *key)
{
    if (!args)
        return false;
    json_seek(&trace->json, args);
    return json_find_member(&trace->json, key);
}

static bool string_is(const struct trace *trace, uint32_t string, const char *text)
{
    return span_is(profile_string(trace->profile, string), text);
}

static void read_event_member(struct trace *trace, struct span key, struct event *event)
{
    struct json_reader *json = &trace->json;
    if (span_is(key, "ph")) {
        struct span phase = read_text(json);
        if (phase.length == 1)
            event->phase = phase.data[0];
    } else if (span_is(key, "name")) {
        event->name = read_name(trace);
    } else if (span_is(key, "cat")) {
        event->category = read_name(trace);
    } else if (span_is(key, "pid")) {
        event->pid = read_name(trace);
    } else if (span_is(key, "tid")) {
        event->tid = read_name(trace);
    } else if (span_is(key, "ts")) {
        event->has_time = read_scaled(json, 3, &event->time);
    } else if (span_is(key, "dur")) {
        event->has_bad_length = !json_take_null(json) && !read_scaled(json, 3, &event->length);
    } else if (span_is(key, "weight")) {
        read_scaled(json, 0, &event->weight);
    } else if (span_is(key, "id")) {
        event->id = read_later(json);
    } else if (span_is(key, "sf")) {
        event->frame_id = read_later(json);
    } else if (span_is(key, "args")) {
        event->args = read_later(json);
    } else if (span_is(key, LEDGER_KEY)) {
        event->row = read_later(json);
    } else {
        json_skip(json);
    }
}

static uint32_t thread_of(struct trace *trace, const struct event *event)
{
    return trace_threads_add(&trace->threads, event->pid, event->tid);
}

static void cover_time(struct trace *trace, int64_t start, int64_t end)
{
    trace->first = MIN(trace->first, start);
    trace->last = MAX(trace->last, end);
}

static void take_metadata(struct trace *trace, const struct event *event)
{
    struct trace_threads *threads = &trace->threads;
    struct map *map;
    uint32_t key = event->pid;
    const char *argument = "name";
    if (string_is(trace, event->name, "thread_name")) {
        map = &threads->thread_names;
        key = thread_of(trace, event);
    } else if (string_is(trace, event->name, "process_name")) {
        map = &threads->process_names;
    } else if (string_is(trace, event->name, "process_labels")) {
        map = &threads->process_labels;
        argument = "labels";
    } else {
        return;
    }
    if (find_argument(trace, event->args, argument))
        map_put(map, key)->value = read_name(trace);
}

static uint32_t add_frame(struct trace *trace, struct frame frame)
{
    if (!frame.name)
        return profile_add_marker(trace->profile, MARKER_UNKNOWN);
    if (!frame.kind)
        frame.kind = guess_frame_kind(profile_string(trace->profile, frame.name), span_of(""));
    return profile_add_frame(trace->profile, frame);
}

static uint32_t frame_of(struct trace *trace, const struct event *event)
{
    struct frame frame = {.name = event->name};
    const char *category = profile_text(trace->profile, event->category);
    if (strcmp(category, "python_function") == 0 || strcasecmp(category, "fee") == 0 ||
        span_starts_with(profile_string(trace->profile, event->name), "$")) {
        trace_locate_python(trace->profile, &frame);
    } else if (string_is(trace, event->name, "Source")) { /* clang's, for a header */
        if (find_argument(trace, event->args, "detail"))
            frame.file = read_name(trace);
    } else if (find_argument(trace, event->args, "allocatedName")) { /* converted from Hermes */
        if (find_argument(trace, event->args, "url"))
            frame.file = read_name(trace);
        if (find_argument(trace, event->args, "line"))
            frame.line = trace_parse_line(read_text(&trace->json));
    }
    return add_frame(trace, frame);
}

/* Clang's totals and PyTorch's span of the recording are on threads of their own, and are no work.
 */
static bool is_summary(struct trace *trace, const struct event *event)
{
    if (span_starts_with(profile_string(trace->profile, event->name), "Total "))
        return find_argument(trace, event->args, "avg ms");
    return string_is(trace, event->category, "Trace") && string_is(trace, event->pid, "Spans");
}

static void take_slice(struct trace *trace, const struct event *event, enum slice_kind kind)
{
    if (!event->has_time || event->has_bad_length) {
        trace->malformed++;
        return;
    }
    trace->summaries += is_summary(trace, event);
    struct slice slice = {
        .start = event->time,
        .end = event->time + (kind == SLICE_WHOLE ? event->length : 0),
        .thread = thread_of(trace, event),
        .frame = kind == SLICE_END ? 0 : frame_of(trace, event),
        .name = event->name,
        .kind = kind,
    };
    cover_time(trace, slice.start, slice.end);
    trace_slices_push(&trace->slices, slice);
}

static void take_sample(struct trace *trace, const struct event *event)
{
    struct trace_sample sample = {event->weight, event->has_time ? event->time : NO_TIME,
                                  event->row, read_id_at(trace, event->frame_id),
                                  thread_of(trace, event)};
    vector_push(&trace->samples, sample);
    if (event->has_time)
        cover_time(trace, event->time, event->time);
}

/* Takes a sample or instant event if it is V8's. */
static bool take_v8_piece(struct trace *trace, const struct event *event)
{
    bool is_whole = string_is(trace, event->name, "CpuProfile");
    bool is_first = is_whole || string_is(trace, event->name, "Profile");
    if ((!is_first && !string_is(trace, event->name, "ProfileChunk")) ||
        !find_argument(trace, event->args, "data") || json_peek(&trace->json) != JSON_TYPE_OBJECT)
        return false;
    struct v8_piece piece = {
        .time = event->time,
        .data = json_position(&trace->json),
        .thread = thread_of(trace, event),
        .is_first = is_first,
    };
    piece.key = (uint64_t)event->pid << 32 | read_id_at(trace, event->id);
    vector_push(&trace->pieces, piece);
    return true;
}

static void take_event(struct trace *trace, const struct event *event)
{
    switch (event->phase) {
    case 'B':
        take_slice(trace, event, SLICE_BEGIN);
        break;
    case 'E':
        take_slice(trace, event, SLICE_END);
        break;
    case 'X':
        /* Chrome gives no length, or -1, to what was running when the trace stopped. */
        take_slice(trace, event, event->length >= 0 ? SLICE_WHOLE : SLICE_UNFINISHED);
        break;
    case 'M':
        take_metadata(trace, event);
        break;
    case 'P':
        if (!take_v8_piece(trace, event))
            take_sample(trace, event);
        break;
    case 'I':
    case 'i':
        if (!take_v8_piece(trace, event) && trace->reader->limits.keeps_times && event->has_time &&
            event->name)
            vector_push(&trace->instants,
                        (struct instant){event->time, event->name, thread_of(trace, event)});
        break;
    case 'b':
    case 'S':
        trace->asynchronous++;
        break;
    case '\0':
        /* XLA ends its list with {}. */
        trace->malformed += event->name || event->has_time;
        break;
    default: /* counters, flows and the like, which take no time */
        break;
    }
}

/* Writers that stream may leave a comma after the last event, and may never close the array. */
static bool next_event(struct json_reader *json)
{
    if (json_at_end(json) || !json_next_item(json) || json_at_end(json))
        return false;
    size_t position = json_position(json);
    if (json->text.data[position] != ']')
        return true;
    json_seek(json, position + 1);
    return false;
}

/* `take` may move the JSON reader. */
static void read_events(struct trace *trace, void (*take)(struct trace *, const struct event *))
{
    struct json_reader *json = &trace->json;
    for (json_enter_array(json); next_event(json);) {
        if (json_peek(json) != JSON_TYPE_OBJECT) {
            json_skip(json);
            trace->malformed++;
            continue;
        }
        struct event event = {.length = -1, .weight = 1};
        struct span key;
        for (json_enter_object(json); json_next_member(json, &key);)
            read_event_member(trace, key, &event);
        if (json->fault)
            return;
        size_t after = json->at;
        take(trace, &event);
        json_seek(json, after);
    }
}

/* What only our own files say of a frame. False if it is none of that. */
static bool read_own_member(struct trace *trace, struct span key, struct frame *frame)
{
    if (span_is(key, "file")) {
        frame->file = read_name(trace);
    } else if (span_is(key, "module")) {
        frame->module = read_name(trace);
    } else if (span_is(key, "category")) {
        struct span category = read_text(&trace->json);
        for (enum frame_kind kind = 0; kind < FRAME_KIND_COUNT; kind++)
            frame->kind = span_is(category, frame_kind_name(kind)) ? (uint16_t)kind : frame->kind;
    } else {
        return false;
    }
    return true;
}

static void read_other_data(struct trace *trace)
{
    struct json_reader *json = &trace->json;
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key);) {
        if (span_is(key, LEDGER_KEY))
            ledger_read_header(&trace->ledger, json, trace->reader);
        else
            json_skip(json);
    }
}

static void read_stack_frame(struct trace *trace, uint32_t id)
{
    struct json_reader *json = &trace->json;
    struct frame_tree *tree = &trace->stack_frames;
    uint32_t node = frame_tree_add(tree, json, 0);
    frame_tree_set_id(tree, json, node, id);
    struct frame frame = {0};
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key);) {
        if (json_take_null(json))
            continue;
        if (span_is(key, "name"))
            frame.name = read_name(trace);
        else if (span_is(key, "parent"))
            frame_tree_link_parent(tree, node, interner_add(&trace->ids, read_text(json)));
        else if (span_is(key, "line"))
            frame.line = trace_parse_line(read_text(json));
        else if (span_is(key, "funcLine"))
            frame.start_line = trace_parse_line(read_text(json));
        else if (!trace->ledger.is_present || !read_own_member(trace, key, &frame))
            json_skip(json);
    }
    trace_locate_hermes(trace->profile, &frame);
    frame_tree_node(tree, node)->frame = add_frame(trace, frame);
}

static void read_trace_object(struct trace *trace)
{
    struct json_reader *json = &trace->json;
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key);) {
        if (json_take_null(json))
            continue;
        if (span_is(key, "traceEvents")) {
            read_events(trace, take_event);
        } else if (span_is(key, "samples")) {
            read_events(trace, take_sample);
        } else if (span_is(key, "stackFrames")) {
            for (json_enter_object(json); json_next_member(json, &key);)
                read_stack_frame(trace, interner_add(&trace->ids, key));
        } else if (span_is(key, "otherData") && json_peek(json) == JSON_TYPE_OBJECT) {
            read_other_data(trace);
        } else if (span_is(key, "baseTimeNanoseconds")) { /* PyTorch */
            read_scaled(json, 0, &trace->epoch);
        } else if (span_is(key, "beginningOfTime")) { /* clang */
            read_scaled(json, 3, &trace->epoch);
        } else {
            json_skip(json);
        }
    }
}

static int compare_pieces(const void *left, const void *right)
{
    const struct v8_piece *a = left;
    const struct v8_piece *b = right;
    if (a->key != b->key)
        return COMPARE(a->key, b->key);
    if (a->time != b->time)
        return COMPARE(a->time, b->time);
    return a->is_first != b->is_first ? COMPARE(b->is_first, a->is_first)
                                      : COMPARE(a->data, b->data);
}

/* Returns whether they have any samples. */
static bool gather_v8_profiles(struct trace *trace, const uint32_t *labels)
{
    bool has_samples = false;
    vector_sort(&trace->pieces, compare_pieces);
    vector_for_each(piece, &trace->pieces) {
        if (piece->is_first || piece == trace->pieces.items || piece->key != piece[-1].key) {
            struct v8_profile v8 = {labels[piece->thread], .start = piece->time};
            vector_push(&trace->v8_profiles, v8);
        }
        struct v8_profile *v8 = &vector_last(&trace->v8_profiles);
        json_seek(&trace->json, piece->data);
        v8_profile_parse(v8, &trace->json, trace->profile);
        has_samples |= v8->samples.count || v8->hits.count;
    }
    return has_samples;
}

static struct error *add_samples(struct trace *trace, const uint32_t *labels)
{
    struct frame_tree *tree = &trace->stack_frames;
    struct frame_losses losses = {0};
    TRY(frame_tree_resolve(tree, trace->reader, &trace->json, &losses));
    bool is_own = trace->ledger.is_present;
    size_t column =
        is_own ? 0 : profile_add_type(trace->profile, span_of("samples"), span_of("count"));
    vector_for_each(entry, &trace->samples) {
        struct sample sample = {.labels = labels[entry->thread]};
        if (entry->frame_id || !is_own)
            sample.stack = frame_tree_stack(tree, trace->profile,
                                            frame_tree_find(tree, entry->frame_id), &losses);
        if (is_own) {
            ledger_read_row(&trace->ledger, json_need(&trace->json, entry->row, LEDGER_KEY),
                            trace->reader, sample);
            continue;
        }
        if (entry->time != NO_TIME)
            sample.time = reader_time(trace->reader, entry->time - trace->first);
        value_add(&profile_add_sample(trace->profile, sample)[column], entry->weight);
    }
    frame_losses_report(&losses, trace->reader);
    return json_check(&trace->json);
}

/* Those outside the time of the trace's work would only stretch the picture. */
static void add_instants(struct trace *trace, const uint32_t *labels)
{
    struct profile *profile = trace->profile;
    vector_for_each(instant, &trace->instants) {
        if (instant->time < trace->first || instant->time > trace->last)
            continue;
        if (!profile->default_type)
            profile->default_type = profile->types.items[0].name;
        size_t column = profile_add_type(profile, span_of(TYPE_MARKERS), span_of("count"));
        uint32_t frame =
            profile_add_frame(profile, (struct frame){instant->name, .kind = FRAME_MARKER});
        struct sample sample = {profile_add_stack(profile, 0, frame), labels[instant->thread],
                                reader_time(trace->reader, instant->time - trace->first)};
        profile_add_sample(profile, sample)[column]++;
    }
}

static void note_left_out(struct trace *trace, const char *what, size_t count)
{
    if (count)
        reader_note(trace->reader, "%s, left out: %zu", what, count);
}

static struct error *add_stacks(struct trace *trace)
{
    CLEANUP(freep) uint32_t *labels = trace_threads_labels(&trace->threads, trace->profile);
    if (trace->ledger.is_present)
        return add_samples(trace, labels);
    bool has_v8_samples = gather_v8_profiles(trace, labels);
    TRY(json_check(&trace->json));
    note_left_out(trace, "events with no phase or no valid time", trace->malformed);
    if (has_v8_samples) {
        note_left_out(trace, "events beside the trace's V8 profiles",
                      trace->slices.slices.count + trace->samples.count);
        return v8_profiles_add(trace->v8_profiles.items, trace->v8_profiles.count, trace->reader,
                               &trace->json);
    }

    if (!trace->slices.slices.count && !trace->samples.count)
        return error_create(ERROR_INPUT, "the trace has no samples, and no events of the phases "
                                         "that give a thread's time (B, E and X)");
    note_left_out(trace, "asynchronous events", trace->asynchronous);
    if (trace->summaries)
        reader_note(trace->reader,
                    "events that only sum up others, so that their time counts twice: %zu; "
                    "--ignore '^Total |^PyTorch Profiler' drops them",
                    trace->summaries);
    if (trace->first <= trace->last) {
        trace->profile->start = trace->epoch ? trace->epoch + trace->first : 0;
        trace->profile->duration = trace->last - trace->first;
    }
    if (trace->samples.count)
        TRY(add_samples(trace, labels));
    trace->slices.origin = trace->first;
    if (trace->slices.slices.count)
        TRY(trace_slices_add(&trace->slices, labels, trace->reader));
    add_instants(trace, labels);
    return NULL;
}

static struct error *trace_event_read(struct reader *reader, struct span bytes)
{
    CLEANUP(trace_deinit)
    struct trace trace = {
        .reader = reader,
        .profile = reader->profile,
        .json = {.text = bytes},
        .first = INT64_MAX,
        .last = INT64_MIN,
    };
    if (json_peek(&trace.json) == JSON_TYPE_ARRAY)
        read_events(&trace, take_event);
    else
        read_trace_object(&trace);
    TRY(json_finish(&trace.json));
    return add_stacks(&trace);
}

/* Passes over the object unless it has one of the two keys. */
static bool has_member(struct json_reader *json, const char *one, const char *other)
{
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key); json_skip(json)) {
        if (span_is(key, one) || span_is(key, other))
            return true;
    }
    return false;
}

static bool trace_event_recognise(struct span bytes)
{
    enum {
        EVENTS_TO_TRY = 8
    };
    CLEANUP(json_reader_deinit) struct json_reader json = {.text = bytes};
    if (json_peek(&json) != JSON_TYPE_ARRAY)
        return has_member(&json, "traceEvents", "stackFrames");
    json_enter_array(&json);
    for (int i = 0; i < EVENTS_TO_TRY && json_next_item(&json); i++) {
        if (has_member(&json, "ph", "dur"))
            return true;
    }
    return false;
}

const struct format trace_event_format = {
    .name = "trace-event",
    .extensions = {".trace.json", ".perfetto.json"},
    .media_type = "application/json",
    .shows_times = true,
    .recognise = trace_event_recognise,
    .read = trace_event_read,
    .write = trace_event_write,
};
