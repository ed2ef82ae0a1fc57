#include "profile/noise.h"

#include <math.h>

#include "profile/recorded.h"
#include "profile/waiting.h"

#define FALSE_ALARM_RATE 0.025
/* A recording's duration is not exact, so even a thread that never waits is given idle ticks. */
#define TICK_SLACK 1.1
/* Round numbers and short lists have common divisors by chance. A period is at least this large. */
#define LEAST_PERIOD 10000
#define LEAST_VALUES_FOR_ROUND_PERIOD 10
#define LEAST_VALUES_FOR_GUESS 20
/* The cycles between samples, from tens of kHz down to 99 Hz. */
#define LEAST_VARYING_PERIOD 50000
#define LARGEST_VARYING_PERIOD 50000000

/*
 * The sum of column `summed`, in its own unit, over the samples that have a value in `column`. It
 * is 0 if one of those has none in `summed`, for then the two measure different events.
 */
static double sum_beside(const struct profile *profile, size_t column, size_t summed)
{
    double sum = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const int64_t *values = profile_values(profile, i);
        if (values[column] && values[summed] <= 0)
            return 0;
        sum += values[column] ? (double)values[summed] : 0;
    }
    return measure_of(profile, summed).in_millionths ? sum / MILLION : sum;
}

/* The period that the values show by their common divisor, or 0. */
static int64_t infer_period(const struct profile *profile, size_t column)
{
    int64_t divisor = 0;
    int64_t largest = 0;
    size_t count = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t value = profile_values(profile, i)[column];
        count += value != 0;
        largest = MAX(largest, value);
        while (value) {
            int64_t rest = divisor % value;
            divisor = value;
            value = rest;
        }
    }
    bool by_chance = count < LEAST_VALUES_FOR_ROUND_PERIOD && divisor % 1000 == 0;
    if (divisor < LEAST_PERIOD || divisor == largest || by_chance ||
        measure_of(profile, column).in_millionths)
        return 0;
    return divisor;
}

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/*
 * Sums of periods that vary, as those of perf's cycles do, have no divisor. But most stacks have
 * only a sample or two, so where even the small values are large and uneven, they show the period.
 * The very smallest do not, since perf starts with tiny periods. Returns 0 for counts.
 */
static int64_t guess_period(const struct profile *profile, size_t column)
{
    CLEANUP(vector_deinit) i64_vector values = {0};
    size_t round = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t value = profile_values(profile, i)[column];
        if (value)
            vector_push(&values, value);
        round += value && value % 100 == 0;
    }
    if (values.count < LEAST_VALUES_FOR_GUESS || 2 * round > values.count ||
        measure_of(profile, column).in_millionths)
        return 0;
    vector_sort(&values, compare_values);
    int64_t quartile = values.items[values.count / 4];
    return quartile < LEAST_VARYING_PERIOD ? 0 : MIN(quartile, LARGEST_VARYING_PERIOD);
}

static double count_by_column(const struct profile *profile, size_t column)
{
    for (size_t i = 0; i < profile->types.count; i++) {
        struct measure measure = measure_of(profile, i);
        if (span_is(measure.type, "samples") && span_is(measure.unit, "count"))
            return sum_beside(profile, column, i);
    }
    return 0;
}

/* A period of 512 KiB also tells how many samples are behind a count of objects. */
static double count_by_period(const struct profile *profile, size_t column)
{
    struct span unit = profile_string(profile, profile->period_type.unit);
    for (size_t i = 0; i < profile->types.count && profile->period > 0; i++) {
        size_t candidate = (column + i) % profile->types.count;
        if (span_equal(measure_of(profile, candidate).unit, unit))
            return sum_beside(profile, column, candidate) / (double)profile->period;
    }
    return 0;
}

bool ticks_count_other_type(const struct profile *profile, struct span type)
{
    bool has_cpu = false;
    vector_for_each(other, &profile->types)
        has_cpu |= span_is(profile_string(profile, other->name), TYPE_CPU);
    return has_cpu && span_is(profile_string(profile, profile->period_type.name), TYPE_CPU) &&
           !span_is(type, TYPE_CPU) && !span_is(type, TYPE_SAMPLES);
}

static struct sampling count_samples(const struct profile *profile, size_t column)
{
    struct span type = measure_of(profile, column).type;
    bool is_apart = ticks_count_other_type(profile, type);
    double total = sum_beside(profile, column, column);
    double counted = is_apart ? 0 : count_by_column(profile, column);
    /* In folded stacks, what are called samples may be sums of periods. */
    if (counted > 0 && (counted != total || profile->period))
        return (struct sampling){COUNT_COLUMN, counted};
    /* Waits are sampled once a period too. */
    double periods = is_apart && !type_has_waits(type) ? 0 : count_by_period(profile, column);
    if (periods > 0)
        return (struct sampling){COUNT_PERIOD, periods};
    int64_t period = infer_period(profile, column);
    if (period)
        return (struct sampling){COUNT_DIVISOR, total / (double)period};
    period = counted > 0 ? guess_period(profile, column) : 0;
    if (period)
        return (struct sampling){COUNT_GUESS, total / (double)period};
    return counted > 0 ? (struct sampling){COUNT_COLUMN, counted} : (struct sampling){COUNT_NONE};
}

struct sampling sampling_of(const struct profile *profile, size_t column)
{
    struct sample_type type = profile->types.items[column];
    int64_t period = type.grain ? type.grain : profile->period;
    struct sampling sampling =
        type.grain
            ? (struct sampling){COUNT_PERIOD, sum_beside(profile, column, column) / (double)period}
            : count_samples(profile, column);
    if (sampling.source <= COUNT_PERIOD && profile->duration > 0 && period > 0 &&
        span_is(profile_string(profile, type.grain ? type.unit : profile->period_type.unit),
                "nanoseconds")) {
        double ticks = TICK_SLACK * (double)profile->duration / (double)period;
        /* With more samples than ticks, several clocks ran, and we do not know how many. */
        sampling.busy =
            sampling.samples < ticks ? MIN(sampling.samples / ticks, 1 / TICK_SLACK) : 0;
    }
    return sampling;
}

void noise_allow_for(struct noise *noise, size_t tests)
{
    double tail = FALSE_ALARM_RATE / (double)MAX(tests, 1);
    double low = 0;
    double high = 10;
    while (high - low > 1e-6) {
        double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) / 2 > tail ? &low : &high) = middle;
    }
    noise->deviations = high;
}

/* The largest difference that sampling alone makes, if both sides truly have the same amount. */
static double sampling_margin(const struct noise *noise, struct pair part)
{
    double weight[SIDE_COUNT]; /* of one sample */
    double spread = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct sampling *sampling = &noise->sampling[side];
        weight[side] = sampling->samples > 0 ? noise->total.of[side] / sampling->samples : 0;
        if (weight[side] > 0)
            spread +=
                weight[side] * fmax(0, 1 - sampling->busy * part.of[side] / noise->total.of[side]);
    }
    double weights = weight[SIDE_BASE] + weight[SIDE_NEW];
    if (weights <= 0)
        return 0;
    /* The side with the finer samples says more of what that amount is. */
    double pooled =
        (part.of[SIDE_BASE] * weight[SIDE_NEW] + part.of[SIDE_NEW] * weight[SIDE_BASE]) / weights;
    /* Counts are whole, so each may be off by half a sample. */
    return noise->deviations * sqrt(pooled * spread) + weights / 2;
}

static double whole_margin(const struct noise *noise, struct pair part)
{
    return hypot(sampling_margin(noise, part), noise->drift * part.of[SIDE_BASE]);
}

/* The part's change of share, signed, in BASE's terms; 0 if chance explains it. */
static double share_shift(const struct noise *noise, struct pair part)
{
    if (noise->total.of[SIDE_NEW] <= 0)
        return 0;
    struct noise shares = *noise;
    shares.total.of[SIDE_NEW] = noise->total.of[SIDE_BASE];
    shares.sampling[SIDE_BASE].busy = shares.sampling[SIDE_NEW].busy = 1;
    part.of[SIDE_NEW] *= noise->total.of[SIDE_BASE] / noise->total.of[SIDE_NEW];
    double rounding = 1e-9 * part.of[SIDE_BASE];
    double shift = pair_growth(part);
    return fabs(shift) > sampling_margin(&shares, part) + rounding ? shift : 0;
}

bool noise_explains_share(const struct noise *noise, struct pair part)
{
    return share_shift(noise, part) == 0;
}

bool noise_explains(const struct noise *noise, struct pair part)
{
    double growth = pair_growth(part);
    if (fabs(growth) <= sampling_margin(noise, part))
        return true;
    /* Drift moves all parts alike, so it does not explain one whose share moved the same way. */
    return fabs(growth) <= whole_margin(noise, part) && growth * share_shift(noise, part) <= 0;
}

double noise_least_growth(const struct noise *noise, double base)
{
    /* The margin grows as the root of the growth, so this settles within a few rounds. */
    double growth = 0;
    for (int round = 0; round < 16; round++)
        growth = sampling_margin(noise, (struct pair){{base, base + growth}});
    return growth;
}
