"""What must hold for every release of Node.js. A test class has a fixture `node`: its path."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from statistics import mean

import pytest
from dumping import dump, find, has_run, source_at, stuck
from harness import skip_outside_ci, smolder_json
from interpreters import Cases, in_order, line_of
from pprof_samples import read_samples
from recording import PROGRAMS, Stacks, build, record, recorder, release
from test_record_processes import wait_for_attach

SOURCE = PROGRAMS / "node" / "cases.js"
UNINLINED = ["--no-turbo-inlining", "--no-maglev-inlining"]
TIERS = {
    "ignition": ["--no-opt", "--no-maglev", "--no-sparkplug"],
    "sparkplug": ["--always-sparkplug", "--no-opt", "--no-maglev"],
    "maglev": ["--maglev", "--no-turbofan", *UNINLINED],
    "turbofan": ["--no-maglev", *UNINLINED],
}
SHARES = [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)]
GC = "[garbage collection]"


def typescript():
    lib = Path("/usr/share/nodejs/typescript/lib")
    return lib if lib.exists() else skip_outside_ci("node-typescript is not installed")


def is_named(stack):
    return not {"[truncated]", "[lost]", "[javascript]", "[jit]", "[unknown]"} & set(stack)


def modules_of(function):
    """The share of the function's own time in each tier."""
    rows = smolder_json("top", "--by", "module", "--focus", f"^{function}$")["functions"]
    return Counter({row["name"]: row["self_share"] for row in rows})


def has_maglev(node):
    return subprocess.check_output(
        [node, "-p", "process.config.variables.v8_enable_maglev"]).strip() == b"1"


def inlined_share(function):
    counts = Counter()
    for frames, _, values in read_samples("smolder.pb.gz"):
        for frame in frames:
            if frame.startswith(f"{function}:"):
                counts[" javascript inlined " in frame] += values["samples"]
    return counts[True] / counts.total()


class NodeCases(Cases):
    source = SOURCE

    @pytest.fixture
    def run(self, node):
        return lambda case, seconds, *more, flags=(): [node, *flags, SOURCE, case, seconds, *more]

    def callback_library(self):
        return build("node/addon.c", "-shared", "-fPIC")

    def need_tier(self, node, tier):
        if tier == "maglev" and not has_maglev(node):
            pytest.skip("this build has no Maglev")

    @pytest.fixture(params=TIERS)
    def tier(self, request, node):
        self.need_tier(node, request.param)
        return request.param

    def check_split(self, stacks, *callers):
        assert stacks.share(is_named) >= 0.99, stacks
        for function, share in SHARES:
            found = stacks.through(*callers, function, "spin")
            assert found == pytest.approx(share, abs=0.03), stacks

    def test_a_split_in_each_tier(self, run, tier):
        self.check_split(self.record(run("split", 0.8, flags=TIERS[tier])), "main", "split")
        # Sparkplug does its arithmetic in builtins.
        found = modules_of("spin")
        assert found[f"[{tier}]"] + found["[builtin]"] > 0.9 and found[f"[{tier}]"] > 0.1, found

    @pytest.fixture(params=["maglev", "turbofan"])
    def run_optimized(self, request, node, run):
        self.need_tier(node, request.param)
        only = ["--maglev", "--no-turbofan"] if request.param == "maglev" else ["--no-maglev"]
        return lambda *case: run(*case, request.param, flags=["--allow-natives-syntax", *only])

    def test_a_deoptimized_caller_keeps_its_inlined_call(self, run_optimized):
        stacks = self.record(run_optimized("deoptimized", 0.4))
        wanted = ["deoptimizedRound", "firstHalf", "waitDeoptimized", "spin"]
        assert stacks.through(*wanted) > 0.8, stacks
        assert inlined_share("firstHalf") > 0.9

    def test_a_split_that_is_inlined(self, run_optimized):
        stacks = self.record(run_optimized("inlined", 0.8))
        self.check_split(stacks, "inlined", "inlinedRound")
        for function, _ in SHARES:
            assert inlined_share(function) > 0.9

    def test_a_leaf_has_its_own_lines_in_each_tier(self, run, tier):
        self.record(run("leaf", 0.6, flags=TIERS[tier]))
        lines = smolder_json("lines", "--function", "ownLines")["lines"]
        totals = {line["line"]: line["total"] for line in lines}
        for comment, share in [("three times", 0.75), ("// once", 0.25)]:
            found = totals[line_of(SOURCE, comment)] / sum(totals.values())
            assert found == pytest.approx(share, abs=0.07), totals

    def test_frames_that_are_half_built_lose_no_caller(self, run, tier):
        record(*run("calls", 0.3, flags=TIERS[tier]), flags=["-F", "9999"])
        # While V8 itself rebuilds a frame, the stack is truncated.
        stacks = Stacks("--focus", r"^(tiny|Tiny|\[truncated\])",
                        "--ignore", "Deoptimiz|BaselinePC")
        chain = ["main", "calls", "tinyOuter", "Tiny", "tinyMiddle", "tinyLeaf"]
        for stack in filter(is_named, stacks.counts):
            found = [name for name in stack[stack.index("main", 5):] if name in chain]
            assert found == chain[:len(found)], stack
        assert stacks.share(is_named) >= 0.99, stacks
        assert stacks.through(*chain[:-1]) > 0.05 and stacks.through(*chain) > 0, stacks

    def test_freed_code_lends_its_name_to_no_other(self, run):
        """`call_red` calls only a new red_N, and that only redClosure; and likewise for tan."""
        stacks = self.record(run("churn", 3))
        distinct = set()
        for stack in stacks.counts:
            found = list(filter(re.compile(r"(call_)?(red|tan)(_\d+|Closure)?").fullmatch, stack))
            assert len({re.search("red|tan", name)[0] for name in found}) <= 1, stack
            if found and is_named(stack):
                assert re.fullmatch(r"call_\w+( \w+_\d+( \w+Closure)?)?", " ".join(found)), stack
            distinct.update(found)
        assert stacks.share(lambda stack: "[javascript]" in stack) < 0.01, stacks
        assert stacks.whole() > 0.97 and len(distinct) > 30, stacks

    def test_functions_have_the_names_that_v8_gives_them(self, run):
        stacks = self.record(run("names", 0.3))
        anonymous = f"(anonymous cases.js:{line_of(SOURCE, '// anonymous')})"
        wanted = ["names", "get total", "#sum", "named.assigned", "map", anonymous, "größe𠮷"]
        assert stacks.share(lambda stack: in_order(stack, *wanted)) > 0.9, stacks

    @pytest.mark.parametrize("case, wanted, least", [
        ("builtin", ["sort", "ArrayTimSort", "compare", "spin"], 0.7),
        ("regexp", ["[regular expression]"], 0.9),
        ("wasm", ["[WebAssembly]"], 0.9),
        ("fast", ["readClock", "hrtimeBigInt", "clock_gettime"], 0.1),
        ("garbage", [GC], 0.1),
    ])
    def test_other_code_is_labelled_beneath_its_caller(self, run, case, wanted, least):
        stacks = self.record(run(case, 0.3))
        assert stacks.share(lambda stack: in_order(stack, "main", case, *wanted)) > least, stacks
        assert stacks.share(is_named) >= 0.99, stacks

    def test_worker_threads(self, run):
        record(*run("workers", 0.7), flags=["-F", "1999"])
        stacks = Stacks("--focus", "^spin$")
        assert stacks.through("main", "inWorker", "spin") >= 0.99, stacks
        assert stacks.share(lambda stack: "start_thread" in stack) >= 0.99, stacks

    def test_attaching_to_a_running_process(self, run):
        with stuck(*run("attached", 1)) as process:
            with recorder("-F", 2999, "-p", process.pid) as recording:
                wait_for_attach(recording)
                release(process)
                assert recording.wait(60) == 0
        self.check_split(Stacks("--focus", r"^(split|\[truncated\])$"), "attached", "split")

    def test_dump(self, run):
        with stuck(*run("attached", 1)) as process:
            [thread] = find(dump(process), "waitForInput")
        assert has_run(thread, "main", "attached", "waitForInput", "readSync")
        assert source_at(thread, "waitForInput").endswith("// blocks")

    def test_typescript_is_shown_with_its_own_lines(self, node):
        source = Path(shutil.copy(PROGRAMS / "node" / "shop.ts", ".")).resolve()
        subprocess.run([node, typescript() / "tsc.js", "--sourceMap", "--target", "es2020", "--lib",
                        "es5", "--skipLibCheck", "--outDir", "a b",
                        source], check=True)
        Path("a b/package.json").write_text('{"type": "module"}')
        record(node, "a b/shop.js", flags=["-F", "2999"])
        lines = smolder_json("lines", "--function", "checkout")["lines"]
        totals = {line["line"]: line["total"] for line in lines}
        assert {line["file"] for line in lines} == {str(source)}
        for comment, share in [("three quarters", 0.75), ("a quarter", 0.25)]:
            found = totals[line_of(source, comment)] / sum(totals.values())
            assert found == pytest.approx(share, abs=0.05), totals

    def test_the_typescript_compiler_agrees_with_nodes_own_profiler(self, node):
        """Both profile the same run, so that both see the same work."""
        lib = typescript()
        record(node, "--cpu-prof", "--cpu-prof-name=own.cpuprofile", lib / "tsc.js", "--noEmit",
               "--lib", "es2020", lib / "typescript.d.ts", flags=["-F", "1999"])
        everything = Stacks()
        assert everything.share(is_named) >= 0.98, everything
        theirs, their_own = shares_in(Stacks(path="own.cpuprofile"))
        # Node's profile has no native frames, keeps the collector apart, and ends before `exit`.
        ours, our_own = shares_in(Stacks("--ignore", f"^({re.escape(GC)}|exit)$"), set(theirs))
        gaps = [abs(ours[name] - share) for name, share in theirs.most_common(40)]
        both = dict(our_own.most_common(20)).keys() & dict(their_own.most_common(20))
        print(f"{everything.share(is_named):.2%} whole and named; the top 40 totals differ by "
              f"{mean(gaps):.1%}, at most {max(gaps):.1%}; {len(both)} of 20 agree by self time")
        # Node samples by the wall clock, so other work on the machine sways it.
        assert len(gaps) == 40 and mean(gaps) < 0.07 and max(gaps) < 0.15 and len(both) >= 6


def shares_in(stacks, wanted=None):
    """Each function's total share of the compiler's work, and its own samples."""
    totals, own = Counter(), Counter()
    root = "executeCommandLine"
    for stack, count in stacks.counts.items():
        if root in stack:
            names = [name for name in stack[stack.index(root):] if not wanted or name in wanted]
            totals.update(dict.fromkeys(names, count))
            own[names[-1]] += count
    return Counter({name: count / totals[root] for name, count in totals.items()}), own
