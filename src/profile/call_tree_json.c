#include "profile/call_tree.h"
#include "profile/waiting.h"

static void write_node(const struct call_tree *tree, const struct call_node *node,
                       struct json_writer *json)
{
    const struct frame *frame = profile_frame(tree->profile, node->frame);
    json_begin_object(json);
    json_add_string(json_key(json, "name"), profile_string(tree->profile, frame->name));
    json_add_int(json_key(json, "depth"), node->depth);
    measure_add_json(&tree->measure, "total", node->total, json);
    measure_add_json(&tree->measure, "self", node->self, json);
    measure_add_json(&tree->measure, "pruned", node->pruned, json);
    json_add_text(json_key(json, "kind"), frame_kind_name(frame->kind));
    json_add_string(json_key(json, "module"), profile_string(tree->profile, frame->module));
    json_add_bool(json_key(json, "inlined"), frame->inlined);
    if (node->is_recursive)
        json_add_bool(json_key(json, "recursive"), true);
    json_end_object(json);
}

void call_tree_add_json(const struct call_tree *tree, struct json_writer *json)
{
    json_begin_object(json);
    measure_add_json_header(&tree->measure, tree->total, json);
    json_begin_array(json_key(json, "path"));
    vector_for_each(name, &tree->path)
        json_add_string(json, profile_string(tree->profile, *name));
    json_end_array(json);
    if (tree->is_merged)
        json_add_bool(json_key(json, "merged"), true);
    measure_add_json(&tree->measure, "value", tree->top.total, json);
    measure_add_json(&tree->measure, "self", tree->top.self, json);
    measure_add_json(&tree->measure, "pruned", tree->top.pruned, json);
    struct pauses pauses = pauses_of(tree->profile, tree->column);
    pauses_add_json(&pauses, &tree->measure, json);
    json_begin_array(json_key(json, "nodes"));
    vector_for_each(node, &tree->nodes)
        write_node(tree, node, json);
    json_end_array(json);
    json_end_object(json);
}

void call_tree_write_json(const struct call_tree *tree, struct strbuf *out)
{
    call_tree_add_json(tree, &(struct json_writer){out});
}
