/* Choosing samples and frames, before an analysis or an export. */
#pragma once

#include "profile/profile.h"

/* NULL or "" leaves a filter out. The expressions are searched for in function names. */
struct filter_request {
    const char *where;  /* a selector on sample labels; numbers match as decimal text */
    const char *during; /* a part of a timeline, as time_range.h has it */
    const char *focus;  /* keep only samples with a frame that matches */
    const char *ignore; /* drop samples with a frame that matches */
    const char *hide;   /* then remove the frames that match */
    bool hide_native;   /* and those of programs and libraries, as opposed to a runtime's */
    bool hide_kernel;
    bool hide_inlined;
    bool hide_idle;           /* drop the samples of threads that wait for work; see waiting.h */
    const char *trace, *span; /* keep only samples with these ids; see span_choice.h */
};

/* Calls X as a list of an analysis's parameters does; each field is within one called `filter`. */
/* clang-format off */
#define FILTER_PARAMETERS(X) \
    X("where", filter.where, TEXT, "SELECTOR", "Keep samples whose labels match") \
    X("trace", filter.trace, TEXT, "ID", "Keep samples of this trace: its id, or a traceparent") \
    X("span", filter.span, TEXT, "ID", "Keep samples of this span, likewise") \
    X("focus", filter.focus, TEXT, "RE", "Keep samples with a function that matches") \
    X("ignore", filter.ignore, TEXT, "RE", "Drop samples with a function that matches") \
    X("during", filter.during, TEXT, "FROM..TO", "Keep this part of a timeline, such as 1.5s..2s") \
    X("hide", filter.hide, TEXT, "RE", "Remove the functions that match from stacks") \
    X("hide-idle", filter.hide_idle, SWITCH, NULL, "Drop the waits of threads that have no work") \
    X("hide-native", filter.hide_native, SWITCH, NULL, "Remove native frames from stacks") \
    X("hide-kernel", filter.hide_kernel, SWITCH, NULL, "Remove kernel frames from stacks") \
    X("hide-inlined", filter.hide_inlined, SWITCH, NULL, "Remove inlined frames from stacks")
/* clang-format on */

/* Faults are ERROR_USAGE. */
MUST_USE struct error *filter_check(const struct filter_request *request);
/* Whether it asks for a trace or a span. */
bool filter_has_ids(const struct filter_request *request);
/* If it does, and no sample of that type is theirs, an ERROR_NOT_FOUND says why that may be. */
MUST_USE struct error *filter_check_ids(const struct filter_request *request,
                                        const struct profile *profile, const char *type);
/* Whether it may change a total, which hiding does not. */
bool filter_drops_samples(const struct filter_request *request);
/* Whether it needs each sample's time, which must then be asked of a reader or a store. */
bool filter_needs_times(const struct filter_request *request);
/*
 * Points `result` at the filtered profile: `storage`, which must be empty and needs its deinit in
 * any case, or `profile` itself if there is no filter. Hiding changes no total: a hidden frame's
 * self goes to its nearest caller that stays, or to MARKER_HIDDEN if none does.
 */
MUST_USE struct error *filter_apply(const struct filter_request *request,
                                    const struct profile *profile, struct profile *storage,
                                    const struct profile **result);
struct selector;

/* Whether a sample with those labels passes `where`. */
MUST_USE struct error *filter_match_labels(const struct selector *where,
                                           const struct profile *profile, struct label_list labels,
                                           bool *matches);
/* A message for when the filters have kept none of the profile's samples. The caller frees it. */
char *filter_explain_emptiness(const struct filter_request *request, const struct profile *profile);
