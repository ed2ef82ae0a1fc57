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

/* Stops at the ends of the range, like value_add. */
int64_t value_multiply(int64_t value, int64_t factor);

/* A level is a snapshot, such as the bytes in use. Every other type is an amount. */
bool type_is_level(const char *type);
/* The unit to show when there is no data to say. */
const char *type_usual_unit(const char *type);
