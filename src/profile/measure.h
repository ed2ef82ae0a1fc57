/*
 * What a column's numbers mean, and how to show them.
 *
 * Values are integers. A source with fractions is kept in millionths, and says so by ending its
 * unit in MILLIONTHS_SUFFIX; so it passes unharmed through whatever stores or converts it, and
 * only the functions here turn it back.
 */
#pragma once

#include "base/json_writer.h"
#include "base/units.h"
#include "profile/profile.h"

#define MILLIONTHS_SUFFIX "/1000000"
#define MILLION 1000000

struct measure {
    struct span type;
    struct span unit; /* without the suffix */
    bool in_millionths;
};

/* Valid as long as the profile. */
struct measure measure_of(const struct profile *profile, size_t column);
/* Turns a column of whole numbers into millionths. */
void profile_use_millionths(struct profile *profile, size_t column);
int64_t value_to_millionths(int64_t value);

/* For people: "1.25 s", "3.00 MiB", "12,345". */
struct short_text measure_format(const struct measure *measure, int64_t value);
/* For programs: "1250000000", "9.25". */
struct short_text measure_format_exact(const struct measure *measure, int64_t value);
/* Writes the member `key`. */
void measure_add_json(const struct measure *measure, const char *key, int64_t value,
                      struct json_writer *json);
/* Writes the members "type", "unit" and "total", with which every result begins. */
void measure_add_json_header(const struct measure *measure, int64_t total,
                             struct json_writer *json);
/* 0 if it is not a unit of time. */
int64_t nanoseconds_in(struct span unit);
