/*
 * Command-line flags, described by tables. The tables drive parsing, `--help` and the SMOLDER_
 * variables alike, so those cannot disagree.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "base/vector.h"

/* Each kind says which C type it is stored in. */
enum option_kind {
    OPTION_SWITCH,     /* bool */
    OPTION_TEXT,       /* const char * */
    OPTION_LIST,       /* text_vector, an item each time the flag is given */
    OPTION_INTEGER,    /* int64_t, 0 or more */
    OPTION_DURATION,   /* int64_t nanoseconds */
    OPTION_SIZE,       /* int64_t bytes */
    OPTION_PERCENTAGE, /* double, as a share of 1 */
};

/* A table ends with `{0}`. */
struct option_spec {
    const char *name; /* without the dashes */
    char letter;      /* or 0 */
    enum option_kind kind;
    size_t offset;        /* of the field in the group's struct */
    const char *argument; /* its name in the help, such as "FILE"; "a|b" lists its choices */
    const char *fallback; /* parsed when the flag is not given, and shown in the help; or NULL */
    const char *help;
};

/* A table and where its struct lies in the command's settings. A list of them ends with `{0}`. */
struct option_group {
    const struct option_spec *specs;
    size_t offset;
};

struct option_rules {
    const struct option_group *groups;
    bool from_environment; /* --max-overhead is also SMOLDER_MAX_OVERHEAD; the flag wins */
    bool runs_command;     /* the first operand ends the flags, as `--` always does */
};

struct parsed_arguments {
    text_vector operands; /* borrowed from argv, with a NULL after the last; the caller deinits */
    bool wants_help;
};

/*
 * Fills `settings`, which must be zeroed, from `arguments`, which ends in NULL. A repeated flag
 * takes its last value. Faults are ERROR_USAGE.
 */
MUST_USE struct error *options_parse(const struct option_rules *rules, char *const *arguments,
                                     void *settings, struct parsed_arguments *parsed);
/* Frees the lists in `settings`. */
void options_deinit(const struct option_rules *rules, void *settings);
typedef VECTOR(const struct option_spec *) option_spec_vector;

/* Every flag, in order. The caller deinits it. */
option_spec_vector options_list(const struct option_rules *rules);
/* Appends the flags' part of `--help`. */
void options_describe(const struct option_rules *rules, struct strbuf *out);
