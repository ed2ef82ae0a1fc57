/* Regular expressions (PCRE2) with bounded work. One may be used by one thread at a time. */
#pragma once

#include "base/error.h"
#include "base/span.h"

struct pattern;

enum pattern_extent {
    PATTERN_ANYWHERE,
    PATTERN_WHOLE,
    /*
     * Anywhere in a function's name. It also matches a name that it spells out, whatever signs that
     * has, and those whose handles (short_name.h) it holds. A short form matches its name alone.
     */
    PATTERN_NAME,
};

/* A fault is ERROR_USAGE. */
MUST_USE struct error *pattern_create(struct span source, enum pattern_extent extent,
                                      struct pattern **pattern);
/* Accepts NULL. */
void pattern_destroy(struct pattern *pattern);
DEFINE_POINTER_CLEANUP(struct pattern, pattern_destroy)

/*
 * `text` may be any bytes. All of a pattern's matches share one budget, which grows with the text
 * that it is given; an expression that overspends it is ERROR_USAGE.
 */
MUST_USE struct error *pattern_match(struct pattern *pattern, struct span text, bool *matches);
