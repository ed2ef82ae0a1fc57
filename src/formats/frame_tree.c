#include "formats/frame_tree.h"

void frame_tree_deinit(struct frame_tree *tree)
{
    vector_deinit(&tree->nodes);
    vector_deinit(&tree->links);
    map_deinit(&tree->node_of_id);
}

uint32_t frame_tree_add(struct frame_tree *tree, struct json_reader *json, uint32_t parent)
{
    vector_push(&tree->nodes, (struct frame_node){json_position(json), .parent = parent});
    return (uint32_t)tree->nodes.count;
}

void frame_tree_set_id(struct frame_tree *tree, struct json_reader *json, uint32_t node,
                       uint64_t id)
{
    struct map_entry *entry = map_put(&tree->node_of_id, id);
    if (entry->value)
        json_fail(json, "two nodes have the same id");
    entry->value = node;
}

void frame_tree_link_parent(struct frame_tree *tree, uint32_t node, uint64_t parent_id)
{
    vector_push(&tree->links, (struct frame_link){parent_id, node, .is_to_parent = true});
}

void frame_tree_link_child(struct frame_tree *tree, uint32_t node, uint64_t child_id)
{
    vector_push(&tree->links, (struct frame_link){child_id, node, .is_to_parent = false});
}

uint32_t frame_tree_find(const struct frame_tree *tree, uint64_t id)
{
    const struct map_entry *entry = map_find(&tree->node_of_id, id);
    return entry ? (uint32_t)entry->value : 0;
}

static struct error *fail_at(const struct frame_node *node, struct json_reader *json,
                             const char *cause)
{
    json_seek(json, node->position);
    json_fail(json, "%s", cause);
    return json_check(json);
}

static struct error *follow_links(struct frame_tree *tree, struct json_reader *json)
{
    vector_for_each(link, &tree->links) {
        uint32_t other = frame_tree_find(tree, link->id);
        if (!other) {
            frame_tree_node(tree, link->node)->is_orphan |= link->is_to_parent;
            continue;
        }
        uint32_t parent = link->is_to_parent ? other : link->node;
        struct frame_node *child = frame_tree_node(tree, link->is_to_parent ? link->node : other);
        if (child->parent && child->parent != parent)
            return fail_at(child, json, "this node has two parents");
        child->parent = parent;
    }
    return NULL;
}

static uint32_t marker_stack(struct profile *profile, const char *name)
{
    return profile_add_stack(profile, 0, profile_add_marker(profile, name));
}

/* Its parent is resolved. */
static struct error *resolve_node(const struct frame_tree *tree, struct reader *reader,
                                  struct frame_node *node, struct frame_losses *losses)
{
    if (node->parent) {
        node->stack = frame_tree_node(tree, node->parent)->stack;
        node->depth = frame_tree_node(tree, node->parent)->depth;
    } else if (node->is_orphan) {
        node->stack = marker_stack(reader->profile, MARKER_TRUNCATED);
        node->depth = 1;
        losses->orphans++;
    }
    if (node->frame) {
        TRY(reader_check_stack(reader, ++node->depth));
        node->stack = profile_add_stack(reader->profile, node->stack, node->frame);
    }
    node->is_resolved = true;
    return NULL;
}

struct error *frame_tree_resolve(struct frame_tree *tree, struct reader *reader,
                                 struct json_reader *json, struct frame_losses *losses)
{
    TRY(follow_links(tree, json));
    CLEANUP(vector_deinit) u32_vector path = {0};
    for (uint32_t first = 1; first <= tree->nodes.count; first++) {
        for (uint32_t at = first; at && !frame_tree_node(tree, at)->is_resolved;) {
            struct frame_node *node = frame_tree_node(tree, at);
            if (node->is_visited)
                return fail_at(node, json, "this node is its own ancestor");
            node->is_visited = true;
            vector_push(&path, at);
            at = node->parent;
        }
        for (; path.count; path.count--)
            TRY(resolve_node(tree, reader, frame_tree_node(tree, vector_last(&path)), losses));
    }
    return NULL;
}

uint32_t frame_tree_stack(const struct frame_tree *tree, struct profile *profile, uint32_t node,
                          struct frame_losses *losses)
{
    if (node)
        return frame_tree_node(tree, node)->stack;
    losses->unknown_samples++;
    return marker_stack(profile, MARKER_UNKNOWN);
}

void frame_losses_report(const struct frame_losses *losses, struct reader *reader)
{
    if (losses->orphans)
        reader_note(reader, "frames whose caller is not in the file, put under %s: %zu",
                    MARKER_TRUNCATED, losses->orphans);
    if (losses->unknown_samples)
        reader_note(reader, "samples whose stack is not in the file, counted as %s: %zu",
                    MARKER_UNKNOWN, losses->unknown_samples);
}
