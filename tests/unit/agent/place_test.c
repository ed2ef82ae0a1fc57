#include "agent/place.h"

#include "facts.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"
#define UID "0a1b2c3d-1111-2222-3333-444455556666"
#define SLICE "kubepods-burstable-pod0a1b2c3d_1111_2222_3333_444455556666.slice"
#define CONTAINER "container_id=" ID " "
#define POD "pod_uid=" UID " "

static const char *parse(const char *cgroups, const char *own, bool runs_us)
{
    struct strbuf facts = {0};
    place_parse(respelt(cgroups, 0, 0), span_of(own), runs_us, &facts);
    return show(&facts);
}

#define check(path, expected) assert_string_equal(parse("0::" path "\n", "0::/\n", false), expected)

TEST(only_a_service_is_a_unit)
{
    check("/system.slice/nginx.service", "unit=nginx ");
    check("/system.slice/udev.service/inner.service", "unit=udev ");
    check("/system.slice/nginx.service (deleted)", "unit=nginx ");
    check("/../nginx.service", "unit=nginx ");
    check("/user.slice/user-7.slice/user@7.service/app.slice/sync.service", "unit=sync ");
    check("/user.slice/user-7.slice/user@7.service/init.scope", "");
    check("/user.slice/user-7.slice/user@7.service", "");
    check("/user.slice/user-7.slice/session-2.scope", "");
    check("/init.scope", "");
    check("/", "");
    check("/.service", "");
}

TEST(a_unit_is_named_so_that_its_runs_make_one_service)
{
    check("/system-app.slice/app@billing.service", "unit=app@billing ");
    check("/worker@12.service", "unit=worker ");
    check("/sshd@3-10.0.0.1:22-10.0.0.2:5000.service", "unit=sshd ");
    check("/app-editor@f3a9c0d1e2b3a4958677.service", "unit=app-editor ");
    check("/_cpu.service", "unit=cpu ");
    check("/fsck@dev-disk-by\\x2dlabel.service", "unit=fsck@dev-disk-by-label ");
    check("/run-u12.service", "");
    check("/run-r0a1b2c3d.service", "");
    check("/run-p30-i31.service", "");
    check("/run-reports.service", "unit=run-reports ");
    check("/run-uid.service", "unit=run-uid ");
}

TEST(each_runtime_and_driver_shows_the_container)
{
    check("/docker/" ID, CONTAINER);
    check("/system.slice/docker-" ID ".scope", CONTAINER);
    check("/system.slice/docker-" ID ".scope/system.slice/cron.service", CONTAINER);
    check("/machine.slice/libpod-" ID ".scope/container", CONTAINER);
    check("/libpod_parent/libpod-" ID, CONTAINER);
    check("/system.slice/shop.service/libpod-payload-" ID, CONTAINER);
    check("/default/" ID, CONTAINER);
    check("/docker/" OTHER "/docker/" ID, CONTAINER);
    check("/../" ID, CONTAINER);
    check("/machine.slice/libpod-conmon-" ID ".scope", "");
    check("/docker/0" ID, "");
}

TEST(each_driver_shows_the_pod)
{
    check("/kubepods/burstable/pod" UID "/" ID, POD CONTAINER);
    check("/kubepods.slice/kubepods-burstable.slice/" SLICE "/cri-containerd-" ID ".scope",
          POD CONTAINER);
    check("/kubepods.slice/" SLICE "/crio-" ID ".scope/container", POD CONTAINER);
    check("/system.slice/containerd.service/" SLICE ":cri-containerd:" ID, POD CONTAINER);
    check("/../../" SLICE "/docker-" ID ".scope", POD CONTAINER);
    check("/docker/" OTHER "/kubepods/pod" UID "/" ID, POD CONTAINER);
    check("/kubepods/pod" UID "/" ID "/docker/" OTHER, POD CONTAINER);
    check("/kubepods.slice/" SLICE "/crio-conmon-" ID ".scope", POD);
    check("/kubepods/pod0123456789abcdef0123456789abcdef/" ID,
          "pod_uid=0123456789abcdef0123456789abcdef " CONTAINER);
}

#define HYBRID \
    "4:memory:/\n3:cpu,cpuacct:/kubepods/pod" UID "/" ID "\n0::/system.slice/containerd.service\n"

TEST(the_most_telling_hierarchy_counts)
{
    assert_string_equal(parse(HYBRID, "", false), POD CONTAINER);
    assert_string_equal(parse("2:cpu:/a\n1:name=systemd:/b.service\n0::/\n", "", false), "unit=b ");
}

TEST(our_own_place_names_nothing_unless_it_is_a_pod_or_is_there_to_run_us)
{
    const char *unit = "0::/system.slice/ssh.service\n";
    assert_string_equal(parse(unit, unit, false), "");
    assert_string_equal(parse(unit, unit, true), "unit=ssh ");
    assert_string_equal(parse("0::/sh.service\n", unit, false), "unit=sh ");
    const char *container = "0::/docker/" ID "\n";
    assert_string_equal(parse(container, container, false), "");
    assert_string_equal(parse("0::/docker/" ID "/a.service\n", container, false), "unit=a ");
    assert_string_equal(parse(HYBRID, HYBRID, false), POD CONTAINER);
}

static void read_cgroups(struct span cgroups)
{
    CLEANUP(strbuf_deinit) struct strbuf facts = {0};
    place_parse(cgroups, span_of(HYBRID), false, &facts);
    assert_true(facts.length <= cgroups.length + 32);
}

TEST(any_paths_are_safe)
{
    damage(span_of(HYBRID), read_cgroups);
    damage(span_of("0::/_run-a@b\\x2d.service"), read_cgroups);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_service_is_a_unit),
        cmocka_unit_test(a_unit_is_named_so_that_its_runs_make_one_service),
        cmocka_unit_test(each_runtime_and_driver_shows_the_container),
        cmocka_unit_test(each_driver_shows_the_pod),
        cmocka_unit_test(the_most_telling_hierarchy_counts),
        cmocka_unit_test(our_own_place_names_nothing_unless_it_is_a_pod_or_is_there_to_run_us),
        cmocka_unit_test(any_paths_are_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
