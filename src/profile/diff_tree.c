#include "profile/diff_tree.h"

static uint64_t key_of(struct stack stack)
{
    return (uint64_t)stack.parent << 32 | stack.frame;
}

struct error *diff_tree_build(const struct comparison *comparison, struct diff_tree *tree)
{
    const struct profile *profile = &comparison->profile;
    tree->comparison = comparison;
    TRY(call_tree_build(profile, &(struct call_tree_options){0}, &tree->widths));

    /* The comparison is merged by name already, so each node is one of its stacks. */
    CLEANUP(map_deinit) struct map stacks = {0};
    for (uint32_t id = 1; id <= profile->stacks.count; id++)
        map_put(&stacks, key_of(profile_stack(profile, id)))->value = id;
    CLEANUP(vector_deinit) u32_vector callers = {0};
    vector_push(&callers, 0);
    vector_for_each(node, &tree->widths.nodes) {
        callers.count = node->depth + 1;
        struct stack stack = {vector_last(&callers), node->frame};
        uint32_t id = (uint32_t)map_put(&stacks, key_of(stack))->value;
        vector_push(&callers, id);
        vector_push(&tree->stacks, id);
    }
    return NULL;
}

void diff_tree_deinit(struct diff_tree *tree)
{
    call_tree_deinit(&tree->widths);
    vector_deinit(&tree->stacks);
}

static void write_pair(const struct comparison *comparison, struct pair pair,
                       struct json_writer *json)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        int64_t value = comparison_value(comparison, pair.of[side]);
        json_add_raw(json, span_of(measure_format_exact(&comparison->measure, value).text));
    }
}

void diff_tree_write_json(const struct diff_tree *tree, struct strbuf *out)
{
    const struct comparison *comparison = tree->comparison;
    struct json_writer json = {out};
    json_begin_object(&json);
    comparison_add_json_header(comparison, &json);
    json_begin_array(json_key(&json, "changes"));
    vector_for_each(stack, &tree->stacks) {
        json_begin_array(&json);
        write_pair(comparison, comparison->total[*stack], &json);
        write_pair(comparison, comparison->self[*stack], &json);
        json_add_bool(&json, noise_explains(&comparison->noise, comparison->total[*stack]));
        json_end_array(&json);
    }
    json_end_array(&json);
    json_key(&json, "widths");
    call_tree_write_json(&tree->widths, out);
    json_end_object(&json);
}
