/*
 * A call tree as V8's profiles and a trace's `stackFrames` spell it: nodes in any order that name
 * their parent or their children by id. `{0}` is an empty one. Nodes are numbered from 1.
 */
#pragma once

#include "base/json_reader.h"
#include "formats/reader.h"

struct frame_node {
    size_t position; /* in the text, for messages */
    uint32_t frame;  /* 0 for a root that stands for no code */
    uint32_t parent; /* a node, or 0 */

    /* Set by frame_tree_resolve. */
    uint32_t stack;
    uint32_t depth;
    bool is_orphan; /* its parent is not in the file */
    bool is_visited, is_resolved;
};

struct frame_link {
    uint64_t id;
    uint32_t node;
    bool is_to_parent;
};

struct frame_tree {
    VECTOR(struct frame_node) nodes;
    VECTOR(struct frame_link) links;
    struct map node_of_id;
};

void frame_tree_deinit(struct frame_tree *tree);

/* Adds a node for the value that `json` is at. */
uint32_t frame_tree_add(struct frame_tree *tree, struct json_reader *json, uint32_t parent);
/* An id that is taken is a fault in `json`. */
void frame_tree_set_id(struct frame_tree *tree, struct json_reader *json, uint32_t node,
                       uint64_t id);
void frame_tree_link_parent(struct frame_tree *tree, uint32_t node, uint64_t parent_id);
void frame_tree_link_child(struct frame_tree *tree, uint32_t node, uint64_t child_id);

/* Valid until a node is added. */
static inline struct frame_node *frame_tree_node(const struct frame_tree *tree, uint32_t node)
{
    return &tree->nodes.items[node - 1];
}

/* 0 if no node has that id. */
uint32_t frame_tree_find(const struct frame_tree *tree, uint64_t id);

/* Faults that cost a stack its frames, but leave the file readable. */
struct frame_losses {
    size_t orphans;         /* nodes that were put under MARKER_TRUNCATED */
    size_t unknown_samples; /* that were given to MARKER_UNKNOWN */
};

/* Gives each node its stack. A cycle or a second parent is an error. It moves `json`. */
MUST_USE struct error *frame_tree_resolve(struct frame_tree *tree, struct reader *reader,
                                          struct json_reader *json, struct frame_losses *losses);
/* The stack of a sample of `node`, which is 0 if it is missing. */
uint32_t frame_tree_stack(const struct frame_tree *tree, struct profile *profile, uint32_t node,
                          struct frame_losses *losses);
void frame_losses_report(const struct frame_losses *losses, struct reader *reader);
