"""CPython: Debian's here, and the other releases in tests/matrix."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import smolder, smolder_json
from interpreters import Cases, in_order
from recording import NATIVE, PROGRAMS, Stacks, build, record

DEBIAN = "/usr/bin/python3"
SHAPES = PROGRAMS / "python" / "shapes.py"


def ask(python, expression):
    return subprocess.check_output([python, "-c", f"import sys, sysconfig; print({expression})"],
                                   text=True).strip()


def minor_of(python):
    return int(ask(python, "sys.version_info[1]"))


@pytest.fixture(autouse=True)
def no_bytecode_files(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


class PythonCases(Cases):
    source = PROGRAMS / "python" / "cases.py"

    @pytest.fixture
    def run(self, python):
        return lambda *arguments: [python, self.source, *arguments]

    def shape(self, python, case, seconds=0.35, *flags):
        record(python, SHAPES, case, seconds, flags=["-F", "2999", *flags])
        return Stacks("--focus", "^spin$")

    def test_each_thread_counts_by_its_own_cpu_time(self, python):
        self.shape(python, "threads", 0.6)
        stacks = Stacks("--focus", "_the_lock$|^sleeps$")
        assert stacks.through("holds_the_lock", "work") == pytest.approx(1 / 3, abs=0.05), stacks
        released = stacks.share(lambda stack: in_order(stack, "releases_the_lock", "deflate"))
        assert released == pytest.approx(2 / 3, abs=0.07), stacks
        assert stacks.through("sleeps") < 0.01

    def test_generators_show_under_their_consumer(self, python):
        stacks = self.shape(python, "generators")
        wanted = ["main", "generators", "relay", "produce", "spin"]
        assert stacks.share(lambda stack: in_order(stack, *wanted)) > 0.99, stacks

    def test_coroutines_show_under_the_event_loop(self, python):
        stacks = self.shape(python, "coroutines", 0.5)
        assert stacks.through("handle", "fetch", "spin") > 0.99, stacks
        wanted = ["coroutines", "BaseEventLoop._run_once", "Handle._run", "handle"]
        if minor_of(python) < 11:
            wanted[1] = "_UnixSelectorEventLoop._run_once"
        assert stacks.share(lambda stack: in_order(stack, *wanted)) > 0.99, stacks

    def test_forked_workers_are_read(self, python):
        stacks = self.shape(python, "forks", 0.2)
        assert stacks.through("main", "forks", "worker", "work", "spin") > 0.99, stacks

    def test_names_have_their_class_and_any_letters(self, python):
        stacks = self.shape(python, "names", 0.5)
        for path in [["Cart.total"], ["Cart.build"], ["Cart.build", "Cart.__init__"],
                     ["価格", "größe"]]:
            assert stacks.through("names", *path, "spin") == pytest.approx(0.25, abs=0.06), stacks

    def test_machinery_is_shown_only_when_asked_for(self, python):
        loop = "_PyEval_EvalFrameDefault"
        assert loop not in self.shape(python, "builtin", 0.2).names()
        stacks = self.shape(python, "builtin", 0.2, "--interpreter-frames")
        assert stacks.share(lambda stack: in_order(stack, "builtin", loop, "key")) > 0.95, stacks

    def test_turmoil_shows_no_call_that_the_program_cannot_make(self, python):
        record(python, SHAPES, "turmoil", 0.7, flags=["-F", "19999"])
        callers = {"turmoil": {"main"}, "brief": {"turmoil"}, "fails": {"turmoil", "fails"},
                   "spin": {"fails"}, "short_lived": {"Thread.run"}}
        stacks = Stacks()
        for stack in stacks.counts:
            own = [name for name in stack if name in {*callers, "main", "Thread.run"}]
            if stack[0] != "[truncated]":
                for caller, callee in zip([None, *own], own):
                    assert caller in callers.get(callee, {caller}), stack
        assert stacks.whole_despite_brief_threads() >= 0.99, stacks

    def test_beyond_the_limit_the_inner_frames_are_kept(self, python):
        record(python, SHAPES, "abyss", 0.7, flags=["-F", "499"])
        stacks = Stacks("--focus", r"^(spin|\[truncated\])$")
        assert stacks.share(lambda stack: stack[0] == "[truncated]" and in_order(
            stack, *["descend"] * 400, "work", "spin")) > 0.8, stacks

    def test_c_on_a_stack_of_its_own_is_marked_and_keeps_its_callers(self, python):
        library = build("coroutine.c", "-shared", "-fPIC")
        said = smolder("record", "--", python, SHAPES, "coroutine_in_c", 0, library).stderr
        assert "only its native frames" not in said
        stacks = Stacks("--focus", "^crunch$")
        wanted = ["[truncated]", "main", "coroutine_in_c", "crunch"]
        assert stacks.share(lambda stack: in_order(stack, *wanted)) > 0.99, stacks

    def test_code_that_differs_only_in_a_line_keeps_its_own(self, python):
        self.shape(python, "edited")
        lines = smolder_json("lines", "--function", "job")["lines"]
        assert {87, 107} <= {line["line"] for line in lines}

    def test_the_first_thread_is_found_among_many(self, python):
        assert self.shape(python, "crowd").through("main", "crowd", "work") > 0.99

    def test_a_stripped_and_renamed_copy_is_read(self, python, tmp_path, monkeypatch):
        subprocess.run(["strip", "-o", "service", Path(python).resolve()], check=True)
        monkeypatch.setenv("PYTHONHOME", ask(python, "sys.prefix"))
        monkeypatch.setenv("LD_LIBRARY_PATH", ask(python, "sys.prefix + '/lib'"))
        command = [tmp_path / "service", self.source, "callback", 0.3, self.callback_library()]
        stacks = self.record(command)
        assert stacks.through("c_outer", "c_inner") > 0.9, stacks
        assert stacks.share(lambda stack: in_order(stack, "callback", "c_inner", "inner")) > 0.9

    def embed(self, python, monkeypatch, *library):
        subprocess.run(["gcc", *NATIVE, "-o", "host", PROGRAMS / "python" / "embedded.c", *library],
                       check=True)
        monkeypatch.setenv("PYTHONHOME", ask(python, "sys.prefix"))
        record("./host", self.source, "split", 0.3)
        stacks = Stacks("--focus", "^spin$")
        assert stacks.through("main", "host_runs_script", "<module>", "main") > 0.99, stacks

    def test_the_shared_library_is_read_inside_another_program(self, python, monkeypatch):
        folder = ask(python, "sysconfig.get_config_var('LIBDIR')")
        version = ask(python, "sysconfig.get_config_var('LDVERSION')")
        library = Path(folder, f"libpython{version}.so")
        if python != DEBIAN and not library.exists():
            pytest.skip("this release comes without its library")
        self.embed(python, monkeypatch, library, f"-Wl,-rpath,{folder}")


@pytest.fixture
def python():
    return DEBIAN


class TestPython(PythonCases):
    def test_the_static_library_is_read_without_any_export(self, python, monkeypatch):
        folder = Path(ask(python, "sysconfig.get_config_var('LIBPL')"))
        self.embed(python, monkeypatch, "-no-pie", folder / f"libpython3.{minor_of(python)}.a",
                   "-lm", "-lz", "-lexpat")


def test_short_processes_have_their_names():
    loop = f"for i in $(seq 50); do {DEBIAN} {PythonCases.source} split 0.2; done"
    record("sh", "-c", loop.replace("; done", " & [ $((i % 2)) = 1 ] || wait; done"))
    stacks = Stacks("--where", '{process="python3"}')
    named = stacks.share(lambda stack: "[python]" not in stack and any(
        name == "<module>" or name.startswith("_find_and_load") for name in stack))
    print(f"{named:.1%} of {stacks.total} samples have Python's names")
    assert stacks.total > 9000 and named >= 0.9, stacks


def patched(change):
    """A copy of Debian's interpreter, whose Py_Version is as `change` makes it."""
    version = int(ask(DEBIAN, "sys.hexversion"))
    symbols = subprocess.check_output(["objdump", "-T", DEBIAN], text=True)
    address = int(re.search(r"^(\w+) .* Py_Version$", symbols, re.M)[1], 16)
    sections = subprocess.check_output(["objdump", "-h", DEBIAN], text=True)
    start, offset = re.search(r"\.rodata +\w+ +(\w+) +\w+ +(\w+)", sections).groups()
    shutil.copy(DEBIAN, "patched")
    with open("patched", "r+b") as file:
        file.seek(address - int(start, 16) + int(offset, 16))
        file.write(change(version).to_bytes(4, "little"))
    return "./patched"


@pytest.mark.parametrize("minor, message", [
    (42, "CPython 3.42 is not among the versions that we read (3.9 to 3.15)"),
    (9, "this build of CPython 3.9 is not laid out as we expect"),
    (10, "this build of CPython 3.10 is not laid out as we expect"),
    (12, "this build of CPython 3.12 is not laid out as we expect"),
    (13, "this build of CPython 3.13 describes itself in a way that we do not know"),
])
def test_another_layout_gives_native_frames_and_one_message(minor, message):
    program = patched(lambda version: version & ~0xff0000 | minor << 16)
    twice = f"{program} {PythonCases.source} split 0.3; " * 2
    said = smolder("record", "--", "sh", "-c", twice).stderr
    assert said.count(message) == 1 == said.count("only its native frames are shown"), said
    stacks = Stacks()
    assert stacks.share(lambda stack: "_PyEval_EvalFrameDefault" in stack) > 0.9, stacks
    kinds = {function.get("kind") for function in smolder_json("top", "--limit=0")["functions"]}
    assert "python" not in kinds and not {"spin", "<module>"} & stacks.names()
