/* A question to a store, as named parameters, whether it came in a URL or in a tool call. */
#pragma once

#include "base/strbuf.h"
#include "store/store.h"

struct question_parameter {
    const char *name;
    const char *value; /* "" if it has none */
};

typedef VECTOR(struct question_parameter) parameter_vector;

/* It borrows everything. */
struct question {
    const char *name; /* for messages */
    parameter_vector parameters;
    int64_t now;
    struct store *store;
    bool is_of_files;         /* the user's own, which are wanted whatever their age */
    text_vector source_paths; /* the folders whose source may be shown; see source_file.h */
    /* Or NULL. Long work asks it now and then, and gives up if nobody waits for the answer. */
    bool (*is_abandoned)(void *context);
    void *context;
};

/* The last value of that name; NULL if that is empty or absent. */
const char *question_text(const struct question *question, const char *name);
/* Leaves `time` alone if the parameter is empty or absent. */
MUST_USE struct error *question_time(const struct question *question, const char *name,
                                     int64_t *time);
/* Leaves `value` alone if the parameter is absent. An empty one is true. */
MUST_USE struct error *question_switch(const struct question *question, const char *name,
                                       bool *value);
/* Leaves `count` alone if the parameter is empty or absent. */
MUST_USE struct error *question_count(const struct question *question, const char *name,
                                      int64_t least, int64_t most, int64_t *count);
MUST_USE struct error *question_check_wanted(const struct question *question);
