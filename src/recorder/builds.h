/*
 * Which build ids may stand as a service's version, for want of a better one.
 *
 * Only a program that has proved to be the service's own counts. The brief ones that it starts take
 * its version, as they would inherit a variable, so they make no series of their own.
 */
#pragma once

#include "base/span.h"

enum {
    MAX_BUILDS = 8,
    /* A service with more is a collection of programs, and no one of them gives its version. */
    MAX_PROGRAMS = 2,
};

struct build_id {
    char hex[65]; /* empty for none */
};

struct proven_build {
    struct build_id id;
    uint64_t program; /* a hash of its name */
};

/* `{0}` has none. */
struct builds {
    struct proven_build items[MAX_BUILDS]; /* the one that ran last comes first */
    size_t count;
    bool is_collection;
};

struct build_id build_id_of(struct span bytes);
void builds_prove(struct builds *builds, const struct proven_build *build);
void builds_merge(struct builds *into, const struct builds *from);
/* The version for a sample of the build `hex`, which may be empty; and so may the answer. */
const char *builds_choose(const struct builds *builds, const char *hex);
