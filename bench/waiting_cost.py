"""How much sampling waits slows a program that switches very often, beside perf's way."""

import resource
from pathlib import Path
from statistics import median

from measure import ROOT, SMOLDER, Command, heading, judge, run, show

RATE = 100_000
SECONDS = 8
ROUNDS = 11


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


def slowdowns(steps: int, profiler: Command, seconds: int, rounds: int = ROUNDS) -> list[float]:
    """Each run is set against unprofiled ones just before and after, since the speed drifts."""
    found = []
    after = switch_time(steps, (), 2 * RATE)
    for _ in range(rounds):
        before = after
        profiled = switch_time(steps, profiler, seconds * RATE)
        after = switch_time(steps, (), 2 * RATE)
        found.append(2 * profiled / (before + after) - 1)
    return found


def judge_slowdown(name: str, found: list[float]) -> bool:
    met = judge(name, f"{median(found):.1%}", "at most 5%", median(found) <= 0.05)
    show("  the least and the most", f"{min(found):.1%}, {max(found):.1%}")
    return met


def benchmark() -> bool:
    heading(f"Cost of sampling waits: ping-pong on one CPU (median of {ROUNDS} runs)")
    run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "-o", "ping_pong", ROOT / "bench" / "ping_pong.c")
    steps = calibrate()
    before = count_switches()
    seconds = switch_time(steps) * RATE / 1e9
    rate = (count_switches() - before) / seconds
    met = judge("switches a second, unprofiled", f"{rate:,.0f}", f"at least {RATE:,}", rate >= RATE)

    record: Command = [SMOLDER, "record", "--type=offcpu", "--"]
    met &= judge_slowdown(f"slowdown of {SECONDS} s under record --type offcpu",
                          slowdowns(steps, record, SECONDS))
    met &= judge_slowdown(
        "the same, as on a kernel without sched_exit_tp",
        slowdowns(steps, ["env", "SMOLDER_TEST_NO_SCHED_EXIT=1", *record], SECONDS))
    show("slowdown of 1 s (median of 3)", f"{median(slowdowns(steps, record, 1, 3)):.1%}")
    perf = slowdowns(steps, ["perf", "record", "-e", "context-switches", "-c", "1", "-g",
                             "--no-buildid-cache", "--"], 1, 3)
    Path("perf.data").unlink()
    show("under perf record, with frame pointers at every switch", f"{median(perf):.1%}")
    return met
