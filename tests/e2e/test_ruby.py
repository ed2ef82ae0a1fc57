"""CRuby: Debian's here, and the other releases in tests/matrix."""

import functools
import re
import subprocess
from pathlib import Path

import pytest
from dumping import dump, find, has_run, names, source_at, stuck
from harness import ROOT, need_program, smolder, smolder_json
from interpreters import Cases, in_order
from recording import PROGRAMS, Stacks, build, record

SHAPES = PROGRAMS / "ruby" / "shapes.rb"
GC = "[garbage collection]"
BACKTRACE = [
    "<main>", "Object#main", "Object#names", "Shop::Cart.build", "Shop::Cart#total",
    "Array#each_index", "block in Shop::Cart#total", "Array#each_index",
    "block (2 levels) in Shop::Cart#total", "Pricing#discount",
    "block (3 levels) in Shop::Cart#total", "Shop::Cart#taxes", "Pricing.round",
    "Enumerable#sort_by", "Array#each", "block in Shop::Cart#taxes", "block in <class:Cart>",
    "Shop::Cart#größe", "anonymous", "Object#single", "alone", "Kernel#eval", "alone",
]


@functools.cache
def version_of(*ruby):
    text = subprocess.check_output([*ruby, "-e", "puts RUBY_VERSION"], text=True)
    return tuple(map(int, text.split(".")))


def library_of(*ruby):
    script = "puts File.read('/proc/self/maps')[%r{/.*libruby.*}]"
    return Path(subprocess.check_output([*ruby, "-e", script], text=True).strip())


def has_jit(ruby):
    return any(re.match("--[yz]jit", str(word)) for word in ruby)


class RubyCases(Cases):
    """Needs a fixture `ruby`: the start of a command."""

    source = PROGRAMS / "ruby" / "cases.rb"

    def named(self, function):
        return f"Object#{function}"

    def callback_library(self):
        built = build("ruby/extension.c", "-shared", "-fPIC")
        library = built.with_suffix(".so")
        if not library.exists():
            library.hardlink_to(built)
        return library

    @pytest.fixture
    def run(self, ruby):
        return lambda *arguments: [*ruby, self.source, *arguments]

    def test_c_on_a_stack_of_its_own_is_marked(self, ruby):
        script = "Fiddle::Function.new(Fiddle.dlopen(ARGV[0])['run_coroutine'], [], 0).call"
        if subprocess.run([*ruby, "-rfiddle", "-e", ""], capture_output=True).returncode:
            pytest.skip("this release comes without Fiddle")
        record(*ruby, "-rfiddle", "-e", script, build("coroutine.c", "-shared", "-fPIC"))
        assert Stacks("--focus", "^crunch$").whole() < 0.1

    def shape(self, ruby, case, focus="Object#spin", seconds=0.25, flags=()):
        record(*ruby, SHAPES, case, seconds, self.callback_library(), flags=["-F", "2999", *flags])
        return Stacks("--focus", f"^({focus})$")


class ShapeCases(RubyCases):
    def test_names_and_lines_are_those_of_a_backtrace(self, ruby):
        with stuck(*ruby, SHAPES, "names") as target:
            thread, = find(dump(target), "Object#leaf")
        ours = [frame for frame in reversed(thread["frames"]) if frame["kind"] == "ruby"]
        ours = ours[:names(thread, "ruby").index("Object#leaf")]
        assert [frame["name"] for frame in ours] == BACKTRACE
        assert (ours[4]["file"], ours[-1]["file"]) == (str(SHAPES), "evaluated.rb")

        theirs = [line.split("\t") for line in Path("backtrace").read_text().splitlines()]
        if version_of(*ruby) >= (3, 4):
            assert [label for label, _ in theirs] == BACKTRACE
        else:
            theirs.remove(next(place for place in theirs if place[0] == "taxes"))
        for frame, (_, line) in zip(ours, theirs, strict=True):
            if frame["name"].split("#")[0] not in ("Array", "Enumerable", "Kernel"):
                assert frame["line"] == int(line), frame

    def test_a_long_method_has_its_lines(self, ruby):
        self.shape(ruby, "long", seconds=0.1)
        lines = smolder_json("lines", "--function", "Object#long_method")["lines"]
        assert max(lines, key=lambda line: line["total"])["line"] == 1502

    def test_compiled_code_claims_no_line_for_its_own_time(self, ruby):
        self.shape(ruby, "work")
        lines = smolder_json("lines", "--function", "Object#spin")["lines"]
        own = {line["line"]: line["self"] for line in lines}
        text = self.source.read_text().splitlines()
        loop = text.index("  while i < count") + 1
        in_loop = sum(own.get(loop + i, 0) for i in range(3)) / sum(own.values())
        assert in_loop + own.get(0, 0) / sum(own.values()) > 0.98
        # A method is compiled only after some calls.
        assert in_loop < 0.5 if has_jit(ruby) else in_loop > 0.98

    @pytest.mark.parametrize("flags", [[], ["--interpreter-frames"]])
    def test_c_methods_show_above_their_functions(self, ruby, flags):
        stacks = self.shape(ruby, "sort", "Array#sort", flags=flags)
        wanted = ["Object#sort", "Extension.sort_each", "sort_each", "sort_all", "Array#each",
                  "sort_one", "Array#sort"]
        assert stacks.share(lambda stack: in_order(stack, *wanted)) > 0.99, stacks
        assert stacks.through("Extension.sort_each", "sort_each") > 0.99, stacks
        assert stacks.through(*wanted) == 0 if flags else stacks.through(*wanted) > 0.99, stacks
        assert any(name.startswith(("rb_", "libruby")) for name in stacks.names()) == bool(flags)

    def test_collections_show_under_what_caused_them(self, ruby):
        stacks = self.shape(ruby, "collect", "Extension.litter")
        collecting = stacks.share(lambda stack: GC in stack)
        assert 0.2 < collecting < 0.9, stacks
        path = ["Object#collect", "Extension.litter", "litter", "make_strings", GC]
        assert stacks.through(*path) > 0.97 * collecting, stacks

    def test_a_thread_without_the_lock_has_its_own_stack(self, ruby):
        stacks = self.shape(ruby, "threads", "block in Object#threads", 0.5)
        assert stacks.whole() >= 0.99, stacks
        assert stacks.count(lambda stack: in_order(stack, "Object#allocate", GC)) > 50, stacks
        path = ["Object#compress", "Zlib::Deflate#deflate", "deflate"]
        assert stacks.count(lambda stack: in_order(stack, *path)) > 50, stacks
        for stack in stacks.counts:
            assert "deflate" not in stack or not {GC, "Object#allocate"} & set(stack), stack

    def test_each_fiber_has_its_own_stack(self, ruby):
        stacks = self.shape(ruby, "fibers", seconds=0.4)
        for name, share in [("Object#left", 0.75), ("Object#right", 0.25)]:
            found = stacks.through("block (2 levels) in Object#fibers", name, "Object#spin")
            assert found == pytest.approx(share, abs=0.06), stacks
        assert "Object#main" not in stacks.names()

    def test_each_ractor_has_its_own_stack(self, ruby):
        stacks = self.shape(ruby, "ractors", seconds=0.4)
        found = [stacks.through("block (2 levels) in Object#ractors", name, "Object#spin")
                 for name in ("Object#left", "Object#right")]
        assert min(found) > 0.1 and sum(found) > 0.99, stacks

    def test_forked_workers_are_read(self, ruby):
        stacks = self.shape(ruby, "workers", seconds=0.15)
        path = ["Object#main", "Object#workers", "Integer#times", "Kernel#fork", "Array#each_index",
                "Object#work"]
        assert stacks.share(lambda stack: in_order(stack, *path)) > 0.97, stacks

    def test_recursion_through_c_comes_through(self, ruby):
        stacks = self.shape(ruby, "nested", seconds=0.15)
        level = ["Object#through_c", "Array#each_index", "block in Object#through_c"]
        assert stacks.through("Object#nested", *level * 199, level[0], "Object#work") > 0.98, stacks

    def test_too_deep_a_stack_is_marked_and_keeps_its_leaf(self, ruby):
        stacks = self.shape(ruby, "too_deep", seconds=0.15)
        assert stacks.share(lambda stack: stack[0] == "[truncated]" and stack[1:1001] == (
            "Object#recurse",) * 1000) > 0.95, stacks

    def test_too_deep_a_machine_stack_keeps_the_order_of_its_leaf(self, ruby):
        stacks = self.shape(ruby, "too_deep_for_c", "Array#sort", 0.5, ["-F", "499"])
        leaf = ["Extension.sort_each", "sort_each", "sort_all", "Array#each", "sort_one"]
        right = stacks.count(lambda stack: in_order(stack, "Object#through_c", *leaf, "Array#sort"))
        # Such large copies may fill the ring, and then fewer native frames are reached.
        assert right == stacks.count(lambda stack: "sort_each" in stack) > 30, stacks
        assert stacks.whole() == 0

    def test_freed_blocks_lend_their_files_to_no_other(self, ruby):
        self.shape(ruby, "blocks", seconds=0.5)
        for caller in ("red", "tan"):
            files = smolder_json("top", "--by=file", "--limit=0", "--focus", f"^Object#{caller}$")
            made = [row["name"] for row in files["functions"] if re.search(r"_\d+.rb", row["name"])]
            assert len(made) > 30 and all(name.startswith(caller) for name in made), made

    @pytest.mark.parametrize("case", ["exceptions", "switches"])
    def test_turmoil_shows_no_call_that_the_program_cannot_make(self, ruby, case):
        stacks = self.shape(ruby, case, ".*", 0.3, ["-F", "19999"])
        callers = {
            "Object#exceptions": {"Object#main"},
            "Object#fail_deep": {"Object#exceptions", "block in Object#fail_deep"},
            "block in Object#fail_deep": {"Object#fail_deep"},
            "Object#switches": {"Object#main"},
            "Enumerator#next": {"Object#switches"},
            "Enumerator::Yielder#<<": {"Enumerator::Generator#each"},
            "Enumerator::Generator#each": {None},
        }
        for stack in stacks.counts:
            own = [name for name in stack if name in {*callers, "Object#main"}]
            if stack[0] != "[truncated]":
                for caller, callee in zip([None, *own], own):
                    assert caller in callers.get(callee, {caller}), stack
        assert stacks.share(lambda stack: "[ruby]" in stack) < 0.01, stacks
        # The few instructions that change stacks have no unwind rules.
        assert stacks.whole() >= (0.8 if case == "switches" else 0.98), stacks

    def test_start_up_and_exit_are_whole(self, ruby):
        loop = f"for i in $(seq 12); do {' '.join(map(str, ruby))} -e 'Thread.new {{}}.join'; done"
        record("sh", "-c", loop, flags=["-F", "9999"])
        stacks = Stacks("--focus", "^(ruby_setup|ruby_options|ruby_cleanup|ruby_run_node|<main>)$")
        assert stacks.whole() >= 0.99 and stacks.share(lambda stack: "[ruby]" in stack) < 0.01

    def test_blocked_threads_are_dumped(self, ruby):
        with stuck(*ruby, SHAPES, "blocked") as target:
            threads = dump(target)
        assert has_run(threads[0], "<main>", "Object#main", "Object#blocked")
        waiting, = find(threads, "Object#waits")
        assert has_run(waiting, "block in Object#blocked", "Object#waits", "Thread::Queue#pop")
        assert "queue.pop" in source_at(waiting, "Object#waits")
        sleeping, = find(threads, "Kernel#sleep")
        assert has_run(sleeping, "block (2 levels) in Object#blocked", "Kernel#sleep")


@pytest.fixture
def ruby():
    return [need_program("ruby"), "--disable-gems"]


class TestRuby(ShapeCases):
    pass


class TestYjit(RubyCases):
    @pytest.fixture
    def ruby(self, ruby):
        # All of the default is cleared at start-up.
        return [*ruby, "--yjit", "--yjit-exec-mem-size=4"]

    test_lines_of_compiled_code = ShapeCases.test_compiled_code_claims_no_line_for_its_own_time


def test_the_table_has_the_row_of_the_headers(ruby):
    if version_of(*ruby) != (3, 1, 2):
        pytest.skip("the row was made from another release")
    subprocess.run([ROOT / "scripts/layouts/ruby.py", "--check", ruby[0]], check=True)


def pretend(ruby, version, monkeypatch):
    """Makes the interpreter load a copy of its library that claims another version."""
    library = library_of(*ruby)
    own = ".".join(map(str, version_of(*ruby)))
    soname = re.search(r"SONAME +(\S+)", subprocess.check_output(["objdump", "-p", library],
                                                                 text=True))[1]
    Path(soname).write_bytes(library.read_bytes().replace(f"{own}\0".encode(),
                                                          f"{version}\0".encode()))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path.cwd()))


def test_an_unlisted_patch_release_takes_the_nearest_row(ruby, monkeypatch):
    major, minor, _ = version_of(*ruby)
    pretend(ruby, f"{major}.{minor}.9", monkeypatch)
    record(*ruby, RubyCases.source, "split", 0.2)
    assert version_of(*ruby, "-W0") == (major, minor, 9)
    assert Stacks("--focus", "^Object#spin$").through("<main>", "Object#main") > 0.99


@pytest.mark.parametrize("version, message", [
    ("9.9.0", "CRuby 9.9.0 is not among the versions that we read (3.1 to 4.0)"),
    ("2.7.8", "CRuby 2.7.8 is not among the versions that we read (3.1 to 4.0)"),
    ("3.x.0", "this build of CRuby does not give its version"),
    ("3.2.0", "this build of CRuby 3.2.0 is not laid out as we expect"),
    ("3.4.0", "this build of CRuby 3.4.0 is not laid out as we expect"),
    ("4.0.0", "this build of CRuby 4.0.0 is not laid out as we expect"),
])
def test_another_layout_gives_native_frames_and_one_message(ruby, monkeypatch, version, message):
    pretend(ruby, version, monkeypatch)
    twice = f"{' '.join(ruby)} {RubyCases.source} split 0.15; " * 2
    said = smolder("record", "-F", 2999, "--", "sh", "-c", twice).stderr
    assert said.count(message) == 1 == said.count("only its native frames are shown"), said
    stacks = Stacks()
    assert stacks.share(lambda stack: "rb_vm_exec" in stack) > 0.7, stacks
    assert not [name for name in stacks.names() if re.search("#|^spin$", name)]
