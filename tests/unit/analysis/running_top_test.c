#include "analysis/running_top.h"

#include "../profile/profiles.h"
#include "../unit.h"
#include "profile/merge.h"

static void add_profile(struct running_top *running, const struct profile *profile,
                        enum top_grouping by)
{
    CLEANUP(top_deinit) struct top top = {0};
    top_build(profile, 0, by, &top);
    running_top_add(running, &top);
}

static void add_stack(struct running_top *running, const char *names, int64_t value)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    add_named_stack(&profile, names, value);
    add_profile(running, &profile, TOP_BY_FUNCTION);
}

TEST(the_sum_is_the_top_of_the_merged_profiles)
{
    for (enum top_grouping by = 0; by < TOP_GROUPING_COUNT; by++) {
        CLEANUP(running_top_deinit) struct running_top running = {0};
        CLEANUP(profile_deinit) struct profile merged = {0};
        for (uint64_t seed = 0; seed < 20; seed++) {
            CLEANUP(profile_deinit) struct profile profile = {0};
            fill_at_random(&profile, seed);
            add_profile(&running, &profile, by);
            assert_ok(profile_merge(&merged, &profile));
        }
        CLEANUP(top_deinit) struct top sum = {0};
        CLEANUP(top_deinit) struct top expected = {0};
        running_top_sum(&running, &sum);
        top_build(&merged, 0, by, &expected);
        assert_int_equal(sum.total, expected.total);
        assert_int_equal(sum.no_stack, expected.no_stack);
        assert_int_equal(sum.rows.count, expected.rows.count);
        for (size_t i = 0; i < sum.rows.count; i++) {
            assert_true(span_equal(sum.rows.items[i].name, expected.rows.items[i].name));
            assert_int_equal(sum.rows.items[i].self, expected.rows.items[i].self);
            assert_int_equal(sum.rows.items[i].total, expected.rows.items[i].total);
        }
    }
}

TEST(each_column_has_its_own_order)
{
    CLEANUP(running_top_deinit) struct running_top running = {0};
    add_stack(&running, "main;early", 10);
    add_stack(&running, "caller;late", 1);
    static const char *const first[] = {"late", "late", "early", "early"};
    static const char *const second[] = {"early", "caller", "late", "main"};
    for (enum running_column by = 0; by < RUNNING_COLUMN_COUNT; by++) {
        CLEANUP(vector_deinit) running_row_vector rows = running_top_sorted(&running, by);
        assert_string_equal(rows.items[0].name.data, first[by]);
        assert_string_equal(rows.items[1].name.data, second[by]);
    }
}

TEST(ever_new_names_take_bounded_room_and_are_accounted_for)
{
    enum {
        ROUNDS = 100,
        NAMES = 1000,
    };
    CLEANUP(running_top_deinit) struct running_top running = {0};
    for (int round = 0; round < ROUNDS; round++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        add_named_stack(&profile, "main;hot", 50);
        for (int i = 0; i < NAMES; i++) {
            CLEANUP(freep) char *names = xasprintf("main;once_%d_%d", round, i);
            add_named_stack(&profile, names, 1);
        }
        add_profile(&running, &profile, TOP_BY_FUNCTION);
        assert_true(running.rows.count <= RUNNING_TOP_MAX_ROWS + NAMES);
        assert_true(interner_count(&running.frames.strings) <= RUNNING_TOP_MAX_ROWS + NAMES + 8);
    }
    CLEANUP(top_deinit) struct top sum = {0};
    running_top_sum(&running, &sum);
    assert_string_equal(sum.rows.items[0].name.data, "hot");
    assert_int_equal(sum.rows.items[0].self, 50 * ROUNDS);
    int64_t listed = 0;
    vector_for_each(row, &sum.rows)
        listed += row->self;
    assert_true(running.forgotten > 0);
    assert_int_equal(listed + running.forgotten, (50 + NAMES) * ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sum_is_the_top_of_the_merged_profiles),
        cmocka_unit_test(each_column_has_its_own_order),
        cmocka_unit_test(ever_new_names_take_bounded_room_and_are_accounted_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
