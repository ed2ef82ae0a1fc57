#include "profile/timeline_marks.h"

#include "profile/recorded.h"

/* Ticks and short waits are sampled apart, so both miss a few periods in a row now and then. */
#define BRIDGED_PERIODS 5

static uint32_t name_at(const struct profile *profile, uint32_t stack)
{
    return profile_frame(profile, profile_stack(profile, stack).frame)->name;
}

/* The stack and each that it grew from, the root last. */
static void trace_path(const struct profile *profile, uint32_t stack, u32_vector *path)
{
    for (path->count = 0; stack; stack = profile_stack(profile, stack).parent)
        vector_push(path, stack);
}

static size_t depth_of(const struct profile *profile, uint32_t stack)
{
    size_t depth = 0;
    for (; stack; stack = profile_stack(profile, stack).parent)
        depth++;
    return depth;
}

uint32_t timeline_bridge(const struct timeline *timeline, const struct stretch *before,
                         const struct stretch *after)
{
    const struct profile *profile = timeline->profile;
    if (!timeline->has_waits || before->track != TRACK_CODE || !after->is_timed ||
        (after->begin - before->end) / BRIDGED_PERIODS > timeline->period)
        return 0;
    /* A wait ends when it ends. */
    uint32_t ours = before->stack;
    if (ours && stretch_waits(before))
        ours = profile_stack(profile, ours).parent;
    ours = timeline->outer.items[ours];
    uint32_t theirs = timeline->outer.items[after->stack];
    size_t our_depth = depth_of(profile, ours);
    size_t their_depth = depth_of(profile, theirs);
    for (; our_depth > their_depth; our_depth--)
        ours = profile_stack(profile, ours).parent;
    for (; their_depth > our_depth; their_depth--)
        theirs = profile_stack(profile, theirs).parent;
    uint32_t shared = ours;
    while (ours != theirs) {
        bool differ = name_at(profile, ours) != name_at(profile, theirs);
        ours = profile_stack(profile, ours).parent;
        theirs = profile_stack(profile, theirs).parent;
        shared = differ ? ours : shared;
    }
    return shared;
}

bool timeline_nest(const struct timeline *timeline, struct stretch_list track, size_t most_depth,
                   size_t most_calls, timed_call_vector *calls)
{
    const struct profile *profile = timeline->profile;
    calls->count = 0;
    CLEANUP(vector_deinit) u64_vector open = {0}; /* indexes of calls */
    CLEANUP(vector_deinit) u32_vector path = {0};
    const struct stretch *last = NULL;
    vector_for_each(stretch, &track) {
        if (stretch->begin == stretch->end)
            continue;
        if (last && last->end != stretch->begin) {
            size_t bridged = depth_of(profile, timeline_bridge(timeline, last, stretch));
            open.count = MIN(open.count, bridged);
        }
        last = stretch;
        int64_t reached = stretch->end;
        bool needs_all = most_depth > TIMELINE_OUTER_FRAMES;
        trace_path(profile, needs_all ? stretch->stack : timeline->outer.items[stretch->stack],
                   &path);
        size_t depth = MIN(path.count, most_depth);
        for (size_t level = 0; level < depth; level++) {
            uint32_t stack = path.items[path.count - 1 - level];
            if (level < open.count) {
                struct timed_call *call = &calls->items[open.items[level]];
                if (name_at(profile, call->stack) == name_at(profile, stack)) {
                    call->end = reached;
                    continue;
                }
            }
            if (calls->count == most_calls)
                return false;
            open.count = level;
            vector_push(&open, calls->count);
            vector_push(calls,
                        (struct timed_call){stretch->begin, reached, stack, (uint32_t)level});
        }
        open.count = depth;
    }
    return true;
}

static struct stretch_list timed_part(struct stretch_list track)
{
    while (track.count && !track.items[track.count - 1].is_timed)
        track.count--;
    return track;
}

static struct span leaf_name(const struct profile *profile, uint32_t stack)
{
    return stack ? profile_string(profile, name_at(profile, stack)) : span_of(MARKER_NO_STACK);
}

/*
 * A sampler reports a long wait in pieces, each of which begins where the last one ended. Sampled
 * waits may meet by chance, so theirs must have one stack too.
 */
static bool prolongs_wait(const struct timeline *timeline, const struct stretch *before,
                          const struct stretch *after)
{
    return before->end == after->begin && before->activity == after->activity &&
           before->in_gc == after->in_gc &&
           (before->stack == after->stack || MIN(before->length, after->length) > timeline->period);
}

static bool prolongs_collection(const struct timeline *timeline, const struct stretch *before,
                                const struct stretch *after)
{
    return before->in_gc &&
           (before->end == after->begin || timeline_bridge(timeline, before, after));
}

static void mark_code(const struct timeline *timeline, struct stretch_list code, mark_vector *marks)
{
    size_t collection = 0; /* the latest of each, as indexes */
    size_t wait = 0;
    vector_for_each(own, &code) {
        bool is_first = own == code.items;
        if (own->in_gc) {
            if (is_first || !prolongs_collection(timeline, own - 1, own)) {
                collection = marks->count;
                vector_push(marks, (struct mark){own->begin, .name = span_of("Garbage collection"),
                                                 own->stack, .kind = MARK_GC});
            }
            marks->items[collection].end = own->end;
            marks->items[collection].count++;
        }
        if (stretch_waits(own)) {
            int reason = own->activity - ACTIVITY_WAIT;
            if (is_first || !prolongs_wait(timeline, own - 1, own)) {
                wait = marks->count;
                vector_push(marks, (struct mark){own->begin, .name = activity_name(own->activity),
                                                 own->stack,
                                                 .kind = reason == WAIT_GIL || reason == WAIT_GVL
                                                             ? MARK_LOCK
                                                             : MARK_WAIT});
            }
            marks->items[wait].end = own->end;
            marks->items[wait].count++;
        }
    }
}

static void mark_instants(const struct profile *profile, struct stretch_list markers,
                          mark_vector *marks)
{
    size_t column = 0;
    if (markers.count)
        error_destroy(profile_find_type(profile, TYPE_MARKERS, &column));
    vector_for_each(stretch, &markers) {
        struct mark mark = {stretch->end,
                            stretch->end,
                            profile_values(profile, stretch->sample)[column],
                            leaf_name(profile, stretch->stack),
                            stretch->stack,
                            .kind = MARK_INSTANT};
        vector_push(marks, mark);
    }
}

bool timeline_marks(const struct timeline *timeline, const struct lane *lane, mark_vector *marks)
{
    const struct profile *profile = timeline->profile;
    marks->count = 0;
    mark_code(timeline, timed_part(lane->tracks[TRACK_CODE]), marks);
    CLEANUP(vector_deinit) timed_call_vector regions = {0};
    bool is_whole = timeline_nest(timeline, timed_part(lane->tracks[TRACK_REGIONS]),
                                  MOST_REGION_DEPTH, MOST_REGIONS, &regions);
    vector_for_each(region, &regions) {
        vector_push(marks,
                    (struct mark){region->begin, region->end, 1, leaf_name(profile, region->stack),
                                  region->stack, region->depth, MARK_REGION});
    }
    mark_instants(profile, timed_part(lane->tracks[TRACK_MARKERS]), marks);
    return is_whole;
}
