"""The marker library on other kernels and CPUs. cases.sh has the commands."""

import pytest
from harness import folded_stacks


@pytest.mark.parametrize("case", ["markers", "ptrace-markers"])
def test_every_marker_of_a_commands_threads_and_children_is_counted(guest, case):
    assert "library lost" not in guest.output(case)
    assert folded_stacks(guest.path(case, "smolder.pb.gz"), "--type=markers") == {
        "first": 1, "flood;drop": 40000, "outer;child": 1}


def test_a_running_program_is_found_in_its_region(guest):
    guest.output("markers-attach")
    path = guest.path("markers-attach", "smolder.pb.gz")
    assert folded_stacks(path, "--type=markers") == {"open;found": 1}
    assert set(folded_stacks(path, "--type=regions")) == {"open"}
