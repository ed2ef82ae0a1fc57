/* The SOURCE operands of a command. */
#pragma once

#include "profile/profile.h"

#define DEFAULT_PROFILE_PATH "smolder.pb.gz"

#define SOURCES_HELP                                                                  \
    "A SOURCE is a profile file in any readable format, plain or compressed; \"-\"\n" \
    "is standard input, and none means " DEFAULT_PROFILE_PATH ". Several sources merge."

/*
 * Reads them all and merges them into `profile`, which must be empty and needs its deinit in any
 * case. Skipped lines are reported on standard error. Sources with unlike types merge only if
 * each has `type` or, if that is NULL, the same default; the result then has no other.
 */
MUST_USE struct error *sources_load(const text_vector *sources, const char *type,
                                    struct profile *profile);
