"""What the ptrace sampler costs its target and itself, beside py-spy, which also stops threads."""

import ctypes
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from interpreter_cost import DEPTH, PYTHON, count_folded, peer
from measure import SMOLDER, heading, run, show, snapshot_time

SECONDS = 5
ROUNDS = 3
# Says how many rounds it has done, whenever it is signalled.
COUNTING = PYTHON.replace("while True:\n    level_0()\n", "\n".join([
    "import signal", "done = 0",
    "signal.signal(signal.SIGUSR1, lambda *_: print(done, flush=True))", "print(0, flush=True)",
    "while True:", "    level_0()", "    done += 1", ""]))


@dataclass
class Cost:
    cpu: float  # the profiler's, in seconds
    samples: float
    speed: float = 0  # the target's rounds a second


def alone(pid: str, rate: str) -> Cost:
    time.sleep(SECONDS)
    return Cost(0, 0)


def with_smolder(pid: str, rate: str) -> Cost:
    cpu = run(SMOLDER, "record", "--sampler=ptrace", "-F", rate, "-d", str(SECONDS), "-p", pid,
              "-o", "s.pb.gz").cpu
    run(SMOLDER, "export", "s.pb.gz", "--type=samples", "-o", "s.folded")
    return Cost(cpu + snapshot_time("s.pb.gz"), count_folded("s.folded"))


def with_py_spy(pid: str, rate: str) -> Cost:
    cpu = run(peer("py-spy"), "record", "--native", "-r", rate, "-d", str(SECONDS), "-p", pid,
              "-f", "raw", "-o", "p.folded").cpu
    return Cost(cpu, count_folded("p.folded"))


def allow_any_tracer() -> None:
    pr_set_ptracer = 0x59616d61
    ctypes.CDLL(None).prctl(pr_set_ptracer, ctypes.c_ulong(-1), 0, 0, 0)


def measure(rate: int, profilers: list[Callable[[str, str], Cost]]) -> list[Cost]:
    """They take turns on one process. Returns each one's medians."""
    Path("workload").write_text(COUNTING)
    rounds: list[list[Cost]] = [[] for _ in profilers]
    with subprocess.Popen(["/usr/bin/python3", "workload"], stdout=subprocess.PIPE,
                          preexec_fn=allow_any_tracer) as target:
        def read_count() -> int:
            assert target.stdout
            return int(target.stdout.readline())

        def count() -> int:
            target.send_signal(signal.SIGUSR1)
            return read_count()

        try:
            read_count()
            for _ in range(ROUNDS):
                for costs, profiler in zip(rounds, profilers):
                    before, start = count(), time.monotonic()
                    costs.append(profiler(str(target.pid), str(rate)))
                    costs[-1].speed = (count() - before) / (time.monotonic() - start)
        finally:
            target.kill()
    return [Cost(**{name: median(vars(cost)[name] for cost in costs) for name in vars(costs[0])})
            for costs in rounds]


def benchmark() -> bool:
    peer("py-spy")
    for rate in 99, 999:
        heading(f"Cost of the ptrace sampler: Python, {SECONDS} s at {rate} Hz, {DEPTH} functions "
                f"deep (median of {ROUNDS} rounds)")
        plain, ours, theirs = measure(rate, [alone, with_smolder, with_py_spy])
        for name, cost in ("smolder record --sampler=ptrace", ours), ("py-spy --native", theirs):
            if not cost.samples:
                raise SystemExit(f"{name} took no samples")
            show(f"{name}, slow-down of the target", f"{plain.speed / cost.speed - 1:.1%}")
            show(f"{name}, own CPU", f"{cost.cpu * 1e3:.0f} ms for {cost.samples:.0f} samples")
        show("ratio of CPU a sample",
             f"1/{theirs.cpu / theirs.samples / (ours.cpu / ours.samples):.1f}")
    return True
