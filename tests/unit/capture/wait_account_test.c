#include "capture/ptrace/wait_account.h"

#include "../unit.h"

#define PERIOD MILLISECOND

TEST(what_was_neither_run_nor_queued_was_blocked)
{
    struct wait_account account = {.unwoken = 1};
    /* It was woken, preempted twice, and sleeps again. */
    struct wait_entry entry = wait_account_book(
        &account, 20 * PERIOD, (struct task_times){5 * PERIOD, 6 * PERIOD, 3}, 1, true);
    assert_int_equal(account.blocked, 9 * PERIOD);
    assert_int_equal(entry.first_wake, 2 * PERIOD);
    assert_int_equal(account.woken, 2 * PERIOD);
    assert_int_equal(account.preempted, 4 * PERIOD);
}

TEST(a_turn_in_the_run_queue_that_spans_a_look_is_still_a_wake)
{
    struct wait_account account = {0};
    wait_account_book(&account, 4 * PERIOD, (struct task_times){PERIOD, 0, 1}, 1, true);
    wait_account_book(&account, 6 * PERIOD, (struct task_times){PERIOD, 0, 1}, 1, false);
    wait_account_book(&account, 9 * PERIOD, (struct task_times){2 * PERIOD, 3 * PERIOD, 2}, 2,
                      true);
    assert_int_equal(account.woken, 3 * PERIOD);
    assert_int_equal(account.blocked, 4 * PERIOD);
}

TEST(a_wait_stands_for_the_time_since_the_last_look_within_the_books)
{
    assert_int_equal(wait_account_claim(&(struct wait_account){PERIOD / 10}, PERIOD, PERIOD),
                     PERIOD);
    assert_int_equal(wait_account_claim(&(struct wait_account){20 * PERIOD}, PERIOD, PERIOD),
                     2 * PERIOD);
    assert_int_equal(
        wait_account_claim(&(struct wait_account){-ACCOUNT_SLACK * PERIOD}, PERIOD, PERIOD), 0);
}

TEST(whole_periods_are_taken_without_bias)
{
    int64_t taken = 0;
    for (int64_t phase = 0; phase < PERIOD; phase += PERIOD / 100)
        taken += wait_account_take(&(int64_t){PERIOD * 13 / 10}, PERIOD, phase);
    assert_int_equal(taken, 130 * PERIOD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_was_neither_run_nor_queued_was_blocked),
        cmocka_unit_test(a_turn_in_the_run_queue_that_spans_a_look_is_still_a_wake),
        cmocka_unit_test(a_wait_stands_for_the_time_since_the_last_look_within_the_books),
        cmocka_unit_test(whole_periods_are_taken_without_bias),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
