#include "capture/shim/marker_reader.h"

#include "base/cursor.h"

void marker_thread_deinit(struct marker_thread *thread)
{
    strbuf_deinit(&thread->names);
}

struct span marker_thread_region(const struct marker_thread *thread, uint32_t depth)
{
    return span_of(thread->names.data + thread->starts[depth]);
}

static bool is_name(struct span name)
{
    return name.length && name.length <= MARKER_MAX_NAME && !memchr(name.data, 0, name.length);
}

static void push_region(struct marker_thread *thread, struct span name)
{
    thread->starts[thread->depth++] = (uint16_t)thread->names.length;
    strbuf_add_span(&thread->names, name);
    strbuf_add_char(&thread->names, '\0');
}

static void cut_regions(struct marker_thread *thread, uint32_t depth)
{
    if (depth < thread->depth)
        strbuf_set_length(&thread->names, thread->starts[depth]);
    thread->depth = depth;
    thread->unchanged_depth = MIN(thread->unchanged_depth, depth);
}

static bool are_names(struct span names)
{
    if (names.length && names.data[names.length - 1])
        return false;
    size_t count = 0;
    for (struct span name; span_split(&names, '\0', &name);) {
        if (!is_name(name) || ++count > MARKER_MAX_DEPTH + 1)
            return false;
    }
    return true;
}

/* Leaves `counted_until` at `time`, as far as that is to be counted. */
static void pass_time(const struct marker_reader *reader, struct marker_thread *thread,
                      int64_t time)
{
    thread->counted_until = MAX(MAX(thread->counted_until, reader->from), MIN(time, reader->until));
}

void marker_reader_settle(struct marker_reader *reader, struct marker_thread *thread, int64_t time)
{
    int64_t start = MAX(thread->counted_until, reader->from);
    pass_time(reader, thread, MIN(time, reader->now));
    if (thread->depth && thread->counted_until > start)
        reader->sink(reader->context, thread,
                     &(struct marker_event){GAUGE_REGION, .time = thread->counted_until,
                                            .weight = thread->counted_until - start});
}

/* The time in regions that `next` tells of, beyond what has been counted. */
static int64_t find_lost_time(const struct marker_reader *reader,
                              const struct marker_thread *thread, const struct marker_state *next)
{
    int64_t start = MAX(thread->counted_until, reader->from);
    int64_t counted = thread->depth ? start - thread->state.since : 0;
    uint64_t inside = MIN(next->inside - thread->state.inside, (uint64_t)reader->now);
    return MIN((int64_t)inside - counted, MIN(next->since, reader->until) - start);
}

/* False if no thread could have done so much. */
static bool count_gap(struct marker_reader *reader, struct marker_thread *thread,
                      const struct marker_state *next, int64_t time)
{
    uint64_t calls = next->serial - thread->state.serial;
    uint64_t markers = next->markers - thread->state.markers;
    uint64_t most = (uint64_t)MAX(reader->now - reader->from, 0);
    if (markers > calls || calls > most - MIN(thread->lost, most))
        return false;
    thread->lost += calls;
    reader->lost += calls;
    time = MAX(MIN(time, reader->until), reader->from);
    if (markers)
        reader->sink(reader->context, thread,
                     &(struct marker_event){GAUGE_MARKER, true, {0}, time, (int64_t)markers});
    int64_t length = calls > markers ? find_lost_time(reader, thread, next) : 0;
    if (length > 0)
        reader->sink(reader->context, thread,
                     &(struct marker_event){
                         GAUGE_REGION, true, {0}, MIN(next->since, reader->until), length});
    return true;
}

/* 0 if it cannot be. */
static int64_t own_time(const struct marker_reader *reader, int64_t time)
{
    int64_t ours;
    if (__builtin_sub_overflow(time, reader->clock_offset, &ours) || ours > reader->now)
        return 0;
    return MAX(ours, 0);
}

static bool take_state(struct marker_reader *reader, struct marker_thread *thread,
                       struct cursor *bytes, int64_t time)
{
    struct marker_state next;
    cursor_read(bytes, &next, sizeof(next));
    struct span names = cursor_bytes(bytes, next.names_size);
    next.thread[SHIM_NAME_SIZE - 1] = '\0';
    next.since = next.since ? own_time(reader, next.since) : MIN(reader->granted, reader->now);
    if (bytes->failed || !are_names(names) || (next.since <= 0 && names.length))
        return false;
    struct marker_state *state = &thread->state;
    if (!thread->is_unknown && next.serial < state->serial)
        return true;

    if (next.tid != state->tid || strcmp(next.thread, state->thread) != 0) {
        state->tid = next.tid;
        memcpy(state->thread, next.thread, sizeof(next.thread));
        thread->is_same_thread = false;
    }
    bool have_regions_changed = next.serial - state->serial != next.markers - state->markers;
    bool is_sound = thread->is_unknown || count_gap(reader, thread, &next, time);
    if (have_regions_changed || !thread->depth)
        pass_time(reader, thread, next.since);
    *state = next;
    thread->is_unknown = false;
    if (!span_equal(names, strbuf_span(&thread->names))) {
        cut_regions(thread, 0);
        for (struct span name; span_split(&names, '\0', &name);)
            push_region(thread, name);
    }
    return is_sound;
}

static bool take_marker(struct marker_reader *reader, struct marker_thread *thread,
                        struct span name, int64_t time)
{
    if (!is_name(name))
        return false;
    thread->state.markers++;
    if (time < reader->from || time > reader->until)
        return true;
    reader->markers++;
    reader->sink(reader->context, thread,
                 &(struct marker_event){GAUGE_MARKER, false, name, time, 1});
    return true;
}

static bool take_change(struct marker_reader *reader, struct marker_thread *thread, bool begins,
                        struct span name, int64_t time)
{
    if (begins ? !is_name(name) || thread->depth > MARKER_MAX_DEPTH : !thread->depth)
        return false;
    marker_reader_settle(reader, thread, time);
    if (thread->depth)
        thread->state.inside += (uint64_t)(time - thread->state.since);
    thread->state.since = time;
    reader->regions += begins && time >= reader->from && time <= reader->until;
    if (begins)
        push_region(thread, name);
    else
        cut_regions(thread, thread->depth - 1);
    return true;
}

static bool take_record(struct marker_reader *reader, struct marker_thread *thread,
                        struct cursor *records)
{
    struct marker_record record;
    cursor_read(records, &record, sizeof(record));
    struct span body = cursor_bytes(records, record.size);
    int64_t time = own_time(reader, record.time);
    if (records->failed || !time || record.kind < RECORD_STATE || record.kind > RECORD_MARKER)
        return false;
    struct cursor state = cursor_of(body);
    if (record.kind == RECORD_STATE)
        return take_state(reader, thread, &state, time);
    /* A state has covered it, or the next one will. */
    if (thread->is_unknown || record.serial != (uint32_t)thread->state.serial)
        return true;
    bool is_sound = record.kind == RECORD_MARKER
                        ? take_marker(reader, thread, body, time)
                        : take_change(reader, thread, record.kind == RECORD_BEGIN, body, time);
    thread->state.serial += is_sound;
    return is_sound;
}

void marker_reader_read(struct marker_reader *reader, struct marker_thread *thread,
                        struct span records)
{
    for (struct cursor cursor = cursor_of(records); cursor_left(&cursor);) {
        if (!take_record(reader, thread, &cursor)) {
            reader->damaged++;
            return;
        }
    }
}

void marker_reader_catch_up(struct marker_reader *reader, struct marker_thread *thread,
                            struct span state)
{
    struct cursor cursor = cursor_of(state);
    reader->damaged += !take_state(reader, thread, &cursor, reader->now);
}
