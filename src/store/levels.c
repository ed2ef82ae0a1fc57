#include "store/levels.h"

#include <math.h>

#include "base/clock.h"
#include "store/columns.h"

/* Uploads that are this near were meant to be at the same time. */
#define LEAST_SLACK SECOND

/* When a series was there. */
struct stay {
    struct series *series;
    int64_t from, to;
};

/* The length of a union of spans, which are added in order of their starts. */
struct cover {
    int64_t length;
    int64_t end;
};

int64_t series_divisor(const struct series *series)
{
    return type_is_level(series->type) ? series->profiles : 1;
}

static int64_t later_by(int64_t time, int64_t length)
{
    value_add(&time, length);
    return time;
}

static void cover_add(struct cover *cover, struct stay stay)
{
    if (stay.to <= cover->end)
        return;
    cover->length += stay.to - MAX(stay.from, cover->end);
    cover->end = stay.to;
}

static double cover_share(const struct cover *cover, struct stay stay)
{
    return (double)(stay.to - stay.from) / (double)cover->length;
}

/* The mean time between profiles; or 0 if no series has profiles at two times. */
static int64_t common_interval(const struct stay *stays, size_t count)
{
    __int128 length = 0;
    int64_t gaps = 0;
    for (size_t i = 0; i < count; i++) {
        const struct series *series = stays[i].series;
        length += series->last_seen - series->first_seen;
        gaps += series->last_seen > series->first_seen ? series->profiles - 1 : 0;
    }
    return gaps ? (int64_t)((length + gaps - 1) / gaps) : 0;
}

static int64_t interval_of(struct stay stay, int64_t common)
{
    int64_t own = common_interval(&stay, 1);
    return own ? own : MAX(common, stay.series->duration / stay.series->profiles);
}

static void find_stays(struct stay *stays, size_t count)
{
    int64_t common = common_interval(stays, count);
    int64_t first = INT64_MAX;
    int64_t last = 0;
    for (size_t i = 0; i < count; i++) {
        first = MIN(first, stays[i].series->first_seen);
        last = MAX(last, stays[i].series->last_seen);
    }
    for (struct stay *stay = stays; stay < stays + count; stay++) {
        const struct series *series = stay->series;
        int64_t interval = interval_of(*stay, common);
        int64_t slack = common ? MAX(later_by(interval, interval / 2), LEAST_SLACK) : INT64_MAX;
        stay->from = series->first_seen - first <= slack ? first : series->first_seen;
        stay->to = last - series->last_seen <= slack ? later_by(last, MAX(common, 1))
                                                     : series->last_seen + interval;
    }
}

static struct stay stay_in_step(struct stay stay, const struct series_point *point)
{
    return (struct stay){stay.series, MAX(stay.from, point->time),
                         MIN(stay.to, later_by(point->time, stay.series->step))};
}

static int64_t weighed_mean(const struct series_point *point, double weight)
{
    if (weight < 1)
        return llround((double)point->total * weight / (double)point->profiles);
    int64_t rest = point->total % point->profiles;
    return point->total / point->profiles + (2 * rest >= point->profiles) -
           (2 * rest <= -point->profiles);
}

/* Only the series that have a point in a step share it. */
static void weigh_points(const struct stay *stays, size_t count)
{
    CLEANUP(map_deinit) struct map steps = {0}; /* a step's start, to its cover */
    CLEANUP(arena_deinit) struct arena covers = {0};
    for (const struct stay *stay = stays; stay < stays + count; stay++) {
        for (size_t i = 0; i < stay->series->point_count; i++) {
            const struct series_point *point = &stay->series->points[i];
            struct map_entry *step = map_put(&steps, (uint64_t)point->time);
            if (!step->pointer) {
                step->pointer = arena_alloc(&covers, sizeof(struct cover));
                *(struct cover *)step->pointer = (struct cover){0};
            }
            cover_add(step->pointer, stay_in_step(*stay, point));
        }
    }
    for (const struct stay *stay = stays; stay < stays + count; stay++) {
        for (size_t i = 0; i < stay->series->point_count; i++) {
            struct series_point *point = &stay->series->points[i];
            const struct cover *cover = map_get(&steps, (uint64_t)point->time);
            point->value = weighed_mean(point, cover_share(cover, stay_in_step(*stay, point)));
        }
    }
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct stay *)left)->from, ((const struct stay *)right)->from);
}

static void weigh_type(struct stay *stays, size_t count)
{
    find_stays(stays, count);
    qsort(stays, count, sizeof(*stays), compare_starts);
    struct cover cover = {0};
    for (size_t i = 0; i < count; i++)
        cover_add(&cover, stays[i]);
    for (size_t i = 0; i < count; i++)
        stays[i].series->weight = cover_share(&cover, stays[i]);
    weigh_points(stays, count);
}

static int compare_types(const void *left, const void *right)
{
    return strcmp(((const struct stay *)left)->series->type,
                  ((const struct stay *)right)->series->type);
}

void levels_weigh(struct series *items, size_t count)
{
    CLEANUP(vector_deinit) VECTOR(struct stay) stays = {0};
    for (size_t i = 0; i < count; i++) {
        if (type_is_level(items[i].type))
            vector_push(&stays, (struct stay){&items[i]});
    }
    vector_sort(&stays, compare_types);
    for (size_t first = 0, end = 0; first < stays.count; first = end) {
        while (end < stays.count && compare_types(&stays.items[first], &stays.items[end]) == 0)
            end++;
        weigh_type(stays.items + first, end - first);
    }
}
