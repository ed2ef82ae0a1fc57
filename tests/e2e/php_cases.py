"""What must hold for every build of PHP. A test module supplies the fixture `php`."""

import functools
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from dumping import dump, has_run, names, source_at, stuck
from harness import ROOT, smolder_json
from interpreters import Cases, in_order, line_of
from recording import PROGRAMS, Stacks, build, record

SOURCE = PROGRAMS / "php" / "cases.php"
JIT = ["-dopcache.enable_cli=1", "-dopcache.jit_buffer_size=16M"]
MODES = {
    "plain": [],
    "opcache": ["-dopcache.enable_cli=1", "-dopcache.jit=disable"],
    "tracing": [*JIT, "-dopcache.jit=tracing"],
    "function": [*JIT, "-dopcache.jit=function"],
}


@dataclass(frozen=True)
class Php:
    program: Path
    headers: Path
    has_opcache_built_in: bool

    @classmethod
    @functools.cache
    def from_config(cls, config):
        def ask(option):
            return subprocess.check_output([config, option], text=True).strip()

        return cls(Path(ask("--php-binary")), Path(ask("--include-dir")),
                   int(ask("--vernum")) >= 80500)

    def build(self, source, *flags):
        folders = [f"-I{self.headers / name}" for name in ("", "main", "Zend", "TSRM")]
        return build(f"php/{source}", "-D_GNU_SOURCE", *folders, "-Wl,--no-as-needed", *flags)

    def command(self, mode="plain"):
        extension = self.build("extension.c", "-shared", "-fPIC", "-lz")
        loads_opcache = mode != "plain" and not self.has_opcache_built_in
        return [self.program, "-n", f"-dextension={extension}", "-dmemory_limit=1G",
                "-dopcache.file_update_protection=0",
                *["-dzend_extension=opcache"] * loads_opcache, *MODES[mode]]


def lines_of(function, key="total"):
    lines = smolder_json("lines", "--function", function)["lines"]
    return {line["line"]: line[key] for line in lines}


class PhpCases(Cases):
    """What holds with and without the JIT."""

    source = SOURCE
    mode = "plain"

    @pytest.fixture
    def run(self, php):
        return lambda *arguments: [*php.command(self.mode), SOURCE, *arguments]

    def record(self, command, *flags):
        """PHP has a `main` of its own, in builds that keep their symbols."""
        record(*command, flags=["-F", "2999", *flags])
        return Stacks("--focus", r"^(\{main:cases.php\}|\[truncated\])$")

    def test_the_jit_runs_if_asked_and_is_unwound(self, run):
        stacks = self.record(run("split", 0.2), "--interpreter-frames")
        assert stacks.whole() >= 0.99, stacks
        interpreted = stacks.share(lambda stack: "execute_ex" in stack)
        assert interpreted < 0.1 if self.mode in ("tracing", "function") else interpreted > 0.99

    def test_each_kind_of_function_is_named(self, run):
        stacks = self.record(run("names", 0.3))
        closure = f"Shop\\Cart::{{closure:cases.php:{line_of(SOURCE, '// closure')}}}"
        shares = [stacks.through("{main:cases.php}", "main", "names", *path, "spin") for path in [
            ["Shop\\Cart::total", closure], ["Shop\\Cart::load", "{main:part.php}"],
            ["Shop\\Cart::__call"], ["Shop\\tax"], ["class@anonymous::work"]]]
        assert min(shares) > 0.08 and sum(shares) > 0.75, stacks

    def test_a_short_callback_is_always_beneath_its_caller(self, run):
        stacks = self.record(run("sorting", 0.3), "--interpreter-frames")
        wanted = ["sorting", "usort", "zend_call_function", "compare"]
        inside = [stack for stack in stacks.counts
                  if "compare" in stack and stack[0] != "[truncated]"]
        assert inside and [stack for stack in inside if not in_order(stack, *wanted)] == []
        assert stacks.whole() >= 0.99, stacks

    def test_a_built_in_function_may_call_another(self, run):
        stacks = self.record(run("mapping", 0.2), "--interpreter-frames")
        assert stacks.share(lambda stack: any(
            in_order(stack, "mapping", "array_map", "zend_call_function", name, "deflate")
            for name in ("gzdeflate", "extension_deflate"))) > 0.85, stacks

    def test_generators_show_all_that_delegate_to_them(self, run):
        stacks = self.record(run("generators", 0.2))
        wanted = ["generators", "pipeline", "pipeline", "relay", "produce", "spin"]
        assert stacks.through(*wanted) > 0.8, stacks
        lines = lines_of("relay")
        assert lines[line_of(SOURCE, "// waits")] > 0.98 * sum(lines.values())

    def test_fibers_are_beneath_what_resumed_them(self, run):
        stacks = self.record(run("fibers", 0.3, self.callback_library()))
        wanted = ["main", "fibers", "Fiber::start", "schedule", "Fiber::resume", "task",
                  "extension_call", "c_outer", "c_inner", "inner", "spin"]
        assert stacks.share(lambda stack: in_order(stack, *wanted)) > 0.85, stacks
        assert stacks.whole() >= 0.99, stacks

    def test_compiled_patterns_are_unwound(self, run):
        stacks = self.record(run("patterns", 0.2))
        assert stacks.through("main", "patterns", "preg_match") > 0.9, stacks

    @pytest.mark.parametrize("case", ["hang", "hang_in_fiber"])
    def test_a_hung_process_is_dumped(self, run, case):
        with stuck(*run(case, 1, self.callback_library())) as process:
            (thread,) = dump(process)
        assert has_run(thread, "hang", "extension_call"), names(thread)
        assert in_order(names(thread), "main", case, "c_outer", "c_inner", "await_input", "fgets")
        assert source_at(thread, "await_input").endswith("// hangs")

    def test_a_leaf_never_has_a_stale_line(self, run):
        self.record(run("leaf_lines", 0.3))
        lines = lines_of("hot_lines")
        total = sum(lines.values())
        assert lines.get(line_of(SOURCE, "// stores its place"), 0) < 0.1 * total, lines
        copying = lines.get(line_of(SOURCE, "// copies, and stores nothing"), 0)
        unknown = lines.get(0, 0) if self.mode in ("tracing", "function") else 0
        assert copying + unknown > 0.8 * total, lines


class InterpreterCases(PhpCases):
    def test_a_destructor_may_run_while_a_callback_returns(self, run):
        """`hold` is then off PHP's stack, but its execute_ex is still on the machine's."""
        stacks = self.record(run("destructors", 0.2, self.callback_library()))
        call = ["extension_call", "c_outer", "c_inner"]
        wanted = ["destructors", *call, "Temporary::__destruct", *call, "inner", "spin"]
        assert stacks.share(lambda stack: in_order(stack, *wanted)) > 0.85, stacks

    def test_evaluated_code_is_named_by_where_it_came_from(self, run):
        stacks = self.record(run("evals", 0.3))
        for colour in ("red", "tan"):
            origin = f"cases.php({line_of(SOURCE, f'// {colour}')}) : eval()'d code"
            own = {f"{{main:{origin}}}", f"{{closure:{origin}:1}}"}
            for stack in stacks.counts:
                assert f"eval_{colour}" in stack or not own & set(stack)
            assert stacks.share(lambda stack: own <= set(stack)) > 0.3, stacks
        assert stacks.whole() >= 0.99, stacks

    def test_collection_shows_under_what_caused_it(self, run):
        stacks = self.record(run("garbage", 0.2))
        assert 0.15 < stacks.through("main", "garbage", "[garbage collection]") < 0.85, stacks

    def test_a_stack_beyond_the_limit_is_marked(self, run):
        record(*run("endless", 0.3), flags=["-F", "499"])
        stacks = Stacks("--focus", "^spin$")
        assert stacks.share(lambda stack: stack[:2] == ("[truncated]", "recurse")) > 0.98, stacks

    def test_the_layout_is_what_the_headers_give(self, php):
        subprocess.run([ROOT / "scripts/layouts/php.py", php.headers, "--check"], check=True)
