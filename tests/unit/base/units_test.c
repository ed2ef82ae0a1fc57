#include "base/units.h"

#include "../unit.h"
#include "base/clock.h"

#define assert_parses(call, expected)      \
    do {                                   \
        int64_t value = -1;                \
        assert_ok(call);                   \
        assert_int_equal(value, expected); \
    } while (0)

TEST(durations)
{
    assert_parses(parse_duration("500ms", &value), 500 * MILLISECOND);
    assert_parses(parse_duration("1.5", &value), 1500 * MILLISECOND);
    assert_parses(parse_duration("1h30m", &value), 5400 * SECOND);
    static const char *const bad[] = {"", "s", "-1s", "1x", "1m30", "1..5", "99999999w"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_fails(parse_duration(bad[i], &(int64_t){0}), ERROR_USAGE, "is not a duration");
}

TEST(sizes_and_integers)
{
    assert_parses(parse_size("4MiB", &value), MiB(4));
    assert_parses(parse_size("1.5GB", &value), 1500000000);
    assert_parses(parse_size("64k", &value), KiB(64));
    assert_fails(parse_size("99999999TiB", &(int64_t){0}), ERROR_USAGE, "is not a size");
    assert_parses(parse_integer("10", 1, 10, &value), 10);
    assert_fails(parse_integer("11", 1, 10, &(int64_t){0}), ERROR_USAGE, "from 1 to 10");
    assert_fails(parse_integer("", 0, INT64_MAX, &(int64_t){0}), ERROR_USAGE, "0 or more");
}

TEST(times)
{
    assert_parses(parse_time("now-1h", 4000 * SECOND, &value), 400 * SECOND);
    assert_parses(parse_time("1700000000.000000001", 0, &value), 1700000000 * SECOND + 1);
    assert_parses(parse_time("2023-11-14T23:13:20.5+01:00", 0, &value),
                  1700000000 * SECOND + SECOND / 2);
    static const char *const bad[] = {"",
                                      "nowish",
                                      "now-",
                                      "2023-02-31T00:00:00Z",
                                      "2023-11-14T22:13:20",
                                      "9999-01-01T00:00:00Z"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_fails(parse_time(bad[i], 0, &(int64_t){0}), ERROR_USAGE, "is not a time");
}

TEST(formatting)
{
    assert_string_equal(format_duration(1250 * MILLISECOND).text, "1.25 s");
    assert_string_equal(format_duration(999600 * MICROSECOND).text, "1.00 s");
    assert_string_equal(format_duration(-34 * MICROSECOND).text, "-34.0 µs");
    assert_string_equal(format_size(1536).text, "1.50 KiB");
    assert_string_equal(format_count(-123456).text, "-123,456");
    assert_string_equal(format_count(INT64_MIN).text, "-9,223,372,036,854,775,808");
    assert_string_equal(format_time(1700000000 * SECOND).text, "2023-11-14T22:13:20Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations),
        cmocka_unit_test(sizes_and_integers),
        cmocka_unit_test(times),
        cmocka_unit_test(formatting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
