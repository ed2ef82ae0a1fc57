/*
 * Finding the function that someone means by a name.
 *
 * The exact name wins, as does the form that JSON gives a name that is not UTF-8; then
 * a handle (short_name.h). Otherwise, where a part may do, the one name that contains it is taken,
 * whatever its case; if several do, the error (ERROR_USAGE) lists them. No match is
 * ERROR_NOT_FOUND, which suggests the nearest names.
 */
#pragma once

#include "profile/profile.h"

enum name_match {
    NAME_WHOLE,
    NAME_OR_PART,
};

struct name_choice {
    struct span name;
    uint32_t id;    /* whatever the caller wants back */
    int64_t weight; /* messages list the heaviest first */
};

typedef VECTOR(struct name_choice) name_choice_vector;

/* Reorders `choices`. */
MUST_USE struct error *name_choose(name_choice_vector *choices, struct span wanted,
                                   enum name_match match, uint32_t *id);
/* Chooses among all the profile's functions, weighed by `column`. `name` is a string's id. */
MUST_USE struct error *function_find(const struct profile *profile, size_t column,
                                     struct span wanted, enum name_match match, uint32_t *name);
/* Whether `wanted` is the whole of `name`, in the sense above. */
bool name_is(struct span name, struct span wanted);
