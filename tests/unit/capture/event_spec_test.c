#include "capture/event_spec.h"

#include <linux/perf_event.h>

#include "../unit.h"
#include "base/alloc.h"

#define PMUS "tests/unit/capture/pmus"

static struct error *try_parsing(const char *list)
{
    return event_specs_parse(span_of(list), PMUS, &(struct event_specs){0});
}

static struct event_spec check(const char *text, const char *name, uint32_t type, uint64_t config)
{
    struct event_specs specs = {0};
    assert_ok(event_specs_parse(span_of(text), PMUS, &specs));
    assert_int_equal(specs.count, 1);
    assert_string_equal(specs.items[0].name, name);
    assert_int_equal(specs.items[0].type, type);
    assert_int_equal(specs.items[0].config[0], config);
    return specs.items[0];
}

TEST(the_usual_names_have_the_kernels_numbers)
{
    check("cs", "cs", PERF_TYPE_SOFTWARE, 3);
    check("branch-misses", "branch-misses", PERF_TYPE_HARDWARE, 5);
    check("LLC-load-misses", "LLC-load-misses", PERF_TYPE_HW_CACHE, 0x10002);
    check("dTLB-stores", "dTLB-stores", PERF_TYPE_HW_CACHE, 0x103);
    check("L1-icache-prefetch-misses", "L1-icache-prefetch-misses", PERF_TYPE_HW_CACHE, 0x10201);
    check("r01c2", "r01c2", PERF_TYPE_RAW, 0x1c2);
    check("ref-cycles", "ref-cycles", PERF_TYPE_HARDWARE, 9);
}

TEST(a_period_leaves_the_name_and_a_modifier_stays)
{
    struct event_spec spec = check("cycles/period=0x100/u", "cycles:u", PERF_TYPE_HARDWARE, 0);
    assert_int_equal(spec.period, 256);
    assert_true(spec.excludes_kernel && !spec.excludes_user);
    assert_true(check("instructions:k", "instructions:k", PERF_TYPE_HARDWARE, 1).excludes_user);
}

TEST(a_pmus_terms_go_where_sysfs_says)
{
    assert_int_equal(check("mem-loads", "mem-loads", 4, 0x1cd).config[1], 3);
    assert_int_equal(check("cpu/mem-loads,ldlat=8/", "cpu/mem-loads,ldlat=8/", 4, 0x1cd).config[1],
                     8);
    check("cpu/event=0x1c0,period=5,edge/u", "cpu/event=0x1c0,edge/u", 4, 0x1000400c0);
    check("cpu/config=0x1234/", "cpu/config=0x1234/", 4, 0x1234);
}

TEST(a_list_is_cut_outside_slashes_and_a_repeat_counts_once)
{
    struct event_specs specs = {0};
    assert_ok(
        event_specs_parse(span_of("cs ,cpu/event=1,umask=2/, cs/period=7/\r\n"), PMUS, &specs));
    assert_int_equal(specs.count, 2);
    assert_int_equal(specs.items[0].period, 7);
    assert_int_equal(specs.items[1].config[0], 0x201);
}

TEST(each_fault_is_named)
{
    assert_fails(try_parsing("cycle"), ERROR_USAGE, "cpu/mem-loads/, cpu/partial/");
    assert_fails(try_parsing(""), ERROR_USAGE, "there is no event \"\"");
    assert_fails(try_parsing("cs,,faults"), ERROR_USAGE, "there is no event \"\"");
    assert_fails(try_parsing("r"), ERROR_USAGE, "there is no event");
    assert_fails(try_parsing("../type/"), ERROR_USAGE, "there is no event \"..\"");
    assert_fails(try_parsing("cs/period=5"), ERROR_USAGE, "must end with a slash");
    assert_fails(try_parsing("cs/period=0/"), ERROR_USAGE, "the period must be");
    assert_fails(try_parsing("cs/period=-1/"), ERROR_USAGE, "is not a number");
    assert_fails(try_parsing("cs/umask=1/"), ERROR_USAGE, "only period=N");
    assert_fails(try_parsing("cycles:pp"), ERROR_USAGE, "the modifiers are");
    assert_fails(try_parsing("cpu/umask=256/"), ERROR_USAGE, "umask is too large");
    assert_fails(try_parsing("cpu/config3=1/"), ERROR_USAGE, "cannot be set");
    assert_fails(try_parsing("cpu/mask=1/"), ERROR_USAGE, "neither events/ nor format/");
    assert_fails(try_parsing("cpu/period=9/"), ERROR_USAGE, "none of its events");
    assert_fails(try_parsing("partial"), ERROR_USAGE, "needs a value for umask");
    assert_fails(try_parsing("r1,r2,r3,r4,r5,r6,r7,r8,r9"), ERROR_USAGE, "at most 8");
    CLEANUP(freep) char *padded = xasprintf("r%0100d", 1);
    assert_fails(try_parsing(padded), ERROR_USAGE, "95 bytes at most");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_usual_names_have_the_kernels_numbers),
        cmocka_unit_test(a_period_leaves_the_name_and_a_modifier_stays),
        cmocka_unit_test(a_pmus_terms_go_where_sysfs_says),
        cmocka_unit_test(a_list_is_cut_outside_slashes_and_a_repeat_counts_once),
        cmocka_unit_test(each_fault_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
