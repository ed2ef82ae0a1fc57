/*
 * Writes the Firefox Profiler's processed format: a track for each thread, with its markers. The
 * stacks of regions and of the program's markers are not code, so each kind has a track of its own,
 * hidden at first, that gives it a call tree.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "formats/firefox_shared.h"
#include "formats/ledger.h"
#include "formats/timed_writer.h"
#include "profile/measure.h"
#include "profile/recorded.h"

#define PROCESSED_VERSION 70
#define GECKO_VERSION 36
#define MILLISECOND_DECIMALS 6

enum phase {
    PHASE_INSTANT,
    PHASE_INTERVAL,
};

static const struct {
    const char *name, *description;
    const char *key, *label; /* of the field that has the mark's name, if any */
    const char *count;       /* likewise, the label of its count */
    enum firefox_category category;
    bool is_in_overview;
} schemas[MARK_KIND_COUNT] = {
    [MARK_GC] = {"GarbageCollection", "Samples found the thread collecting garbage.",
                 .count = "Samples", FIREFOX_GC, true},
    [MARK_LOCK] = {"InterpreterLock", "The thread waited for another to leave the interpreter.",
                   "lock", "Lock", NULL, FIREFOX_LOCK, true},
    [MARK_WAIT] = {"Wait",
                   "The thread was off the CPU. Waits shorter than the interval are sampled, and "
                   "each of those stands for an interval.",
                   "reason", "For", NULL, FIREFOX_WAIT, false},
    [MARK_REGION] = {"Region", "The program had this region open.", "name", "Name", NULL,
                     FIREFOX_PROGRAM, true},
    [MARK_INSTANT] = {"Marker", "The program set this marker.", "name", "Name", "Times",
                      FIREFOX_PROGRAM, true},
};

/* The viewer takes a row to last until the next, so rows of no weight end what is followed by a
 * gap. */
struct row {
    int64_t time;
    int64_t cpu; /* since the row before */
    uint32_t stack;
    const struct stretch *stretch; /* NULL for such an ending */
};

struct writer {
    struct timed_writer base;
    firefox_strings strings;
    VECTOR(struct row) rows;
    struct map tids; /* those that are written */
    size_t track_count;
    u64_vector visible; /* indexes of tracks */
    size_t selected;    /* likewise: the first of those with the most weight */
    uint64_t most_weight;
};

static void writer_deinit(struct writer *writer)
{
    timed_writer_deinit(&writer->base);
    interner_deinit(&writer->strings);
    vector_deinit(&writer->rows);
    map_deinit(&writer->tids);
    vector_deinit(&writer->visible);
}

static void add_time(struct json_writer *json, int64_t time)
{
    json_add_scaled(json, time, MILLISECOND_DECIMALS);
}

static void add_null(struct json_writer *json)
{
    json_add_raw(json, span_of("null"));
}

/* Each point interrupts `stack`, which then goes on. */
static void add_points(struct writer *writer, struct stretch_list *points, int64_t before,
                       uint32_t stack)
{
    for (; points->count && points->items->end < before; points->items++, points->count--) {
        const struct stretch *point = points->items;
        vector_push(&writer->rows, (struct row){point->end, 0, point->stack, point});
        if (point->is_timed)
            vector_push(&writer->rows, (struct row){point->end, 0, stack});
    }
}

static void lay_rows(struct writer *writer, struct stretch_list track, struct stretch_list points)
{
    writer->rows.count = 0;
    uint32_t between = 0; /* the stack in the gap after a stretch */
    vector_for_each(own, &track) {
        add_points(writer, &points, own->begin, between);
        vector_push(&writer->rows, (struct row){own->begin, 0, own->stack, own});
        add_points(writer, &points, own->end, own->stack);
        bool is_last = own == &vector_last(&track);
        bool meets_next = !is_last && own[1].begin == own->end;
        between = is_last || meets_next ? 0 : timeline_bridge(&writer->base.timeline, own, own + 1);
        /* The graph of CPU use gives each row half of the time on either side of it. */
        if (own->is_timed && !stretch_waits(own) && (!meets_next || stretch_waits(own + 1)))
            vector_push(&writer->rows, (struct row){own->end, 0, own->stack});
        if (!meets_next)
            vector_push(&writer->rows, (struct row){own->end, 0, between});
    }
    add_points(writer, &points, INT64_MAX, 0);
}

static void share_out_cpu(struct writer *writer)
{
    const struct timeline *timeline = &writer->base.timeline;
    const struct stretch *open = NULL;
    int64_t left = 0; /* of its CPU time */
    int64_t whole = 0;
    vector_for_each(row, &writer->rows) {
        if (open) {
            int64_t due =
                row->time >= open->end ? whole : stretch_part_before(open, whole, row->time);
            row->cpu = left - (whole - due);
            left -= row->cpu;
        }
        if (row->stretch && row->stretch->track == TRACK_CODE) {
            open = row->stretch;
            left = whole = MAX(value_in_nanoseconds(
                                   timeline->profile, timeline->cpu,
                                   profile_values(timeline->profile, open->sample)[timeline->cpu]),
                               0);
        }
    }
}

static int64_t weight_of(const struct profile *profile, const struct row *row, size_t column)
{
    return row->stretch ? profile_values(profile, row->stretch->sample)[column] : 0;
}

static void write_weights(struct writer *writer, size_t column)
{
    const struct profile *profile = writer->base.profile;
    struct json_writer *json = &writer->base.json;
    struct measure measure = measure_of(profile, column);
    bool is_time = nanoseconds_in(measure.unit);
    json_add_text(json_key(json, "weightType"), is_time                          ? "tracing-ms"
                                                : span_is(measure.unit, "bytes") ? "bytes"
                                                                                 : "samples");
    json_begin_array(json_key(json, "weight"));
    vector_for_each(row, &writer->rows) {
        int64_t value = weight_of(profile, row, column);
        if (is_time)
            add_time(json, value_in_nanoseconds(profile, column, value));
        else
            json_add_scaled(json, value, measure.in_millionths ? 6 : 0);
    }
    json_end_array(json);
}

static void write_samples(struct writer *writer, size_t column, bool with_cpu)
{
    struct json_writer *json = &writer->base.json;
    const struct row *rows = writer->rows.items;
    size_t count = writer->rows.count;
    json_begin_object(json_key(json, "samples"));
    FIREFOX_COLUMN(json, "stack", count, firefox_add_index(json, rows[row].stack));
    FIREFOX_COLUMN(json, "time", count, add_time(json, rows[row].time));
    write_weights(writer, column);
    if (with_cpu) {
        share_out_cpu(writer);
        FIREFOX_COLUMN(json, "threadCPUDelta", count, json_add_int(json, rows[row].cpu));
    }
    json_begin_array(json_key(json, LEDGER_KEY));
    vector_for_each(row, &writer->rows) {
        if (row->stretch)
            ledger_write_row(writer->base.profile, row->stretch->sample, json);
        else
            add_null(json);
    }
    json_end_array(json);
    firefox_end_table(json, count);
}

static void write_payload(struct json_writer *json, const struct mark *mark)
{
    json_begin_object(json);
    json_add_text(json_key(json, "type"), schemas[mark->kind].name);
    if (schemas[mark->kind].key)
        json_add_string(json_key(json, schemas[mark->kind].key), mark->name);
    if (schemas[mark->kind].count)
        json_add_int(json_key(json, "count"), mark->count);
    if (mark->stack && mark->kind != MARK_REGION) {
        json_begin_object(json_key(json, "cause"));
        add_time(json_key(json, "time"), mark->begin);
        firefox_add_index(json_key(json, "stack"), mark->stack);
        json_end_object(json);
    }
    json_end_object(json);
}

/*
 * The chart has rows for each name. One for all regions lets them nest there, and leaves the
 * program no way to spell a name that the viewer has a meaning for.
 */
static void add_marker_name(struct writer *writer, const struct mark *mark, struct strbuf *title)
{
    strbuf_set_length(title, 0);
    if (mark->kind >= MARK_REGION)
        strbuf_add_text(title, schemas[mark->kind].name);
    else
        mark_add_title(mark, title);
    json_add_int(&writer->base.json, interner_add(&writer->strings, strbuf_span(title)));
}

static void write_markers(struct writer *writer)
{
    struct json_writer *json = &writer->base.json;
    const struct mark *marks = writer->base.marks.items;
    size_t count = writer->base.marks.count;
    CLEANUP(strbuf_deinit) struct strbuf title = {0};
    json_begin_object(json_key(json, "markers"));
    FIREFOX_COLUMN(json, "name", count, add_marker_name(writer, &marks[row], &title));
    FIREFOX_COLUMN(json, "startTime", count, add_time(json, marks[row].begin));
    FIREFOX_COLUMN(json, "endTime", count,
                   marks[row].kind == MARK_INSTANT ? add_null(json)
                                                   : add_time(json, marks[row].end));
    FIREFOX_COLUMN(
        json, "phase", count,
        json_add_int(json, marks[row].kind == MARK_INSTANT ? PHASE_INSTANT : PHASE_INTERVAL));
    FIREFOX_COLUMN(json, "category", count, json_add_int(json, schemas[marks[row].kind].category));
    json_begin_array(json_key(json, "data"));
    /* Each repeats a name, which may be long. The caller finds the size too. */
    for (size_t i = 0; i < count && json->out->length - writer->base.start <= MAX_WRITTEN_SIZE; i++)
        write_payload(json, &marks[i]);
    json_end_array(json);
    firefox_end_table(json, count);
}

/* The viewer wants every track's to differ. Firefox spells an id's second use "812.1". */
static void write_tid(struct writer *writer, int64_t tid)
{
    uint64_t uses = map_put(&writer->tids, (uint64_t)tid)->value++;
    CLEANUP(freep) char *text = xasprintf("%" PRId64 ".%" PRIu64, tid, uses);
    if (uses)
        json_add_text(json_key(&writer->base.json, "tid"), text);
    else
        json_add_int(json_key(&writer->base.json, "tid"), tid);
}

static void write_identity(struct writer *writer, const struct lane *lane, enum track track)
{
    static const char *const suffixes[TRACK_COUNT] = {[TRACK_CODE] = "",
                                                      [TRACK_REGIONS] = SUFFIX_OF_REGIONS,
                                                      [TRACK_MARKERS] = SUFFIX_OF_MARKERS};
    struct timed_writer *base = &writer->base;
    struct json_writer *json = &base->json;
    struct lane_ids ids = base->ids.items[lane - base->timeline.lanes.items];
    json_key(json, "name");
    timed_writer_add_thread_name(base, lane, suffixes[track]);
    if (lane->process)
        json_add_string(json_key(json, "processName"),
                        profile_string(base->profile, lane->process));
    CLEANUP(freep) char *pid = xasprintf("%" PRId64, ids.pid);
    json_add_text(json_key(json, "pid"), pid);
    write_tid(writer, ids.tid);
    json_add_bool(json_key(json, "isMainThread"), track == TRACK_CODE && ids.pid == ids.tid);
}

static void note_track(struct writer *writer, const struct lane *lane, enum track track)
{
    int64_t weight = 0;
    vector_for_each(row, &writer->rows)
        value_add(&weight, weight_of(writer->base.profile, row, writer->base.column));
    bool is_visible = !lane->is_exiting && (track == TRACK_CODE || weight);
    if (is_visible)
        vector_push(&writer->visible, writer->track_count);
    if (is_visible && value_magnitude(weight) > writer->most_weight) {
        writer->most_weight = value_magnitude(weight);
        writer->selected = writer->track_count;
    }
    writer->track_count++;
}

static struct error *write_track(struct writer *writer, const struct lane *lane, enum track track)
{
    struct timed_writer *base = &writer->base;
    struct json_writer *json = &base->json;
    struct stretch_list own = lane->tracks[track];
    size_t column = base->column;
    base->marks.count = 0;
    if (track == TRACK_CODE)
        TRY(timed_writer_mark(base, lane));
    else
        error_destroy(profile_find_type(
            base->profile, track == TRACK_REGIONS ? TYPE_REGIONS : TYPE_MARKERS, &column));
    if (track == TRACK_MARKERS)
        lay_rows(writer, (struct stretch_list){0}, own);
    else
        lay_rows(writer, own,
                 track == TRACK_CODE ? lane->tracks[TRACK_POINTS] : (struct stretch_list){0});
    note_track(writer, lane, track);

    json_begin_object(json);
    write_identity(writer, lane, track);
    json_add_text(json_key(json, "processType"), "default");
    json_add_int(json_key(json, "processStartupTime"), 0);
    add_null(json_key(json, "processShutdownTime"));
    json_add_int(json_key(json, "registerTime"), 0);
    add_null(json_key(json, "unregisterTime"));
    json_add_raw(json_key(json, "pausedRanges"), span_of("[]"));
    json_add_bool(json_key(json, "showMarkersInTimeline"), base->marks.count);
    write_samples(writer, column,
                  track == TRACK_CODE && base->timeline.has_cpu && base->timeline.duration);
    write_markers(writer);
    json_end_object(json);
    return timed_writer_check_size(base);
}

static void write_field(struct json_writer *json, const char *key, const char *label,
                        const char *format)
{
    json_begin_object(json);
    json_add_text(json_key(json, "key"), key);
    json_add_text(json_key(json, "label"), label);
    json_add_text(json_key(json, "format"), format);
    json_end_object(json);
}

static void write_schema(struct json_writer *json, enum mark_kind kind)
{
    json_begin_object(json);
    json_add_text(json_key(json, "name"), schemas[kind].name);
    json_add_text(json_key(json, "description"), schemas[kind].description);
    if (kind >= MARK_REGION) {
        json_add_text(json_key(json, "chartLabel"), "{marker.data.name}");
        json_add_text(json_key(json, "tableLabel"), "{marker.data.name}");
        json_add_text(json_key(json, "tooltipLabel"), "{marker.name}: {marker.data.name}");
    }
    json_begin_array(json_key(json, "display"));
    json_add_text(json, "marker-chart");
    json_add_text(json, "marker-table");
    if (schemas[kind].is_in_overview)
        json_add_text(json, "timeline-overview");
    json_end_array(json);
    json_begin_array(json_key(json, "fields"));
    if (schemas[kind].key)
        write_field(json, schemas[kind].key, schemas[kind].label, "string");
    if (schemas[kind].count)
        write_field(json, "count", schemas[kind].count, "integer");
    json_end_array(json);
    json_end_object(json);
}

static void write_meta(struct writer *writer, const char *title)
{
    const struct profile *profile = writer->base.profile;
    const struct timeline *timeline = &writer->base.timeline;
    struct json_writer *json = &writer->base.json;
    json_begin_object(json_key(json, "meta"));
    json_add_int(json_key(json, "version"), GECKO_VERSION);
    json_add_int(json_key(json, "preprocessedProfileVersion"), PROCESSED_VERSION);
    CLEANUP(freep)
    char *product = xasprintf("%s%s", title ? title : "Smolder",
                              timeline->duration ? "" : " (no times: stacks lie end to end)");
    json_add_text(json_key(json, "product"), product);
    json_add_text(json_key(json, "importedFrom"), "Smolder");
    add_time(json_key(json, "interval"), timeline->period ? timeline->period : MILLISECOND);
    add_time(json_key(json, "startTime"), profile->start);
    if (timeline->duration && !timeline->untimed) {
        json_add_int(json_key(json, "profilingStartTime"), 0);
        add_time(json_key(json, "profilingEndTime"), timeline->duration);
    }
    json_add_int(json_key(json, "processType"), 0);
    json_add_int(json_key(json, "stackwalk"), 1);
    json_add_bool(json_key(json, "symbolicated"), true);
    json_add_bool(json_key(json, "symbolicationNotSupported"), true);
    json_add_bool(json_key(json, "sourceCodeIsNotOnSearchfox"), true);
    json_add_bool(json_key(json, "keepProfileThreadOrder"), true);
    json_add_raw(json_key(json, "sampleUnits"),
                 span_of("{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"}"));
    firefox_write_categories(json_key(json, "categories"));
    FIREFOX_COLUMN(json, "markerSchema", MARK_KIND_COUNT, write_schema(json, row));
    FIREFOX_COLUMN(json, "initialVisibleThreads", writer->visible.count,
                   json_add_int(json, (int64_t)writer->visible.items[row]));
    FIREFOX_COLUMN(json, "initialSelectedThreads", MIN(writer->track_count, 1),
                   json_add_int(json, (int64_t)writer->selected));
    ledger_write_header(profile, json_key(json, LEDGER_KEY));
    json_end_object(json);
}

struct error *firefox_write(const struct profile *profile, const struct write_options *options,
                            struct strbuf *out)
{
    CLEANUP(writer_deinit) struct writer writer = {0};
    TRY(timed_writer_init(&writer.base, profile, options, out));
    struct json_writer *json = &writer.base.json;
    json_begin_object(json);
    json_begin_array(json_key(json, "threads"));
    vector_for_each(lane, &writer.base.timeline.lanes) {
        TRY(write_track(&writer, lane, TRACK_CODE));
        for (enum track track = TRACK_REGIONS; track < TRACK_COUNT; track++) {
            if (lane->tracks[track].count)
                TRY(write_track(&writer, lane, track));
        }
    }
    json_end_array(json);
    write_meta(&writer, options->title);
    firefox_write_shared(profile, &writer.strings, json);
    json_end_object(json);
    strbuf_add_char(out, '\n');
    return timed_writer_check_size(&writer.base);
}
