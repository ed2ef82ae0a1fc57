#include "analysis/analysis.h"

#include <jansson.h>

#include "../profile/profiles.h"
#include "../unit.h"
#include "analysis/top.h"
#include "profile/call_tree.h"

static bool stack_has(const struct profile *profile, uint32_t stack, struct span name)
{
    for (; stack; stack = profile_stack(profile, stack).parent) {
        const struct frame *frame = profile_frame(profile, profile_stack(profile, stack).frame);
        if (span_equal(profile_string(profile, frame->name), name))
            return true;
    }
    return false;
}

TEST(totals_equal_a_plain_count_of_the_samples)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        fill_at_random(&profile, seed);
        CLEANUP(top_deinit) struct top top = {0};
        top_build(&profile, 1, TOP_BY_FUNCTION, &top);
        vector_for_each(row, &top.rows) {
            int64_t total = 0;
            for (size_t i = 0; i < profile.samples.count; i++) {
                if (stack_has(&profile, profile.samples.items[i].stack, row->name))
                    total += profile_values(&profile, i)[1];
            }
            assert_int_equal(row->total, total);
        }
    }
}

TEST(self_values_add_up_under_every_grouping)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        fill_at_random(&profile, seed);
        CLEANUP(top_deinit) struct top top = {0};
        top_build(&profile, 0, (enum top_grouping)(seed % 4), &top);
        int64_t sum = top.no_stack;
        vector_for_each(row, &top.rows) {
            sum += row->self;
            assert_in_range(row->total, row->self, top.total);
        }
        assert_int_equal(sum, profile_total(&profile, 0));
    }
}

TEST(trees_around_a_function_have_its_total_whether_folded_or_not)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        fill_at_random(&profile, seed);
        CLEANUP(top_deinit) struct top top = {0};
        top_build(&profile, 0, TOP_BY_FUNCTION, &top);
        vector_for_each(row, &top.rows) {
            struct call_tree_options options = {
                .function = profile_frame(&profile, row->frame)->name,
                .invert = seed % 2,
                .fold_recursion = seed % 4 > 1,
            };
            CLEANUP(call_tree_deinit) struct call_tree tree = {0};
            assert_ok(call_tree_build(&profile, &options, &tree));
            int64_t sum = tree.top.self;
            int64_t self = tree.top.self;
            vector_for_each(node, &tree.nodes) {
                sum += node->self;
                if (profile_frame(&profile, node->frame)->name == options.function)
                    self += node->self;
            }
            assert_int_equal(tree.top.total, row->total);
            assert_int_equal(sum, row->total);
            assert_true(options.invert || self == row->self);
        }
    }
}

TEST(answers_are_json_or_harmless_text_whatever_the_profile)
{
    const struct analysis *analyses[] = {&top_analysis, &tree_analysis, &sandwich_analysis,
                                         &lines_analysis, &info_analysis};
    for (uint64_t seed = 0; seed < 200; seed++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        fill_at_random(&profile, seed);
        add_named_stack(&profile, "huge", seed % 3 ? INT64_MAX : INT64_MIN);
        struct analysis_request request = {.filter.hide = seed % 7 ? NULL : "a",
                                           .function = "huge"};
        CLEANUP(strbuf_deinit) struct strbuf out = {0};
        assert_ok(analysis_run(analyses[seed % ARRAY_SIZE(analyses)], &request, &profile, &out));
        json_t *answer = json_loadb(out.data, out.length, JSON_REJECT_DUPLICATES, NULL);
        assert_int_equal(json_integer_value(json_object_get(answer, "total")),
                         profile_total(&profile, 0));
        json_decref(answer);
        request.rendering = RENDER_TEXT;
        assert_ok(analysis_run(analyses[seed % ARRAY_SIZE(analyses)], &request, &profile, &out));
        assert_null(strpbrk(out.data, "\x1b\xff"));
    }
}

TEST(an_empty_profile_has_an_empty_answer)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    profile_add_type(&profile, span_of("cpu"), span_of("nanoseconds"));
    CLEANUP(strbuf_deinit) struct strbuf out = {0};
    assert_ok(analysis_run(&tree_analysis, &(struct analysis_request){0}, &profile, &out));
    assert_string_equal(strbuf_text(&out),
                        "{\"type\":\"cpu\",\"unit\":\"nanoseconds\",\"total\":0,\"path\":[],"
                        "\"value\":0,\"self\":0,\"pruned\":0,\"nodes\":[]}\n");
}

TEST(requests_are_filled_from_names_and_values)
{
    const struct analysis *tree = analysis_find("tree");
    assert_ptr_equal(tree, &tree_analysis);
    assert_null(analysis_find("trees"));
    struct analysis_request request = {0};
    assert_ok(analysis_request_set(tree, "invert", NULL, &request));
    assert_ok(analysis_request_set(tree, "focus", "main", &request));
    assert_true(request.invert);
    assert_string_equal(request.filter.focus, "main");
    assert_ok(analysis_check(tree, &request));
    assert_fails(analysis_request_set(tree, "by", "file", &request), ERROR_USAGE,
                 "it takes invert, path, limit, recursion, type");
    assert_fails(analysis_request_set(tree, "invert", "2", &request), ERROR_USAGE, "invert: ");
    assert_ok(analysis_request_set(tree, "limit", "-1", &request));
    assert_fails(analysis_check(tree, &request), ERROR_USAGE, "limit: \"-1\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(totals_equal_a_plain_count_of_the_samples),
        cmocka_unit_test(self_values_add_up_under_every_grouping),
        cmocka_unit_test(trees_around_a_function_have_its_total_whether_folded_or_not),
        cmocka_unit_test(answers_are_json_or_harmless_text_whatever_the_profile),
        cmocka_unit_test(an_empty_profile_has_an_empty_answer),
        cmocka_unit_test(requests_are_filled_from_names_and_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
