#include "profile/merge.h"

#include "../unit.h"
#include "profile/measure.h"
#include "profiles.h"

TEST(merging_is_order_free_and_keeps_totals)
{
    for (uint64_t seed = 0; seed < 300; seed += 3) {
        struct profile parts[3] = {0};
        CLEANUP(profile_deinit) struct profile forwards = {0};
        CLEANUP(profile_deinit) struct profile backwards = {0};
        int64_t total = 0;
        for (size_t i = 0; i < 3; i++) {
            fill_at_random(&parts[i], seed + i);
            total += profile_total(&parts[i], 1);
            assert_ok(profile_merge(&forwards, &parts[i]));
            if (!i)
                assert_same_profile(&forwards, &parts[0]);
        }
        for (size_t i = 3; i--;) {
            assert_ok(profile_merge(&backwards, &parts[i]));
            profile_deinit(&parts[i]);
        }
        assert_same_profile(&forwards, &backwards);
        assert_int_equal(profile_total(&forwards, 1), total);
    }
}

TEST(columns_match_by_name_and_unit)
{
    CLEANUP(profile_deinit) struct profile from = {0};
    CLEANUP(profile_deinit) struct profile swapped = {0};
    CLEANUP(profile_deinit) struct profile unlike = {0};
    fill_at_random(&from, 1);
    profile_add_type(&swapped, span_of("cpu"), span_of("nanoseconds"));
    profile_add_type(&swapped, span_of("samples"), span_of("count"));
    assert_ok(profile_merge(&swapped, &from));
    assert_same_profile(&swapped, &from);

    profile_add_type(&unlike, span_of("samples"), span_of("count"));
    assert_fails(profile_merge(&unlike, &from), ERROR_INPUT,
                 "samples/count, cpu/nanoseconds with one of samples/count:");
    profile_add_type(&unlike, span_of("cpu"), span_of("seconds"));
    assert_fails(profile_merge(&unlike, &from), ERROR_INPUT, "cpu/seconds");
    assert_int_equal(unlike.samples.count + unlike.comments.count, 0);
}

TEST(fractions_merge_with_whole_numbers_either_way)
{
    struct profile parts[2] = {0};
    add_named_stack(&parts[0], "a", 2);
    profile_add_type(&parts[1], span_of("samples"), span_of("count" MILLIONTHS_SUFFIX));
    add_named_stack(&parts[1], "a", MILLION / 4);
    for (size_t first = 0; first < 2; first++) {
        CLEANUP(profile_deinit) struct profile sum = {0};
        assert_ok(profile_merge(&sum, &parts[first]));
        assert_ok(profile_merge(&sum, &parts[!first]));
        struct measure measure = measure_of(&sum, 0);
        assert_true(span_is(measure.unit, "count"));
        assert_string_equal(measure_format(&measure, profile_total(&sum, 0)).text, "2.25");
        assert_string_equal(measure_format_exact(&measure, -10 * (int64_t)MILLION).text, "-10");
    }
    profile_deinit(&parts[0]);
    profile_deinit(&parts[1]);
}

TEST(a_new_type_widens_the_rows_and_sums_do_not_wrap)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    add_named_stack(&profile, "a", 5);
    add_named_stack(&profile, "b", INT64_MAX);
    assert_int_equal(profile_add_type(&profile, span_of("cpu"), span_of("ns")), 1);
    assert_int_equal(profile_values(&profile, 1)[0], INT64_MAX);
    assert_int_equal(profile_total(&profile, 0), INT64_MAX);
    assert_int_equal(profile_total(&profile, 1), 0);
    size_t column;
    assert_ok(profile_find_type(&profile, NULL, &column));
    assert_int_equal(column, 1);
    assert_fails(profile_find_type(&profile, "wall", &column), ERROR_NOT_FOUND, "has samples, cpu");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merging_is_order_free_and_keeps_totals),
        cmocka_unit_test(columns_match_by_name_and_unit),
        cmocka_unit_test(fractions_merge_with_whole_numbers_either_way),
        cmocka_unit_test(a_new_type_widens_the_rows_and_sums_do_not_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
