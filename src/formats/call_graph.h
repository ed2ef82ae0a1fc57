/*
 * Stacks for a profile that has only a call graph: each line's own cost, and each call's total.
 *
 * A function's cost is shared among the paths that reach it, in proportion to what each brings. Own
 * costs stay exact. So do the totals of functions and calls, except within cycles, which each lose
 * a call, and where there are too many paths, of which the lightest get a [truncated] root.
 */
#pragma once

#include "formats/reader.h"

/* A line that has a cost of its own or makes calls. */
struct call_site {
    uint32_t function; /* from 0, and less than the graph's `functions` */
    uint32_t frame;
};

struct call {
    uint32_t site;   /* an index */
    uint32_t callee; /* a function */
};

/* Costs have a column for each of the profile's types, and a row for each site or call. */
struct call_graph {
    size_t functions;
    VECTOR(struct call_site) sites;
    i64_vector site_costs; /* the magnitudes in a column must add up to at most INT64_MAX */
    VECTOR(struct call) calls;
    i64_vector call_costs;
};

void call_graph_deinit(struct call_graph *graph);
/* Adds the samples to the reader's profile, with notes that say how far to trust them. */
MUST_USE struct error *call_graph_unfold(const struct call_graph *graph, struct reader *reader);
