#include "formats/trace_slices.h"

#include "base/clock.h"
#include "profile/measure.h"

/* Writers round a start and a length separately, so a child may seem to outlast its parent. */
#define ROUNDING_SLACK MICROSECOND

struct open_slice {
    int64_t end;
    uint32_t stack;
};

struct nester {
    struct reader *reader;
    size_t column;
    bool in_millionths;
    int64_t origin;
    size_t unmatched_ends, unfinished, overlaps;

    /* Of the thread at hand. */
    uint32_t labels;
    int64_t now; /* the time before this is accounted for */
    VECTOR(struct open_slice) open;
};

static void nester_deinit(struct nester *nester)
{
    vector_deinit(&nester->open);
}

void trace_slices_deinit(struct trace_slices *slices)
{
    vector_deinit(&slices->slices);
}

static bool contains(const struct slice *outer, const struct slice *inner)
{
    return outer->start <= inner->start && inner->end <= outer->end;
}

void trace_slices_push(struct trace_slices *slices, struct slice slice)
{
    if (slices->slices.count && slice.kind == SLICE_WHOLE && slice.end > slice.start) {
        const struct slice *last = &vector_last(&slices->slices);
        if (last->thread == slice.thread && last->end > last->start)
            slices->children_first += contains(&slice, last) - contains(last, &slice);
    }
    slice.order = (int64_t)slices->slices.count;
    vector_push(&slices->slices, slice);
}

static int compare_by_time(const void *left, const void *right)
{
    const struct slice *a = left;
    const struct slice *b = right;
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->order, b->order);
}

static int compare_parents_first(const void *left, const void *right)
{
    const struct slice *a = left;
    const struct slice *b = right;
    return a->start == b->start && a->end != b->end ? COMPARE(b->end, a->end)
                                                    : compare_by_time(a, b);
}

/* An end closes the latest open slice of its name, or of any name if it has none. */
static void match_ends(struct nester *nester, struct slice *slices, size_t count)
{
    /* All three hold indexes plus one. */
    CLEANUP(vector_deinit) u64_vector begun = {0};
    CLEANUP(map_deinit) struct map latest_of_name = {0};
    CLEANUP(freep) uint64_t *earlier_of_name = xcalloc(count, sizeof(*earlier_of_name));

    for (size_t i = 0; i < count; i++) {
        if (slices[i].kind == SLICE_BEGIN) {
            struct map_entry *latest = map_put(&latest_of_name, slices[i].name);
            earlier_of_name[i] = latest->value;
            latest->value = i + 1;
            vector_push(&begun, i + 1);
        } else if (slices[i].kind == SLICE_END) {
            while (begun.count && slices[vector_last(&begun) - 1].kind != SLICE_BEGIN)
                begun.count--;
            uint32_t name = slices[i].name;
            if (!name && begun.count)
                name = slices[vector_last(&begun) - 1].name;
            struct map_entry *latest = map_find(&latest_of_name, name);
            if (!latest || !latest->value) {
                nester->unmatched_ends++;
                continue;
            }
            slices[latest->value - 1].end = slices[i].start;
            slices[latest->value - 1].kind = SLICE_WHOLE;
            latest->value = earlier_of_name[latest->value - 1];
        }
    }
}

static void end_unfinished(struct nester *nester, struct slice *slices, size_t count)
{
    int64_t last = INT64_MIN;
    for (size_t i = 0; i < count; i++)
        last = MAX(last, slices[i].end);
    for (size_t i = 0; i < count; i++) {
        if (slices[i].kind == SLICE_BEGIN || slices[i].kind == SLICE_UNFINISHED) {
            slices[i].kind = SLICE_UNFINISHED;
            slices[i].end = last;
            nester->unfinished++;
        }
    }
}

/* Gives the time up to `time` to the innermost open slice. */
static void spend_until(struct nester *nester, int64_t time)
{
    if (nester->open.count && time > nester->now) {
        struct sample sample = {vector_last(&nester->open).stack, nester->labels,
                                reader_time(nester->reader, time - nester->origin)};
        int64_t spent = time - nester->now;
        int64_t value = spent / MICROSECOND;
        if (nester->in_millionths) {
            value = value_to_millionths(value);
            value_add(&value, spent % MICROSECOND * (MILLION / MICROSECOND));
        }
        value_add(&profile_add_sample(nester->reader->profile, sample)[nester->column], value);
    }
    nester->now = time;
}

static void advance(struct nester *nester, int64_t time)
{
    for (; nester->open.count && vector_last(&nester->open).end <= time; nester->open.count--)
        spend_until(nester, vector_last(&nester->open).end);
    spend_until(nester, time);
}

/*
 * Returns the end of a slice that begins now, having made it fit. One that outlasts an open slice
 * was not called by it, so the open one is ended here: no call is made up, and no time is lost.
 */
static int64_t make_room(struct nester *nester, const struct slice *slice)
{
    for (; nester->open.count; nester->open.count--) {
        int64_t limit = vector_last(&nester->open).end;
        if (slice->end <= limit || slice->kind == SLICE_UNFINISHED)
            return MIN(slice->end, limit);
        int64_t inside = limit - slice->start;
        int64_t outside = slice->end - limit;
        /* A nanosecond comes of our own rounding. */
        nester->overlaps += MIN(inside, outside) > 1;
        if (outside <= ROUNDING_SLACK && outside < inside)
            return limit;
    }
    return slice->end;
}

static struct error *nest_thread(struct nester *nester, struct slice *slices, size_t count)
{
    match_ends(nester, slices, count);
    end_unfinished(nester, slices, count);
    qsort(slices, count, sizeof(*slices), compare_parents_first);
    for (const struct slice *slice = slices; slice < slices + count; slice++) {
        if (slice->end == slice->start)
            continue;
        advance(nester, slice->start);
        int64_t end = make_room(nester, slice);
        TRY(reader_check_stack(nester->reader, nester->open.count + 1));
        uint32_t parent = nester->open.count ? vector_last(&nester->open).stack : 0;
        uint32_t stack = profile_add_stack(nester->reader->profile, parent, slice->frame);
        vector_push(&nester->open, (struct open_slice){end, stack});
    }
    advance(nester, INT64_MAX);
    return NULL;
}

static void report_misfits(const struct nester *nester)
{
    if (nester->unmatched_ends)
        reader_note(nester->reader, "ends of events that never began, left out: %zu",
                    nester->unmatched_ends);
    if (nester->unfinished)
        reader_note(nester->reader,
                    "events that never end, ended with their parent or their thread: %zu",
                    nester->unfinished);
    if (nester->overlaps)
        reader_note(nester->reader, "events that overlap another on their thread, cut short: %zu",
                    nester->overlaps);
}

struct error *trace_slices_add(struct trace_slices *slices, const uint32_t *labels,
                               struct reader *reader)
{
    struct profile *profile = reader->profile;
    CLEANUP(nester_deinit) struct nester nester = {reader, .origin = slices->origin};
    vector_for_each(slice, &slices->slices) {
        nester.in_millionths |= slice->start % MICROSECOND || slice->end % MICROSECOND;
        /* Of two events with the same times, only the writer's habit tells which is the parent. */
        if (slice->kind == SLICE_WHOLE && slices->children_first > 0)
            slice->order = -slice->order;
    }
    nester.column = profile_add_type(profile, span_of("time"), span_of("microseconds"));
    if (nester.in_millionths)
        profile_use_millionths(profile, nester.column);

    vector_sort(&slices->slices, compare_by_time);
    struct slice *all = slices->slices.items;
    for (size_t first = 0, next = 0; first < slices->slices.count; first = next) {
        while (next < slices->slices.count && all[next].thread == all[first].thread)
            next++;
        nester.labels = labels[all[first].thread];
        TRY(nest_thread(&nester, all + first, next - first));
    }
    /* A sampler may write only empty slices, to declare its threads. */
    profile->default_type =
        profile->types.items[profile_total(profile, nester.column) ? nester.column : 0].name;
    report_misfits(&nester);
    return NULL;
}
