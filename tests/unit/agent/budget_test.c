#include "agent/budget.h"

#include "../unit.h"

#define ASKED (SECOND / 99)
#define CAPACITY (20 * SECOND) /* two CPUs for 10 s, of which 1% is 200 ms */

/* Both CPUs are busy. */
static enum budget_verdict review(struct budget *budget, int64_t fixed, int64_t per_sample)
{
    return budget_review(budget, fixed + CAPACITY / budget->period * per_sample, CAPACITY);
}

TEST(within_the_budget_nothing_changes)
{
    struct budget budget = budget_init(0.01, ASKED);
    for (int i = 0; i < 20; i++)
        assert_int_equal(budget_review(&budget, 200 * MILLISECOND, CAPACITY), BUDGET_STEADY);
    assert_int_equal(budget.period, ASKED);
}

TEST(one_dear_moment_is_forgiven)
{
    struct budget budget = budget_init(0.01, ASKED);
    for (int i = 0; i < 40; i++) {
        int64_t cost = i % 10 ? 50 * MILLISECOND : 9 * SECOND;
        assert_int_equal(budget_review(&budget, cost, CAPACITY), BUDGET_STEADY);
    }
}

TEST(bursts_that_add_up_to_too_much_are_not)
{
    struct budget budget = budget_init(0.01, ASKED);
    assert_int_equal(budget_review(&budget, 500 * MILLISECOND, CAPACITY), BUDGET_STEADY);
    assert_int_equal(budget_review(&budget, 10 * MILLISECOND, CAPACITY), BUDGET_STEADY);
    assert_int_equal(budget_review(&budget, 500 * MILLISECOND, CAPACITY), BUDGET_SLOWER);
}

TEST(it_settles_within_the_budget_and_recovers)
{
    for (int64_t dear = 110 * MICROSECOND; dear < 7 * MILLISECOND; dear += dear / 3) {
        struct budget budget = budget_init(0.01, ASKED);
        for (int i = 0; i < 40; i++)
            assert_int_not_equal(review(&budget, 20 * MILLISECOND, dear), BUDGET_STOP);
        for (int i = 0; i < 5; i++)
            assert_int_equal(review(&budget, 20 * MILLISECOND, dear), BUDGET_STEADY);
        assert_true(budget.share <= 0.01 && budget.share > 0.006);
        for (int i = 0; i < 10; i++)
            review(&budget, 20 * MILLISECOND, 20 * MICROSECOND);
        assert_int_equal(budget.period, ASKED);
    }
}

TEST(it_stops_only_after_a_while_at_the_lowest_rate)
{
    struct budget budget = budget_init(0.01, ASKED);
    while (budget.period < BUDGET_LONGEST_PERIOD)
        assert_int_not_equal(review(&budget, SECOND, 0), BUDGET_STOP);
    for (int round = 0; round < 2; round++) {
        /* One good review starts the count again. */
        if (round)
            review(&budget, 0, 0);
        for (int i = 1; i < BUDGET_PATIENCE; i++)
            assert_int_equal(review(&budget, SECOND, 0), BUDGET_STEADY);
    }
    assert_int_equal(review(&budget, SECOND, 0), BUDGET_STOP);
}

TEST(a_rate_that_was_asked_for_below_the_lowest_is_kept)
{
    struct budget budget = budget_init(0.01, SECOND);
    while (review(&budget, SECOND, 0) != BUDGET_STOP)
        assert_int_equal(budget.period, SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(within_the_budget_nothing_changes),
        cmocka_unit_test(one_dear_moment_is_forgiven),
        cmocka_unit_test(bursts_that_add_up_to_too_much_are_not),
        cmocka_unit_test(it_settles_within_the_budget_and_recovers),
        cmocka_unit_test(it_stops_only_after_a_while_at_the_lowest_rate),
        cmocka_unit_test(a_rate_that_was_asked_for_below_the_lowest_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
