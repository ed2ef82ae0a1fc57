#include "analysis/lanes.h"

#include <inttypes.h>

#include "analysis/selector.h"
#include "profile/plumbing.h"
#include "profile/recorded.h"
#include "profile/waiting.h"

void lanes_deinit(struct lanes *lanes)
{
    vector_for_each(picture, &lanes->pictures) {
        for (size_t i = 0; i < ACTIVITY_COUNT; i++)
            free(picture->cells[i]);
        free(picture->functions);
        for (size_t i = 0; i < LANES_REGION_ROWS; i++)
            vector_deinit(&picture->regions[i]);
        vector_deinit(&picture->instants);
    }
    vector_deinit(&lanes->pictures);
    timeline_deinit(&lanes->timeline);
}

static void add_matcher(const char *key, struct span value, struct strbuf *out)
{
    strbuf_add_text(out, out->length ? "," : "");
    selector_add_matcher(out, &(struct matcher){span_of(key), value});
}

static void add_identity(const struct profile *profile, const char *id_key, struct label id,
                         const char *name_key, uint32_t name, struct strbuf *out)
{
    struct short_text number = {""};
    if (id.key)
        snprintf(number.text, sizeof(number.text), "%" PRId64, id.number);
    add_matcher(id_key, id.text ? profile_string(profile, id.text) : span_of(number.text), out);
    if (!id.key)
        add_matcher(name_key, profile_string(profile, name), out);
}

void lane_add_selector(const struct timeline *timeline, const struct lane *lane, struct strbuf *out)
{
    add_identity(timeline->profile, SAMPLE_PID, lane->pid, SAMPLE_PROCESS, lane->process, out);
    add_identity(timeline->profile, SAMPLE_TID, lane->tid, SAMPLE_THREAD, lane->thread, out);
}

static void count_time(struct activity_times *times, enum activity activity, int64_t time)
{
    value_add(&times->of[activity], time);
    value_add(activity < ACTIVITY_WAIT ? &times->running : &times->waiting, time);
}

static void add_times(struct activity_times *sum, const struct activity_times *times)
{
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        count_time(sum, activity, times->of[activity]);
}

static struct activity_times measure_lane(const struct lane *lane, struct time_range range)
{
    struct activity_times times = {0};
    vector_for_each(stretch, &lane->tracks[TRACK_CODE])
        count_time(&times, stretch->activity,
                   stretch_part(stretch, stretch->length, range.from, range.to));
    return times;
}

struct rank {
    int64_t running, waiting;
    size_t lane;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct rank *a = left;
    const struct rank *b = right;
    if (a->running != b->running)
        return COMPARE(b->running, a->running);
    return a->waiting != b->waiting ? COMPARE(b->waiting, a->waiting) : COMPARE(a->lane, b->lane);
}

static void choose_lanes(struct lanes *lanes, size_t limit)
{
    const struct lane *all = lanes->timeline.lanes.items;
    size_t count = lanes->timeline.lanes.count;
    CLEANUP(vector_deinit) VECTOR(struct rank) ranks = {0};
    for (size_t i = 0; i < count; i++) {
        struct activity_times times = measure_lane(&all[i], lanes->range);
        if (!all[i].is_exiting)
            vector_push(&ranks, (struct rank){times.running, times.waiting, i});
    }
    vector_sort(&ranks, compare_ranks);
    CLEANUP(freep) bool *is_chosen = xcalloc(count, sizeof(*is_chosen));
    for (size_t i = 0; i < MIN(ranks.count, limit); i++)
        is_chosen[ranks.items[i].lane] = true;
    for (size_t i = 0; i < count; i++) {
        struct activity_times times = measure_lane(&all[i], lanes->range);
        add_times(&lanes->times, &times);
        if (is_chosen[i]) {
            vector_push(&lanes->pictures, (struct lane_picture){&all[i], times});
        } else if (all[i].is_exiting) {
            add_times(&lanes->exiting_times, &times);
        } else {
            lanes->omitted++;
            add_times(&lanes->omitted_times, &times);
        }
    }
}

/* By stack id: the frame that says best what a thread was about, or 0. A wait has its waiter. */
static uint32_t *choose_frames(const struct profile *profile)
{
    CLEANUP(freep) uint8_t *standings = xcalloc(profile->frames.count + 1, sizeof(*standings));
    for (uint32_t id = 1; id <= profile->frames.count; id++) {
        const struct frame *frame = profile_frame(profile, id);
        if (!is_collector_name(profile_string(profile, frame->name)))
            standings[id] = frame_role_of(profile, frame).standing;
    }
    CLEANUP(freep) struct waited *waits = waits_find(profile);
    uint32_t *frames = xcalloc(profile->stacks.count + 1, sizeof(*frames));
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        struct stack stack = profile_stack(profile, id);
        uint32_t outer = frames[stack.parent];
        if (waits && waits[id].waiter)
            frames[id] = profile_stack(profile, waits[id].waiter).frame;
        else
            frames[id] = standings[stack.frame] >= standings[outer] ? stack.frame : outer;
    }
    return frames;
}

static uint32_t function_of(const struct lanes *lanes, const uint32_t *frames, uint32_t stack)
{
    return stack ? profile_frame(lanes->timeline.profile, frames[stack])->name : 0;
}

static bool is_within(const struct lanes *lanes, int64_t begin, int64_t end)
{
    return begin < lanes->range.to && (end > lanes->range.from || begin >= lanes->range.from);
}

static void paint_code(const struct lanes *lanes, const uint32_t *frames,
                       struct lane_picture *picture)
{
    picture->functions = xcalloc(lanes->width, sizeof(*picture->functions));
    CLEANUP(freep) int64_t *largest = xcalloc(lanes->width, sizeof(*largest));
    vector_for_each(stretch, &picture->lane->tracks[TRACK_CODE]) {
        if (!is_within(lanes, stretch->begin, stretch->end))
            continue;
        int64_t **cells = &picture->cells[stretch->activity];
        if (!*cells)
            *cells = xcalloc(lanes->width, sizeof(**cells));
        size_t last = lanes_column(lanes, stretch->end);
        for (size_t i = lanes_column(lanes, stretch->begin); i <= last; i++) {
            int64_t part = stretch_part(stretch, stretch->length, lanes_edge(lanes, i),
                                        lanes_edge(lanes, i + 1));
            value_add(&(*cells)[i], part);
            part = MIN(part, stretch->end - stretch->begin);
            if (part > largest[i]) {
                largest[i] = part;
                picture->functions[i] = function_of(lanes, frames, stretch->stack);
            }
        }
    }
}

static bool is_narrow(const struct lanes *lanes, int64_t begin, int64_t end)
{
    return end - begin < lanes_edge(lanes, 1) - lanes->range.from;
}

static void add_badge(const struct lanes *lanes, const struct mark *mark, badge_vector *row)
{
    struct badge *last = row->count ? &vector_last(row) : NULL;
    if (last && lanes_column(lanes, last->begin) == lanes_column(lanes, mark->begin) &&
        is_narrow(lanes, mark->begin, mark->end) &&
        (last->count > 1 || is_narrow(lanes, last->begin, last->end))) {
        last->end = mark->end;
        value_add(&last->count, mark->count);
        last->is_mixed |= !span_equal(last->name, mark->name);
    } else {
        vector_push(row, (struct badge){mark->begin, mark->end, mark->count, mark->name});
    }
}

static int64_t length_of(const struct long_mark *each)
{
    return each->mark.end - each->mark.begin;
}

static void compete(struct longest *longest, struct long_mark entrant)
{
    size_t place = longest->count;
    for (; place && length_of(&longest->items[place - 1]) < length_of(&entrant); place--) {
        if (place < LANES_LONGEST)
            longest->items[place] = longest->items[place - 1];
    }
    if (place < LANES_LONGEST)
        longest->items[place] = entrant;
    longest->count = MIN(longest->count + 1, LANES_LONGEST);
}

static void take_mark(struct lanes *lanes, const uint32_t *frames, const struct mark *mark,
                      struct lane_picture *picture)
{
    struct long_mark entrant = {*mark, picture->lane};
    if (mark->kind == MARK_INSTANT) {
        add_badge(lanes, mark, &picture->instants);
    } else if (mark->kind != MARK_REGION) {
        entrant.function = function_of(lanes, frames, mark->stack);
        compete(mark->kind == MARK_GC ? &lanes->collections : &lanes->waits, entrant);
    } else {
        compete(&lanes->regions, entrant);
        if (mark->depth < LANES_REGION_ROWS)
            add_badge(lanes, mark, &picture->regions[mark->depth]);
        else
            picture->deeper_regions++;
    }
}

static struct error *set_range(const struct lanes_options *options, struct lanes *lanes)
{
    int64_t duration = lanes->timeline.duration;
    struct time_range range = options->range;
    if (duration && range.from >= duration)
        return error_create(ERROR_USAGE, "during: the profile ends after %s, before the range %s",
                            format_duration(duration).text, time_range_format(range).text);
    lanes->range = duration ? (struct time_range){range.from, MIN(range.to, duration)}
                            : (struct time_range){0};
    lanes->width = MIN(options->width, (size_t)(lanes->range.to - lanes->range.from));
    return NULL;
}

struct error *lanes_build(const struct profile *profile, const struct lanes_options *options,
                          struct lanes *lanes)
{
    timeline_build(profile, &lanes->timeline);
    TRY(set_range(options, lanes));
    if (!lanes->width)
        return NULL;
    size_t most = LANES_MOST_CELLS / lanes->width;
    choose_lanes(lanes, options->limit ? MIN(options->limit, most) : most);
    CLEANUP(freep) uint32_t *frames = choose_frames(profile);
    CLEANUP(vector_deinit) mark_vector marks = {0};
    vector_for_each(picture, &lanes->pictures) {
        paint_code(lanes, frames, picture);
        if (!timeline_marks(&lanes->timeline, picture->lane, &marks))
            return error_create(ERROR_TOO_LARGE, "a thread has more than the limit of %s regions",
                                format_count(MOST_REGIONS).text);
        vector_for_each(mark, &marks) {
            if (is_within(lanes, mark->begin, mark->end))
                take_mark(lanes, frames, mark, picture);
        }
    }
    return NULL;
}
