"""What reading a thread's context adds to a sample, beside the same program without one."""

import json
from statistics import median

from measure import ROOT, SMOLDER, Command, heading, run, show, snapshot_time

SOURCES = ROOT / "tests" / "programs" / "traces"
ROUNDS = 5


def time_a_sample(command: Command) -> float:
    run(SMOLDER, "record", "--sampler=bpf", "-F", "999", "--", *command, "2")
    total = json.loads(run(SMOLDER, "top", "--type=samples", "--json").output)["total"]
    return snapshot_time("smolder.pb.gz") / int(total)


def compare(name: str, traced: Command, plain: Command) -> None:
    pairs = [(time_a_sample(traced), time_a_sample(plain)) for _ in range(ROUNDS)]
    with_it, without = (median(times) for times in zip(*pairs))
    show(name, f"{with_it / without:.2f} times: {1e6 * with_it:.1f} µs, and {1e6 * without:.1f}")


def benchmark() -> bool:
    heading(f"A sample's time in BPF with a trace context, and without (median of {ROUNDS} runs)")
    gcc: Command = ["gcc", "-O2", "-pthread", SOURCES / "requests.c", SOURCES / "sdk.c"]
    run(*gcc, "-o", "traced")
    run(*gcc, "-Dotel_thread_ctx_v1=unknown", "-o", "plain")
    run("go", "build", "-o", "go-requests", SOURCES / "requests.go")
    compare("C, a record with three attributes", ["./traced", "serve"], ["./plain", "serve"])
    compare("Go, five labels", ["./go-requests", "serve"], ["./go-requests", "unlabelled"])
    return True
