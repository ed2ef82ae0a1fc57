"""Starts programs that get stuck, dumps them, and reads the answer."""

import os
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from harness import smolder_json
from recording import started


def is_at_rest(pid, busy):
    """Whether all but `busy` of its threads are asleep."""
    try:
        states = [path.read_bytes().rpartition(b")")[2].split()[0]
                  for path in Path(f"/proc/{pid}/task").glob("*/stat")]
    except OSError:
        return False
    return states.count(b"R") <= busy


def settle(pid, busy=0):
    deadline = time.monotonic() + 30
    for _ in range(3):
        time.sleep(0.02)
        while not is_at_rest(pid, busy):
            assert time.monotonic() < deadline
            time.sleep(0.01)


@contextmanager
def stuck(*command, busy=0, **options):
    """The process, once it has said that it is stuck and all but `busy` threads are."""
    with started(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as process:
        assert process.stdout.readline() == b"stuck\n"
        if busy is not None:
            settle(process.pid, busy)
        yield process


def threads_of(answer):
    return [thread for process in answer["processes"] for thread in process["threads"]]


def dump(process, *flags):
    return threads_of(smolder_json("dump", "-p", process.pid, *flags))


def names(thread, *kinds):
    """The root first."""
    return [frame["name"] for frame in reversed(thread["frames"])
            if not kinds or frame["kind"] in kinds]


def has_run(thread, *wanted):
    """Whether the stack is whole, and has these frames in a row."""
    stack = names(thread)
    return "[truncated]" not in stack and f";{';'.join(wanted)};" in f";{';'.join(stack)};"


def find(threads, function):
    return [thread for thread in threads if function in names(thread)]


def source_at(thread, function):
    """The text of the line at which the innermost such frame stands."""
    frame = next(frame for frame in thread["frames"] if frame["name"] == function)
    return Path(frame["file"]).read_text().splitlines()[frame["line"] - 1]


def switches(pid):
    """How often each thread has left a CPU."""
    return {tid: re.findall(r"ctxt_switches:\s*(\d+)",
                            Path(f"/proc/{pid}/task/{tid}/status").read_text())
            for tid in os.listdir(f"/proc/{pid}/task")}
