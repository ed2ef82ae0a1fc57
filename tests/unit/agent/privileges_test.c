#include "agent/privileges.h"

#include "../unit.h"
#include "base/capabilities.h"

static uint64_t kept_of(uint64_t held)
{
    return privileges_to_keep(held, &(struct privilege_needs){0});
}

TEST(the_great_ones_stay_only_in_place_of_lesser_ones)
{
    uint64_t great = CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_DAC_OVERRIDE);
    assert_int_equal(kept_of(UINT64_MAX) & great, 0);
    assert_int_equal(kept_of(~CAPABILITY(CAP_PERFMON)) & great, CAPABILITY(CAP_SYS_ADMIN));
    assert_int_equal(kept_of(great | CAPABILITY(CAP_NET_RAW)), great);
    assert_int_equal(kept_of(0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_great_ones_stay_only_in_place_of_lesser_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
