"""How many stacks are whole, beside perf's DWARF mode at its default and its largest size."""

import re
from pathlib import Path

from measure import ROOT, SMOLDER, heading, judge, run

PROGRAMS = ROOT / "tests" / "programs"
ROOTS = re.compile(r"\b(main|_start|_dl_start|_dl_start_user|__libc_start_main\w*)\b")


def ours(command: list[str]) -> float:
    run(SMOLDER, "record", "-o", "whole.folded", "--", *command)
    stacks = [line.rsplit(" ", 1) for line in Path("whole.folded").read_text().splitlines()]
    cut = sum(int(value) for stack, value in stacks if re.match(r"\[(truncated|lost)\]", stack))
    return 1 - cut / sum(int(value) for _, value in stacks)


def perf(command: list[str], size: int) -> float:
    """A stack counts as whole if it has a root function, or no user frames at all."""
    run("perf", "record", "-e", "cpu-clock", "-F", "999", "--call-graph", f"dwarf,{size}",
        "--no-buildid-cache", "--", *command)
    text = run("perf", "script", "--no-inline", "--max-stack=4096", "-F", "ip,sym").output
    Path("perf.data").unlink()
    stacks = [stack.split("\n") for stack in text.split("\n\n") if stack.strip()]
    whole = [any(ROOTS.search(frame) for frame in stack) or
             all(frame.strip().startswith("ffffffff") for frame in stack if frame)
             for stack in stacks]
    return sum(whole) / len(whole)


def benchmark() -> bool:
    heading("Whole stacks: smolder, then perf with 8 KiB and with 64 KiB of stack")
    for name in ("split", "shapes"):
        run("gcc", "-O2", "-fomit-frame-pointer", "-o", name, PROGRAMS / f"{name}.c")
    cases = [
        ("40 frames of 300 bytes", ["./split", "2", "40"], 0.995),
        ("500 frames of 300 bytes", ["./split", "2", "500"], 0.995),
        ("a hundred 30 ms processes",
         ["sh", "-c", "for i in $(seq 100); do ./shapes burn 0.03; done"], 0.99),
        ("g++ -O2", ["g++", "-O2", "-c", str(PROGRAMS / "heavy.cc"), "-o", "heavy.o"], 0.99),
    ]
    met = []
    for name, command, target in cases:
        share = ours(command)
        peers = f"perf {perf(command, 8192):.1%}, {perf(command, 65528):.1%}"
        met.append(judge(f"{name} ({peers})", f"{share:.2%}", f"at least {target:.1%}",
                         share >= target))
    return all(met)
