"""How much sampling waits slows a program that switches very often, beside perf's way."""

import resource
from pathlib import Path
from statistics import median

from measure import ROOT, SMOLDER, Command, heading, judge, run, show

RATE = 100_000
SECONDS = 8
ROUNDS = 5


def switch_time(steps: int, profiler: Command = (), switches: int = RATE) -> float:
    return float(run(*profiler, "./ping_pong", str(switches), str(steps)).output)


def calibrate() -> int:
    """The work between switches that makes for RATE of them a second, or rather more."""
    bare, busy = (min(switch_time(steps, switches=20_000) for _ in range(9))
                  for steps in (0, 5000))
    return max(int(5000 * (0.9e9 / RATE - bare) / (busy - bare)), 0)


def count_switches() -> int:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_nvcsw + usage.ru_nivcsw


def slowdown(steps: int, profiler: Command, seconds: int) -> float:
    """Each run is set against the one just before it, since the machine's speed drifts."""
    return median(1 / switch_time(steps, (), 2 * RATE) *
                  switch_time(steps, profiler, seconds * RATE) - 1 for _ in range(ROUNDS))


def benchmark() -> bool:
    heading(f"Cost of sampling waits: ping-pong on one CPU (median of {ROUNDS} pairs of runs)")
    run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "-o", "ping_pong", ROOT / "bench" / "ping_pong.c")
    steps = calibrate()
    before = count_switches()
    seconds = switch_time(steps) * RATE / 1e9
    rate = (count_switches() - before) / seconds
    met = judge("switches a second, unprofiled", f"{rate:,.0f}", f"at least {RATE:,}", rate >= RATE)

    record: Command = [SMOLDER, "record", "--type=offcpu", "--"]
    ours = slowdown(steps, record, SECONDS)
    older = slowdown(steps, ["env", "SMOLDER_TEST_NO_SCHED_EXIT=1", *record], SECONDS)
    perf = slowdown(steps, ["perf", "record", "-e", "context-switches", "-c", "1", "-g",
                            "--no-buildid-cache", "--"], 1)
    Path("perf.data").unlink()
    met &= judge(f"slowdown of {SECONDS} s under record --type offcpu", f"{ours:.1%}",
                 "at most 5%", ours <= 0.05)
    met &= judge("the same, as on a kernel without sched_exit_tp", f"{older:.1%}", "at most 5%",
                 older <= 0.05)
    show("slowdown of 1 s", f"{slowdown(steps, record, 1):.1%}")
    show("under perf record, with frame pointers at every switch", f"{perf:.1%}")
    return met
