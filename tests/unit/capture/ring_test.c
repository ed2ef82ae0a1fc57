#include "capture/bpf/ring.h"

#include "../unit.h"
#include "base/clock.h"

TEST(the_ring_grows_with_the_machine_but_leaves_room_within_the_cap)
{
    assert_int_equal(ring_choose_size(2, SECOND / 99, 0), MiB(8));
    assert_int_equal(ring_choose_size(2, SECOND / 9999, 0), MiB(16));
    assert_int_equal(ring_choose_size(32, SECOND / 99, MiB(256)), MiB(32));
    assert_int_equal(ring_choose_size(192, SECOND / 99, 0), MiB(64));
    assert_int_equal(ring_choose_size(192, SECOND / 99, MiB(256)), MiB(64));
    assert_int_equal(ring_choose_size(192, SECOND / 99, MiB(200)), MiB(32));
    assert_int_equal(ring_choose_size(192, SECOND / 99, MiB(64)), MiB(16));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ring_grows_with_the_machine_but_leaves_room_within_the_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
