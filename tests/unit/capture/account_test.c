#include "capture/ptrace/account.h"

#include "../unit.h"

#define PERIOD MILLISECOND
#define SLICE (50 * MICROSECOND)

/* What a thread does in each slice of a cycle: 0 is sleep, and others are kinds of work. */
struct habit {
    int (*activity)(int64_t slice);
    int64_t used[3], sampled[3];
};

/* `share` is the percentage of its time on a CPU that the kernel accounts to it. */
static void simulate(struct habit *habit, int64_t share)
{
    uint64_t seed = 1;
    struct account account = {0};
    int64_t looked = 0;
    int64_t next = PERIOD;
    for (int64_t now = 0; now < 200 * SECOND; now += SLICE) {
        int activity = habit->activity(now / SLICE);
        habit->used[activity] += SLICE * share / 100;
        account.balance += activity ? SLICE * share / 100 : 0;
        if (now < next)
            continue;
        if (activity) {
            account_see(&account, PERIOD, now - looked, LEAN_NONE);
            int64_t time = (int64_t)account_take(&account, PERIOD) * PERIOD;
            habit->sampled[activity] += time;
            account.balance -= time;
        }
        looked = now;
        next = now + PERIOD * 9 / 10 + (int64_t)(random_next(&seed) % (PERIOD / 5));
    }
}

static int in_bursts(int64_t slice)
{
    int64_t phase = slice % 157;
    return phase < 4 ? 1 : phase >= 30 && phase < 130 ? 2 : 0;
}

static int always(int64_t slice UNUSED)
{
    return 1;
}

TEST(a_burst_shorter_than_a_period_gets_its_share_beside_a_long_one)
{
    struct habit habit = {in_bursts};
    simulate(&habit, 100);
    assert_in_range(habit.sampled[1] * 100 / habit.used[1], 95, 104);
    assert_in_range(habit.sampled[2] * 100 / habit.used[2], 99, 100);
}

TEST(samples_stand_for_no_more_than_the_kernel_accounted)
{
    struct habit habit = {always};
    simulate(&habit, 70);
    assert_true(llabs(habit.sampled[1] - habit.used[1]) <= (ACCOUNT_SLACK + 1) * PERIOD);
}

TEST(only_what_samples_cannot_catch_up_with_is_written_off)
{
    struct account account = {ACCOUNT_MOST_OWED * PERIOD};
    account_write_off(&account, PERIOD);
    assert_int_equal(account.balance, ACCOUNT_MOST_OWED * PERIOD);
    account_see(&account, PERIOD, PERIOD, LEAN_NONE);
    assert_int_equal(account_take(&account, PERIOD), 2);
    account.balance++;
    account_write_off(&account, PERIOD);
    assert_int_equal(account.balance, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_shorter_than_a_period_gets_its_share_beside_a_long_one),
        cmocka_unit_test(samples_stand_for_no_more_than_the_kernel_accounted),
        cmocka_unit_test(only_what_samples_cannot_catch_up_with_is_written_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
