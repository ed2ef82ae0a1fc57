#include "profile/timeline.h"

#include "base/clock.h"
#include "profile/measure.h"
#include "profile/plumbing.h"
#include "profile/recorded.h"
#include "profile/waiting.h"

#define NO_COLUMN SIZE_MAX
/* For samples that say neither how long they are nor, by their spacing, how often they came. */
#define USUAL_PERIOD MILLISECOND

/* Types that say how long a sample is. One that has several takes the first. */
static const struct {
    const char *name;
    bool counts_nanoseconds; /* perf's, whose unit is `count` */
    uint8_t wait;            /* the activity, if it is a wait whose stack does not say so */
} length_types[] = {
    {TYPE_CPU},           {TYPE_OFFCPU, .wait = ACTIVITY_WAIT + WAIT_OTHER},
    {TYPE_WALL},          {"time"},
    {"weight"},           {"cpu-clock", true},
    {"task-clock", true}, {"lock_time", .wait = ACTIVITY_WAIT + WAIT_LOCK},
};

/* What a stack says of its thread. */
struct stack_facts {
    uint8_t activity;
    bool in_gc;
    bool has_user_code;
    uint32_t depth;
};

struct builder {
    struct timeline *timeline;
    const struct profile *profile;
    size_t lengths[ARRAY_SIZE(length_types)]; /* columns */
    size_t count, regions, markers;           /* likewise */
    bool is_counted; /* no type gives a running sample's length, so a period must */
    struct stack_facts *stacks;
    uint32_t *lane_of_labels; /* plus one */
    struct interner identities;
    u32_vector counted; /* by sample: how many periods it stands for */
};

static void builder_deinit(struct builder *builder)
{
    free(builder->stacks);
    free(builder->lane_of_labels);
    interner_deinit(&builder->identities);
    vector_deinit(&builder->counted);
}

void timeline_deinit(struct timeline *timeline)
{
    vector_deinit(&timeline->lanes);
    vector_deinit(&timeline->stretches);
    vector_deinit(&timeline->outer);
}

struct span activity_name(enum activity activity)
{
    if (activity >= ACTIVITY_WAIT)
        return wait_reason_name((enum wait_reason)(activity - ACTIVITY_WAIT));
    if (activity < ACTIVITY_LIBRARY)
        return span_of(frame_kind_name((enum frame_kind)activity));
    return span_of(activity == ACTIVITY_GC ? "gc" : "library");
}

bool profile_has_times(const struct profile *profile)
{
    vector_for_each(sample, &profile->samples) {
        if (sample->time)
            return true;
    }
    return false;
}

static int64_t within_range(__int128 time)
{
    return time < 0 ? 0 : (int64_t)MIN(time, TIMELINE_MAX_TIME);
}

int64_t value_in_nanoseconds(const struct profile *profile, size_t column, int64_t value)
{
    struct measure measure = measure_of(profile, column);
    __int128 time = (__int128)value * nanoseconds_in(measure.unit);
    time = measure.in_millionths ? time / MILLION : time;
    return time < 0 ? -within_range(-time) : within_range(time);
}

bool frame_is_wait(const struct profile *profile, const struct frame *frame,
                   enum wait_reason *reason)
{
    struct span name = profile_string(profile, frame->name);
    if (wait_reason_parse(name, reason))
        return true;
    *reason = WAIT_OTHER;
    return span_is(name, "(idle)"); /* V8's */
}

static enum activity activity_of_code(const struct profile *profile, const struct frame *frame)
{
    if (frame->kind > FRAME_NATIVE || !frame->module)
        return (enum activity)frame->kind;
    return module_is_library(profile_string(profile, frame->module)) ? ACTIVITY_LIBRARY
                                                                     : (enum activity)FRAME_NATIVE;
}

static struct stack_facts *study_stacks(const struct profile *profile, u32_vector *outer)
{
    vector_resize(outer, profile->stacks.count + 1);
    struct stack_facts *facts = xcalloc(profile->stacks.count + 1, sizeof(*facts));
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        struct stack stack = profile_stack(profile, id);
        const struct frame *frame = profile_frame(profile, stack.frame);
        struct stack_facts *own = &facts[id];
        *own = facts[stack.parent];
        outer->items[id] = ++own->depth <= TIMELINE_OUTER_FRAMES ? id : outer->items[stack.parent];
        own->in_gc |= is_collector_name(profile_string(profile, frame->name));
        own->has_user_code |= frame->kind != FRAME_KERNEL && frame->kind != FRAME_MARKER;
        enum wait_reason reason;
        if (frame_is_wait(profile, frame, &reason))
            own->activity = (uint8_t)(ACTIVITY_WAIT + reason);
        else if (own->in_gc)
            own->activity = ACTIVITY_GC;
        else if (frame->kind != FRAME_MARKER && frame->kind < FRAME_KIND_COUNT)
            own->activity = (uint8_t)activity_of_code(profile, frame);
    }
    return facts;
}

static size_t find_column(const struct profile *profile, const char *name, bool is_time)
{
    for (size_t i = 0; i < profile->types.count; i++) {
        struct measure measure = measure_of(profile, i);
        /* perf adds modifiers, as in cpu-clock:u. */
        struct span bare = {0};
        span_split(&measure.type, ':', &bare);
        if (span_is(bare, name) && is_time == (nanoseconds_in(measure.unit) != 0) &&
            (is_time || !measure.in_millionths))
            return i;
    }
    return NO_COLUMN;
}

static void find_columns(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    struct timeline *timeline = builder->timeline;
    builder->is_counted = true;
    for (size_t i = 0; i < ARRAY_SIZE(length_types); i++) {
        builder->lengths[i] =
            find_column(profile, length_types[i].name, !length_types[i].counts_nanoseconds);
        builder->is_counted &= builder->lengths[i] == NO_COLUMN || length_types[i].wait;
    }
    builder->count = find_column(profile, TYPE_SAMPLES, false);
    builder->regions = find_column(profile, TYPE_REGIONS, true);
    builder->markers = find_column(profile, TYPE_MARKERS, false);
    timeline->cpu = builder->lengths[0];
    timeline->has_waits = find_column(profile, TYPE_OFFCPU, true) != NO_COLUMN;
    timeline->has_cpu = timeline->cpu != NO_COLUMN;
    timeline->period =
        within_range((__int128)profile->period *
                     nanoseconds_in(profile_string(profile, profile->period_type.unit)));
}

static struct lane lane_of(const struct profile *profile, uint32_t labels)
{
    struct lane lane = {0};
    struct label_list list = profile_labels(profile, labels);
    for (size_t i = 0; i < list.count; i++) {
        struct span key = profile_string(profile, list.items[i].key);
        if (span_is(key, SAMPLE_PID))
            lane.pid = list.items[i];
        else if (span_is(key, SAMPLE_TID))
            lane.tid = list.items[i];
        else if (span_is(key, SAMPLE_PROCESS))
            lane.process = list.items[i].text;
        else if (span_is(key, SAMPLE_THREAD))
            lane.thread = list.items[i].text;
    }
    return lane;
}

static uint32_t find_lane(struct builder *builder, uint32_t labels)
{
    if (!builder->lane_of_labels[labels]) {
        struct lane lane = lane_of(builder->profile, labels);
        struct {
            struct label pid, tid;
            uint32_t process, thread;
        } identity = {lane.pid, lane.tid, lane.pid.key ? 0 : lane.process,
                      lane.tid.key ? 0 : lane.thread};
        uint32_t number = interner_add(&builder->identities,
                                       (struct span){(const char *)&identity, sizeof(identity)});
        if (number > builder->timeline->lanes.count)
            vector_push(&builder->timeline->lanes, lane);
        builder->lane_of_labels[labels] = number;
    }
    return builder->lane_of_labels[labels] - 1;
}

static int64_t value_at(const int64_t *values, size_t column)
{
    return column == NO_COLUMN ? 0 : values[column];
}

/* Sets its length, unless that is to be a number of periods. */
static void measure_code(struct builder *builder, const int64_t *values, struct stretch *stretch)
{
    for (size_t i = 0; i < ARRAY_SIZE(length_types); i++) {
        int64_t value = value_at(values, builder->lengths[i]);
        if (value <= 0)
            continue;
        stretch->length = length_types[i].counts_nanoseconds
                              ? within_range(value)
                              : value_in_nanoseconds(builder->profile, builder->lengths[i], value);
        if (length_types[i].wait && !stretch_waits(stretch))
            stretch->activity = length_types[i].wait;
        return;
    }
    int64_t count = builder->count == NO_COLUMN ? 1 : values[builder->count];
    if (builder->is_counted && count > 0)
        builder->counted.items[stretch->sample] = (uint32_t)MIN(count, UINT32_MAX);
    else
        stretch->track = TRACK_POINTS;
}

static struct stretch describe(struct builder *builder, size_t index)
{
    const struct profile *profile = builder->profile;
    struct sample sample = profile->samples.items[index];
    const int64_t *values = profile_values(profile, index);
    struct stretch stretch = {
        .end = within_range((__int128)sample.time - profile->start),
        .sample = (uint32_t)index,
        .stack = sample.stack,
        .lane = find_lane(builder, sample.labels),
        .activity = builder->stacks[sample.stack].activity,
        .in_gc = builder->stacks[sample.stack].in_gc,
        .is_timed = sample.time != 0,
    };
    if (value_at(values, builder->regions) > 0) {
        stretch.track = TRACK_REGIONS;
        stretch.length = value_in_nanoseconds(profile, builder->regions, values[builder->regions]);
    } else if (value_at(values, builder->markers) > 0) {
        stretch.track = TRACK_MARKERS;
        stretch.length = 0;
    } else {
        measure_code(builder, values, &stretch);
    }
    return stretch;
}

/* By stack id: its place when each is followed by those that grow from it. */
static uint32_t *order_stacks(const struct profile *profile)
{
    size_t count = profile->stacks.count;
    CLEANUP(freep) uint32_t *sizes = xcalloc(count + 1, sizeof(*sizes));
    for (uint32_t id = (uint32_t)count; id; id--)
        sizes[profile_stack(profile, id).parent] += ++sizes[id];
    uint32_t *places = xcalloc(count + 1, sizeof(*places));
    CLEANUP(freep) uint32_t *taken = xcalloc(count + 1, sizeof(*taken));
    for (uint32_t id = 1; id <= count; id++) {
        uint32_t parent = profile_stack(profile, id).parent;
        places[id] = places[parent] + 1 + taken[parent];
        taken[parent] += sizes[id];
    }
    return places;
}

/* Until it is placed, its `end` is only what it is sorted by. */
static void make_up_length(struct builder *builder, size_t column, const uint32_t *order,
                           struct stretch *stretch)
{
    const struct profile *profile = builder->profile;
    stretch->end = order[stretch->stack];
    if (stretch->track > TRACK_POINTS)
        return;
    int64_t value = profile_values(profile, stretch->sample)[column];
    struct measure measure = measure_of(profile, column);
    if (nanoseconds_in(measure.unit))
        stretch->length = within_range(value_in_nanoseconds(profile, column, value));
    else
        stretch->length =
            within_range((__int128)value * MICROSECOND / (measure.in_millionths ? MILLION : 1));
    stretch->track = stretch->length ? TRACK_CODE : TRACK_POINTS;
    builder->counted.items[stretch->sample] = 0;
}

static int compare_stretches(const void *left, const void *right)
{
    const struct stretch *a = left;
    const struct stretch *b = right;
    if (a->lane != b->lane)
        return COMPARE(a->lane, b->lane);
    if (a->track != b->track)
        return COMPARE(a->track, b->track);
    if (a->is_timed != b->is_timed)
        return COMPARE(b->is_timed, a->is_timed);
    if (a->end != b->end)
        return COMPARE(a->end, b->end);
    return a->length != b->length ? COMPARE(b->length, a->length) : COMPARE(a->sample, b->sample);
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* The median time from one of a thread's samples to its next. */
static int64_t guess_period(const struct builder *builder)
{
    CLEANUP(vector_deinit) i64_vector gaps = {0};
    const struct stretch *last = NULL;
    vector_for_each(stretch, &builder->timeline->stretches) {
        if (!builder->counted.items[stretch->sample])
            continue;
        if (last && last->lane == stretch->lane && stretch->end > last->end)
            vector_push(&gaps, stretch->end - last->end);
        last = stretch;
    }
    vector_sort(&gaps, compare_times);
    return gaps.count ? gaps.items[gaps.count / 2] : USUAL_PERIOD;
}

static void apply_period(struct builder *builder)
{
    struct timeline *timeline = builder->timeline;
    if (!timeline->period)
        timeline->period = guess_period(builder);
    vector_for_each(stretch, &timeline->stretches) {
        uint32_t count = builder->counted.items[stretch->sample];
        if (count)
            stretch->length = within_range((__int128)count * timeline->period);
    }
}

/* Ticks come a little early or late, and the gaps that this leaves mean nothing. */
static void close_gap(struct stretch *before, struct stretch *after, int64_t period)
{
    if (after->begin - before->end > period / 4)
        return;
    if (!stretch_waits(before))
        before->end = after->begin;
    else if (!stretch_waits(after))
        after->begin = before->end;
}

static void place_timed(struct stretch_list list, int64_t period)
{
    int64_t reached = 0;
    for (size_t i = 0; i < list.count && list.items[i].is_timed; i++) {
        struct stretch *own = &list.items[i];
        own->begin = MAX(own->end - own->length, reached);
        int64_t room = TIMELINE_MAX_TIME;
        if (own->track == TRACK_CODE && i + 1 < list.count && own[1].is_timed)
            room = own[1].end - own[1].length;
        own->end = MAX(own->end, MIN(own->begin + own->length, room));
        if (i && own->track == TRACK_CODE)
            close_gap(own - 1, own, period);
        reached = own->end;
    }
}

static void place_untimed(struct stretch_list list, int64_t from)
{
    vector_for_each(stretch, &list) {
        if (!stretch->is_timed) {
            stretch->begin = from;
            stretch->end = from = within_range(from + stretch->length);
        }
    }
}

/* A thread is renamed as it starts, and a process when it runs a new program. */
static void take_latest_names(const struct profile *profile, struct lane *lane)
{
    struct stretch_list code = lane->tracks[TRACK_CODE];
    for (size_t i = code.count; i--;) {
        if (code.items[i].is_timed) {
            struct lane latest =
                lane_of(profile, profile->samples.items[code.items[i].sample].labels);
            lane->process = latest.process ? latest.process : lane->process;
            lane->thread = latest.thread ? latest.thread : lane->thread;
            return;
        }
    }
}

static int compare_lanes(const void *left, const void *right)
{
    const struct lane *a = left;
    const struct lane *b = right;
    if (a->pid.number != b->pid.number)
        return COMPARE(a->pid.number, b->pid.number);
    if (a->pid.text != b->pid.text)
        return COMPARE(a->pid.text, b->pid.text);
    if (!a->pid.key && a->process != b->process)
        return COMPARE(a->process, b->process);
    if (!a->tid.key != !b->tid.key)
        return a->tid.key ? -1 : 1;
    return a->tid.number != b->tid.number ? COMPARE(a->tid.number, b->tid.number)
                                          : COMPARE(a->thread, b->thread);
}

static void fill_lanes(struct timeline *timeline)
{
    const struct profile *profile = timeline->profile;
    vector_for_each(stretch, &timeline->stretches) {
        struct stretch_list *list = &timeline->lanes.items[stretch->lane].tracks[stretch->track];
        list->items = list->count++ ? list->items : stretch;
    }
    vector_for_each(lane, &timeline->lanes) {
        take_latest_names(profile, lane);
        for (enum track track = 0; track < TRACK_COUNT; track++)
            place_timed(lane->tracks[track], timeline->period);
    }
    if (timeline->untimed < profile->samples.count)
        timeline->duration = within_range(profile->duration);
    vector_for_each(stretch, &timeline->stretches) {
        if (stretch->is_timed)
            timeline->duration =
                MAX(timeline->duration, stretch->end + (stretch->end == stretch->begin));
    }
    vector_sort(&timeline->lanes, compare_lanes);
    vector_for_each(lane, &timeline->lanes) {
        for (enum track track = 0; track < TRACK_COUNT; track++) {
            place_untimed(lane->tracks[track], within_range(timeline->duration));
            vector_for_each(stretch, &lane->tracks[track])
                stretch->lane = (uint32_t)(lane - timeline->lanes.items);
        }
    }
}

/* For one that is gone, we write no id, and perf 0 or -1. */
static bool has_real_tid(const struct lane *lane)
{
    return lane->tid.text || (lane->tid.number > 0 && lane->tid.number < FIRST_MADE_UP_ID);
}

static bool stays_in_kernel(const struct builder *builder, const struct lane *lane)
{
    for (enum track track = 0; track < TRACK_COUNT; track++) {
        vector_for_each(stretch, &lane->tracks[track]) {
            if (track > TRACK_POINTS || builder->stacks[stretch->stack].has_user_code)
                return false;
        }
    }
    return true;
}

static void find_exiting(const struct builder *builder)
{
    CLEANUP(map_deinit) struct map pids = {0}; /* of which some thread has an id */
    vector_for_each(lane, &builder->timeline->lanes) {
        if (has_real_tid(lane) && lane->pid.number > 0)
            map_put(&pids, (uint64_t)lane->pid.number);
    }
    vector_for_each(lane, &builder->timeline->lanes)
        lane->is_exiting = !has_real_tid(lane) && map_find(&pids, (uint64_t)lane->pid.number) &&
                           stays_in_kernel(builder, lane);
}

void timeline_build_whole(const struct profile *profile, size_t column, struct timeline *timeline)
{
    *timeline = (struct timeline){profile};
    CLEANUP(builder_deinit) struct builder builder = {timeline, profile};
    builder.stacks = study_stacks(profile, &timeline->outer);
    builder.lane_of_labels = xcalloc(interner_count(&profile->label_sets), sizeof(uint32_t));
    vector_resize(&builder.counted, profile->samples.count);
    find_columns(&builder);
    CLEANUP(freep) uint32_t *order = column == NO_COLUMN ? NULL : order_stacks(profile);
    for (size_t i = 0; i < profile->samples.count; i++) {
        bool is_timed = profile->samples.items[i].time;
        timeline->untimed += !is_timed;
        if (!is_timed && !order)
            continue;
        struct stretch stretch = describe(&builder, i);
        if (!is_timed)
            make_up_length(&builder, column, order, &stretch);
        vector_push(&timeline->stretches, stretch);
    }
    vector_sort(&timeline->stretches, compare_stretches);
    if (builder.is_counted)
        apply_period(&builder);
    fill_lanes(timeline);
    find_exiting(&builder);
}

void timeline_build(const struct profile *profile, struct timeline *timeline)
{
    timeline_build_whole(profile, NO_COLUMN, timeline);
}
