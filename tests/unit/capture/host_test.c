#include "../unit.h"
#include "capture/bpf/kernel_check.h"
#include "capture/bpf/perf_event.h"
#include "capture/procfs.h"

static bool hangs(const char *release, const char *version, const char *signature)
{
    struct utsname names = {0};
    snprintf(names.release, sizeof(names.release), "%s", release);
    snprintf(names.version, sizeof(names.version), "%s", version);
    return kernel_hangs_on_user_reads(&names, signature);
}

TEST(kernels_that_hang_are_known_by_their_upstream_version)
{
    assert_false(hangs("5.15.160", "#1 SMP", ""));
    assert_true(hangs("5.19.17", "#1 SMP", ""));
    assert_true(hangs("6.1.35", "#1 SMP", ""));
    assert_false(hangs("6.1.36", "#1 SMP", ""));
    assert_true(hangs("6.3.9-arch1", "#1 SMP", ""));
    assert_false(hangs("6.4", "#1 SMP", ""));
    assert_true(hangs("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)", ""));
    assert_false(hangs("6.1.0-10-amd64", "#1 SMP Debian 6.1.37-1 (2023-07-03)", ""));
    assert_true(hangs("6.2.0-39-generic", "#40", "Ubuntu 6.2.0-39.40-generic 6.2.16\n"));
}

TEST(cpu_lists_may_have_gaps)
{
    CLEANUP(vector_deinit) u32_vector cpus = {0};
    assert_ok(parse_cpu_list("0-2,8\n", &cpus));
    assert_int_equal(cpus.count, 4);
    assert_memory_equal(cpus.items, ((uint32_t[]){0, 1, 2, 8}), 4 * sizeof(uint32_t));
    assert_fails(parse_cpu_list("", &cpus), ERROR_INPUT, "not a list of CPUs");
}

TEST(only_executable_mappings_are_kept)
{
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};
    strbuf_add_text(&maps.text, "1000-2000 r--p 00000000 fe:00 12     /bin/a\n"
                                "2000-3000 r-xp 00001000 fe:00 12     /my apps/a b (deleted)\n"
                                "4000-5000 rwxp 00000000 00:00 0 \n"
                                "5000-6000 r-xp 00000000 00:00 0      [anon:JIT]\n"
                                "7000-9000 rw-p 00000000 00:00 0      [stack]\n"
                                "a000-b000 r-xp 00000000 00:00 0      [vdso]\n"
                                "b000-");
    process_maps_parse(&maps);
    static const char *const paths[] = {"/my apps/a b", "", "", "[vdso]"};
    assert_int_equal(maps.code.count, ARRAY_SIZE(paths));
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        assert_string_equal(maps.code.items[i].path, paths[i]);
    assert_int_equal(maps.code.items[0].offset, 0x1000);
    assert_int_equal(maps.code.items[0].inode, 12);
    assert_int_equal(maps.stack_end, 0x9000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_that_hang_are_known_by_their_upstream_version),
        cmocka_unit_test(cpu_lists_may_have_gaps),
        cmocka_unit_test(only_executable_mappings_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
