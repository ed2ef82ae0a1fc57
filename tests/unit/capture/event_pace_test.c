#include "capture/bpf/event_pace.h"

#include "../unit.h"
#include "base/clock.h"

struct run {
    struct event_pace pace;
    struct event_rate rate;
    uint64_t now, seed, skipped;
    uint64_t samples, weights[2]; /* of the even occurrences, and of the odd */
};

static struct run begin(uint32_t least)
{
    return (struct run){.rate = {MILLISECOND, least}, .now = SECOND, .seed = 1};
}

static void occur(struct run *run, uint64_t count, uint64_t apart)
{
    for (uint64_t i = 0; i < count; i++, run->now += apart) {
        uint64_t turn = run->now / (4 * MILLISECOND);
        if (event_pace_skip(&run->pace, turn)) {
            run->skipped++;
            continue;
        }
        uint64_t weight = event_pace_take(&run->pace, &run->rate, run->now,
                                          (uint32_t)random_next(&run->seed), turn);
        run->samples += weight > 0;
        run->weights[i % 2] += weight;
    }
}

TEST(each_occurrence_of_a_rare_event_is_a_sample)
{
    struct run run = begin(1);
    occur(&run, EVENT_BURST, 1);
    run.now += SECOND;
    occur(&run, 1000, MILLISECOND);
    assert_int_equal(run.samples, EVENT_BURST + 1000);
    assert_int_equal(run.weights[0] + run.weights[1], run.samples);
}

TEST(a_storm_is_held_to_the_rate_and_keeps_no_step_with_a_loop)
{
    struct run run = begin(1);
    occur(&run, 10000000, MICROSECOND);
    assert_in_range(run.samples, 10000, 10000 + 11 * EVENT_BURST);
    assert_in_range(run.weights[0] + run.weights[1], 9998000, 10002000);
    assert_in_range(run.weights[0], 4800000, 5200000);
    assert_in_range(run.skipped, 9970000, 9990000);
}

TEST(bursts_are_counted_without_bias_and_hide_nothing_after_them)
{
    struct run run = begin(1);
    for (int i = 0; i < 300; i++) {
        occur(&run, 10000, 100);
        run.now += 200 * MILLISECOND;
    }
    assert_in_range(run.weights[0] + run.weights[1], 2970000, 3030000);
    run.now += SECOND;
    run.samples = 0;
    occur(&run, 5, 100);
    assert_int_equal(run.samples, 5);
}

TEST(a_period_is_the_least_weight)
{
    struct run run = begin(100);
    occur(&run, 5000, 100 * MICROSECOND);
    assert_int_equal(run.samples, 50);
    assert_int_equal(run.weights[0] + run.weights[1], 5000);
}

TEST(a_counter_that_takes_turns_is_scaled_by_its_recent_share)
{
    struct event_pace pace = {0};
    assert_int_equal(event_pace_scale(&pace, 1000, MILLISECOND, MILLISECOND), 1000);
    assert_int_equal(event_pace_scale(&pace, 1000, 40 * MILLISECOND, 20 * MILLISECOND), 2000);
    assert_int_equal(event_pace_scale(&pace, 1000, 100 * SECOND, 100 * SECOND), 1000);
    assert_int_equal(event_pace_scale(&pace, 1000, 104 * SECOND, 101 * SECOND), 4000);
    /* A moment is too little to judge by. */
    assert_int_equal(event_pace_scale(&pace, 1000, 104 * SECOND + 9, 101 * SECOND + 9), 4000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_occurrence_of_a_rare_event_is_a_sample),
        cmocka_unit_test(a_storm_is_held_to_the_rate_and_keeps_no_step_with_a_loop),
        cmocka_unit_test(bursts_are_counted_without_bias_and_hide_nothing_after_them),
        cmocka_unit_test(a_period_is_the_least_weight),
        cmocka_unit_test(a_counter_that_takes_turns_is_scaled_by_its_recent_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
