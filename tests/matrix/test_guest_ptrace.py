"""An ordinary user on Debian's kernels, which have Yama and allow no perf events."""

import json

import pytest
from dumping import find, threads_of
from splits import assert_python_split, assert_split

# An emulated tracer cannot keep up, and says so. What it does take is judged.
TAKEN = r"--ignore=^\[lost\]$"


@pytest.mark.parametrize("case, descend, prefix", [
    ("ptrace-c", "descend", ""),
    ("ptrace-go", "main.descend", "main."),
])
def test_a_command_has_its_split(guest, case, descend, prefix):
    assert "ptrace" in guest.output(case)
    stacks = guest.stacks(case, TAKEN)
    assert_split(stacks, prefix)
    assert stacks.count(lambda stack: prefix + "sixty" in stack and stack.count(descend) != 40) <= 2


def test_python_has_its_split(guest):
    assert_python_split(guest.stacks("ptrace-python", TAKEN))


def test_a_handler_stands_on_what_it_interrupted(guest):
    assert guest.stacks("ptrace-altstack", TAKEN).through("interrupted", "raise") > 0.8


@pytest.mark.parametrize(
    "case", ["waits", "transfers", "short_by_nature", "signals", "interruptions"])
def test_system_calls_and_signals_come_to_no_harm(guest, case):
    """The program checks each of its own results."""
    assert guest.stacks(f"ptrace-{case}", TAKEN).total >= 20


def test_an_allocation_that_a_stop_undoes_comes_to_its_end(guest):
    assert guest.stacks("ptrace-allocates", TAKEN).through("sys_fallocate") > 0.3


def test_a_peer_that_leaves_during_a_write_causes_no_sigpipe(guest):
    assert "sys_write" in guest.stacks("ptrace-deserted", TAKEN).names()


def test_a_core_that_goes_to_a_pipe_is_whole(guest):
    guest.output("ptrace-core", status=134)
    assert int(guest.path("ptrace-core", "size").read_text()) > 32 << 20


def test_yama_refuses_an_attach_and_the_message_says_what_would_work(guest):
    output = guest.output("ptrace-refused", status=1)
    assert "ptrace_scope is 1" in output and "record -- split 600 5" in output


def test_without_yama_it_attaches(guest):
    assert_split(guest.stacks("ptrace-attach", TAKEN))


def test_dump(guest):
    guest.output("ptrace-dump")
    threads = threads_of(json.loads(guest.path("ptrace-dump", "dump.json").read_text()))
    assert len(threads) == 8
    assert [thread["state"] for thread in find(threads, "cross")] == ["sleeping"] * 2
    assert len(find(threads, "spin")) == 2
