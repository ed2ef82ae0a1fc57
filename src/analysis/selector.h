/*
 * Label selectors, such as {service="checkout",version=~"1\\..*"}.
 *
 * The operators are =, !=, =~ and !~. A regular expression must match the whole value. A label that
 * is missing counts as "". A long value equals its handle (short_name.h). A selector may be used by
 * one thread at a time.
 */
#pragma once

#include "analysis/pattern.h"
#include "base/arena.h"
#include "base/strbuf.h"
#include "base/vector.h"

#define SELECTOR_MAX_MATCHERS 64

struct matcher {
    struct span key;         /* both end in a NUL */
    struct span value;       /* unescaped */
    struct pattern *pattern; /* NULL for = and != */
    bool negated;
};

/* `{0}` matches everything. */
struct selector {
    VECTOR(struct matcher) matchers;
    struct arena arena;
};

struct label_pair {
    struct span key;
    struct span value;
};

/*
 * The braces are optional, and so are the quotes around a plain word. `selector` must be zeroed,
 * and needs its deinit even after a failure. Faults are ERROR_USAGE, and name the column.
 */
MUST_USE struct error *selector_parse(const char *text, struct selector *selector);
void selector_deinit(struct selector *selector);
/* Appends it as it could be typed, with quotes only if they are needed. */
void selector_add_matcher(struct strbuf *out, const struct matcher *matcher);

/*
 * Where a key repeats, = and =~ need one of its values to match, and != and !~ need none to. Fails
 * only as pattern_match does.
 */
MUST_USE struct error *selector_match(const struct selector *selector,
                                      const struct label_pair *labels, size_t count, bool *matches);
