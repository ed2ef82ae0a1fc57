/*
 * A profile's stacks as one tree, merged by function name: what a flame graph draws.
 *
 * The tree grows from its top, the largest node first, so a limit bounds the work as well as the
 * result. What is left out is counted: every node's total is its self, plus its pruned, plus the
 * totals of its listed children.
 */
#pragma once

#include "profile/function_name.h"
#include "profile/measure.h"

/*
 * These bound even a tree without a limit, which can be far larger than its profile. The text is
 * that of the nodes' names and modules.
 */
#define CALL_TREE_MAX_NODES 4000000
#define CALL_TREE_MAX_TEXT MiB(256)

struct call_tree_options {
    size_t column;
    /*
     * Where to start: names joined by `;`, with `\;` and `\\`; or NULL. If the first is not at the
     * top of the tree, it stands for that function as below.
     */
    const char *path;
    enum name_match path_match;
    uint32_t function;  /* string: instead, start from all the outermost calls of this one */
    size_t limit;       /* keep this many of the largest nodes; 0 for all */
    bool invert;        /* leaves at the top, and callers below them */
    bool largest_first; /* order children by size, not by name */
    /*
     * A node that is all of its parent does not count towards the limit. Under a limit, 99.5% of
     * what its chain began with will do, unless there is room to list a sibling.
     */
    bool free_chains;
    /* Shows a call cycle once: a;b;a;b;c as a;b;c. No function's self or total changes. */
    bool fold_recursion;
};

struct call_node {
    uint32_t frame; /* of those merged here, the one with the largest value */
    uint32_t depth; /* 0 for the children of the top */
    int64_t total;
    int64_t self; /* of the stacks that end here */
    int64_t pruned;
    bool continues_chain; /* see `free_chains`; it has no listed sibling */
    bool is_recursive;    /* it stands for several rounds of a cycle */
};

struct call_tree {
    const struct profile *profile; /* borrowed */
    size_t column;
    struct measure measure;
    int64_t total;                  /* of the whole profile */
    u32_vector path;                /* the names that lead to `top` */
    struct call_node top;           /* its frame is 0 if the path is empty */
    VECTOR(struct call_node) nodes; /* below `top`, in pre-order */
    bool is_inverted;
    bool is_merged; /* the path begins with every call of a function, not at the top */
};

/* `tree` must be zeroed. A path that the profile does not have fails as name_choose does. */
MUST_USE struct error *call_tree_build(const struct profile *profile,
                                       const struct call_tree_options *options,
                                       struct call_tree *tree);
void call_tree_deinit(struct call_tree *tree);

/* Appends a name to a path, as the options take it. */
void call_path_add(struct strbuf *path, struct span name);

/* Appends the tree as the one JSON object that docs/analysis.md describes. */
void call_tree_write_json(const struct call_tree *tree, struct strbuf *out);
/* The same, as a value within other JSON. */
void call_tree_add_json(const struct call_tree *tree, struct json_writer *json);
