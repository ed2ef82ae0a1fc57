"""What `top` costs over many files, beside pprof, and how that grows with the input."""

import json
import re
from pathlib import Path
from statistics import median

import fleet
from measure import SMOLDER, Run, heading, judge, run, show

FILES = 200
ROUNDS = 5


def typical(runs: list[Run]) -> Run:
    return Run(median(each.cpu for each in runs), median(each.memory for each in runs),
               runs[0].output)


def measured(*command: str | Path) -> Run:
    """A child starts with its parent's peak memory, so let a small program start this one."""
    done = run("/usr/bin/time", "--format=%U %S %M", "--output=time.txt", *command)
    user, system, kibibytes = map(float, Path("time.txt").read_text().split())
    return Run(user + system, kibibytes * 1024 / 1e6, done.output)


def benchmark() -> bool:
    heading(f"Cost of top: {FILES} pprof files of {fleet.SAMPLES:,} samples, {fleet.DEPTH} deep "
            f"(median of {ROUNDS} rounds)")
    service = fleet.Service(seed=1)
    files = [Path(f"{index}.pb.gz") for index in range(10 * FILES)]
    for file in files:
        file.write_bytes(service.profile())
    pprof = run("go", "tool", "-n", "pprof").output.strip()
    rounds = [(measured(SMOLDER, "top", "--json", "--type=samples", *files[:FILES]),
               measured(pprof, "-top", "-symbolize=none", "-sample_index=samples", *files[:FILES]),
               measured(SMOLDER, "top", "--json", "--type=samples", *files))
              for _ in range(ROUNDS)]
    ours, peer, tenfold = (typical(list(runs)) for runs in zip(*rounds))
    total = re.search(r"of (\d+) total", peer.output)
    assert total and int(total[1]) == json.loads(ours.output)["total"], "the totals differ"

    show("smolder top", f"{ours.cpu:.2f} s, {ours.memory:.0f} MB")
    show("pprof -top", f"{peer.cpu:.2f} s, {peer.memory:.0f} MB")
    show(f"smolder top, {len(files):,} files", f"{tenfold.cpu:.2f} s, {tenfold.memory:.0f} MB")
    return all([
        judge("CPU", f"1/{peer.cpu / ours.cpu:.1f}", "at most 1/10", ours.cpu * 10 <= peer.cpu),
        judge("memory", f"1/{peer.memory / ours.memory:.1f}", "at most 1/2",
              ours.memory * 2 <= peer.memory),
        judge("ten times the input", f"{tenfold.cpu / ours.cpu:.1f} times", "at most 12",
              tenfold.cpu <= 12 * ours.cpu),
    ])
