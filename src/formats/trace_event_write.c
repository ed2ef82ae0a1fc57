/*
 * Writes trace events, for Perfetto. A thread's track has its stacks, as nested slices. Slices on
 * one track must nest, and marks do not nest with calls, so they go on tracks beside it. The
 * format's own lists `stackFrames` and `samples` then have each sample as it was.
 */
#include "formats/ledger.h"
#include "formats/timed_writer.h"
#include "profile/measure.h"

/* No slice takes fewer bytes. */
#define LEAST_SLICE_SIZE 48
/*
 * Viewers add `ts` and `dur` as doubles, and drop a slice that then seems to overlap the next. An
 * eighth of a microsecond is exact there, and in nanoseconds too.
 */
#define GRAIN 125

static void begin_event(struct json_writer *json, const char *phase, struct lane_ids ids)
{
    json_begin_object(json);
    json_add_text(json_key(json, "ph"), phase);
    json_add_int(json_key(json, "pid"), ids.pid);
    json_add_int(json_key(json, "tid"), ids.tid);
}

/* The caller writes the value, and calls end_metadata. */
static void begin_metadata(struct json_writer *json, struct lane_ids ids, const char *name,
                           const char *argument)
{
    begin_event(json, "M", ids);
    json_add_text(json_key(json, "name"), name);
    json_begin_object(json_key(json, "args"));
    json_key(json, argument);
}

static void end_metadata(struct json_writer *json)
{
    json_end_object(json);
    json_end_object(json);
}

static void name_track(struct timed_writer *writer, const struct lane *lane, struct lane_ids ids,
                       const char *suffix, int place)
{
    struct json_writer *json = &writer->json;
    begin_metadata(json, ids, "thread_name", "name");
    timed_writer_add_thread_name(writer, lane, suffix);
    end_metadata(json);
    begin_metadata(json, ids, "thread_sort_index", "sort_index");
    json_add_int(json, 3 * (lane - writer->timeline.lanes.items) + place);
    end_metadata(json);
}

/* Its main thread has the name of its latest program. */
static void name_process(struct timed_writer *writer, size_t first)
{
    const struct lane *lanes = writer->timeline.lanes.items;
    struct lane_ids ids = writer->ids.items[first];
    uint32_t name = lanes[first].process;
    for (size_t i = first; i < writer->ids.count && writer->ids.items[i].pid == ids.pid; i++) {
        if (lanes[i].process && (!name || writer->ids.items[i].tid == ids.pid))
            name = lanes[i].process;
    }
    if (name) {
        begin_metadata(&writer->json, ids, "process_name", "name");
        json_add_string(&writer->json, profile_string(writer->profile, name));
        end_metadata(&writer->json);
    }
}

static void add_times(struct json_writer *json, int64_t begin, int64_t end)
{
    begin -= begin % GRAIN;
    end -= end % GRAIN;
    json_add_scaled(json_key(json, "ts"), begin, 3);
    json_add_scaled(json_key(json, "dur"), end - begin, 3);
}

static struct error *write_calls(struct timed_writer *writer, struct stretch_list track,
                                 struct lane_ids ids)
{
    const struct profile *profile = writer->profile;
    struct json_writer *json = &writer->json;
    CLEANUP(vector_deinit) timed_call_vector calls = {0};
    /* If it stops at that many, they are too many for a file. */
    timeline_nest(&writer->timeline, track, SIZE_MAX, MAX_WRITTEN_SIZE / LEAST_SLICE_SIZE, &calls);
    vector_for_each(call, &calls) {
        const struct frame *frame =
            profile_frame(profile, profile_stack(profile, call->stack).frame);
        begin_event(json, "X", ids);
        add_times(json, call->begin, call->end);
        json_add_text(json_key(json, "cat"), frame_kind_name(frame->kind));
        json_add_string(json_key(json, "name"), profile_string(profile, frame->name));
        json_end_object(json);
        TRY(timed_writer_check_size(writer));
    }
    return NULL;
}

static void write_mark(struct json_writer *json, const struct mark *mark, struct lane_ids ids,
                       struct strbuf *title)
{
    static const char *const categories[MARK_KIND_COUNT] = {
        [MARK_GC] = "gc",         [MARK_LOCK] = "interpreter_lock",  [MARK_WAIT] = "wait",
        [MARK_REGION] = "region", [MARK_INSTANT] = "program_marker",
    };
    bool is_instant = mark->kind == MARK_INSTANT;
    begin_event(json, is_instant ? "i" : "X", ids);
    if (is_instant) {
        json_add_scaled(json_key(json, "ts"), mark->begin, 3);
        json_add_text(json_key(json, "s"), "t");
    } else {
        add_times(json, mark->begin, mark->end);
    }
    json_add_text(json_key(json, "cat"), categories[mark->kind]);
    strbuf_set_length(title, 0);
    mark_add_title(mark, title);
    json_add_string(json_key(json, "name"), strbuf_span(title));
    if (is_instant || mark->kind == MARK_GC) {
        json_begin_object(json_key(json, "args"));
        json_add_int(json_key(json, is_instant ? "count" : "samples"), mark->count);
        json_end_object(json);
    }
    json_end_object(json);
}

static struct error *write_lane(struct timed_writer *writer, const struct lane *lane,
                                struct lane_ids ids)
{
    name_track(writer, lane, ids, "", 0);
    TRY(write_calls(writer, lane->tracks[TRACK_CODE], ids));

    struct lane_ids beside[2] = {{ids.pid}, {ids.pid}}; /* the runtime's marks; the program's */
    CLEANUP(strbuf_deinit) struct strbuf title = {0};
    TRY(timed_writer_mark(writer, lane));
    vector_for_each(mark, &writer->marks) {
        bool is_own = mark->kind >= MARK_REGION;
        if (!beside[is_own].tid) {
            beside[is_own].tid = timed_writer_make_id(writer);
            name_track(writer, lane, beside[is_own], is_own ? SUFFIX_OF_REGIONS : SUFFIX_OF_WAITS,
                       1 + is_own);
        }
        write_mark(&writer->json, mark, beside[is_own], &title);
        TRY(timed_writer_check_size(writer));
    }
    struct stretch_list regions = lane->tracks[TRACK_REGIONS];
    if (!regions.count || regions.items[0].is_timed)
        return NULL;
    ids.tid = timed_writer_make_id(writer);
    name_track(writer, lane, ids, SUFFIX_OF_REGIONS, 2);
    return write_calls(writer, regions, ids);
}

static void add_string_if_any(struct timed_writer *writer, const char *key, uint32_t string)
{
    if (string)
        json_add_string(json_key(&writer->json, key), profile_string(writer->profile, string));
}

static struct error *write_stack_frames(struct timed_writer *writer)
{
    const struct profile *profile = writer->profile;
    struct json_writer *json = &writer->json;
    json_begin_object(json_key(json, "stackFrames"));
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        struct stack stack = profile_stack(profile, id);
        const struct frame *frame = profile_frame(profile, stack.frame);
        char number[16];
        snprintf(number, sizeof(number), "%u", id);
        json_begin_object(json_key(json, number));
        add_string_if_any(writer, "name", frame->name);
        json_add_text(json_key(json, "category"), frame_kind_name(frame->kind));
        add_string_if_any(writer, "file", frame->file);
        add_string_if_any(writer, "module", frame->module);
        if (frame->line)
            json_add_int(json_key(json, "line"), frame->line);
        snprintf(number, sizeof(number), "%u", stack.parent);
        if (stack.parent)
            json_add_text(json_key(json, "parent"), number);
        json_end_object(json);
        TRY(timed_writer_check_size(writer));
    }
    json_end_object(json);
    return NULL;
}

static struct error *write_samples(struct timed_writer *writer)
{
    const struct profile *profile = writer->profile;
    struct json_writer *json = &writer->json;
    struct measure measure = measure_of(profile, writer->column);
    json_begin_array(json_key(json, "samples"));
    vector_for_each(stretch, &writer->timeline.stretches) {
        struct lane_ids ids = writer->ids.items[stretch->lane];
        json_begin_object(json);
        json_add_int(json_key(json, "pid"), ids.pid);
        json_add_int(json_key(json, "tid"), ids.tid);
        json_add_scaled(json_key(json, "ts"), stretch->begin, 3);
        json_add_string(json_key(json, "name"), measure.type);
        if (stretch->stack)
            json_add_int(json_key(json, "sf"), stretch->stack);
        measure_add_json(&measure, "weight",
                         profile_values(profile, stretch->sample)[writer->column], json);
        ledger_write_row(profile, stretch->sample, json_key(json, LEDGER_KEY));
        json_end_object(json);
        TRY(timed_writer_check_size(writer));
    }
    json_end_array(json);
    return NULL;
}

struct error *trace_event_write(const struct profile *profile, const struct write_options *options,
                                struct strbuf *out)
{
    TRY(format_check_frames(profile));
    CLEANUP(timed_writer_deinit) struct timed_writer writer = {0};
    TRY(timed_writer_init(&writer, profile, options, out));
    struct json_writer *json = &writer.json;
    json_begin_object(json);
    /* First, since that is how some viewers tell the format. */
    json_begin_array(json_key(json, "traceEvents"));
    for (size_t i = 0; i < writer.ids.count; i++) {
        if (!i || writer.ids.items[i].pid != writer.ids.items[i - 1].pid)
            name_process(&writer, i);
        TRY(write_lane(&writer, &writer.timeline.lanes.items[i], writer.ids.items[i]));
    }
    json_end_array(json);
    json_begin_object(json_key(json, "otherData"));
    ledger_write_header(profile, json_key(json, LEDGER_KEY));
    json_end_object(json);
    TRY(write_stack_frames(&writer));
    TRY(write_samples(&writer));
    json_end_object(json);
    strbuf_add_char(out, '\n');
    return NULL;
}
