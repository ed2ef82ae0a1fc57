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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recording_hurries_for_any_new_code),
        cmocka_unit_test(a_thrifty_one_only_while_a_runtime_starts),
        cmocka_unit_test(or_for_as_long_as_names_are_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
