"""What a sample of Node.js, Java or .NET costs, beside a native one of the same depth."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from csharp import compile_csharp
from measure import SMOLDER, Command, Running, cpu_of, heading, judge, run, show, snapshot_time

SECONDS = 8
HZ = 999
ROUNDS = 3
LEVELS = 40
LOOP = "for (INT i = 0; i < 100000; i++) n = (n * 31 + i) % 1000003; return n;"


def levels(count: int, head: str, integer: str) -> str:
    """Distinct functions, each of which calls the next. `head` declares level_{}."""
    last = f"{head.format(count - 1)} {{ {LOOP.replace('INT', integer)} }}\n"
    return last + "".join(f"{head.format(i)} {{ return level_{i + 1}(n) % 999983; }}\n"
                          for i in reversed(range(count - 1)))


def native(count: int) -> Command:
    Path("levels.c").write_text(levels(count, "__attribute__((noipa)) int level_{}(int n)", "int")
                                + "int main(void) { for (int n = 1;;) n = level_0(n); }")
    run("gcc", "-O2", "-g", "-o", "levels", "levels.c")
    return ["./levels"]


def node() -> Command:
    Path("levels.js").write_text(levels(LEVELS, "function level_{}(n)", "let")
                                 + "for (let n = 1;;) n = level_0(n);")
    return ["node", "--no-turbo-inlining", "levels.js"]


def java() -> Command:
    Path("Levels.java").write_text(
        "class Levels {" + levels(LEVELS, "static int level_{}(int n)", "int")
        + "public static void main(String[] a) { for (int n = 1;;) n = level_0(n); } }")
    run("javac", "Levels.java")
    return ["java", "-XX:-Inline", "Levels"]


def dotnet() -> Command:
    Path("levels.cs").write_text(
        "using System.Runtime.CompilerServices; class Levels {"
        + levels(LEVELS, "[MethodImpl(MethodImplOptions.NoInlining)] static int level_{}(int n)",
                 "int")
        + "static void Main() { for (int n = 1;;) n = level_0(n); } }")
    return compile_csharp(Path("levels.cs"))


def measure_round(pid: int) -> tuple[float, float]:
    """Microseconds a sample, in BPF and in user space. Waking up is put down to the samples."""
    recording = Running([SMOLDER, "record", "-F", str(HZ), "-d", str(SECONDS), "-p", str(pid)])
    time.sleep(1)
    before, start = cpu_of(recording.process.pid), time.monotonic()
    time.sleep(SECONDS - 2)
    steady = (cpu_of(recording.process.pid) - before) / (time.monotonic() - start)
    recording.finish()
    samples = json.loads(run(SMOLDER, "top", "--json", "--type=samples").output)["total"]
    return snapshot_time("smolder.pb.gz") / samples * 1e6, steady * SECONDS / samples * 1e6


def usual_depth() -> int:
    lines = run(SMOLDER, "export", "--format=folded").output.splitlines()
    stack = max(lines, key=lambda line: int(line.rsplit(" ", 1)[1]))
    if "level_0" not in stack or "[truncated]" in stack:
        raise SystemExit(f"the usual stack is not whole: {stack}")
    return stack.count(";") + 1


def measure(name: str, command: Command) -> tuple[float, int]:
    with subprocess.Popen(command) as target:
        try:
            time.sleep(2)
            rounds = [measure_round(target.pid) for _ in range(ROUNDS)]
        finally:
            target.kill()
    bpf, user = (median(column) for column in zip(*rounds))
    depth = usual_depth()
    show(f"{name}, {depth} frames", f"{bpf:.1f} µs in BPF, {user:.1f} µs in user space")
    return bpf + user, depth


def memory_on_javac() -> float:
    methods = "".join(f"int m{i}(List<String> l) {{ return (int) l.stream().map(s -> s + {i})"
                      ".filter(s -> !s.isEmpty()).count(); }\n" for i in range(30))
    for i in range(300):
        Path(f"C{i}.java").write_text(f"import java.util.*; class C{i} {{ {methods} }}")
    # A child that has been waited for would count in the peak, so attach to one of our own.
    with subprocess.Popen(["javac", "-d", "classes", *map(str, Path().glob("C*.java"))]) as javac:
        return run(SMOLDER, "record", "-F", str(HZ), "-p", str(javac.pid)).memory


def benchmark() -> bool:
    heading(f"One more sample of compiled runtimes, at {HZ} Hz (median of {ROUNDS} rounds)")
    met = []
    runtimes: dict[str, Callable[[], Command]] = {"Node.js": node, "Java": java, ".NET": dotnet}
    for name, prepare in runtimes.items():
        cost, depth = measure(name, prepare())
        # _start, two frames of libc, and main.
        base, _ = measure("C", native(depth - 4))
        met.append(judge("ratio", f"{cost / base:.2f}", "at most 2", cost <= 2 * base))
    memory = memory_on_javac()
    return all([*met, judge("smolder's peak memory on javac", f"{memory:.0f} MB", "under 96 MB",
                            memory < 96)])
