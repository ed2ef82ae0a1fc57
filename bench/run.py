"""Runs the named benchmarks, or all but the long ones. Exits 1 if a target is missed."""

import multiprocessing
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

import agent_cost
import check_alarms
import compiled_cost
import context_cost
import event_cost
import interpreter_cost
import marker_cost
import page_cost
import ptrace_cost
import record_cost
import server_cost
import soak
import span_search
import timeline_cost
import top_cost
import waiting_cost
import whole_stacks

# Each has its function, and whether that samples, and so needs root.
BENCHMARKS = {
    "agent": (agent_cost.benchmark, True),
    "agent-soak": (agent_cost.soak, True),
    "check": (check_alarms.benchmark, True),
    "compiled": (compiled_cost.benchmark, True),
    "context": (context_cost.benchmark, True),
    "events": (event_cost.benchmark, True),
    "interpreters": (interpreter_cost.benchmark, True),
    "markers": (marker_cost.benchmark, False),
    "page": (page_cost.benchmark, False),
    "ptrace": (ptrace_cost.benchmark, False),
    "record": (record_cost.benchmark, True),
    "server": (server_cost.benchmark, False),
    "soak": (soak.benchmark, False),
    "spans": (span_search.benchmark, False),
    "stacks": (whole_stacks.benchmark, True),
    "timeline": (timeline_cost.benchmark, False),
    "top": (top_cost.benchmark, False),
    "waiting": (waiting_cost.benchmark, True),
}
ONLY_BY_NAME = {"agent-soak", "soak"}


def run_one(name: str) -> None:
    with tempfile.TemporaryDirectory(prefix="smolder-bench-") as folder:
        os.chdir(folder)
        met = BENCHMARKS[name][0]()
    sys.exit(0 if met else 1)


def main(names: list[str]) -> int:
    if not set(names) <= set(BENCHMARKS):
        print(f"usage: run.py [{' | '.join(BENCHMARKS)}]...", file=sys.stderr)
        return 2
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{model[1] if model else platform.machine()}, {os.cpu_count()} CPUs, "
          f"Linux {platform.release()}", flush=True)
    os.environ.pop("DEBUGINFOD_URLS", None)
    met = True
    for name in names or [name for name in BENCHMARKS if name not in ONLY_BY_NAME]:
        if BENCHMARKS[name][1] and os.geteuid() != 0:
            print(f"\nSkipping {name}: sampling needs root.")
            continue
        # A child's peak memory starts at its parent's, so what one leaves must not reach the next.
        process = multiprocessing.Process(target=run_one, args=(name,))
        process.start()
        process.join()
        met &= process.exitcode == 0
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
