""".NET: one release here, and the others in tests/matrix."""

import http.client
import json
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from dotnet_sdk import ENVIRONMENT, SOURCES, usual_sdk
from dumping import dump, find, names, stuck
from harness import smolder, smolder_json, unshare
from interpreters import Cases, in_order, line_of
from recording import Stacks, record, recorder, started

UNREAD = {"[dotnet]", "[jit]", "[unknown]", "[truncated]", "[lost]"}
# The settings that hold `Spin` in each tier.
TIERS = {
    "[tier-0]": {"TC_CallCounting": "0", "TC_OnStackReplacement": "0", "TC_QuickJitForLoops": "1"},
    "[osr]": {"TC_CallCounting": "0", "OSR_HitLimit": "1"},
    "[tier-1]": {"TC_CallCountingDelayMs": "0", "TieredPGO": "0"},
    "[jit]": {"TieredCompilation": "0"},
}
NAMES = [
    "Shop.Orders.Names.Main",
    "Shop.Orders.Cart<TItem>.Line<TAmount>..ctor",
    "Shop.Orders.Cart<TItem>.Line<TAmount>.Shop.Orders.IPriced.Total",
    "Shop.Orders.Cart<TItem>.Line<TAmount>.Größe<TFirst, TSecond>",
    "System.Collections.Generic.List<T>.ForEach",
    "Shop.Orders.Names.Later",
    "System.Runtime.CompilerServices.AsyncMethodBuilderCore.Start<TStateMachine>",
    "Shop.Orders.Names.<Later>d__0.MoveNext",
    "Shop.Orders.Names.<Numbers>d__1.MoveNext",
    "Shop.Orders.Names.get_Property",
    "made; at run time",
    "Shop.Orders.Names.Finishes",
    "Shop.Orders.Names.Leaf",
]


def is_whole_and_named(stack):
    return not UNREAD & set(stack) and not any(re.search(r"\+0x[0-9a-f]+$", name) for name in stack)


def modules_of(function):
    """The share of the function's own samples that each module, and so each tier, has."""
    rows = smolder_json("top", "--by=module", "--focus", f"^{re.escape(function)}$")["functions"]
    return {row["name"]: row["self"] / sum(row["self"] for row in rows) for row in rows}


def calls_in(stack):
    own = [name.removeprefix("Cases.") for name in stack if name.startswith("Cases.")]
    return set(zip(own, own[1:]))


class DotnetCases(Cases):
    """Needs a fixture `sdk`."""

    source = SOURCES / "cases.cs"

    def named(self, function):
        return "Cases." + function.title().replace("_", "")

    @pytest.fixture(autouse=True)
    def configure(self, monkeypatch):
        for name, value in ENVIRONMENT.items():
            monkeypatch.setenv(name, value)
        return lambda settings: [monkeypatch.setenv(f"DOTNET_{name}", value)
                                 for name, value in settings.items()]

    @pytest.fixture
    def run(self, sdk):
        return lambda *arguments: [sdk.dotnet, sdk.compile("cases"), *arguments]

    def check_split(self):
        stacks = Stacks("--focus", r"^(Cases\.Spin|\[truncated\])$")
        assert Stacks().whole() >= 0.99, stacks
        for function, share in [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)]:
            found = stacks.through(*self.names("main", "split", function, "spin"))
            assert found == pytest.approx(share, abs=0.03), stacks

    def check_lines(self):
        answer = smolder_json("lines", "--function", "Cases.Spin")
        hottest = max(answer["lines"], key=lambda line: line["total"])
        assert "% 1000003" in Path(hottest["file"]).read_text().splitlines()[hottest["line"] - 1]

    def test_a_known_split_is_reported(self, run):
        """In a process that was running, and had compiled its code, before we came."""
        with started(*run("split", 60), stdout=subprocess.PIPE) as target:
            assert target.stdout.readline() == b"running\n"
            smolder("record", "-F", "2999", "-p", target.pid, "-d", "1.5")
        self.check_split()

    @pytest.mark.parametrize("tier", TIERS)
    def test_the_split_in_each_tier(self, run, configure, tier):
        configure(TIERS[tier])
        self.record(run("split", 1))
        self.check_split()
        self.check_lines()
        assert modules_of("Cases.Spin")[f"cases.dll {tier}"] > 0.8

    def test_the_split_in_precompiled_code(self, run, configure):
        configure({"TC_CallCounting": "0"})
        self.record(run("precompiled", 1))
        stacks = Stacks("--focus", r"^(System\.Marvin\..*|\[truncated\])$")
        assert Stacks().whole() >= 0.99, stacks
        for function, share in [("Collections.Generic.List<T>.ForEach", 0.6),
                                ("Collections.Generic.List<T>.Find", 0.3),
                                ("Array.ForEach<T>", 0.1)]:
            found = stacks.through("Cases.Main", "Cases.Precompiled", f"System.{function}")
            assert found == pytest.approx(share, abs=0.03), stacks
        modules = modules_of("System.Marvin.ComputeHash32")
        assert modules["System.Private.CoreLib.dll [ready-to-run]"] > 0.95

    @pytest.mark.parametrize("tier", ["[tier-0]", "[jit]"])
    def test_prologues_epilogues_stubs_and_frameless_methods(self, run, configure, tier):
        configure(TIERS[tier])
        record(*run("edges", 0.6), flags=["-F", "9999"])
        stacks = Stacks("--focus", r"^Cases\.Edges$")
        assert Stacks().whole() >= 0.99 and stacks.whole() == 1, Stacks()
        possible = {("Main", "Edges"), ("Edges", "Running"), ("Running", "CpuTime"),
                    ("Edges", "Near.Take"), ("Edges", "Far.Take"), ("Near.Take", "Saves"),
                    ("Far.Take", "Allots"), ("Saves", "Leaf"), ("Saves", "Jumps"),
                    ("Jumps", "Leaf"), ("Allots", "Leaf")}
        rare = {("Edges", "CpuTime"), ("Edges", "Near..ctor"), ("Edges", "Far..ctor")}
        seen = {call for stack in stacks.counts for call in calls_in(stack)}
        assert seen <= possible | rare and len(seen & possible) >= 8
        assert stacks.through("Cases.Edges", "[stub]") > 0.005

    def test_exception_handlers_run_beneath_what_threw(self, run):
        stacks = self.record(run("exceptions", 0.6))
        assert stacks.whole() >= 0.99, stacks
        for thrower in "throws", "faults":
            wanted = self.names("main", "exceptions", thrower, "exceptions", "spin")
            assert stacks.share(lambda stack: in_order(stack, *wanted)) > 0.03, stacks

    def compare_with_stack_trace(self, sdk, assembly):
        """Returns the managed frames above `Leaf`, the innermost first."""
        with stuck(sdk.dotnet, assembly) as target:
            threads = dump(target)
        assert not UNREAD & {name for thread in threads for name in names(thread)}
        thread, = find(threads, NAMES[-1])
        assert in_order(names(thread, "dotnet"), *NAMES[1:]), names(thread)
        frames = [frame for frame in thread["frames"] if frame["kind"] == "dotnet"]
        frames = frames[[frame["name"] for frame in frames].index(NAMES[-1]) + 1:]
        theirs = [line.split("\t") for line in Path("trace.txt").read_text().splitlines()]
        # In a funclet, .NET 8 gives a line of the method's main body.
        theirs[0][1] = line_of(SOURCES / "names.cs", "in a funclet")
        assert len(frames) == len(theirs)
        for frame, (method, line) in zip(frames, theirs):
            assert method in frame["name"] and frame.get("line", 0) == int(line), frame
        return frames

    @pytest.mark.parametrize("debug", ["portable", "embedded"])
    def test_names_and_lines_are_those_of_a_stack_trace(self, sdk, debug):
        frames = self.compare_with_stack_trace(sdk, sdk.compile("names", f"-debug:{debug}"))
        assert frames[-1]["name"] == NAMES[0] and frames[-1]["file"] == str(SOURCES / "names.cs")
        assert frames[1]["module"] == "[dynamic]"

    def test_precompiled_code_has_lines(self, sdk):
        """The SDK cannot precompile, but has libraries that were, with their PDBs in them."""
        library = sdk.tools / "Microsoft.TestPlatform.CoreUtilities.dll"
        assembly = sdk.compile("names", "-define:QUEUED", f"-r:{library}", "-nowarn:1701")
        shutil.copy(library, assembly.parent)
        frames = self.compare_with_stack_trace(sdk, assembly)
        lines = [frame.get("line") for frame in frames
                 if frame["module"] == f"{library.name} [ready-to-run]"]
        assert lines and all(lines), frames

    def test_a_pdb_of_another_build_lends_no_lines(self, sdk, tmp_path):
        assembly = sdk.compile("names", "-debug:portable", f"-pathmap:{SOURCES.anchor}=/elsewhere/")
        shutil.copytree(assembly.parent, tmp_path, dirs_exist_ok=True)
        shutil.copy(sdk.compile("cases").with_suffix(".pdb"), "names.pdb")
        with stuck(sdk.dotnet, "names.dll") as target:
            thread, = find(dump(target), NAMES[-1])
        assert in_order(names(thread), *NAMES)
        assert not any(frame.get("line") for frame in thread["frames"] if frame["kind"] == "dotnet")

    def check_made_code(self, stacks):
        """`CallRed` makes and calls only red_N, and `CallTan` only tan_N. Counts by name."""
        made = Counter()
        for stack, count in stacks.counts.items():
            for i, name in enumerate(stack):
                if colour := re.search(r"(red|tan)_\d+$", name):
                    assert stack[i - 1] in (self.named(f"call_{colour[1]}"), "[truncated]"), stack
                    made[name] += count
            if "Cases.Spin" in stack and stack[0] != "[truncated]":
                at = stack.index("Cases.Spin")
                assert stack[at - 2] in self.names("call_red", "call_tan"), stack
        return made

    def test_freed_code_lends_its_name_to_no_other(self, run):
        """Under constant allocation and compilation."""
        stacks = self.record(run("churn", 2))
        made = self.check_made_code(stacks)
        # A name that outlived its code would gather many samples.
        assert len(made) > made.total() / 8 > 50, stacks
        assert any(name.startswith("Made.") for name in made)
        assert stacks.share(lambda stack: UNREAD & set(stack)) < 0.01, stacks

    def test_code_that_is_replaced_before_we_look_has_no_name(self, run):
        """We are held up, as on a busy machine, until other methods have taken the addresses."""
        with started(*run("reuse", 60), stdout=subprocess.PIPE) as target:
            assert target.stdout.readline() == b"running\n"
            with recorder("-F", "2999", "-p", target.pid, "-d", 2) as recording:
                while recording.poll() is None:
                    for number, seconds in [(signal.SIGSTOP, 0.05), (signal.SIGCONT, 0.02)]:
                        recording.send_signal(number)
                        time.sleep(seconds)
        stacks = Stacks()
        self.check_made_code(stacks)
        assert stacks.count(lambda stack: "[dotnet]" in stack) > 50, stacks

    def test_an_unloaded_assembly_lends_no_names(self, sdk, run, tmp_path):
        for colour in "Red", "Tan":
            shutil.copy(sdk.compile("plugin", "-target:library", f"-define:{colour.upper()}",
                                    name=colour), tmp_path)
        stacks = self.record(run("plugins", 1, tmp_path))
        for colour in "Red", "Tan":
            inside = stacks.count(
                lambda stack: f"Plugin.{colour}" in stack and stack[0] != "[truncated]")
            right = stacks.count(lambda stack: in_order(stack, f"Cases.Plug{colour}",
                                                        f"Plugin.{colour}"))
            assert inside == right > 50, stacks

    @pytest.mark.parametrize("single_file", [False, True], ids=["folder", "single-file"])
    def test_a_self_contained_app_in_other_namespaces(self, sdk, tmp_path, single_file):
        """Its files, the PDB among them, are at a path that only it can see."""
        app = sdk.publish(tmp_path / "published", single_file)
        (tmp_path / "inside").mkdir()
        hidden = sdk.compile("cases").parent
        script = f"mount --bind {app.parent} inside && mount -t tmpfs none {hidden} && " \
                 f"mount -t tmpfs none {tmp_path / 'published'} && exec inside/app split 1"
        self.record(unshare("--pid", "--fork", "--mount-proc", "sh", "-c", script))
        self.check_split()
        self.check_lines()
        shutil.rmtree(tmp_path / "published")

    def test_an_unknown_version_is_said_once(self, sdk, tmp_path):
        app = sdk.publish(tmp_path / "published", single_file=False)
        library = app.with_name("libcoreclr.so")
        mark = f"@(#)Version {sdk.major}".encode()
        later = "9" * len(str(sdk.major)) if sdk.major > 9 else "7"
        library.write_bytes(library.read_bytes().replace(mark, b"@(#)Version " + later.encode()))
        done = smolder("record", "-F", "2999", "--", app, "split", 0.2)
        assert len(re.findall(rf"\.NET {later}\.0\.\d+ is not supported", done.stderr)) == 1
        assert "[jit]" in Stacks().names() and "Cases.Spin" not in Stacks().names()
        shutil.rmtree(tmp_path / "published")

    @pytest.mark.parametrize("server_gc", ["0", "1"])
    def test_asp_net_core_under_load(self, sdk, configure, server_gc):
        configure({"gcServer": server_gc, "GCgen0size": "400000"})
        order = json.dumps({"customer": "c", "items": [
            {"name": f"item-{i}", "price": i * 7 % 100, "count": i} for i in range(100)]})

        def shop(port, recording):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
            while recording.poll() is None:
                for request in [("POST", "/checkout", order), ("GET", "/items/7", None)]:
                    connection.request(*request, {"Content-Type": "application/json"})
                    response = connection.getresponse()
                    assert response.read() and response.status == 200

        with started(sdk.dotnet, sdk.compile("shop", framework="AspNetCore"),
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            port = int(server.stdout.readline().rsplit(b":", 1)[1])
            with recorder("-F", "2999", "-p", server.pid, "-d", 3) as recording, \
                    ThreadPoolExecutor() as pool:
                list(pool.map(shop, [port] * 3, [recording] * 3))
        stacks = Stacks()
        # The runtime's own threads have only a label, so they must not carry the figure.
        managed = Stacks("--focus", r"^(System\.|Microsoft\.|\[truncated\]|\[dotnet\])")
        print(f"{stacks.share(is_whole_and_named):.2%} of {stacks.total} samples; "
              f"{managed.share(is_whole_and_named):.2%} of {managed.total} with managed frames")
        assert min(stacks.share(is_whole_and_named), managed.share(is_whole_and_named)) >= 0.98
        assert {"Shop.<Checkout>d__1.MoveNext", "[jit compiler]"} <= stacks.names()
        assert any("Kestrel.Core.Internal.Http.HttpProtocol" in name for name in stacks.names())
        assert server_gc == "0" or "[garbage collection]" in stacks.names()


class TestUsualRelease(DotnetCases):
    @pytest.fixture
    def sdk(self):
        return usual_sdk()
