/* What sample types mean: under which names and units they are stored, and how they merge. */
#pragma once

#include "profile/profile.h"

/* One type to store. The texts last as long as the profile. */
struct column {
    const char *type;
    const char *unit;
    size_t source;  /* the profile's column */
    int64_t factor; /* to multiply its values by */
    int64_t period; /* how much of `unit` one sample stands for; 0 if unknown */
};

typedef VECTOR(struct column) column_vector;

/*
 * Appends a column for each of the profile's types, with times in nanoseconds. A profile that only
 * counts samples, and gives their period in CPU time, gets a `cpu` column too.
 */
MUST_USE struct error *columns_choose(const struct profile *profile, column_vector *columns);

/* The name under which the profile's default type is stored; or NULL if it has no types. */
const char *columns_default_type(const struct profile *profile);

struct conversion {
    int64_t times, over;
};

/*
 * A profile with fractions keeps them in millionths, and so has a unit of its own. This is the one
 * in which two stored units can be added, or NULL if they measure different things.
 */
const char *unit_in_common(const char *a, const char *b);
/* `to` must be what `from` has in common with some unit. */
struct conversion unit_conversion(const char *from, const char *to);

/* Stops at the ends of the range, like value_add. */
int64_t value_multiply(int64_t value, int64_t factor);

/* A level is a snapshot, such as the bytes in use. Every other type is an amount. */
bool type_is_level(const char *type);
/* The unit to show when there is no data to say. */
const char *type_usual_unit(const char *type);
