/*
 * What a differential flame graph draws. A node is as wide as both sides together, so what vanished
 * in NEW has its place as much as what appeared there.
 */
#pragma once

#include "profile/call_tree.h"
#include "profile/comparison.h"

struct diff_node {
    struct pair total, self; /* as a call_node has them */
};

struct diff_tree {
    const struct comparison *comparison; /* borrowed */
    struct call_tree widths;
    struct diff_node top;
    VECTOR(struct diff_node) nodes; /* one for each of those in `widths` */
};

/* `tree` must be zeroed. It heeds `path`, `limit` and `invert`, and fails, as call_tree_build. */
MUST_USE struct error *diff_tree_build(const struct comparison *comparison,
                                       const struct call_tree_options *options,
                                       struct diff_tree *tree);
void diff_tree_deinit(struct diff_tree *tree);

/*
 * Writes one object: the comparison's header, the call tree of `widths`, and `changes`, which has
 * [base total, new total, base self, new self, noise] for each of that tree's nodes. `root` has the
 * same for its top.
 */
void diff_tree_write_json(const struct diff_tree *tree, struct strbuf *out);
