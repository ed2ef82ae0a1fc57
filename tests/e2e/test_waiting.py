"""`--type offcpu` and `--type wall`, against the program's own clocks."""

import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import SMOLDER, need_bpf, smolder, smolder_json, unshare
from placing import Cgroups
from pprof_samples import read_samples
from recording import build, recorder, started
from serving import Server, environment
from spooling import wait_until
from test_agent_limits import agent_of
from waited import REASONS, Times


@pytest.fixture(params=["bpf", "bpf-before-6.16", "ptrace"])
def sampler(request, monkeypatch):
    if request.param == "ptrace":
        request.getfixturevalue("unprivileged")
    else:
        need_bpf()
    if request.param == "bpf-before-6.16":
        monkeypatch.setenv("SMOLDER_TEST_NO_SCHED_EXIT", "1")
    return request.param


on_both_samplers = pytest.mark.parametrize("sampler", ["bpf", "ptrace"], indirect=True)


def record(kind, *arguments, flags=()):
    """What the program printed, and what Smolder said."""
    done = smolder("record", "--type", kind, *flags, "--", build("waits.c"), *arguments)
    return [float(word) for word in done.stdout.split()], done.stderr


def test_long_middling_and_short_sleeps_get_their_true_shares(sampler):
    waited, _ = record("offcpu", "split", 2)
    Times().assert_split(waited)
    assert smolder_json("top")["type"] == "offcpu"


def test_wall_time_is_threads_times_duration(sampler):
    (lives,), _ = record("wall", "mixed", 1, flags=["-F", 499])
    wall = Times("wall")
    assert wall.total == pytest.approx(lives, rel=0.03)
    assert wall.total == pytest.approx(Times("cpu").total + Times("offcpu").total)
    assert wall.under("sleep_once") == pytest.approx(1, abs=0.1)


def test_each_wait_ends_in_its_reason(sampler):
    record("offcpu", "reasons", 0.3)
    assert Times().main_reasons() == REASONS


@on_both_samplers
def test_waits_that_outlast_the_recording_at_both_ends_are_counted(sampler):
    with started(build("waits.c"), "reasons", 60) as process:
        while len(os.listdir(f"/proc/{process.pid}/task")) <= len(REASONS):
            time.sleep(0.01)
        smolder("record", "--type=wall", "-d", 0.4, "--no-children", "-p", process.pid)
    times = Times("wall")
    duration = smolder_json("info")["duration"] / 1e9
    assert times.main_reasons() == REASONS
    assert times.total == pytest.approx((len(REASONS) + 1) * duration, rel=0.03)
    assert not times.under("[truncated]")


def test_a_wait_that_was_once_stopped_keeps_its_reason():
    need_bpf()
    with started(build("waits.c"), "reasons", 60) as process:
        tasks = Path(f"/proc/{process.pid}/task")
        wait_until(lambda: sum(not call.read_text().startswith(("running", "-1"))
                               for call in tasks.glob("*/syscall")) > len(REASONS))
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        process.send_signal(signal.SIGCONT)
        smolder("record", "--type=offcpu", "-d", 0.3, "--no-children", "-p", process.pid)
    assert Times().main_reasons() == REASONS


@pytest.mark.parametrize("sampler", ["bpf", "bpf-before-6.16"], indirect=True)
def test_a_wait_is_counted_though_the_switch_that_ends_it_goes_unreported(sampler, monkeypatch):
    monkeypatch.setenv("SMOLDER_TEST_MISS_ARRIVALS", "1")
    waited, _ = record("offcpu", "split", 0.5)
    times = Times()
    assert times.total >= 0.97 * sum(waited)
    assert times.total <= 1.03 * smolder_json("info")["duration"] / 1e9
    if sampler == "bpf" and tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 16):
        assert times.leaves("few_long")["[wait: sleep]"] == pytest.approx(0.3, rel=0.1)
    else:
        assert times.under("[lost]") == pytest.approx(times.total, rel=0.03)


@on_both_samplers
def test_threads_that_share_a_cpu_wait_in_the_run_queue(sampler):
    record("wall", "queue", 0.5)
    leaves = Times("wall").leaves("spin")
    assert leaves["[wait: run queue]"] > 0.45 * leaves.total()
    own = {"[wait: stopped]"} if sampler == "ptrace" else set()
    assert set(Times().leaves("spin")) - own == {"[wait: run queue]"}


@on_both_samplers
def test_a_synchronous_write_waits_for_the_disk(sampler):
    record("offcpu", "disk", 0.3, flags=["-F", 999])
    leaves = Times().leaves("write_through")
    del leaves["[wait: run queue]"], leaves["[wait: stopped]"]
    if not leaves and b"tmpfs" in subprocess.check_output(["stat", "-f", "."]):
        pytest.skip("there is no disk beneath the temporary folder")
    assert leaves["[wait: disk]"] > 0.9 * leaves.total()


@on_both_samplers
def test_a_stopped_process_says_so(sampler):
    with started(build("waits.c"), "idle", 60) as process:
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        smolder("record", "--type=offcpu", "-d", 0.1, "-p", process.pid)
    assert {stack[-1] for stack in Times().stacks} == {"[wait: stopped]"}


def test_a_crowd_of_threads_takes_no_more_samples_and_keeps_its_total():
    need_bpf()
    (lives,), said = record("wall", "crowd", 1.5, 200, flags=["-F", 99])
    samples = int(re.search(r"([\d,]+) samples", said)[1].replace(",", ""))
    duration = smolder_json("info")["duration"] / 1e9
    # Three waits a tick on each CPU, and what it takes to find that out.
    assert samples < os.cpu_count() * (4 * 99 * duration + 500)
    assert Times("wall").total == pytest.approx(lives, rel=0.05)


def count_perf_events(pid):
    count = 0
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            count += "perf_event" in os.readlink(fd)
    return count


def test_a_hectic_program_is_spared_its_watches_until_it_starts_another():
    need_bpf()
    with recorder("--type=offcpu", "--", "taskset", "-c", min(os.sched_getaffinity(0)),
                  build("waits.c"), "hectic", 60, stdin=subprocess.PIPE,
                  stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        # A ring and a tick for each CPU stay, and on older kernels one more.
        deadline = time.monotonic() + 20
        while count_perf_events(process.pid) > os.cpu_count() * (2 + needs_nudges()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        time.sleep(0.2)
        process.communicate("\n", timeout=60)
    times = Times()
    assert times.under("sleep_once") >= 0.08
    assert times.under("ping") > 0.05
    assert times.under("[truncated]") < 0.03 * times.total


def needs_nudges():
    return b"sched_exit_tp" not in Path("/sys/kernel/btf/vmlinux").read_bytes()


def test_offcpu_alone_keeps_a_true_cpu_total_from_fewer_ticks():
    need_bpf()
    smolder("record", "--type=offcpu", "--", build("shapes.c"), "burn", 0.5)
    cpu, ticks = (smolder_json("top", "--type", name)["total"] for name in ("cpu", "samples"))
    assert cpu == ticks * (10**9 // 99) == pytest.approx(0.5e9, rel=0.4)


def test_a_timeline_has_a_long_wait_where_it_was():
    need_bpf()
    before = time.time_ns()
    record("wall", "idle", 0.3, flags=["--timeline"])
    after = time.time_ns()
    (end, length), = [
        (labels["smolder::time"], values["offcpu"])
        for frames, labels, values in read_samples("smolder.pb.gz")
        if frames[-1].startswith("[wait: sleep]")]
    assert length >= 0.299e9
    assert before < end - length < end < after


def stored(server, service):
    """Its waits, and how long it was watched for."""
    Path("stored.pb.gz").write_bytes(server.get(
        "/api/v1/export", query=f'{{service="{service}"}}', type="offcpu", comparable="").body)
    return Times("offcpu", "stored.pb.gz"), smolder_json("info", "stored.pb.gz")["duration"] / 1e9


@on_both_samplers
def test_the_agent_counts_a_long_wait_as_it_goes_on_and_only_once(sampler):
    with Server() as server, started(
            SMOLDER, "agent", "--type=offcpu", "--upload-interval=200ms", "--service=cart",
            "--max-overhead=100%", "--server", server.url, "--", build("waits.c"), "idle", 60, 3,
            env=environment()) as agent:
        deadline = time.monotonic() + 30
        while not server.get("/api/v1/top", type="offcpu", status=None).json.get("total"):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        agent.terminate()
        agent.wait(30)
        times, duration = stored(server, "cart")
    assert times.total == pytest.approx(4 * duration, rel=0.05)


def test_an_agent_counts_the_waits_of_every_process_but_those_excluded():
    need_bpf()
    script = ('SMOLDER_SERVICE=kept "$0" idle 60 4 & SMOLDER_SERVICE=left "$0" idle 60 4 & '
              'sleep 0.2; exec timeout --preserve-status 1.5 "$@"')
    with Server() as server:
        subprocess.run(
            unshare("--pid", "--fork", "--mount-proc", "sh", "-c", script, build("waits.c"),
                    SMOLDER, "agent", "--type=offcpu", "--upload-interval=300ms",
                    '--exclude={service="left"}', "--server", server.url),
            env=environment(), check=True, timeout=60)
        assert "left" not in {each["name"] for each in server.api("services")["services"]}
        times, duration = stored(server, "kept")
    assert times.under("sleep_once") == pytest.approx(0.8 * times.total, rel=0.03)
    assert times.total == pytest.approx(5 * duration, rel=0.03)


def test_a_process_that_enters_the_cgroup_leaves_its_earlier_waiting_behind():
    with Server() as server, Cgroups() as cgroups, agent_of(
            server, "--type=offcpu", "--upload-interval=100ms", "--max-overhead=100%",
            "--cgroup", cgroups.make("in")) as agent, started("sleep", "60") as sleeper:
        time.sleep(1)
        entered = time.monotonic()
        (cgroups.top / "in/cgroup.procs").write_text(str(sleeper.pid))
        agent.process.terminate()
        agent.finish()
        inside = time.monotonic() - entered
        assert 0 < server.total(type="offcpu") / 1e9 < inside + 0.6


def test_an_unknown_type_lists_those_that_there_are():
    done = smolder("record", "--type=wall,idle", "--", "true", status=2)
    assert re.search(r'"idle".*cpu.*offcpu.*wall', done.stderr)
