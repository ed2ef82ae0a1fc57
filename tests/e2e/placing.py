"""Cgroups for a test, and an `up` whose command is a shell that the test types into."""

import os
import select
import shlex
import signal
import subprocess
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import need_bpf
from serving import TIMEOUT, Server, environment


def hierarchy(wanted):
    """Where "v2" is mounted, or the v1 hierarchy that has that option."""
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, folder, kind, options = line.split()[:4]
        if wanted in {"cgroup2": ["v2"], "cgroup": options.split(",")}.get(kind, []):
            return Path(folder)
    pytest.skip(f"this machine has no {wanted} hierarchy of cgroups")


class Cgroups:
    """A tree of our own, which is removed with whatever is left in it."""

    def __init__(self, wanted="v2"):
        need_bpf()
        self.top = hierarchy(wanted) / f"smolder-test-{uuid.uuid4().hex[:8]}"

    def make(self, path):
        (self.top / path).mkdir(parents=True, exist_ok=True)
        return self.top / path

    def enter(self, path):
        """A shell's words that run the words after them in that cgroup."""
        return shlex.join(["sh", "-c", 'echo 0 >"$0" && exec env "$@"',
                           str(self.make(path) / "cgroup.procs")])

    def __enter__(self):
        self.top.mkdir()
        return self

    def __exit__(self, *_):
        for folder, _, _ in os.walk(self.top, topdown=False):
            while pids := Path(folder, "cgroup.procs").read_text().split():
                subprocess.run(["kill", "-9", *pids], capture_output=True)
                time.sleep(0.02)
            os.rmdir(folder)


def isolated(**variables):
    """An environment that names no service, and no cluster."""
    return {name: value for name, value in environment().items()
            if not name.startswith(("KUBERNETES_", "OTEL_", "SENTINEL_"))} | variables


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.03)


class Shell(Server):
    """Leaving the `with` block ends the shell, and then `up`. Its messages are in `log`."""

    def __init__(self, *flags, launcher=(), **variables):
        need_bpf()
        with open("log", "w") as log:
            super().__init__("-F", "499", "--upload-interval=200ms", "--max-overhead=100%", *flags,
                             "--", "sh", command="up", launcher=launcher, stdin=subprocess.PIPE,
                             stderr=log, env=isolated(**variables))
        self.run()

    def run(self, *lines):
        """Runs them side by side, and waits for all but those that end in &."""
        script = "".join(f"{line}\n" if line.endswith("&") else f'{line} & all="$all $!"\n'
                         for line in lines)
        self.process.stdin.write(f'all=\n{script}[ -z "$all" ] || wait $all; echo done\n'.encode())
        assert select.select([self.process.stdout], [], [], TIMEOUT)[0], self.log
        assert self.process.stdout.readline() == b"done\n", self.log

    @property
    def log(self):
        return Path("log").read_text()

    def __exit__(self, failure, *_):
        self.process.stdin.close()
        status = self.stop(signal.SIGCONT)
        assert failure or status == 0, self.log


@contextmanager
def stored():
    with Server() as server:
        yield Stored(server)


class Stored:
    def __init__(self, server):
        self.server = server

    def values(self, key, query="{}"):
        return self.server.api("labels", key=key, query=query)["values"]

    def labels(self, query):
        """All but the host, each of which must have one value."""
        keys = self.server.api("labels", query=query)["labels"]
        return {key: " and ".join(self.values(key, query)) for key in keys if key != "host"}

    def seconds(self, query):
        return self.server.total(query) / 1e9


def about(seconds):
    return pytest.approx(seconds, abs=0.04 + seconds / 5)


def build_id(program):
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    return notes.split("Build ID: ")[1].split()[0]
