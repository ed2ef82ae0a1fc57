"""Smolder and py-spy, sampling one process at the same time, agree on its top functions."""

import time
from collections import Counter
from pathlib import Path

import pytest
from recording import Stacks, recorder, started
from releases import install
from test_python_applications import ARRAYS, gunicorn


def compare(pid, meanwhile, root, functions):
    py_spy = install("peers", "py-spy", "rbspy", "austin") / "bin" / "py-spy"
    with recorder("-p", pid, "-d", 12) as ours, started(
            py_spy, "record", "-p", pid, "-d", 12, "-r", 211, "--subprocesses", "--nonblocking",
            "--function", "-f", "raw", "-o", "spy.folded") as theirs:
        while ours.poll() is None or theirs.poll() is None:
            meanwhile()
    spied = Counter()
    for line in Path("spy.folded").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        for name in {frame.split(" (")[0] for frame in stack.split(";")}:
            spied[name] += int(count)
    stacks = Stacks("--focus", f"^{root}$")
    for name in functions:
        share, expected = stacks.through(root, name), spied[name] / spied[root]
        print(f"{name}: {share:.1%}, and by py-spy {expected:.1%} of {spied[root]} samples")
        assert share == pytest.approx(expected, abs=0.05) and share > 0.01


def test_flask_under_gunicorn():
    with gunicorn() as (master, request):
        compare(master.pid, request, "checkout", ["price", "render", "sign"])


def test_a_numpy_job(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    with started(*ARRAYS, 60) as job:
        time.sleep(1)
        compare(job.pid, lambda: time.sleep(0.1), "main", ["multiply", "order", "transform"])
