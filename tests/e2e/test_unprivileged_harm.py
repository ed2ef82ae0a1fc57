"""Rarer ways in which a stop could harm a program. Each checks its own results."""

import platform
import signal
import subprocess

import pytest
from harness import SMOLDER, smolder, smolder_json
from recording import build, record, started

pytestmark = pytest.mark.usefixtures("unprivileged")
FAST = ["-F", "4999"]


def awkward(case, rounds):
    return [build("awkward.c"), case, rounds]


def test_the_kernels_workers_for_io_uring_are_counted_but_not_stopped():
    if subprocess.run(map(str, awkward("ring", 0))).returncode:
        pytest.skip("this kernel, or a seccomp filter, allows no io_uring")
    assert record(*awkward("ring", 40), flags=FAST).counts["sys_io_uring_enter",] > 20


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 lets this be mended")
def test_a_program_whose_filter_forbids_restart_syscall_lives():
    assert "sys_poll" in record(*awkward("sandboxed", 300), flags=FAST).names()


def test_a_peer_that_leaves_during_a_write_causes_no_sigpipe():
    assert "sys_write" in record(*awkward("deserted", 200), flags=FAST).names()


def test_a_batch_of_datagrams_is_whole_until_its_time_is_out():
    assert "sys_recvmmsg" in record(*awkward("batches", 100), flags=FAST).names()


def test_a_program_may_have_a_helper_trace_it():
    """A helper that starts between a tick and its stop is still refused, but that is rare."""
    script = 'for round in $(seq 150); do "$0" traces_itself $round || echo refused; done'
    said = smolder("record", *FAST, "sh", "-c", script, build("awkward.c")).stdout
    assert said.count("refused") <= 2


def test_the_total_is_true_of_many_threads_that_each_run_once():
    used = float(smolder("record", "--", *awkward("crowd", 1000)).stdout)
    assert smolder_json("top")["total"] / 1e9 == pytest.approx(used, rel=0.1)


@pytest.mark.parametrize("number", [signal.SIGPWR, signal.SIGRTMIN + 3])
def test_the_signals_that_stop_some_containers_reach_the_command(number):
    script = f'trap "exit 6" {int(number)}; echo; for i in $(seq 600); do sleep 0.05; done'
    with started(SMOLDER, "record", "sh", "-c", script, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(60) == 6
