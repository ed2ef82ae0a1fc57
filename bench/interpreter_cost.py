"""What recording Python and Ruby costs, beside py-spy, Austin and rbspy."""

import re
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measure import ROOT, SMOLDER, heading, judge, run, show, snapshot_time

SECONDS = 10
HZ = 999
ROUNDS = 3
DEPTH = 30
# Each level is a function of its own, so that no profiler gains from recursion.
PYTHON = "\n".join([
    *(f"def level_{i}():\n    return level_{i + 1}() + 1" for i in range(DEPTH - 1)),
    f"def level_{DEPTH - 1}():\n    total = 0\n    for i in range(20000):\n"
    "        total += i * i % 7\n    return total",
    "while True:\n    level_0()\n"])
RUBY = "\n".join([
    *(f"def level_{i}\n  level_{i + 1} + 1\nend" for i in range(DEPTH - 1)),
    f"def level_{DEPTH - 1}\n  total = i = 0\n  while i < 20000\n    total += i * i % 7\n"
    "    i += 1\n  end\n  total\nend",
    "level_0 while true\n"])


@dataclass
class Cost:
    cpu: float  # seconds
    samples: int  # that show the innermost function
    stops: int = 0  # times that the target left the CPU other than by being preempted


def count_folded(path: str) -> int:
    lines = Path(path).read_text().splitlines()
    return sum(int(line.rsplit(" ", 1)[1]) for line in lines if f"level_{DEPTH - 1}" in line)


def with_smolder(pid: str) -> Cost:
    cpu = run(SMOLDER, "record", "-F", str(HZ), "-d", str(SECONDS), "-p", pid, "-o", "s.pb.gz").cpu
    run(SMOLDER, "export", "s.pb.gz", "--type=samples", "-o", "s.folded")
    return Cost(cpu + snapshot_time("s.pb.gz"), count_folded("s.folded"))


def peer(name: str) -> Path:
    """The one on the PATH, else conda-forge's."""
    return Path(shutil.which(name) or Path(run(
        ROOT / "scripts" / "install-release", "peers", "py-spy", "rbspy", "austin"
    ).output.strip(), "bin", name))


def with_py_spy(pid: str) -> Cost:
    cpu = run(peer("py-spy"), "record", "--nonblocking", "-r", str(HZ), "-d", str(SECONDS),
              "-p", pid, "-f", "raw", "-o", "p.folded").cpu
    return Cost(cpu, count_folded("p.folded"))


def with_austin(pid: str) -> Cost:
    done = run(peer("austin"), "-i", str(10**6 // HZ), "-x", str(SECONDS), "-p", pid, "-o", "a.txt",
               may_fail=True)
    return Cost(done.cpu, Path("a.txt").read_text().count(f"level_{DEPTH - 1}"))


def with_rbspy(pid: str) -> Cost:
    cpu = run(peer("rbspy"), "record", "--nonblocking", "--silent", "-r", str(HZ),
              "-d", str(SECONDS), "-p", pid, "--format", "collapsed", "-f", "r.folded",
              "--raw-file", "r.raw").cpu
    return Cost(cpu, count_folded("r.folded"))


def stops_of(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[0])


def measure(interpreter: str, source: str, profilers: list[Callable[[str], Cost]]) -> list[Cost]:
    """The profilers take turns on one process. Returns each one's median round."""
    Path("workload").write_text(source)
    rounds: list[list[Cost]] = [[] for _ in profilers]
    with subprocess.Popen([interpreter, "workload"]) as target:
        try:
            time.sleep(1)
            for _ in range(ROUNDS):
                for costs, profiler in zip(rounds, profilers):
                    before = stops_of(target.pid)
                    costs.append(profiler(str(target.pid)))
                    costs[-1].stops = stops_of(target.pid) - before
        finally:
            target.kill()
    return [Cost(median(cost.cpu for cost in costs), int(median(cost.samples for cost in costs)),
                 max(cost.stops for cost in costs)) for costs in rounds]


def describe(name: str, cost: Cost) -> None:
    if not cost.samples:
        raise SystemExit(f"{name} took no samples")
    show(name, f"{cost.cpu * 1e3:.0f} ms for {cost.samples} samples: "
               f"{cost.cpu / cost.samples * 1e6:.1f} µs each")


def compare(ours: Cost, name: str, theirs: Cost, times: int) -> bool:
    describe(name, theirs)
    return judge("ratio of CPU", f"1/{theirs.cpu / ours.cpu:.1f}", f"at most 1/{times}",
                 ours.cpu * times <= theirs.cpu)


def report(ours: Cost) -> bool:
    describe("smolder record, its own CPU plus BPF time", ours)
    return judge("times that it stopped the target", str(ours.stops), "none", not ours.stops)


def benchmark() -> bool:
    setting = f"{SECONDS} s at {HZ} Hz, {DEPTH} functions deep (median of {ROUNDS} rounds)"
    heading(f"Cost of recording Python: {setting}")
    ours, py_spy, austin = measure("/usr/bin/python3", PYTHON,
                                   [with_smolder, with_py_spy, with_austin])
    met = [report(ours), compare(ours, "py-spy --nonblocking", py_spy, 15),
           compare(ours, "austin", austin, 1)]
    heading(f"Cost of recording Ruby: {setting}")
    ours, rbspy = measure("/usr/bin/ruby", RUBY, [with_smolder, with_rbspy])
    return all([*met, report(ours), compare(ours, "rbspy --nonblocking", rbspy, 8)])
