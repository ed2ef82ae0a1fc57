#include "capture/bpf/pace.h"

#include "../unit.h"
#include "base/clock.h"

TEST(weights_add_up_to_the_time_of_the_last_tick)
{
    uint64_t seed = 1;
    struct pace pace = {10 * MILLISECOND, SECOND};
    int64_t total = 0;
    for (int change = 0; change < 1000; change++) {
        int64_t end = pace.since + (int64_t)(random_next(&seed) % 2000) * MILLISECOND + 7;
        for (int64_t tick = pace.since + pace.period; tick <= end; tick += pace.period) {
            total += pace_weight(&pace, tick + 20 * MICROSECOND);
            assert_int_equal(total, tick - SECOND);
        }
        pace_change(&pace, (int64_t)(1 + random_next(&seed) % 1000) * MILLISECOND, end);
    }
}

TEST(a_tick_from_before_a_change_keeps_its_weight)
{
    struct pace pace = {10, 100};
    pace_change(&pace, 40, 205);
    assert_int_equal(pace_weight(&pace, 200), 10);
    assert_int_equal(pace_weight(&pace, 245), 45);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_add_up_to_the_time_of_the_last_tick),
        cmocka_unit_test(a_tick_from_before_a_change_keeps_its_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
