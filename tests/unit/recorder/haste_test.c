#include "recorder/haste.h"

#include "../unit.h"

#define NOW (1000 * SECOND)

static int64_t milliseconds(struct haste *haste, struct haste_signs signs, int64_t now)
{
    return haste_choose_wait(haste, signs, now) / MILLISECOND;
}

TEST(a_recording_hurries_for_any_new_code)
{
    struct haste haste = {0};
    assert_int_equal(milliseconds(&haste, (struct haste_signs){0}, NOW), 100);
    assert_int_equal(milliseconds(&haste, (struct haste_signs){.learnt_at = NOW}, NOW), 20);
    assert_int_equal(milliseconds(&haste, (struct haste_signs){.late_at = NOW}, NOW), 2);
    assert_int_equal(milliseconds(&haste, (struct haste_signs){NOW, NOW}, NOW + 5 * SECOND), 100);
}

TEST(a_thrifty_one_only_while_a_runtime_starts)
{
    struct haste haste = {true};
    assert_int_equal(milliseconds(&haste, (struct haste_signs){0, NOW, NOW - SECOND}, NOW), 20);
    assert_int_equal(milliseconds(&haste, (struct haste_signs){0, 0, NOW - SECOND}, NOW), 100);
    assert_int_equal(milliseconds(&haste, (struct haste_signs){0, NOW, SECOND}, NOW), 500);
}

TEST(or_for_as_long_as_names_are_lost)
{
    struct haste haste = {true};
    const int64_t waits[] = {125, 31, 20, 20};
    struct haste_signs signs = {NOW};
    for (size_t i = 0; i < ARRAY_SIZE(waits); i++) {
        signs.late_at += 100 * MILLISECOND;
        assert_int_equal(milliseconds(&haste, signs, signs.late_at), waits[i]);
    }
    assert_int_equal(milliseconds(&haste, signs, signs.late_at + 2 * SECOND), 80);
    assert_int_equal(milliseconds(&haste, signs, signs.late_at + 3600 * SECOND), 500);
}

static int count_settlings(struct haste haste, int64_t begun, int64_t length)
{
    int count = 0;
    for (int64_t now = NOW; now < NOW + length; now += 10 * MILLISECOND)
        count += haste_should_settle(&haste, begun, now);
    return count;
}

TEST(waits_are_settled_ever_more_seldom_as_a_runtime_ages)
{
    assert_int_equal(count_settlings((struct haste){0}, NOW, 410 * MILLISECOND), 10);
    assert_in_range(count_settlings((struct haste){0}, NOW, 3600 * SECOND), 130, 160);
    assert_int_equal(count_settlings((struct haste){0}, 0, SECOND), 0);
    assert_int_equal(count_settlings((struct haste){true}, NOW, SECOND), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recording_hurries_for_any_new_code),
        cmocka_unit_test(a_thrifty_one_only_while_a_runtime_starts),
        cmocka_unit_test(or_for_as_long_as_names_are_lost),
        cmocka_unit_test(waits_are_settled_ever_more_seldom_as_a_runtime_ages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
