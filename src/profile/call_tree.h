/*
 * A profile's stacks as one tree, merged by function name: what a flame graph draws.
 *
 * The tree grows from its top, the largest node first, so a limit bounds the work as well as the
 * result. What is left out is counted: every node's total is its self, plus its pruned, plus the
 * totals of its listed children.
 */
#pragma once

#include "profile/measure.h"

/*
 * These bound even a tree without a limit, which can be far larger than its profile. The text is
 * that of the nodes' names and modules.
 */
#define CALL_TREE_MAX_NODES 4000000
#define CALL_TREE_MAX_TEXT MiB(256)

struct call_tree_options {
    size_t column;
    const char *path;   /* where to start: names joined by `;`, with `\;` and `\\`; or NULL */
    size_t limit;       /* keep this many of the largest nodes; 0 for all */
    bool invert;        /* leaves at the top, and callers below them */
    bool largest_first; /* order children by size, not by name */
    bool free_chains;   /* a node that is its whole parent does not count towards the limit */
};

struct call_node {
    uint32_t frame; /* of those merged here, the one with the largest value */
    uint32_t depth; /* 0 for the children of the top */
    int64_t total;
    int64_t self; /* of the stacks that end here */
    int64_t pruned;
    bool is_whole_parent; /* its parent has no self and no other child */
};

struct call_tree {
    const struct profile *profile; /* borrowed */
    struct measure measure;
    int64_t total;                  /* of the whole profile */
    u32_vector path;                /* the names that lead to `top` */
    struct call_node top;           /* its frame is 0 if the path is empty */
    VECTOR(struct call_node) nodes; /* below `top`, in pre-order */
};

/* `tree` must be zeroed. A path that the profile does not have is ERROR_NOT_FOUND. */
MUST_USE struct error *call_tree_build(const struct profile *profile,
                                       const struct call_tree_options *options,
                                       struct call_tree *tree);
void call_tree_deinit(struct call_tree *tree);

/* Appends the tree as the one JSON object that docs/analysis.md describes. */
void call_tree_write_json(const struct call_tree *tree, struct strbuf *out);
