/* Turns parsed V8 profiles into samples, with a count and, if all have their times, a time. */
#include "base/clock.h"
#include "formats/v8_profile.h"

struct weight {
    int64_t count;
    int64_t microseconds;
};

/* In microseconds. */
struct lifetime {
    int64_t begin, length;
};

struct adder {
    struct reader *reader;
    struct profile *profile;
    struct v8_profile *v8;
    struct frame_losses *losses;
    struct weight *weights; /* by node: what is yet to be added */
    bool has_times;
    int64_t origin; /* when the first of the profiles starts, in microseconds */
};

struct timed_sample {
    int64_t time;
    size_t index;
};

static int compare_timed_samples(const void *left, const void *right)
{
    const struct timed_sample *a = left;
    const struct timed_sample *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->index, b->index);
}

static bool has_times(const struct v8_profile *v8)
{
    size_t count = v8->samples.count;
    if (!count)
        return !v8->hits.count;
    /* The legacy layout may have one more, for the end. */
    return v8->deltas.count == count || v8->times.count == count || v8->times.count == count + 1;
}

static int64_t microseconds_between(int64_t from, int64_t to)
{
    return MAX(to / MICROSECOND - from / MICROSECOND, 0);
}

/*
 * A sample lasts until the next in time, which need not be the next in the file: two threads of
 * V8's add samples, so a delta may be negative. Moves the profile's end past the last sample.
 */
static void measure_samples(struct v8_profile *v8, struct lifetime *lives)
{
    size_t count = v8->samples.count;
    CLEANUP(freep) struct timed_sample *order = xcalloc(count + 1, sizeof(*order));
    int64_t time = v8->start;
    for (size_t i = 0; i < count; i++) {
        if (v8->deltas.count == count)
            value_add(&time, v8->deltas.items[i]);
        else
            time = v8->times.items[i];
        order[i] = (struct timed_sample){time, i};
        v8->end = MAX(v8->end, time);
    }
    if (v8->times.count > count)
        v8->end = MAX(v8->end, vector_last(&v8->times));
    qsort(order, count, sizeof(*order), compare_timed_samples);
    order[count].time = v8->end;
    for (size_t i = 0; i < count; i++)
        lives[order[i].index] = (struct lifetime){
            order[i].time / MICROSECOND, microseconds_between(order[i].time, order[i + 1].time)};
}

static void add_sample(struct adder *adder, uint32_t node, uint32_t line, struct weight weight,
                       int64_t time)
{
    struct profile *profile = adder->profile;
    const struct frame_tree *tree = &adder->v8->tree;
    if (!weight.count)
        return;
    uint32_t stack = frame_tree_stack(tree, profile, node, adder->losses);
    if (line && node && frame_tree_node(tree, node)->frame) {
        struct stack leaf = profile_stack(profile, stack);
        struct frame frame = *profile_frame(profile, leaf.frame);
        frame.line = line;
        stack = profile_add_stack(profile, leaf.parent, profile_add_frame(profile, frame));
    }
    int64_t *values = profile_add_sample(profile, (struct sample){stack, adder->v8->labels, time});
    value_add(&values[0], weight.count);
    if (adder->has_times)
        value_add(&values[1], weight.microseconds);
}

static int64_t time_of(const struct adder *adder, struct lifetime life)
{
    int64_t end = life.begin + life.length - adder->origin;
    return adder->has_times
               ? reader_time(adder->reader, MIN(MAX(end, 0), INT64_MAX / MICROSECOND) * MICROSECOND)
               : 0;
}

/* Adds those that have a time to keep, a line or no node, and leaves the rest in `weights`. */
static void weigh_samples(struct adder *adder)
{
    struct v8_profile *v8 = adder->v8;
    CLEANUP(freep) struct lifetime *lives = xcalloc(v8->samples.count, sizeof(*lives));
    if (adder->has_times)
        measure_samples(v8, lives);
    for (size_t i = 0; i < v8->samples.count; i++) {
        uint32_t node = frame_tree_find(&v8->tree, (uint64_t)v8->samples.items[i]);
        int64_t line = v8->lines.count == v8->samples.count ? v8->lines.items[i] : 0;
        line = line_number((uint64_t)line);
        int64_t time = time_of(adder, lives[i]);
        if (!node || line || time) {
            add_sample(adder, node, (uint32_t)line, (struct weight){1, lives[i].length}, time);
        } else {
            adder->weights[node].count++;
            value_add(&adder->weights[node].microseconds, lives[i].length);
        }
    }
}

/* The file says how many of a node's samples a line had, but not which: each gets a mean time. */
static void add_line_ticks(struct adder *adder)
{
    struct v8_profile *v8 = adder->v8;
    CLEANUP(freep) int64_t *sums = xcalloc(v8->tree.nodes.count + 1, sizeof(*sums));
    vector_for_each(ticks, &v8->line_ticks)
        value_add(&sums[ticks->node], ticks->count);
    vector_for_each(ticks, &v8->line_ticks) {
        struct weight *left = &adder->weights[ticks->node];
        /* More ticks than samples: they were counted over some other span of time. */
        if (!ticks->count || !left->count || sums[ticks->node] > left->count)
            continue;
        int64_t time = (int64_t)((__int128)left->microseconds * ticks->count / left->count);
        add_sample(adder, ticks->node, ticks->line, (struct weight){ticks->count, time}, 0);
        sums[ticks->node] -= ticks->count;
        left->count -= ticks->count;
        left->microseconds -= time;
    }
}

static void add_samples(struct adder adder)
{
    struct v8_profile *v8 = adder.v8;
    CLEANUP(freep) struct weight *weights = xcalloc(v8->tree.nodes.count + 1, sizeof(*weights));
    adder.weights = weights;
    if (v8->samples.count) {
        weigh_samples(&adder);
    } else {
        vector_for_each(hits, &v8->hits)
            weights[hits->node].count = hits->count;
    }
    add_line_ticks(&adder);
    for (uint32_t node = 1; node <= v8->tree.nodes.count; node++)
        add_sample(&adder, node, 0, weights[node], 0);
}

struct error *v8_profiles_add(struct v8_profile *profiles, size_t count, struct reader *reader,
                              struct json_reader *json)
{
    struct profile *profile = reader->profile;
    bool all_have_times = true;
    bool any_has_times = false;
    int64_t origin = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        if (profiles[i].samples.count)
            origin = MIN(origin, profiles[i].start);
        all_have_times &= has_times(&profiles[i]);
        any_has_times |= profiles[i].deltas.count || profiles[i].times.count;
    }
    profile_add_type(profile, span_of("samples"), span_of("count"));
    profile->default_type = profile->types.items[0].name;
    if (all_have_times)
        profile_add_type(profile, span_of("time"), span_of("microseconds"));
    else if (any_has_times)
        reader_note(reader, "the samples and their times differ in number, so times are left out");

    struct frame_losses losses = {0};
    for (struct v8_profile *v8 = profiles; v8 < profiles + count; v8++) {
        TRY(frame_tree_resolve(&v8->tree, reader, json, &losses));
        add_samples((struct adder){reader, profile, v8, &losses, .has_times = all_have_times,
                                   .origin = origin / MICROSECOND});
        int64_t duration;
        if (!__builtin_sub_overflow(v8->end, v8->start, &duration))
            profile->duration = MAX(profile->duration, duration);
    }
    frame_losses_report(&losses, reader);
    return NULL;
}
