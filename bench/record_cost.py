"""What `record` costs, beside perf and beside the bare timer interrupt."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measure import ROOT, SMOLDER, Running, cpu_of, heading, judge, run, show, snapshot_time

SECONDS = 10
HZ = 999
ROUNDS = 3


@dataclass
class Round:
    """Whole runs are in seconds and MB; single samples in microseconds."""

    cpu: float
    memory: float
    perf_cpu: float
    perf_memory: float
    bare_timer: float
    bpf_felt: float
    bpf_timed: float
    user: float


def measure_round() -> Round:
    workload = ["./workload", str(SECONDS)]
    idle = int(run(*workload).output)
    timer = int(run(*workload, str(HZ)).output)

    recording = Running([SMOLDER, "record", "-F", str(HZ), "-o", "cost.pb.gz", "--", *workload])
    # All that it uses in mid-run, waking up included, is put down to the samples.
    time.sleep(1)
    before, start = cpu_of(recording.process.pid), time.monotonic()
    time.sleep(SECONDS - 2)
    steady = (cpu_of(recording.process.pid) - before) / (time.monotonic() - start)
    ours = recording.finish()
    samples = json.loads(run(SMOLDER, "top", "--json", "--type=samples", "cost.pb.gz").output)

    perf = [
        run("perf", "record", "-e", "cpu-clock", "-F", str(HZ), "--call-graph", "dwarf,65528",
            "--no-buildid-cache", "--", *workload),
        run("perf", "script", "--no-inline", keep_output=False),
    ]
    Path("perf.data").unlink()
    return Round(
        cpu=ours.cpu,
        memory=ours.memory,
        perf_cpu=sum(step.cpu for step in perf),
        perf_memory=max(step.memory for step in perf),
        bare_timer=(timer - idle) / (SECONDS * HZ) / 1e3,
        bpf_felt=(int(ours.output) - timer) / (SECONDS * HZ) / 1e3,
        bpf_timed=snapshot_time("cost.pb.gz") / samples["total"] * 1e6,
        user=steady / HZ * 1e6,
    )


def benchmark() -> bool:
    heading(f"Cost of record: {SECONDS} s at {HZ} Hz, 45 frames (median of {ROUNDS} rounds)")
    run("gcc", "-O2", "-g", "-fomit-frame-pointer", "-D_GNU_SOURCE", "-o", "workload",
        ROOT / "bench" / "workload.c")
    rounds = [vars(measure_round()) for _ in range(ROUNDS)]
    found = Round(**{name: median(each[name] for each in rounds) for name in rounds[0]})
    memory = max(each["memory"] for each in rounds)
    sample = max(found.bpf_felt, found.bpf_timed) + found.user

    show("smolder record, CPU from start to written file", f"{found.cpu * 1e3:.0f} ms")
    show("perf record plus perf script, CPU", f"{found.perf_cpu * 1e3:.0f} ms")
    met = [judge("ratio", f"1/{found.perf_cpu / found.cpu:.1f}", "at most 1/6",
                 found.cpu * 6 <= found.perf_cpu)]
    show("BPF time a sample, as the workload felt it", f"{found.bpf_felt:.2f} µs")
    show("BPF time a sample, by its own clock", f"{found.bpf_timed:.2f} µs")
    show("user time a sample", f"{found.user:.2f} µs")
    show("bare timer interrupt", f"{found.bare_timer:.2f} µs")
    met.append(judge("the larger BPF time plus user time, over the interrupt",
                     f"{sample / found.bare_timer:.2f}", "at most 1", sample <= found.bare_timer))
    show("perf, peak memory", f"{found.perf_memory:.0f} MB")
    met.append(judge("smolder, peak memory (the most of any round)", f"{memory:.0f} MB",
                     "at most 64 MB", memory <= 64))
    return all(met)
