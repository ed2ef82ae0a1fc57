#include "profile/call_tree.h"

#include <inttypes.h>

#include "../unit.h"
#include "profiles.h"

static void add_example(struct profile *profile)
{
    add_named_stack(profile, "main;work;hash", 6);
    add_named_stack(profile, "main;work", 2);
    add_named_stack(profile, "main;load;hash", 1);
    add_named_stack(profile, "idle", 3);
    add_named_stack(profile, "", 4);
}

/* `expected` has "DEPTH NAME TOTAL/SELF/PRUNED" for each node. */
static void assert_tree(struct call_tree_options options, const char *expected)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    add_example(&profile);
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    assert_ok(call_tree_build(&profile, &options, &tree));
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    strbuf_printf(&text, "%" PRId64 "/%" PRId64 "/%" PRId64, tree.top.total, tree.top.self,
                  tree.top.pruned);
    vector_for_each(node, &tree.nodes) {
        strbuf_printf(&text, ", %u %s %" PRId64 "/%" PRId64 "/%" PRId64, node->depth,
                      profile_text(&profile, profile_frame(&profile, node->frame)->name),
                      node->total, node->self, node->pruned);
    }
    assert_string_equal(strbuf_text(&text), expected);
}

TEST(shapes)
{
    assert_tree((struct call_tree_options){0}, "16/4/0, 0 idle 3/3/0, 0 main 9/0/0, 1 load 1/0/0, "
                                               "2 hash 1/1/0, 1 work 8/2/0, 2 hash 6/6/0");
    assert_tree((struct call_tree_options){.limit = 2}, "16/4/3, 0 main 9/0/1, 1 work 8/2/6");
    assert_tree((struct call_tree_options){.path = "main;work"}, "8/2/0, 0 hash 6/6/0");
    assert_tree((struct call_tree_options){.path = "hash", .invert = true, .largest_first = true},
                "7/0/0, 0 work 6/0/0, 1 main 6/6/0, 0 load 1/0/0, 1 main 1/1/0");
    assert_tree(
        (struct call_tree_options){.path = "hash", .invert = true, .limit = 1, .free_chains = true},
        "7/0/1, 0 work 6/0/0, 1 main 6/6/0");
}

TEST(a_path_has_escapes_and_must_exist)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    add_example(&profile);
    struct frame frame = {.name = profile_add_text(&profile, "L;\\\xff")};
    uint32_t stack = profile_add_stack(&profile, 1, profile_add_frame(&profile, frame));
    *profile_add_sample(&profile, (struct sample){stack}) = 5;
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    assert_ok(call_tree_build(&profile, &(struct call_tree_options){.path = "main;L\\;\\\\\ufffd"},
                              &tree));
    assert_int_equal(tree.top.total, 5);
    call_tree_deinit(&tree);
    assert_fails(call_tree_build(&profile, &(struct call_tree_options){.path = "main;hash"}, &tree),
                 ERROR_NOT_FOUND,
                 "after \"main\" on that path: no function is called \"hash\"; there are");
}

static int64_t sum_of_children(const struct call_tree *tree, size_t first, uint32_t depth)
{
    int64_t sum = 0;
    for (size_t i = first; i < tree->nodes.count && tree->nodes.items[i].depth >= depth; i++)
        sum += tree->nodes.items[i].depth == depth ? tree->nodes.items[i].total : 0;
    return sum;
}

TEST(every_node_adds_up_at_any_limit)
{
    for (uint64_t seed = 0; seed < 400; seed++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        fill_at_random(&profile, seed);
        struct call_tree_options options = {seed % 2, .limit = seed % 23, .invert = seed % 4 > 1};
        CLEANUP(call_tree_deinit) struct call_tree tree = {0};
        assert_ok(call_tree_build(&profile, &options, &tree));
        assert_true(!options.limit || tree.nodes.count <= options.limit);
        assert_int_equal(profile_total(&profile, options.column),
                         tree.top.self + tree.top.pruned + sum_of_children(&tree, 0, 0));
        for (size_t i = 0; i < tree.nodes.count; i++) {
            struct call_node node = tree.nodes.items[i];
            assert_int_equal(node.total, node.self + node.pruned +
                                             sum_of_children(&tree, i + 1, node.depth + 1));
            assert_true(options.limit || !node.pruned);
        }
    }
}

TEST(huge_names_end_a_tree_early_and_the_rest_is_counted)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    CLEANUP(freep) char *name = xasprintf("%*s", (int)MiB(1), "");
    add_named_stack(&profile, name, 0);
    uint32_t stack = 0;
    for (int i = 0; i < 1000; i++)
        stack = profile_add_stack(&profile, stack, 1);
    *profile_add_sample(&profile, (struct sample){stack}) = 7;
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    assert_ok(call_tree_build(&profile, &(struct call_tree_options){0}, &tree));
    assert_int_equal(tree.nodes.count, CALL_TREE_MAX_TEXT / MiB(1));
    assert_int_equal(vector_last(&tree.nodes).pruned, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes),
        cmocka_unit_test(a_path_has_escapes_and_must_exist),
        cmocka_unit_test(every_node_adds_up_at_any_limit),
        cmocka_unit_test(huge_names_end_a_tree_early_and_the_rest_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
