"""What sampling on a storm of page faults costs, beside perf; and idle threads under ptrace."""

import time
from pathlib import Path
from statistics import median

from measure import ROOT, SMOLDER, Command, heading, run, show, snapshot_time

FAULTS = 1_000_000
ROUNDS = 5
IDLE_THREADS = 2000
SECONDS = 5


def build(name: str) -> None:
    run("gcc", "-O2", "-g", "-pthread", "-o", name, ROOT / "tests" / "programs" / f"{name}.c")


def storm_time(profiler: Command = ()) -> float:
    """The target's own CPU time, which has the kernel's work for the profiler."""
    script = f'TIMEFORMAT="%3U %3S"; {{ time ./events faults {FAULTS} >/dev/null; }} 2>&1'
    return sum(map(float, run(*profiler, "bash", "-c", script).output.split()))


def compare_storm() -> None:
    heading(f"Cost of --event: {FAULTS:,} page faults (median of {ROUNDS} pairs of runs)")
    build("events")
    profilers: dict[str, tuple[Command, str]] = {
        "smolder record --event page-faults":
            ([SMOLDER, "record", "--event=page-faults", "--"], "smolder.pb.gz"),
        "perf record -e page-faults --call-graph dwarf":
            (["perf", "record", "-e", "page-faults", "-F", "999", "--call-graph=dwarf",
              "--no-buildid-cache", "--"], "perf.data"),
    }
    for name, (profiler, output) in profilers.items():
        slowdown = median(storm_time(profiler) / storm_time() - 1 for _ in range(ROUNDS))
        show(name, f"{slowdown:.1%} slower, {Path(output).stat().st_size / 1e3:,.0f} kB")


def tracer_share(kind: str) -> float:
    start = time.monotonic()
    run(SMOLDER, "record", "--sampler=ptrace", "--type", kind, "-F", "99", "--", "./waits", "idle",
        str(SECONDS), str(IDLE_THREADS))
    return snapshot_time("smolder.pb.gz") / (time.monotonic() - start)


def compare_idle() -> None:
    heading(f"Cost of --type wall with ptrace: {IDLE_THREADS:,} idle threads, {SECONDS} s at 99 Hz")
    build("waits")
    cpu, wall = (median(tracer_share(kind) for _ in range(3)) for kind in ("cpu", "wall"))
    show("the tracer's share of a CPU, with --type cpu", f"{cpu:.1%}")
    show("with --type wall", f"{wall:.1%}, or {wall / cpu:.2f} times that")


def benchmark() -> bool:
    compare_storm()
    compare_idle()
    return True
