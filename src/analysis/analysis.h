/*
 * Questions about a profile. Each is answered in one place, with one JSON and one text rendering,
 * for the terminal, the HTTP API and whatever else asks:
 *
 *     const struct analysis *analysis = analysis_find("top");
 *     struct analysis_request request = {0};
 *     TRY(analysis_request_set(analysis, "limit", "10", &request));
 *     TRY(analysis_check(analysis, &request));
 *     ... load the profile ...
 *     TRY(analysis_run(analysis, &request, &profile, &out));
 *
 * To add one: list its parameters in NAME.h, with fields for any new ones in the request; define
 * `NAME_analysis` in NAME.c; and add it to analyses.def. That makes its route. Its command is a few
 * lines more; see cli/top.c.
 */
#pragma once

#include "analysis/filter.h"
#include "analysis/table.h"
#include "base/strbuf.h"
#include "profile/comparison.h"

/* Parameters as they were given, and borrowed; NULL or "" if they were not. */
struct analysis_request {
    enum rendering rendering;
    const char *type;
    struct filter_request filter;
    const char *limit;
    const char *by;
    const char *sort;
    const char *match;
    const char *function;
    const char *recursion;
    const char *context;
    const char *width;
    /*
     * Not parameters. Source is read from beneath these folders alone; or, for a caller that runs
     * as the person who will see it and says so, from wherever the profile's paths lead.
     */
    text_vector source_paths;
    bool trusts_paths;
    const char *path;
    bool invert;
    const char *normalize;
    const char *threshold;
    bool all_waits;
    const char *format;
    const char *title;      /* not a parameter: for a picture */
    const char *rate_basis; /* nor this: what a rate is per, if not the second */
};

/*
 * A list of parameters is a macro that calls X(name, field, kind, argument, help) for each, so that
 * one list makes both an analysis's table and its command's flags. These apply to every analysis.
 */
/* clang-format off */
#define COMMON_PARAMETERS(X) \
    X("type", type, TEXT, "NAME", "The sample type (default: the profile's own)") \
    FILTER_PARAMETERS(X)

/* For the analyses that compare two profiles. */
#define NORMALIZE_PARAMETER(X) \
    X("normalize", normalize, TEXT, "none|rate|share", "How to scale the sides (default: none; for selectors, rate)")

#define PARAMETER(name, field, kind, argument, help) \
    {name, PARAMETER_##kind, offsetof(struct analysis_request, field)},
/* clang-format on */

enum parameter_kind {
    PARAMETER_TEXT,   /* const char * */
    PARAMETER_SWITCH, /* bool */
};

struct parameter {
    const char *name; /* as a flag, without the dashes */
    enum parameter_kind kind;
    size_t offset;
};

struct analysis_sides;

struct analysis {
    const char *name;
    const struct parameter *parameters; /* beyond the common ones; ends with `{0}` */
    /* Finds the faults in its own parameters that show without a profile. */
    struct error *(*check)(const struct analysis_request *request);
    /* Appends the answer for one column of a profile that is already filtered. */
    struct error *(*run)(const struct analysis_request *request, const struct profile *profile,
                         size_t column, struct strbuf *out);
    /* In place of `run`, if it takes two profiles. Appends the whole answer, with its newline. */
    struct error *(*compare)(const struct analysis_request *request,
                             const struct comparison *comparison, struct strbuf *out, bool *failed);
    bool shows_times; /* it needs them, and `during` is left to it, as the range to show */
    /* Or NULL. In place of analysis_pair, before `compare`. */
    struct error *(*pair)(const struct analysis_request *request, const struct profile *base,
                          const struct profile *new, struct analysis_sides *sides);
    /* Whether it looks at trace and span ids, which a store otherwise leaves out. NULL if never. */
    bool (*reads_ids)(const struct analysis_request *request);
};

#define ANALYSIS(name) extern const struct analysis name##_analysis;
#include "analysis/analyses.def"
#undef ANALYSIS

/* NULL if there is none of that name. */
const struct analysis *analysis_find(const char *name);

/*
 * Sets one parameter; `_` in its name stands for `-`. `value` must outlive the request. A switch is
 * turned on by NULL or "" too. A name that the analysis does not take is ERROR_USAGE.
 */
MUST_USE struct error *analysis_request_set(const struct analysis *analysis, const char *name,
                                            const char *value, struct analysis_request *request);
bool analysis_reads_ids(const struct analysis *analysis, const struct analysis_request *request);
/* Finds what is wrong with a request (ERROR_USAGE) before any work is spent on loading. */
MUST_USE struct error *analysis_check(const struct analysis *analysis,
                                      const struct analysis_request *request);
/* Takes out of the request the filters that come before `run`, and returns them. */
struct filter_request analysis_take_filter(const struct analysis *analysis,
                                           struct analysis_request *request);
/*
 * Filters, analyses, and appends the answer and a newline. A type or path that the profile does not
 * have is ERROR_NOT_FOUND. A profile with the type but no samples gives an empty answer.
 */
MUST_USE struct error *analysis_run(const struct analysis *analysis,
                                    const struct analysis_request *request,
                                    const struct profile *profile, struct strbuf *out);
/*
 * The same for an analysis that has `compare`; the filters apply to both sides. `failed` says
 * whether it found what a gate should stop at.
 */
MUST_USE struct error *analysis_compare(const struct analysis *analysis,
                                        const struct analysis_request *request,
                                        const struct profile *base, const struct profile *new,
                                        struct strbuf *out, bool *failed);

/* `{0}` is an empty one. */
struct analysis_sides {
    struct profile storage[SIDE_COUNT];
    struct comparison comparison;
};

/* The first step of that: filters both, and compares them. `sides` needs its deinit in any case. */
MUST_USE struct error *analysis_pair(const struct analysis_request *request,
                                     const struct profile *base, const struct profile *new,
                                     struct analysis_sides *sides);
void analysis_sides_deinit(struct analysis_sides *sides);

/* For analyses: the request's limit, or `fallback` if it has none. */
MUST_USE struct error *analysis_limit(const struct analysis_request *request, size_t fallback,
                                      size_t *limit);
