"""How often `check` is wrong about real runs. SMOLDER_BENCH_PAIRS changes their number."""

import json
import os
import subprocess
from typing import Any

from measure import ROOT, SMOLDER, heading, judge, run, show

PAIRS = int(os.environ.get("SMOLDER_BENCH_PAIRS", 20))
# Functions of fixed_work.c with 30%, 15%, 10%, 5% and 1% of its time.
GROWN = [0, 1, 2, 5, 23]


def record(name: str, *arguments: str) -> str:
    run(SMOLDER, "record", "-o", name, "--", "./fixed_work", *arguments)
    return name


def check(base: str, new: str) -> Any:
    done = subprocess.run([SMOLDER, "check", base, new, "--json"], capture_output=True, text=True)
    if done.returncode not in (0, 3):
        raise SystemExit(f"check failed:\n{done.stderr}")
    return json.loads(done.stdout)


def names(answer: Any) -> list[str]:
    return [regression["name"] for regression in answer["regressions"]]


def benchmark() -> bool:
    heading(f"check, on {PAIRS} pairs of real runs of about a second")
    run("gcc", "-O2", "-o", "fixed_work", ROOT / "bench" / "fixed_work.c")
    quiet = named = alone = 0
    drifts = []
    for pair in range(PAIRS):
        grown = GROWN[pair % len(GROWN)]
        base = record("base.pb.gz")
        same = check(base, record("same.pb.gz"))
        found = names(check(base, record("grown.pb.gz", str(grown))))
        quiet += same["passed"]
        named += f"work_{grown}" in found
        alone += found == [f"work_{grown}"]
        drifts.append(abs(same["total"]["share"]))
    show("samples in a run", str(same["samples"]["base"]))
    show("largest difference of totals, same program", f"{max(drifts):.1%}")
    show("the grown function is the only one named", f"{alone} of {PAIRS}")
    return all([
        judge(name, f"{count} of {PAIRS}", "at least 19 in 20", 20 * count >= 19 * PAIRS)
        for name, count in [("no alarm on the same program", quiet),
                            ("a function that grew by 10% of the total is named", named)]])
