#include "agent/pacing.h"

#include "unit.h"

#define NOW (1000 * SECOND)

TEST(retries_back_off_with_jitter_to_ten_seconds)
{
    uint64_t seed = 1;
    struct pacing pacing = {0};
    for (int64_t most = 250 * MILLISECOND; most < 10 * SECOND; most *= 2) {
        pacing_note_failure(&pacing, NOW, 0, false, random_next(&seed));
        assert_in_range(pacing.retry_at - NOW, most / 2, most);
    }
    int64_t least = INT64_MAX;
    int64_t most = 0;
    for (int i = 0; i < 1000; i++) {
        pacing_note_failure(&pacing, NOW, 0, false, random_next(&seed));
        least = MIN(least, pacing.retry_at - NOW);
        most = MAX(most, pacing.retry_at - NOW);
    }
    assert_in_range(least, 5 * SECOND, 6 * SECOND);
    assert_in_range(most, 9 * SECOND, 10 * SECOND);
    pacing_note_answer(&pacing, NOW);
    pacing_note_failure(&pacing, NOW, 0, false, 0);
    assert_int_equal(pacing.retry_at - NOW, 250 * MILLISECOND);
}

TEST(retry_after_is_obeyed_up_to_an_hour)
{
    struct pacing pacing = {0};
    pacing_note_failure(&pacing, NOW, 30 * SECOND, false, UINT64_MAX);
    assert_in_range(pacing.retry_at - NOW, 30 * SECOND, 31 * SECOND);
    pacing_note_failure(&pacing, NOW, INT32_MAX * SECOND, false, 0);
    assert_int_equal(pacing.retry_at - NOW, 3600 * SECOND);
}

/* Against a limit of one upload a second, with no burst. */
TEST(a_backlog_settles_near_the_rate_limit_and_speeds_up_without_it)
{
    struct pacing pacing = {0};
    int64_t now = NOW;
    int64_t allowed_at = 0;
    int refusals = 0;
    for (int delivered = 0; delivered < 1000;) {
        now = MAX(pacing.retry_at, pacing.backlog_at);
        if (now < allowed_at) {
            refusals++;
            pacing_note_failure(&pacing, now, SECOND, true, 0);
        } else {
            delivered++;
            allowed_at = now + SECOND;
            pacing_note_answer(&pacing, now);
        }
    }
    assert_in_range(refusals, 1, 60);
    assert_in_range(now / SECOND, 1000, 1600);
    for (int i = 0; i < 200; i++)
        pacing_note_answer(&pacing, now);
    assert_int_equal(pacing.backlog_at - now, PACING_LEAST_GAP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(retries_back_off_with_jitter_to_ten_seconds),
        cmocka_unit_test(retry_after_is_obeyed_up_to_an_hour),
        cmocka_unit_test(a_backlog_settles_near_the_rate_limit_and_speeds_up_without_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
