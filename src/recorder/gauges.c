#include "recorder/gauges.h"

#include "base/text.h"
#include "profile/recorded.h"

static bool choose_event(struct span type, struct gauges *gauges)
{
    for (size_t i = 0; i < gauges->events.count; i++) {
        if (!span_is(type, gauges->events.items[i].name))
            continue;
        if (!gauges->default_type && !gauges->default_event)
            gauges->default_event = i + 1;
        return true;
    }
    return false;
}

struct error *gauges_parse_types(const char *list, struct gauges *gauges)
{
    static const char *const types[] = {TYPE_CPU, TYPE_SAMPLES, TYPE_OFFCPU, TYPE_WALL};
    gauges->default_event = !list && gauges->events.count;
    struct span rest = text_trim(span_of(list ? list : TYPE_CPU));
    for (struct span type; span_split(&rest, ',', &type);) {
        type = text_trim(type);
        if (choose_event(type, gauges))
            continue;
        size_t i = 0;
        while (i < ARRAY_SIZE(types) && !span_equal(type, span_of(types[i])))
            i++;
        if (i == ARRAY_SIZE(types))
            return error_create(ERROR_USAGE,
                                "--type: cannot record \"%.*s\"; the types are cpu, samples, "
                                "offcpu and wall, and what --event names",
                                (int)type.length, type.data);
        gauges->names_cpu |= !span_is(type, TYPE_OFFCPU);
        gauges->wall |= span_is(type, TYPE_WALL);
        gauges->waits |= gauges->wall || span_is(type, TYPE_OFFCPU);
        if (!gauges->default_type)
            gauges->default_type = span_is(type, TYPE_SAMPLES) ? TYPE_CPU : types[i];
    }
    return NULL;
}

static size_t add_time(struct profile *profile, const char *name)
{
    return profile_add_type(profile, span_of(name), span_of("nanoseconds"));
}

static size_t add_count(struct profile *profile, const char *name)
{
    return profile_add_type(profile, span_of(name), span_of("count"));
}

void gauges_begin_profile(struct profile *profile, int64_t period)
{
    add_count(profile, TYPE_SAMPLES);
    size_t cpu = add_time(profile, TYPE_CPU);
    profile->period_type = profile->types.items[cpu];
    profile->default_type = profile->period_type.name;
    profile->period = period;
}

struct gauge_columns gauges_add_types(const struct gauges *gauges, struct profile *profile)
{
    struct gauge_columns columns = {profile};
    columns.of[GAUGE_CPU] = add_time(profile, TYPE_CPU);
    if (gauges->waits)
        columns.of[GAUGE_WAIT] = add_time(profile, TYPE_OFFCPU);
    if (gauges->wall)
        columns.wall = add_time(profile, TYPE_WALL);
    for (size_t i = 0; i < gauges->events.count; i++)
        columns.of[GAUGE_EVENT + i] = add_count(profile, gauges->events.items[i].name);
    if (gauges->default_event)
        profile->default_type =
            profile_add_text(profile, gauges->events.items[gauges->default_event - 1].name);
    else if (gauges->default_type)
        profile->default_type = profile_add_text(profile, gauges->default_type);
    return columns;
}

void gauge_columns_expect(struct gauge_columns *columns, enum gauge gauge)
{
    struct profile *profile = columns->profile;
    if (gauge == GAUGE_REGION && !columns->of[gauge])
        columns->of[gauge] = add_time(profile, TYPE_REGIONS);
    if (gauge == GAUGE_MARKER && !columns->of[gauge])
        columns->of[gauge] = add_count(profile, TYPE_MARKERS);
}

void gauge_columns_add(struct gauge_columns *columns, struct sample sample, enum gauge gauge,
                       uint64_t count, int64_t value)
{
    struct profile *profile = columns->profile;
    gauge_columns_expect(columns, gauge);
    int64_t *values = profile_add_sample(profile, sample);
    value_add(&values[columns->of[gauge]], value);
    if (gauge == GAUGE_CPU)
        values[0] += (int64_t)count;
    if (columns->wall && gauge <= GAUGE_WAIT)
        value_add(&values[columns->wall], value);
}

void gauge_columns_set_grain(const struct gauge_columns *columns, enum gauge gauge, int64_t grain)
{
    struct profile *profile = columns->profile;
    profile->types.items[columns->of[gauge]].grain = grain;
    if (columns->wall && gauge == GAUGE_WAIT)
        profile->types.items[columns->wall].grain = MAX(grain, profile->period);
}
