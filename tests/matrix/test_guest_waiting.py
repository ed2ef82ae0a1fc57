"""Waits on Debian's own kernels, which have no sched_exit_tp."""

import re

import pytest
from waited import REASONS, Times


def printed(guest, case):
    line = re.search(r"^[\d. ]+$", guest.output(case), re.M)[0]
    return [float(word) for word in line.split()]


def times(guest, case, kind="offcpu"):
    guest.output(case)
    return Times(kind, guest.path(case, "smolder.pb.gz"))


def test_long_middling_and_short_sleeps_get_their_true_shares(guest):
    times(guest, "waits-split").assert_split(printed(guest, "waits-split"))


def test_wall_time_is_threads_times_duration(guest):
    lives, = printed(guest, "waits-mixed")
    assert times(guest, "waits-mixed", "wall").total == pytest.approx(lives, rel=0.03)


@pytest.mark.parametrize("case", ["waits-reasons", "waits-unended"])
def test_each_wait_ends_in_its_reason(guest, case):
    assert times(guest, case).main_reasons() == REASONS


def test_a_walker_runs_for_a_wait(guest):
    assert times(guest, "waits-python").leaves("nap")["[wait: sleep]"] > 5.5


def test_an_ordinary_user_gets_the_same_reasons_and_total(guest):
    """An emulated tracer is slow, and its stops before `main` are in no thread's own count."""
    assert times(guest, "ptrace-wall-reasons").main_reasons() == REASONS
    lives, = printed(guest, "ptrace-wall-mixed")
    assert times(guest, "ptrace-wall-mixed", "wall").total == pytest.approx(lives, rel=0.06)
