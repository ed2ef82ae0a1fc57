#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "base/clock.h"

struct unit {
    const char *name;
    int64_t factor;
};

static const struct unit time_units[] = {
    {"ns", 1},
    {"us", MICROSECOND},
    {"µs", MICROSECOND},
    {"ms", MILLISECOND},
    {"s", SECOND},
    {"m", 60 * SECOND},
    {"h", 3600 * SECOND},
    {"d", 86400 * SECOND},
    {"w", 604800 * SECOND},
    {0},
};

static const struct unit size_units[] = {
    {"", 1},
    {"B", 1},
    {"KiB", 1LL << 10},
    {"MiB", 1LL << 20},
    {"GiB", 1LL << 30},
    {"TiB", 1LL << 40},
    {"K", 1LL << 10},
    {"M", 1LL << 20},
    {"G", 1LL << 30},
    {"T", 1LL << 40},
    {"Ki", 1LL << 10},
    {"Mi", 1LL << 20},
    {"Gi", 1LL << 30},
    {"Ti", 1LL << 40},
    {"kB", 1000},
    {"MB", 1000000},
    {"GB", 1000000000},
    {"TB", 1000000000000},
    {0},
};

struct error *parse_integer(const char *text, int64_t least, int64_t most, int64_t *value)
{
    char *end;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (end == text || *end || errno || parsed < least || parsed > most) {
        if (most == INT64_MAX)
            return error_create(ERROR_USAGE, "\"%s\" is not a whole number of %" PRId64 " or more",
                                text, least);
        return error_create(ERROR_USAGE,
                            "\"%s\" is not a whole number from %" PRId64 " to %" PRId64, text,
                            least, most);
    }
    *value = parsed;
    return NULL;
}

struct error *parse_percentage(const char *text, double *share)
{
    char *end;
    double percent = strtod(text, &end);
    bool is_plain = end > text && end == text + strspn(text, "0123456789.") && isfinite(percent);
    if (!is_plain || (*end && strcmp(end, "%") != 0))
        return error_create(ERROR_USAGE, "\"%s\" is not a percentage, such as 5%%", text);
    if (!*end && percent > 0 && percent < 1)
        return error_create(ERROR_USAGE, "\"%s\" could mean %g%% or %g%%; write which", text,
                            percent, 100 * percent);
    *share = percent / 100;
    return NULL;
}

struct error *parse_switch(const char *text, bool *value)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return NULL;
        }
    }
    return error_create(ERROR_USAGE, "\"%s\" is neither true nor false", text);
}

/* Kept as a fraction, since a double cannot hold a time to the nanosecond. */
struct decimal {
    __int128 digits;
    __int128 divisor;
};

static bool take_decimal(const char **text, struct decimal *number)
{
    *number = (struct decimal){0, 1};
    int count = 0;
    for (bool fraction = false; count <= 20; ++*text) {
        if (**text == '.' && !fraction) {
            fraction = true;
        } else if (isdigit((unsigned char)**text)) {
            number->digits = number->digits * 10 + (**text - '0');
            number->divisor *= fraction ? 10 : 1;
            count++;
        } else {
            return count > 0;
        }
    }
    return false;
}

static bool add_scaled(struct decimal number, int64_t factor, int64_t *total)
{
    return !__builtin_add_overflow(*total, number.digits * factor / number.divisor, total);
}

static bool read_bare_seconds(const char *text, int64_t *duration)
{
    struct decimal number;
    *duration = 0;
    return take_decimal(&text, &number) && !*text && add_scaled(number, SECOND, duration);
}

static bool read_duration(const char *text, int64_t *duration)
{
    if (read_bare_seconds(text, duration))
        return true;
    *duration = 0;
    do {
        struct decimal number;
        if (!take_decimal(&text, &number))
            return false;
        struct span name = {text, strcspn(text, "0123456789.")};
        const struct unit *unit = time_units;
        while (unit->name && !span_is(name, unit->name))
            unit++;
        if (!unit->name || !add_scaled(number, unit->factor, duration))
            return false;
        text += name.length;
    } while (*text);
    return true;
}

struct error *parse_duration(const char *text, int64_t *duration)
{
    int64_t parsed;
    if (!read_duration(text, &parsed))
        return error_create(ERROR_USAGE, "\"%s\" is not a duration such as 500ms, 10s or 7d", text);
    *duration = parsed;
    return NULL;
}

struct error *parse_size(const char *text, int64_t *size)
{
    const char *rest = text;
    struct decimal number;
    if (take_decimal(&rest, &number)) {
        rest += *rest == ' ';
        for (const struct unit *unit = size_units; unit->name; unit++) {
            int64_t parsed = 0;
            if (strcasecmp(rest, unit->name) == 0 && add_scaled(number, unit->factor, &parsed)) {
                *size = parsed;
                return NULL;
            }
        }
    }
    return error_create(ERROR_USAGE, "\"%s\" is not a size such as 4096, 512KiB or 4MiB", text);
}

/* Takes exactly `count` digits, then one of `separators` if any are given. */
static bool take_field(const char **text, int count, const char *separators, int *value)
{
    for (*value = 0; count--; ++*text) {
        if (!isdigit((unsigned char)**text))
            return false;
        *value = *value * 10 + (**text - '0');
    }
    if (!*separators)
        return true;
    return **text && strchr(separators, *(*text)++);
}

static bool read_zone(const char *text, int64_t *seconds_east)
{
    *seconds_east = 0;
    if (strcasecmp(text, "Z") == 0)
        return true;
    /* A plus that was not escaped in a URL arrives as a space. */
    if (!*text || !strchr("+- ", *text))
        return false;
    int sign = *text++ == '-' ? -1 : 1;
    int hours;
    int minutes;
    if (!take_field(&text, 2, ":", &hours) || !take_field(&text, 2, "", &minutes) || *text)
        return false;
    *seconds_east = (int64_t)sign * (hours * 3600 + minutes * 60);
    return hours < 24 && minutes < 60;
}

static bool read_rfc3339(const char *text, int64_t *time)
{
    struct tm date = {0};
    if (!take_field(&text, 4, "-", &date.tm_year) || !take_field(&text, 2, "-", &date.tm_mon) ||
        !take_field(&text, 2, "Tt ", &date.tm_mday) || !take_field(&text, 2, ":", &date.tm_hour) ||
        !take_field(&text, 2, ":", &date.tm_min) || !take_field(&text, 2, "", &date.tm_sec))
        return false;
    struct decimal fraction = {0, 1};
    int64_t seconds_east;
    if ((*text == '.' && !take_decimal(&text, &fraction)) || !read_zone(text, &seconds_east))
        return false;
    date.tm_year -= 1900;
    date.tm_mon -= 1;
    date.tm_sec -= date.tm_sec == 60; /* a leap second */
    /* timegm turns 31 February into March, which shows that it was no date. */
    struct tm normal = date;
    int64_t seconds = timegm(&normal) - seconds_east;
    return normal.tm_mon == date.tm_mon && normal.tm_mday == date.tm_mday &&
           normal.tm_hour == date.tm_hour && normal.tm_min == date.tm_min &&
           !__builtin_mul_overflow(seconds, SECOND, time) && add_scaled(fraction, SECOND, time);
}

static bool read_relative_time(const char *text, int64_t now, int64_t *time)
{
    if (strncmp(text, "now", 3) != 0)
        return false;
    int64_t distance = 0;
    if (text[3] && !(strchr("+- ", text[3]) && read_duration(text + 4, &distance)))
        return false;
    return !__builtin_add_overflow(now, text[3] == '-' ? -distance : distance, time);
}

struct error *parse_time(const char *text, int64_t now, int64_t *time)
{
    int64_t parsed;
    if (!read_relative_time(text, now, &parsed) && !read_bare_seconds(text, &parsed) &&
        !read_rfc3339(text, &parsed))
        return error_create(ERROR_USAGE,
                            "\"%s\" is not a time such as now, now-1h, 2026-01-31T12:00:00Z or "
                            "Unix seconds",
                            text);
    *time = parsed;
    return NULL;
}

/* Three significant digits, in the largest unit that gives a number of at least one. */
static struct short_text format_scaled(int64_t value, const struct unit *units, size_t count)
{
    double magnitude = value < 0 ? -(double)value : (double)value;
    size_t i = count - 1;
    while (i && magnitude < (double)units[i].factor * 0.9995)
        i--;
    double scaled = magnitude / (double)units[i].factor;
    int decimals = !i || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;
    struct short_text out;
    snprintf(out.text, sizeof(out.text), "%s%.*f %s", value < 0 ? "-" : "", decimals, scaled,
             units[i].name);
    return out;
}

struct short_text format_duration(int64_t nanoseconds)
{
    static const struct unit units[] = {
        {"ns", 1},     {"µs", MICROSECOND},  {"ms", MILLISECOND},
        {"s", SECOND}, {"min", 60 * SECOND}, {"h", 3600 * SECOND},
    };
    return nanoseconds ? format_scaled(nanoseconds, units, ARRAY_SIZE(units))
                       : (struct short_text){"0"};
}

struct short_text format_size(int64_t bytes)
{
    return format_scaled(bytes, &size_units[1], 5);
}

struct short_text format_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRId64, count);
    struct short_text out = {{0}};
    char *at = out.text;
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return out;
}

struct short_text format_time(int64_t time)
{
    time_t seconds = time / SECOND;
    struct tm date;
    struct short_text out;
    strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &date));
    return out;
}
