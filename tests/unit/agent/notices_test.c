#include "agent/notices.h"

#include "unit.h"

TEST(a_lasting_fault_and_its_end_are_said_once)
{
    struct notices notices = {0};
    assert_false(notices_clear(&notices));
    assert_true(notices_admit(&notices, "timed out after 10001 ms", 0));
    assert_true(notices_admit(&notices, "wrong key", 0));
    assert_false(notices_admit(&notices, "timed out after 9999 ms", 100 * NOTICES_QUIET_TIME));
    assert_true(notices_clear(&notices));
    assert_false(notices_clear(&notices));
}

TEST(a_fault_that_comes_and_goes_is_said_once_in_the_quiet_time)
{
    struct notices notices = {0};
    int lines = 0;
    for (int64_t now = 0; now < 3 * NOTICES_QUIET_TIME; now += SECOND) {
        lines += notices_admit(&notices, "away", now);
        lines += notices_clear(&notices);
    }
    assert_int_equal(lines, 2 * 3);
}

TEST(ever_new_causes_are_no_flood)
{
    struct notices notices = {0};
    int lines = 0;
    for (char cause[] = "a"; *cause <= 'z'; ++*cause)
        lines += notices_admit(&notices, cause, 0);
    assert_int_equal(lines, NOTICES_AT_ONCE);
    assert_true(notices_admit(&notices, "z", NOTICES_QUIET_TIME));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lasting_fault_and_its_end_are_said_once),
        cmocka_unit_test(a_fault_that_comes_and_goes_is_said_once_in_the_quiet_time),
        cmocka_unit_test(ever_new_causes_are_no_flood),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
