"""Builds the programs in tests/programs, records them, and reads the stacks back."""

import ctypes
import functools
import os
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from harness import ROOT, SMOLDER, Runner, need_program, smolder

PROGRAMS = ROOT / "tests" / "programs"
# Readable by all, since some tests run the programs as another user.
BUILT = tempfile.TemporaryDirectory(prefix="smolder-programs-")
os.chmod(BUILT.name, 0o755)

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
NATIVE = ["-O2", "-g", "-fomit-frame-pointer", "-pthread"]
COMPILERS = {
    ".c": ["gcc", *NATIVE],
    ".cc": ["g++", *NATIVE],
    ".rs": ["rustc", "--edition=2021", "-O"],
    ".go": ["go", "build"],
}


def new_folder():
    """For something that is built once, for all the tests."""
    folder = Path(tempfile.mkdtemp(dir=BUILT.name))
    folder.chmod(0o755)
    return folder


@functools.cache
def build(source, *flags, compiler=None):
    """The path of the program, which is built once for each set of flags."""
    path = PROGRAMS / source
    usual, *usual_flags = COMPILERS[path.suffix]
    output = new_folder() / path.stem
    subprocess.run([need_program(compiler or usual), *usual_flags, *flags, "-o", output, path],
                   check=True)
    return output


class Stacks:
    """Sample counts by stack. A stack is a tuple of names, the root first."""

    def __init__(self, *filters, path="smolder.pb.gz"):
        folded = smolder("export", path, "--format=folded", "--type=samples", *filters).stdout
        self.counts = Counter()
        for line in folded.splitlines():
            stack, count = line.rsplit(" ", 1)
            self.counts[tuple(stack.split(";"))] += int(count)
        self.total = self.counts.total()

    def count(self, matches):
        return sum(count for stack, count in self.counts.items() if matches(stack))

    def share(self, matches):
        assert self.total >= 50, f"only {self.total} samples"
        return self.count(matches) / self.total

    def whole(self):
        return self.share(lambda stack: not {"[truncated]", "[lost]"} & set(stack))

    def whole_despite_brief_threads(self):
        """ptrace cannot catch a thread that lives for microseconds, and counts its time as lost."""
        if Runner.is_root():
            return self.whole()
        lost = self.share(lambda stack: "[lost]" in stack)
        assert lost < 0.6, self
        return self.whole() / (1 - lost)

    def through(self, *names):
        """The share of whole stacks that have these frames in a row."""
        wanted = f";{';'.join(names)};"
        return self.share(
            lambda stack: wanted in f";{';'.join(stack)};" and stack[0] != "[truncated]")

    def names(self):
        return {name for stack in self.counts for name in stack}

    def __repr__(self):
        return "\n".join(f"{count} {';'.join(stack)[-400:]}"
                         for stack, count in self.counts.most_common(8))


def record(*command, flags=(), **options):
    smolder("record", *flags, "--", *command, **options)
    return Stacks()


def allow_any_tracer():
    """Yama may otherwise keep an ordinary user from attaching."""
    pr_set_ptracer = 0x59616d61
    ctypes.CDLL(None).prctl(pr_set_ptracer, ctypes.c_ulong(-1), 0, 0, 0)


@contextmanager
def started(*command, **options):
    """A process that is killed, if need be, at the end of the block."""
    if YAMA.exists() and not Runner.is_root():
        options.setdefault("preexec_fn", allow_any_tracer)
    with subprocess.Popen([*Runner.prefix, *map(str, command)],
                          **Runner.options | options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def waiting(*command):
    """shapes.c, up and running but not yet busy. `release` lets it go."""
    with started(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                 env={**os.environ, "SHAPES_WAIT": "1"}) as process:
        assert process.stdout.readline() == b"\n"
        yield process


def release(process):
    process.stdin.write(b"\n")
    process.stdin.flush()


def recorder(*arguments, **options):
    """`smolder record` in the background."""
    return started(SMOLDER, "record", *arguments, stderr=subprocess.PIPE, text=True, **options)
