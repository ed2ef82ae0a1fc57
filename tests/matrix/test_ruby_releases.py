"""The releases of CRuby that conda-forge has, and Smolder beside rbspy."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from recording import Stacks, recorder, started
from releases import install
from test_ruby import RubyCases, ShapeCases, library_of
from test_ruby_applications import puma

# Every case is run on the last of each series.
LAST = ["3.1.2", "3.2.2", "3.3.6", "3.4.8", "4.0.6"]
EARLIER = ["3.1.0", "3.3.3", "3.4.1", "3.4.2", "3.4.4", "3.4.5", "3.4.7", "4.0.2", "4.0.5"]
# conda-forge's 3.2 is built without it.
WITH_YJIT = [version for version in LAST if version != "3.2.2"]


def release(version):
    # The later libxcrypt lacks the library that these builds load.
    return install(f"ruby-{version}", f"ruby={version}", "libxcrypt=4.4.36")


def stripped(prefix, folder):
    """A copy of the installation whose library is as a distribution ships it."""
    library = library_of(prefix / "bin" / "ruby")
    shutil.copytree(prefix / "bin", folder / "bin", ignore=lambda _, names: set(names) - {"ruby"})
    (folder / "lib").mkdir()
    for path in (prefix / "lib").iterdir():
        (folder / "lib" / path.name).symlink_to(library.name if path.resolve() == library else path)
    copy = folder / "lib" / library.name
    copy.unlink()
    subprocess.run(["strip", "-o", copy, library], check=True)
    assert library_of(folder / "bin" / "ruby") == copy
    return folder


def command(prefix, *jit):
    ruby = [prefix / "bin" / "ruby", "--disable-gems", *jit]
    assert not jit or "JIT" in subprocess.check_output([*ruby, "-v"], text=True)
    return ruby


def yjit(prefix):
    return command(prefix, "--yjit", "--yjit-exec-mem-size=8")


class TestInterpreter(ShapeCases):
    @pytest.fixture(params=LAST)
    def ruby(self, request):
        return command(release(request.param))


class TestStrippedYjit(ShapeCases):
    @pytest.fixture(params=WITH_YJIT)
    def ruby(self, request, tmp_path):
        return yjit(stripped(release(request.param), tmp_path / "stripped"))


class TestZjit(ShapeCases):
    @pytest.fixture
    def ruby(self):
        return command(release("4.0.6"), "--zjit")


class TestEarlier(RubyCases):
    """What depends on the row of layouts, or on how the binary was compiled."""

    @pytest.fixture(params=[(version, jit) for version in EARLIER for jit in ("", "stripped-yjit")],
                    ids="-".join)
    def ruby(self, request, tmp_path):
        version, jit = request.param
        prefix = release(version)
        return yjit(stripped(prefix, tmp_path / "stripped")) if jit else command(prefix)

    test_names = ShapeCases.test_names_and_lines_are_those_of_a_backtrace
    test_collections = ShapeCases.test_a_thread_without_the_lock_has_its_own_stack


class TestOtherModes(RubyCases):
    @pytest.fixture(params=["3.2.2-stripped", "3.4.8-frame-pointers"])
    def ruby(self, request, tmp_path):
        version, mode = request.param.split("-", 1)
        if mode == "stripped":
            return command(stripped(release(version), tmp_path / "stripped"))
        return [*yjit(release(version)), "--yjit-perf=fp"]


class TestManyToMany:
    """Threads take turns on a few of the kernel's."""

    @pytest.fixture(params=LAST[2:])
    def ruby(self, request, monkeypatch):
        monkeypatch.setenv("RUBY_MN_THREADS", "1")
        return command(release(request.param))

    shape = RubyCases.shape
    callback_library = RubyCases.callback_library
    test_threads = ShapeCases.test_a_thread_without_the_lock_has_its_own_stack
    test_ractors = ShapeCases.test_each_ractor_has_its_own_stack


def test_rbspy_agrees_on_puma():
    rbspy = install("peers", "py-spy", "rbspy", "austin") / "bin" / "rbspy"
    with puma() as (master, request), recorder("-p", master.pid, "-d", 12) as ours, started(
            rbspy, "record", "-p", master.pid, "-d", 12, "-r", 211, "--subprocesses", "--silent",
            "--nonblocking", "--format=collapsed", "-f", "spy.folded", "--raw-file=raw") as theirs:
        while ours.poll() is None or theirs.poll() is None:
            request()
    spied = Counter()
    for line in Path("spy.folded").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        # It has no file for the application, which Rack evaluates.
        for name in set(re.findall(r";(\w+) - unknown:", stack)):
            spied[name] += int(count)
    stacks = Stacks("--focus", "^Shop#call$")
    for name in ("price", "render", "compress"):
        share, expected = stacks.through("Shop#call", f"Shop#{name}"), spied[name] / spied["call"]
        print(f"{name}: {share:.1%}, and by rbspy {expected:.1%} of {spied['call']} samples")
        assert share == pytest.approx(expected, abs=0.05) and share > 0.01
