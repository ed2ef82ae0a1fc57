"""The sampler on Debian's own kernels. cases.sh has the commands."""

import json
import re
from pathlib import Path

import pytest
from harness import ROOT
from machines import ARM64
from recording import Stacks
from serving import Server
from splits import assert_python_split, assert_split

BURNING = ("main", "burn", "leaf")


def test_the_kernel_is_the_one_asked_for_and_has_no_complaint(guest):
    assert guest.output("release").strip() == guest.kernel.release
    assert not re.findall(r".*(?:BUG:|WARNING: CPU|Oops|segfault).*", guest.output("kernel-log"))


def test_the_verifier_is_far_from_its_limit_of_a_million_instructions(guest):
    output = guest.output("load")
    print(output)
    assert 0 < max(map(int, re.findall(r"verified_insns:\s*(\d+)", output))) < 100_000


@pytest.mark.parametrize("case, depth, main, descend, prefix", [
    ("c-40", 40, "main", "descend", ""),
    ("c-500", 500, "main", "descend", ""),
    ("untouched", 40, "main", "descend", ""),
    ("cxx", 40, "shop::thread_main", "shop::descend", "shop::Split::"),
    ("go", 40, "main.threadMain", "main.descend", "main."),
])
def test_a_known_split_is_reported_with_whole_stacks(guest, case, depth, main, descend, prefix):
    stacks = guest.stacks(case)
    assert_split(stacks, prefix)
    assert stacks.count(lambda stack: prefix + "sixty" in stack and
                        (main not in stack or stack.count(descend) != depth)) <= 2


def test_the_verifier_accepts_each_walker(guest):
    walkers = (ROOT / "src" / "runtimes").glob("*/walker.bpf.c")
    assert sorted(guest.output("walkers").splitlines()) == sorted(
        f"loaded {path.parent.name}" for path in walkers)


def test_python_has_its_split_on_both_threads(guest):
    assert_python_split(guest.stacks("python"))


@pytest.mark.parametrize("case, callers, prefix", [
    ("ruby", ("<main>", "Array#each", "block in <main>", "Object#work"), "Object#"),
    ("php", ("{main:split.php}", "array_map", "work"), ""),
])
def test_other_interpreters_have_their_split(guest, case, callers, prefix):
    stacks = guest.stacks(case)
    assert stacks.through(*callers) >= 0.97, stacks
    assert_split(stacks, prefix)


def test_node(guest):
    if guest.machine is ARM64:
        # This is Debian 12's, which is too old. test_guest_arm64.py has another.
        assert guest.output("node").count("only its native frames are shown") == 1
        assert not {"caller", "outer"} & guest.stacks("node").names()
        assert guest.stacks("node").share(lambda stack: "v8::Script::Run" in stack) >= 0.95
    else:
        assert guest.stacks("node").through("caller", "outer") >= 0.98, guest.output("node")


def test_a_handler_on_an_alternate_stack_stands_on_what_it_interrupted(guest):
    stacks = guest.stacks("altstack")
    assert stacks.through("handler", "burn", "leaf") > 0.8
    assert stacks.through("interrupted", "raise") > 0.8


def test_a_deep_fiber_is_followed_by_its_frame_pointers(guest):
    assert guest.stacks("fiber").through("deep", *["recurse"] * 300, "burn") > 0.8


def in_system_call(stack):
    return "main" in stack and "vfs_read" in stack[stack.index("main"):]


def test_kernel_frames_are_named(guest):
    assert guest.stacks("kernel").share(in_system_call) > 0.5


def test_short_processes_are_unwound_and_named(guest):
    stacks = guest.stacks("short", '--where={process="shapes"}')
    print(f"whole {stacks.whole():.4f}; named {stacks.through('main', 'burn'):.4f}")
    assert stacks.whole() >= 0.99
    # Under emulation, much of such a life is fork, exec, the loader and exit.
    assert stacks.through("main", "burn") >= 0.1


def test_attaching_covers_the_threads_that_exist(guest):
    assert guest.stacks("attach").through("shop::thread_main") > 0.98


def test_inside_a_nested_pid_namespace(guest):
    stacks = guest.stacks("inside-namespace", '--where={pid=~"[2-9]"}')
    assert stacks.through("main", "forked", "in_child") > 0.8


def test_a_target_in_a_nested_pid_namespace(guest):
    assert guest.stacks("nested-target").through("main", "forked", "in_child") > 0.7


def test_a_binary_on_an_overlay_of_tmpfs_in_another_mount_namespace(guest):
    stacks = guest.stacks("overlay", '--where={process="inside"}')
    assert stacks.through(*BURNING) > 0.8


def test_cap_bpf_and_cap_perfmon_are_too_little_for_debian_and_the_message_says_so(guest):
    assert guest.output("paranoia") == "3\n"
    assert ("run as root (sudo), or with CAP_SYS_ADMIN, since kernel.perf_event_paranoid"
            in guest.output("two-capabilities", status=125))


def test_an_ordinary_user_with_cap_sys_admin_records_a_command(guest):
    assert guest.stacks("sys-admin").share(in_system_call) > 0.5


@pytest.fixture(scope="module")
def stored(guest):
    """A server on the folder that `up` filled while it profiled the whole guest."""
    guest.output("whole-guest")
    with Server(data=guest.path("whole-guest", "data")) as server:
        yield server


def share_of(server, service, function):
    top = server.api("top", query='{service="%s"}' % service, limit=0)
    assert top["total"] > 0
    return sum(row["total"] for row in top["functions"] if row["name"] == function) / top["total"]


@pytest.mark.parametrize("service, function, least", [
    ("early", "descend", 0.9),  # started before `up`
    ("late", "burn", 0.8),
    ("shapes-fp", "burn", 0.1),  # short, and named after their program
])
def test_up_profiles_every_process(stored, service, function, least):
    assert share_of(stored, service, function) > least


def stacks_of(server, service):
    """The store keeps CPU time, which this turns back into ticks at 199 Hz."""
    folded = server.get("/api/v1/export", query='{service="%s"}' % service, format="folded")
    lines = (line.rsplit(" ", 1) for line in folded.body.decode().splitlines())
    Path("service.folded").write_text(
        "".join(f"{stack} {round(int(time) * 199 / 1e9)}\n" for stack, time in lines))
    return Stacks(path="service.folded")


def test_the_whole_guest_has_true_native_stacks(stored):
    stacks = stacks_of(stored, "native")
    assert_split(stacks)
    assert stacks.count(lambda stack: "sixty" in stack and
                        ("main" not in stack or stack.count("descend") != 40)) <= 2


def test_the_whole_guest_has_true_python_stacks(stored):
    assert_python_split(stacks_of(stored, "scripted"))


def test_the_whole_guest_has_kernel_frames_on_user_stacks(stored):
    assert stacks_of(stored, "reader").share(in_system_call) > 0.5


def test_up_profiles_the_kernels_threads(stored):
    services = [entry["name"] for entry in stored.api("services")["services"]]
    assert share_of(stored, "kernel", "kthread") > 0.9
    assert not [name for name in services if "kworker" in name]


def test_up_answers_in_the_guest(guest):
    answer = json.loads(guest.path("whole-guest", "services.json").read_text())
    assert {"early", "late"} <= {entry["name"] for entry in answer["services"]}
