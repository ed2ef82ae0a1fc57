/* What the commands that run an analysis share. */
#pragma once

#include "analysis/analysis.h"
#include "cli/command.h"
#include "cli/sources.h"

struct ask_settings {
    struct analysis_request request;
    bool json;
    const char *output;
    struct remote remote;
    const char *base_from, *base_to;
};

#define SIDES_HELP                                                                         \
    "BASE and NEW are profile files in any readable formats; one may be \"-\", which is\n" \
    "standard input. Either may be a selector, for its latest hour with data unless\n"     \
    "times are given; the sides are then compared per second and replica. The\n"           \
    "filters apply to both."

/* Turns a list of parameters into flags, whose group is a struct analysis_request. */
#define PARAMETER_FLAG(name, field, kind, argument, help) \
    {name, 0, OPTION_##kind, offsetof(struct analysis_request, field), argument, NULL, help},

/* --type and the filters; the group is a struct analysis_request. */
extern const struct option_spec common_flags[];
/* --json and --output; the group is a struct ask_settings. */
extern const struct option_spec ask_flags[];
/* --base-from and --base-to; likewise. */
extern const struct option_spec base_flags[];

/* The option groups of a command whose settings are a struct ask_settings. */
/* clang-format off */
#define ASK_OPTION_GROUPS(PARAMETERS, ...) \
    (const struct option_group[]){ \
        {(const struct option_spec[]){PARAMETERS(PARAMETER_FLAG) {0}}, \
         offsetof(struct ask_settings, request)}, \
        {common_flags, offsetof(struct ask_settings, request)}, \
        {ask_flags, 0}, \
        REMOTE_OPTION_GROUPS(offsetof(struct ask_settings, remote)), \
        __VA_ARGS__ \
        {0}, \
    }
#define ASK_BOTH_OPTION_GROUPS(PARAMETERS) ASK_OPTION_GROUPS(PARAMETERS, {base_flags, 0},)
/* clang-format on */

/* filter_apply, which also says so if nothing is left. */
MUST_USE struct error *ask_filter(const struct filter_request *request,
                                  const struct profile *profile, struct profile *storage,
                                  const struct profile **result);
/* Loads the sources, runs the analysis, and prints its answer. */
MUST_USE struct error *ask(const struct analysis *analysis, const struct ask_settings *settings,
                           const text_vector *sources);
/* The same for an analysis that compares, whose operands are BASE and NEW. */
MUST_USE struct error *ask_both(const struct analysis *analysis,
                                const struct ask_settings *settings, const text_vector *operands,
                                int *status);
/* Whether text for that descriptor should be coloured: on a terminal, unless NO_COLOR is set. */
bool wants_colour(int fd);
