/* Counts what the marker library writes, as the types `markers` and `regions`. */
#include "base/cursor.h"
#include "capture/shim/marker_reader.h"
#include "profile/waiting.h"
#include "recorder/collector.h"
#include "recorder/shim.h"

#define MARKER_OTHER "[other]"

enum {
    MAX_THREADS = 8192,
    MAX_LANE_SIZE = 8192,
    STATE_CHARGE = 256,
    FREE_STATES = 64, /* are copied whatever the allowance, since they tell what was lost */
    /* The rest are for one window. A recording that will end gets ten times the next three. */
    MAX_NAMES = 1000, /* of one process */
    MAX_PROCESS_ENTRIES = 20000,
    MAX_ENTRIES = 100000,
    MAX_TIMED = MAX_TIMED_SAMPLES / 5, /* which leaves most of a timeline to the samplers */
};

struct thread {
    struct marker_thread read;            /* first, so that the one gives the other */
    uint32_t tid;                         /* in our namespace */
    uint32_t tasks[2];                    /* for regions and for markers, in this hearing; or 0 */
    uint32_t names[MARKER_MAX_DEPTH + 1]; /* in the tally; 0 for MARKER_OTHER */
    struct strbuf state;                  /* its lane's, while a hearing settles */
};

struct markers {
    VECTOR(struct thread) threads;
    bool lacks_threads;
    bool has_had[2]; /* regions, and markers */
    uint64_t counters[COUNTER_REFUSED + 1];
    uint64_t window;
    struct map names; /* their ids in that window's tally */
    size_t entries;
};

/* One hearing of one channel. */
struct counting {
    struct shim *shim;
    struct markers *markers;
    const struct hearing *hearing;
    struct tally *tally;
    size_t scale; /* of the limits */
    struct marker_reader reader;
};

static uint32_t add_name(struct counting *counting, struct span name)
{
    /* Analyses would take it for a wait or a collection. */
    CLEANUP(freep) char *quoted = NULL;
    if (is_collector_name(name) || wait_reason_parse(name, &(enum wait_reason){0})) {
        quoted = xasprintf("\"%.*s\"", (int)name.length, name.data);
        name = span_of(quoted);
    }
    struct map *names = &counting->markers->names;
    uint32_t id;
    if (interner_find(&counting->tally->names, name, &id) && map_find(names, id))
        return id;
    if (names->count >= MAX_NAMES * counting->scale)
        return 0;
    id = interner_add(&counting->tally->names, name);
    map_put(names, id);
    return id;
}

/* False if it is MARKER_OTHER. */
static bool push_name(struct tally *tally, uint32_t name)
{
    uint32_t id = name ? name : interner_add(&tally->names, span_of(MARKER_OTHER));
    tally_push(tally, (struct place){PLACE_MARKER, .address = id});
    return name;
}

static bool push_stack(struct counting *counting, struct thread *thread, struct span marker)
{
    struct marker_thread *read = &thread->read;
    for (uint32_t i = read->unchanged_depth; i < read->depth; i++)
        thread->names[i] = add_name(counting, marker_thread_region(read, i));
    read->unchanged_depth = read->depth;
    bool is_named = true;
    for (uint32_t i = 0; i < read->depth; i++)
        is_named &= push_name(counting->tally, thread->names[i]);
    if (marker.length)
        is_named &= push_name(counting->tally, add_name(counting, marker));
    return is_named;
}

/* `thread` is NULL for a task that stands for all of them. */
static uint32_t add_task(struct counting *counting, const struct thread *thread, enum gauge gauge)
{
    const struct hearing *hearing = counting->hearing;
    struct task task = hearing->task;
    task.gauge = gauge;
    if (thread && hearing->collector->options.label_ids) {
        task.pid = counting->shim->pid;
        task.tid = thread->tid;
    }
    return tally_add_task(counting->tally, task, thread ? hearing->process : "",
                          thread ? thread->read.state.thread : "");
}

static uint32_t find_task(struct counting *counting, struct thread *thread, enum gauge gauge)
{
    const struct collector *collector = counting->hearing->collector;
    if (!thread->read.is_same_thread) {
        thread->read.is_same_thread = true;
        thread->tid = thread->tasks[0] = thread->tasks[1] = 0;
    }
    uint32_t *task = &thread->tasks[gauge == GAUGE_MARKER];
    if (!*task && !thread->tid && collector->options.label_ids)
        thread->tid =
            shim_find_tid(counting->shim, collector->processes.proc, thread->read.state.tid);
    return *task = *task ? *task : add_task(counting, thread, gauge);
}

static size_t count_entries(const struct tally *tally)
{
    return tally->nodes.count + tally->sample_ids.count + interner_count(&tally->tasks);
}

static void count_event(void *context, struct marker_thread *read, const struct marker_event *event)
{
    struct counting *counting = context;
    struct thread *thread = (struct thread *)read;
    struct collector *collector = counting->hearing->collector;
    struct shim_usage *usage = counting->shim->usage;
    size_t entries = count_entries(counting->tally);
    counting->markers->has_had[event->gauge == GAUGE_MARKER] = true;
    bool has_room = counting->markers->entries < MAX_PROCESS_ENTRIES * counting->scale &&
                    usage->entries < MAX_ENTRIES * counting->scale;
    if (event->is_lost)
        tally_push(counting->tally, (struct place){PLACE_LOST});
    else
        collector->counts.shims.merged +=
            !(has_room ? push_stack(counting, thread, event->name) : push_name(counting->tally, 0));
    uint32_t task = has_room ? find_task(counting, thread, event->gauge)
                             : add_task(counting, NULL, event->gauge);
    bool is_timed = collector->options.timeline && usage->timed++ < MAX_TIMED;
    collector->counts.untimed += collector->options.timeline && !is_timed;
    collector_count(collector, task, 1, event->weight, is_timed ? event->time : 0);
    counting->markers->entries += count_entries(counting->tally) - entries;
    usage->entries += count_entries(counting->tally) - entries;
}

/* NULL if there is no room for it. */
static struct thread *find_thread(struct shim *shim, uint32_t lane)
{
    struct markers *markers = shim->state;
    size_t more = lane < markers->threads.count ? 0 : lane + 1 - markers->threads.count;
    if (shim->usage->threads + more > MAX_THREADS)
        return NULL;
    shim->usage->threads += more;
    vector_resize(&markers->threads, markers->threads.count + more);
    return &markers->threads.items[lane];
}

static void read_records(void *context, uint32_t lane, struct span records)
{
    struct counting *counting = context;
    struct thread *thread = find_thread(counting->shim, lane);
    counting->reader.now = clock_monotonic();
    if (thread) {
        marker_reader_read(&counting->reader, &thread->read, records);
    } else if (!counting->markers->lacks_threads) {
        counting->markers->lacks_threads = true;
        counting->hearing->collector->counts.shims.unheard++;
    }
}

static struct marker_reader reader_of(const struct shim *shim)
{
    return (struct marker_reader){.from = shim->from,
                                  .until = INT64_MAX,
                                  .clock_offset = shim->channel->clock_offset,
                                  .granted = shim_channel_granted(shim->channel)};
}

/* Returns what that cost, as if in bytes of records. */
static int64_t copy_states(struct shim *shim, int64_t allowance)
{
    uint32_t lanes =
        shim->channel->shape.lane_size <= MAX_LANE_SIZE ? shim_channel_lanes(shim->channel) : 0;
    lanes = (uint32_t)MIN(lanes, MAX(allowance / STATE_CHARGE, FREE_STATES));
    CLEANUP(strbuf_deinit) struct strbuf scratch = {0};
    for (uint32_t lane = 0; lane < lanes; lane++) {
        struct thread *thread = find_thread(shim, lane);
        if (!thread)
            break;
        if (!shim_channel_read_state(shim->channel, lane, &scratch))
            continue;
        struct cursor bytes = cursor_of(strbuf_span(&scratch));
        struct marker_state state;
        cursor_read(&bytes, &state, sizeof(state));
        strbuf_add(&thread->state, scratch.data,
                   MIN(scratch.length, sizeof(state) + state.names_size));
    }
    return (int64_t)lanes * STATE_CHARGE;
}

static void catch_up(struct marker_reader *reader, struct thread *thread)
{
    reader->now = clock_monotonic();
    if (thread->state.length)
        marker_reader_catch_up(reader, &thread->read, strbuf_span(&thread->state));
    strbuf_deinit(&thread->state);
}

static void markers_create(struct shim *shim, int64_t *allowance)
{
    struct markers *markers = shim->state = xcalloc(1, sizeof(*markers));
    if (!shim->has_past)
        return;
    for (unsigned i = 0; i < ARRAY_SIZE(markers->counters); i++)
        markers->counters[i] = shim_channel_counter(shim->channel, i);
    *allowance -= copy_states(shim, INT64_MAX);
    struct marker_reader reader = reader_of(shim);
    vector_for_each(thread, &markers->threads) {
        thread->read.is_unknown = true;
        catch_up(&reader, thread);
    }
}

static void markers_destroy(struct shim *shim)
{
    struct markers *markers = shim->state;
    shim->usage->threads -= markers->threads.count;
    vector_for_each(thread, &markers->threads)
        marker_thread_deinit(&thread->read);
    vector_deinit(&markers->threads);
    map_deinit(&markers->names);
    free(markers);
}

static void forget_ids(struct markers *markers, uint64_t window)
{
    if (markers->window != window) {
        map_deinit(&markers->names);
        markers->entries = 0;
    }
    vector_for_each(thread, &markers->threads) {
        thread->tasks[0] = thread->tasks[1] = 0;
        if (markers->window != window)
            thread->read.unchanged_depth = 0;
    }
    markers->window = window;
}

static uint64_t take_counter(struct shim *shim, enum marker_counter counter)
{
    uint64_t *last = &((struct markers *)shim->state)->counters[counter];
    uint64_t rise = shim_channel_counter(shim->channel, counter) - *last;
    *last += rise;
    return rise <= UINT32_MAX ? rise : 0;
}

static void add_counts(struct shim *shim, const struct marker_reader *reader,
                       struct shim_counts *counts)
{
    counts->markers += reader->markers;
    counts->regions += reader->regions;
    counts->damaged += reader->damaged;
    counts->lost += reader->lost + take_counter(shim, COUNTER_REFUSED);
    counts->unbalanced += take_counter(shim, COUNTER_UNBALANCED);
    counts->too_deep += take_counter(shim, COUNTER_TOO_DEEP);
    counts->cut_names += take_counter(shim, COUNTER_CUT_NAMES);
}

static void settle(struct counting *counting, struct thread *thread)
{
    const struct hearing *hearing = counting->hearing;
    catch_up(&counting->reader, thread);
    marker_reader_settle(&counting->reader, &thread->read, hearing->time);
    if (hearing->kind == HEARING_ENDS)
        hearing->collector->counts.shims.unbalanced += thread->read.depth;
}

static bool markers_hear(struct shim *shim, const struct hearing *hearing)
{
    struct markers *markers = shim->state;
    struct collector *collector = hearing->collector;
    struct counting counting = {
        shim,           markers, hearing, &collector->tally, collector->options.is_thrifty ? 1 : 10,
        reader_of(shim)};
    counting.reader.sink = count_event;
    counting.reader.context = &counting;
    if (hearing->is_last && hearing->kind == HEARING_SETTLES)
        counting.reader.until = hearing->time;
    forget_ids(markers, shim->usage->window);

    /* Windows end at our own pace, but a target can end channels as often as it likes. */
    int64_t charge = hearing->kind == HEARING_ENDS ? copy_states(shim, *hearing->allowance) : 0;
    if (hearing->kind == HEARING_SETTLES)
        copy_states(shim, INT64_MAX);
    bool is_read = shim_channel_read(shim->channel, hearing->allowance, read_records, &counting);
    *hearing->allowance -= charge;
    /* What is unread will be read later, if there is a later. If not, the states count it as lost.
     */
    bool settles = hearing->kind != HEARING_USUAL && (is_read || hearing->is_last);
    vector_for_each(thread, &markers->threads) {
        if (settles)
            settle(&counting, thread);
        strbuf_deinit(&thread->state);
    }
    /* A task gives the window's profile the type, though it may have nothing of it. */
    for (size_t i = 0; settles && i < ARRAY_SIZE(markers->has_had); i++) {
        if (markers->has_had[i])
            add_task(&counting, NULL, i ? GAUGE_MARKER : GAUGE_REGION);
    }
    add_counts(shim, &counting.reader, &collector->counts.shims);
    return is_read;
}

const struct shim_type markers_shim_type = {
    SHIM_MARKERS, MARKER_RECORDS_VERSION, markers_create, markers_destroy, markers_hear,
};
