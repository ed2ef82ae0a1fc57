#include "store/columns.h"

#include "base/clock.h"
#include "profile/measure.h"
#include "profile/waiting.h"
#include "store/store.h"

static const char nanoseconds[] = "nanoseconds";

int64_t value_multiply(int64_t value, int64_t factor)
{
    int64_t product;
    if (UNLIKELY(__builtin_mul_overflow(value, factor, &product)))
        return (value < 0) != (factor < 0) ? INT64_MIN : INT64_MAX;
    return product;
}

bool type_is_level(const char *type)
{
    static const char *const levels[] = {
        "goroutine", "goroutines", "goroutine_leak", "threadcreate", "threads", "space", "objects",
    };
    for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
        if (strcmp(type, levels[i]) == 0)
            return true;
    }
    return span_starts_with(span_of(type), "inuse_");
}

const char *type_usual_unit(const char *type)
{
    static const char *const times[] = {TYPE_CPU,     TYPE_WALL, TYPE_OFFCPU,
                                        TYPE_REGIONS, "gpu",     "delay"};
    for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
        if (strcmp(type, times[i]) == 0)
            return nanoseconds;
    }
    return span_ends_with(span_of(type), "space") ? "bytes" : "count";
}

static bool has_fractions(const char *unit)
{
    return span_ends_with(span_of(unit), MILLIONTHS_SUFFIX);
}

static struct span whole_unit(const char *unit)
{
    return (struct span){unit,
                         strlen(unit) - (has_fractions(unit) ? strlen(MILLIONTHS_SUFFIX) : 0)};
}

static int64_t nanoseconds_in_whole(const char *unit)
{
    return nanoseconds_in(whole_unit(unit));
}

const char *unit_in_common(const char *a, const char *b)
{
    if (span_equal(whole_unit(a), whole_unit(b)) && (strcmp(a, b) == 0 || !nanoseconds_in_whole(a)))
        return has_fractions(a) ? a : b;
    return nanoseconds_in_whole(a) && nanoseconds_in_whole(b) ? nanoseconds : NULL;
}

struct conversion unit_conversion(const char *from, const char *to)
{
    if (strcmp(from, to) == 0)
        return (struct conversion){1, 1};
    if (has_fractions(to))
        return (struct conversion){MILLION, 1};
    int64_t length = nanoseconds_in_whole(from);
    return length < MILLION ? (struct conversion){1, MILLION / MAX(length, 1)}
                            : (struct conversion){length / MILLION, 1};
}

/* The profile's period, in the unit in which `type` is stored; 0 if it is another type's. */
static int64_t period_of(const struct profile *profile, const char *type)
{
    const char *sampled = profile_text(profile, profile->period_type.name);
    /* Waits are sampled at the rate of the CPU. */
    if (strcmp(sampled, TYPE_CPU) == 0 && type_has_waits(span_of(type)))
        sampled = type;
    if (profile->period <= 0 || strcmp(sampled, type) != 0)
        return 0;
    int64_t factor = nanoseconds_in(profile_string(profile, profile->period_type.unit));
    return value_multiply(profile->period, MAX(factor, 1));
}

static struct column *find_column(const column_vector *columns, const char *type)
{
    vector_for_each(column, columns) {
        if (strcmp(column->type, type) == 0)
            return column;
    }
    return NULL;
}

static void derive_cpu(const struct profile *profile, column_vector *columns)
{
    int64_t period = period_of(profile, TYPE_CPU);
    if (!period || !nanoseconds_in(profile_string(profile, profile->period_type.unit)))
        return;
    struct column *cpu = find_column(columns, TYPE_CPU);
    const struct column *counts = cpu ? cpu : find_column(columns, "samples");
    if (!counts || (strcmp(counts->unit, "count") != 0 && strcmp(counts->unit, "samples") != 0))
        return;
    struct column derived = {TYPE_CPU, nanoseconds, counts->source, period, period};
    if (cpu)
        *cpu = derived;
    else
        vector_push(columns, derived);
}

struct error *columns_choose(const struct profile *profile, column_vector *columns)
{
    if (profile->types.count > STORE_MAX_TYPES)
        return error_create(ERROR_INPUT, "the profile has %zu sample types; the limit is %d",
                            profile->types.count, STORE_MAX_TYPES);
    for (size_t i = 0; i < profile->types.count; i++) {
        const char *type = profile_text(profile, profile->types.items[i].name);
        const char *unit = profile_text(profile, profile->types.items[i].unit);
        if (!*type)
            return error_create(ERROR_INPUT, "sample type %zu of the profile has no name", i + 1);
        if (strlen(type) > STORE_MAX_NAME || strlen(unit) > STORE_MAX_NAME)
            return error_create(ERROR_INPUT,
                                "the name or unit of sample type %zu is longer than %d bytes",
                                i + 1, STORE_MAX_NAME);
        if (find_column(columns, type))
            return error_create(ERROR_INPUT, "the profile has two sample types called \"%s\"",
                                type);
        int64_t factor = nanoseconds_in(span_of(unit));
        int64_t grain = value_multiply(profile->types.items[i].grain, MAX(factor, 1));
        vector_push(columns, (struct column){type, factor ? nanoseconds : unit, i, MAX(factor, 1),
                                             grain ? grain : period_of(profile, type)});
    }
    derive_cpu(profile, columns);
    return NULL;
}

const char *columns_default_type(const struct profile *profile)
{
    size_t column = 0;
    CLEANUP(error_destroyp) struct error *none = profile_find_type(profile, NULL, &column);
    return none ? NULL : profile_text(profile, profile->types.items[column].name);
}
