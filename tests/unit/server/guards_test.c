#include "../unit.h"

#include "base/clock.h"
#include "server/loopback.h"
#include "server/rate_limit.h"

TEST(a_minute_of_events_passes_at_once_and_then_they_are_spaced)
{
    struct rate_limit limit = {.per_minute = 6};
    int64_t now = SECOND;
    for (int i = 0; i < 6; i++)
        assert_int_equal(rate_limit_take(&limit, now), 0);
    assert_int_equal(rate_limit_take(&limit, now), 10 * SECOND);
    assert_int_equal(rate_limit_take(&limit, now + 9 * SECOND), SECOND);
    assert_int_equal(rate_limit_take(&limit, now + 10 * SECOND), 0);
    assert_int_equal(rate_limit_take(&limit, now + 10 * SECOND), 10 * SECOND);
}

TEST(idle_time_earns_no_more_than_a_minute_of_events)
{
    struct rate_limit limit = {.per_minute = 7};
    int passed = 0;
    while (!rate_limit_take(&limit, 3600 * SECOND))
        passed++;
    assert_int_equal(passed, 7);
}

TEST(zero_means_no_limit)
{
    struct rate_limit limit = {0};
    for (int i = 0; i < 1000; i++)
        assert_int_equal(rate_limit_take(&limit, SECOND), 0);
}

TEST(only_loopback_hosts_pass)
{
    const char *const good[] = {
        "localhost", "LocalHost:80", "127.0.0.1:4747", "127.9.9.9", "[::1]", "[::1]:4747", NULL};
    for (size_t i = 0; i < ARRAY_SIZE(good); i++)
        assert_ok(loopback_check_request(good[i], NULL));
    const char *const bad[] = {"",
                               "localhost.example",
                               "127.0.0.1.example:80",
                               "0.0.0.0",
                               "[::]",
                               "127.0.0.1:80:80",
                               "128.0.0.1"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_fails(loopback_check_request(bad[i], NULL), ERROR_PERMISSION, "Host");
}

TEST(only_the_page_s_own_origin_passes)
{
    assert_ok(loopback_check_request("localhost:4747", "http://localhost:4747"));
    const char *const bad[] = {"null", "", "http://localhost", "http://localhost:47470",
                               "http://localhost:4747.example"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_fails(loopback_check_request("localhost:4747", bad[i]), ERROR_PERMISSION, "Origin");
    assert_fails(loopback_check_request(NULL, "http://localhost"), ERROR_PERMISSION, "Origin");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_minute_of_events_passes_at_once_and_then_they_are_spaced),
        cmocka_unit_test(idle_time_earns_no_more_than_a_minute_of_events),
        cmocka_unit_test(zero_means_no_limit),
        cmocka_unit_test(only_loopback_hosts_pass),
        cmocka_unit_test(only_the_page_s_own_origin_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
