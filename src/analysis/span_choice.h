/* Choosing samples by the id of a trace or a span, as W3C's Trace Context spells those. */
#pragma once

#include "base/units.h"
#include "profile/profile.h"
#include "profile/recorded.h"

/* What older Pyroscope clients call a span's id. */
#define SAMPLE_PROFILE_ID "profile_id"

enum {
    TRACE_ID_DIGITS = 32,
    SPAN_ID_DIGITS = 16,
};

/* In lower case, or "" if it is not asked for. `{0}` chooses every sample. */
struct span_choice {
    char trace[TRACE_ID_DIGITS + 1];
    char span[SPAN_ID_DIGITS + 1];
};

/* Each is an id in either case, a whole traceparent, NULL or "". Faults are ERROR_USAGE. */
MUST_USE struct error *span_choice_parse(const char *trace, const char *span,
                                         struct span_choice *choice);
/* The narrower of its ids; NULL if it has none. */
const char *span_choice_id(const struct span_choice *choice);
bool span_choice_matches(const struct span_choice *choice, const struct profile *profile,
                         struct label_list labels);

/* The ERROR_NOT_FOUND that says that `what` has no sample of it, and why that may be. */
RETURNS_ERROR struct error *span_choice_missing(const struct span_choice *choice, const char *what);
/* The one for when its samples are of `others`, a list in words, and none is of `type`. */
RETURNS_ERROR struct error *span_choice_lacks_type(const struct span_choice *choice,
                                                   const char *type, const char *others);
/* Fails with one of those unless a sample of that type, which may be NULL, is chosen. */
MUST_USE struct error *span_choice_check_found(const struct span_choice *choice,
                                               const struct profile *profile, const char *type);
/* Such as "span 00f067aa0ba902b7". */
struct short_text span_choice_name(const struct span_choice *choice);

/* Ids are the same whatever their case and their leading zeros, which some tracers leave out. */
struct span span_id_digits(struct span id);
bool span_id_equal(struct span a, struct span b);
