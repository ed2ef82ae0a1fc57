#include "agent/cgroup.h"

#include <math.h>
#include <unistd.h>

#include "tree.h"

/* In hundredths; -1 for no limit. `root` is the cgroup at the top of each mount. */
static int limit(const char *lines, const char *root)
{
    CLEANUP(freep)
    char *mounts = xasprintf("1 0 0:1 / / rw - ext4 cgroup rw\n"
                             "2 1 0:2 %s %s/v\\0402 rw shared:4 - cgroup2 none rw,nsdelegate\n"
                             "3 1 0:3 %s %s/cpu rw - cgroup none rw,cpu,cpuacct\n"
                             "4 1 0:4 %s %s/set rw - cgroup none rw,cpuset\n",
                             root, tree, root, tree, root, tree);
    double cpus = cgroup_limit_cpus(span_of(lines), span_of(mounts));
    return isinf(cpus) ? -1 : (int)(cpus * 100);
}

TEST(in_v2_the_least_limit_up_the_tree_counts)
{
    put("v 2/a/b/cpu.max", span_of("max 100000\n"));
    put("v 2/a/b/cpuset.cpus.effective", span_of("\n"));
    assert_int_equal(limit("0::/a/b\n", "/"), -1);
    put("v 2/cpuset.cpus.effective", span_of("0-3,8,10-11\n"));
    assert_int_equal(limit("0::/a/b\n", "/"), 700);
    put("v 2/a/cpu.max", span_of("125000 50000\n"));
    assert_int_equal(limit("0::/a/b\n", "/"), 250);
    put("v 2/a/b/cpu.max", span_of("900000 100000\n"));
    assert_int_equal(limit("0::/a/b\n", "/"), 250);
    assert_int_equal(limit("0::/\n", "/"), 700);
}

TEST(in_v1_each_limit_is_in_its_own_hierarchy)
{
    const char *lines = "3:cpuset:/c\n2:cpu,cpuacct:/a\n0::/\n";
    put("cpu/a/cpu.cfs_quota_us", span_of("-1\n"));
    put("cpu/a/cpu.cfs_period_us", span_of("100000\n"));
    put("set/c/cpuset.effective_cpus", span_of("2-3\n"));
    assert_int_equal(limit(lines, "/"), 200);
    put("cpu/a/cpu.cfs_quota_us", span_of("50000\n"));
    assert_int_equal(limit(lines, "/"), 50);
}

TEST(a_container_has_only_its_own_cgroup_mounted)
{
    put("v 2/cpu.max", span_of("50000 100000\n"));
    assert_int_equal(limit("0::/docker/a\n", "/docker/a"), 50);
    assert_int_equal(limit("0::/docker/ab\n", "/docker/a"), -1);
    assert_int_equal(limit("0::/../b\n", "/"), -1);
}

static bool is_outside(uint32_t hierarchy, const char *path, const char *lines)
{
    return cgroup_is_outside(&(struct cgroup){hierarchy, 1, (char *)path}, span_of(lines));
}

TEST(a_cgroup_holds_those_beneath_it_in_its_own_hierarchy)
{
    assert_false(is_outside(0, "/a", "1:cpu:/b\n0::/a\n"));
    assert_false(is_outside(0, "/a", "0::/a/b:c\n"));
    assert_true(is_outside(0, "/a", "0::/ab\n"));
    assert_true(is_outside(1, "/a", "11:pids:/a\n1:cpu:/\n0::/a\n"));
    assert_false(is_outside(0, "/", "0::/a\n"));
    assert_true(is_outside(0, "/", "0::/../a\n"));
    assert_false(is_outside(0, "/../a", "0::/../a/b\n"));
    assert_false(is_outside(0, "/..", "0::/a\n"));
    assert_false(is_outside(0, "/..", "0::/../a\n"));
    assert_true(is_outside(0, "/..", "0::/../../a\n"));
}

TEST(this_machine_has_some_cpus_and_no_cgroup_in_a_plain_folder)
{
    double cpus = cgroup_cpus(NULL);
    assert_true(cpus > 0 && cpus <= (double)sysconf(_SC_NPROCESSORS_ONLN));
    struct cgroup cgroup;
    assert_fails(cgroup_find(tree, &cgroup), ERROR_USAGE, "is not a cgroup");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_TREE(in_v2_the_least_limit_up_the_tree_counts),
        IN_TREE(in_v1_each_limit_is_in_its_own_hierarchy),
        IN_TREE(a_container_has_only_its_own_cgroup_mounted),
        IN_TREE(a_cgroup_holds_those_beneath_it_in_its_own_hierarchy),
        IN_TREE(this_machine_has_some_cpus_and_no_cgroup_in_a_plain_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
