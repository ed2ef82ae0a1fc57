"""A PID namespace to run a whole-host agent in, so that it sees only what we start there."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measure import Command


class Namespace:
    """Its first process is a shell, which starts the others."""

    def __init__(self, shell: "subprocess.Popen[str]") -> None:
        self.shell = shell
        self.tell("")
        self.first, = children_of(shell.pid)

    def tell(self, line: str) -> None:
        assert self.shell.stdin and self.shell.stdout
        print(f"{line}\necho", file=self.shell.stdin, flush=True)
        self.shell.stdout.readline()

    def start(self, command: Command, service: str = "", log: str = os.devnull) -> int:
        """Returns the process's id in our namespace."""
        before = children_of(self.first)
        self.tell(f"SMOLDER_SERVICE={service} {shlex.join(map(str, command))} >{log} 2>&1 &")
        pid, = children_of(self.first) - before
        return pid


def children_of(pid: int) -> set[int]:
    return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def accounted_cpu(pid: int) -> float:
    """The seconds that the kernel has accounted to a process, and to the children it has reaped."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def pid_namespace() -> Iterator[Namespace]:
    """All that is in it ends with the block."""
    with subprocess.Popen(["unshare", "--pid", "--kill-child", "--mount-proc", "sh"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        yield Namespace(shell)
