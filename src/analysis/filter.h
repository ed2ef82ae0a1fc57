/* Choosing samples and frames, before an analysis or an export. */
#pragma once

#include "profile/profile.h"

/* NULL or "" leaves a filter out. The expressions are searched for in function names. */
struct filter_request {
    const char *where;  /* a selector on sample labels; numbers match as decimal text */
    const char *focus;  /* keep only samples with a frame that matches */
    const char *ignore; /* drop samples with a frame that matches */
    const char *hide;   /* then remove the frames that match */
    bool hide_native;   /* and those of programs and libraries, as opposed to a runtime's */
    bool hide_kernel;
};

/* Faults are ERROR_USAGE. */
MUST_USE struct error *filter_check(const struct filter_request *request);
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
