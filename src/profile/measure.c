#include "profile/measure.h"

#include <inttypes.h>

#include "base/clock.h"

struct measure measure_of(const struct profile *profile, size_t column)
{
    struct sample_type type = profile->types.items[column];
    struct measure measure = {profile_string(profile, type.name),
                              profile_string(profile, type.unit)};
    measure.in_millionths = span_ends_with(measure.unit, MILLIONTHS_SUFFIX);
    if (measure.in_millionths)
        measure.unit.length -= strlen(MILLIONTHS_SUFFIX);
    return measure;
}

int64_t value_to_millionths(int64_t value)
{
    int64_t scaled;
    if (__builtin_mul_overflow(value, MILLION, &scaled))
        return value < 0 ? INT64_MIN : INT64_MAX;
    return scaled;
}

void profile_use_millionths(struct profile *profile, size_t column)
{
    struct measure measure = measure_of(profile, column);
    if (measure.in_millionths)
        return;
    CLEANUP(strbuf_deinit) struct strbuf unit = {0};
    strbuf_add_span(&unit, measure.unit);
    strbuf_add_text(&unit, MILLIONTHS_SUFFIX);
    profile->types.items[column].unit = profile_add_string(profile, strbuf_span(&unit));
    for (size_t i = column; i < profile->values.count; i += profile->types.count)
        profile->values.items[i] = value_to_millionths(profile->values.items[i]);
}

int64_t nanoseconds_in(struct span unit)
{
    static const struct {
        const char *name, *symbol;
        int64_t nanoseconds;
    } units[] = {
        {"nanoseconds", "ns", 1},
        {"microseconds", "us", MICROSECOND},
        {"milliseconds", "ms", MILLISECOND},
        {"seconds", "s", SECOND},
    };
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (span_is(unit, units[i].name) || span_is(unit, units[i].symbol))
            return units[i].nanoseconds;
    }
    return 0;
}

struct short_text measure_format(const struct measure *measure, int64_t value)
{
    int64_t divisor = measure->in_millionths ? MILLION : 1;
    int64_t factor = nanoseconds_in(measure->unit);
    __int128 nanoseconds = (__int128)value * factor / divisor;
    if (factor && nanoseconds == (int64_t)nanoseconds)
        return format_duration((int64_t)nanoseconds);
    if (span_is(measure->unit, "bytes"))
        return value ? format_size(value / divisor) : format_count(0);
    return value % divisor ? measure_format_exact(measure, value) : format_count(value / divisor);
}

struct short_text measure_format_exact(const struct measure *measure, int64_t value)
{
    struct short_text out;
    if (!measure->in_millionths) {
        snprintf(out.text, sizeof(out.text), "%" PRId64, value);
        return out;
    }
    uint64_t magnitude = value_magnitude(value);
    int length = snprintf(out.text, sizeof(out.text), "%s%" PRIu64 ".%06" PRIu64,
                          value < 0 ? "-" : "", magnitude / MILLION, magnitude % MILLION);
    while (out.text[length - 1] == '0')
        length--;
    out.text[length - (out.text[length - 1] == '.')] = '\0';
    return out;
}

void measure_add_json(const struct measure *measure, const char *key, int64_t value,
                      struct json_writer *json)
{
    json_add_raw(json_key(json, key), span_of(measure_format_exact(measure, value).text));
}

void measure_add_json_header(const struct measure *measure, int64_t total, struct json_writer *json)
{
    json_add_string(json_key(json, "type"), measure->type);
    json_add_string(json_key(json, "unit"), measure->unit);
    measure_add_json(measure, "total", total, json);
}
