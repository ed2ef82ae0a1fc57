#include "profile/diff_tree.h"

/*
 * A node may stand for many stacks, so the amounts are found by leading each stack through the tree
 * of widths. Place 0 is the whole profile; the path's steps follow, and then the nodes.
 */
struct places {
    const struct comparison *comparison;
    struct map children; /* by place and name */
    VECTOR(struct diff_node) amounts;
};

#define NOWHERE UINT32_MAX

static void places_deinit(struct places *places)
{
    map_deinit(&places->children);
    vector_deinit(&places->amounts);
}

static uint64_t key_of(uint32_t place, uint32_t name)
{
    return (uint64_t)place << 32 | name;
}

static void number_places(const struct call_tree *widths, struct places *places)
{
    uint32_t count = 1;
    vector_for_each(name, &widths->path) {
        map_put(&places->children, key_of(count - 1, *name))->value = count;
        count++;
    }
    CLEANUP(vector_deinit) u32_vector parents = {0};
    vector_push(&parents, count - 1);
    vector_for_each(node, &widths->nodes) {
        parents.count = node->depth + 1;
        uint32_t name = profile_frame(widths->profile, node->frame)->name;
        map_put(&places->children, key_of(vector_last(&parents), name))->value = count;
        vector_push(&parents, count++);
    }
    vector_resize(&places->amounts, count);
}

/* Where the stack's leaf frame leads from that place. */
static uint32_t step_from(const struct places *places, uint32_t place, uint32_t stack)
{
    const struct profile *profile = &places->comparison->profile;
    uint32_t name = profile_frame(profile, profile_stack(profile, stack).frame)->name;
    const struct map_entry *child = map_find(&places->children, key_of(place, name));
    return child ? (uint32_t)child->value : NOWHERE;
}

static void sum_callees(struct places *places, bool is_merged)
{
    const struct comparison *comparison = places->comparison;
    const struct profile *profile = &comparison->profile;
    CLEANUP(freep) uint32_t *reached = xcalloc(profile->stacks.count + 1, sizeof(*reached));
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        uint32_t from = reached[profile_stack(profile, id).parent];
        uint32_t place = step_from(places, from, id);
        /* A merged path may begin at any depth. */
        reached[id] = place == NOWHERE && is_merged && !from ? 0 : place;
        if (place == NOWHERE)
            continue;
        pair_add(&places->amounts.items[place].total, comparison->total[id]);
        pair_add(&places->amounts.items[place].self, comparison->self[id]);
    }
}

static void sum_callers(struct places *places, bool is_merged)
{
    const struct comparison *comparison = places->comparison;
    const struct profile *profile = &comparison->profile;
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        struct pair amount = is_merged ? comparison->total[id] : comparison->self[id];
        if (is_merged ? !comparison->is_outermost[id]
                      : amount.of[SIDE_BASE] + amount.of[SIDE_NEW] <= 0)
            continue;
        uint32_t place = 0;
        for (uint32_t stack = id; stack && (place = step_from(places, place, stack)) != NOWHERE;) {
            pair_add(&places->amounts.items[place].total, amount);
            stack = profile_stack(profile, stack).parent;
            if (!stack)
                pair_add(&places->amounts.items[place].self, amount);
        }
    }
}

struct error *diff_tree_build(const struct comparison *comparison,
                              const struct call_tree_options *options, struct diff_tree *tree)
{
    struct call_tree_options plain = {
        .path = options->path, .limit = options->limit, .invert = options->invert};
    struct call_tree *widths = &tree->widths;
    tree->comparison = comparison;
    TRY(call_tree_build(&comparison->profile, &plain, widths));

    CLEANUP(places_deinit) struct places places = {comparison};
    number_places(widths, &places);
    places.amounts.items[0].total = comparison->total[0];
    if (widths->is_inverted)
        sum_callers(&places, widths->is_merged);
    else
        sum_callees(&places, widths->is_merged);
    const struct diff_node *top = &places.amounts.items[widths->path.count];
    tree->top = *top;
    vector_append(&tree->nodes, top + 1, widths->nodes.count);
    return NULL;
}

void diff_tree_deinit(struct diff_tree *tree)
{
    call_tree_deinit(&tree->widths);
    vector_deinit(&tree->nodes);
}

static void write_pair(const struct comparison *comparison, struct pair pair,
                       struct json_writer *json)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        int64_t value = comparison_value(comparison, pair.of[side]);
        json_add_raw(json, span_of(measure_format_exact(&comparison->measure, value).text));
    }
}

static void write_node(const struct comparison *comparison, const struct diff_node *node,
                       struct json_writer *json)
{
    json_begin_array(json);
    write_pair(comparison, node->total, json);
    write_pair(comparison, node->self, json);
    json_add_bool(json, noise_explains(&comparison->noise, node->total));
    json_end_array(json);
}

void diff_tree_write_json(const struct diff_tree *tree, struct strbuf *out)
{
    const struct comparison *comparison = tree->comparison;
    struct json_writer json = {out};
    json_begin_object(&json);
    comparison_add_json_header(comparison, &json);
    write_node(comparison, &tree->top, json_key(&json, "root"));
    json_begin_array(json_key(&json, "changes"));
    vector_for_each(node, &tree->nodes)
        write_node(comparison, node, &json);
    json_end_array(&json);
    json_key(&json, "widths");
    call_tree_write_json(&tree->widths, out);
    json_end_object(&json);
}
