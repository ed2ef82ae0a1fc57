#include "agent/backlog.h"

#include "../unit.h"

/* It has that many stacks, with a sample each. Its start is its place in the list. */
static void add_profile(service_profile_vector *waiting, int64_t stacks)
{
    struct profile profile = {.start = (int64_t)waiting->count};
    profile_add_type(&profile, span_of("samples"), span_of("count"));
    uint32_t stack = 0;
    for (int64_t i = 0; i < stacks; i++) {
        stack = profile_add_stack(&profile, stack, profile_add_marker(&profile, MARKER_UNKNOWN));
        *profile_add_sample(&profile, (struct sample){stack}) = 1;
    }
    vector_push(waiting, (struct service_profile){.profile = profile});
}

static void assert_left(const service_profile_vector *waiting, const char *places)
{
    CLEANUP(strbuf_deinit) struct strbuf left = {0};
    vector_for_each(entry, waiting)
        strbuf_add_char(&left, (char)('0' + entry->profile.start));
    assert_string_equal(strbuf_text(&left), places);
}

TEST(empty_profiles_go_first_and_then_the_oldest)
{
    CLEANUP(service_profiles_deinit) service_profile_vector waiting = {0};
    const int64_t stacks[] = {3, 0, 5, 0, 7, 0};
    for (size_t i = 0; i < ARRAY_SIZE(stacks); i++)
        add_profile(&waiting, stacks[i]);
    struct backlog_losses losses = {0};
    backlog_trim(&waiting, (struct backlog_limits){6, SIZE_MAX}, &losses);
    assert_left(&waiting, "012345");
    backlog_trim(&waiting, (struct backlog_limits){4, SIZE_MAX}, &losses);
    assert_left(&waiting, "0245");
    assert_int_equal(losses.samples, 0);
    backlog_trim(&waiting, (struct backlog_limits){2, SIZE_MAX}, &losses);
    assert_left(&waiting, "24");
    assert_int_equal(losses.samples, 3);
    backlog_trim(&waiting, (struct backlog_limits){0}, &losses);
    assert_left(&waiting, "");
    assert_int_equal(losses.samples, 15);
    assert_int_equal(losses.empty_profiles, 3);
}

TEST(memory_is_bounded_and_one_that_cannot_fit_takes_no_other_with_it)
{
    CLEANUP(service_profiles_deinit) service_profile_vector waiting = {0};
    const int64_t stacks[] = {100, 100, 0, 100, 10000};
    for (size_t i = 0; i < ARRAY_SIZE(stacks); i++)
        add_profile(&waiting, stacks[i]);
    size_t size = backlog_size_of(&waiting.items[0]);
    struct backlog_losses losses = {0};
    backlog_trim(&waiting, (struct backlog_limits){100, 4 * size}, &losses);
    assert_left(&waiting, "0123");
    backlog_trim(&waiting, (struct backlog_limits){100, 2 * size}, &losses);
    assert_left(&waiting, "13");
    assert_int_equal(losses.samples, 10100);
}

TEST(idle_services_push_out_no_samples_in_a_long_outage)
{
    CLEANUP(service_profiles_deinit) service_profile_vector waiting = {0};
    struct backlog_losses losses = {0};
    for (int interval = 0; interval < 360; interval++) {
        for (int service = 0; service <= 50; service++)
            add_profile(&waiting, service ? 0 : 200);
        backlog_trim(&waiting, BACKLOG_LIMITS, &losses);
    }
    assert_int_equal(losses.samples, 0);
    assert_int_equal(waiting.count, BACKLOG_LIMITS.profiles);
    assert_int_equal(waiting.count + losses.empty_profiles, 360 * 51);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(empty_profiles_go_first_and_then_the_oldest),
        cmocka_unit_test(memory_is_bounded_and_one_that_cannot_fit_takes_no_other_with_it),
        cmocka_unit_test(idle_services_push_out_no_samples_in_a_long_outage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
