"""Runs programs, measures them, and prints what was found beside its target."""

import gzip
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SMOLDER = ROOT / "build" / "smolder"

Command = Sequence[str | Path]


@dataclass
class Run:
    cpu: float  # seconds, of its own threads and not of its children
    memory: float  # peak resident MB
    output: str


def cpu_of(pid: int) -> float:
    """Reads the process's CPU clock, whose id is made as clock_getcpuclockid makes it."""
    return time.clock_gettime(~pid << 3 | 2)


class Running:
    """A program whose messages are kept back, unless it fails."""

    def __init__(self, command: Command, keep_output: bool = True) -> None:
        self.command = command
        self.output = tempfile.TemporaryFile("w+", errors="replace")
        self.messages = tempfile.TemporaryFile("w+", errors="replace")
        self.process = subprocess.Popen(
            command, stdout=self.output if keep_output else subprocess.DEVNULL,
            stderr=self.messages)

    def finish(self, may_fail: bool = False) -> Run:
        pid = self.process.pid
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        cpu = cpu_of(pid)
        _, status, usage = os.wait4(pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        with self.output, self.messages:
            self.output.seek(0)
            self.messages.seek(0)
            if status and not may_fail:
                raise SystemExit(f"{self.command} failed:\n{self.messages.read()}")
            return Run(cpu, usage.ru_maxrss * 1024 / 1e6, self.output.read())


def run(*command: str | Path, keep_output: bool = True, may_fail: bool = False) -> Run:
    return Running(command, keep_output).finish(may_fail)


def snapshot_time(recording: str) -> float:
    """The seconds that the BPF programs ran for, by their own clock."""
    comments = gzip.decompress(Path(recording).read_bytes())
    return int(re.findall(rb"snapshots took (\d+) ns", comments)[0]) / 1e9


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def show(name: str, value: str) -> None:
    print(f"  {name:<58} {value}", flush=True)


def judge(name: str, value: str, target: str, met: bool) -> bool:
    show(name, f"{value:<16} target: {target}: {'met' if met else 'MISSED'}")
    return met
