"""HotSpot, on the JDK that is installed. tests/matrix runs the same cases on other releases."""

import functools
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from dumping import dump, find, has_run, names, stuck
from harness import need_program, smolder, smolder_json, unshare
from interpreters import Cases, in_order, line_of
from pprof_samples import read_samples
from recording import PROGRAMS, Stacks, build, new_folder, record
from releases import install

SOURCE = PROGRAMS / "java" / "Cases.java"
UNNAMED = {"[java]", "[jit]", "[unknown]"}


def command(action, *methods):
    return ["-XX:CompileCommand=quiet",
            *(f"-XX:CompileCommand={action},Cases::{method}" for method in methods)]


# Flags, and the module and inlining that `spin` must then have. With -Xbatch, what is compiled
# does not depend on how much of a CPU the compiler gets.
PARTS = ["sixty", "thirty", "ten", "spin"]
C1 = ["-Xbatch", "-XX:TieredStopAtLevel=1"]
C2 = ["-Xbatch", "-XX:-TieredCompilation"]
TIERS = {
    "interpreted": (["-Xint"], "[interpreted]", False),
    "c1": ([*C1, *command("dontinline", *PARTS)], "[c1]", False),
    "c2": ([*C2, *command("dontinline", *PARTS)], "[c2]", False),
    "c1-inlined": ([*C1, *command("inline", *PARTS)], "[c1]", True),
    "c2-inlined": ([*C2, *command("inline", *PARTS)], "[c2]", True),
}

# A depth and flags. The JVM thaws a short run of compiled frames all at once.
YIELDING = {
    "interpreted": (20, ["-Xint", "-XX:+UseG1GC"]),
    "compiled": (100, ["-Xbatch", "-XX:+UseSerialGC", "-XX:HeapBaseMinAddress=40g"]),
    "mixed": (20, ["-Xbatch", "-XX:+UseParallelGC", "-XX:-UseCompressedOops",
                   "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Yielders::*_c"]),
}


@functools.cache
def classes():
    folder = new_folder()
    subprocess.run([need_program("javac"), "--release", "17", "-d", folder,
                    *SOURCE.parent.glob("*.java")], check=True)
    return folder


def installed_home():
    return Path(need_program("javac")).resolve().parents[1]


def release_of(home):
    return int(re.search(r"\d+", subprocess.check_output([home / "bin" / "java", "--version"],
                                                         text=True))[0])


def is_sound(stack):
    return not {*UNNAMED, "[truncated]", "[lost]"} & set(stack)


def java_frames(stack):
    return [name for name in stack if re.match(r"Cases|Made", name)]


def check_yielder(stack, depth):
    """It has one colour's calls in their order; and all of them, unless it is marked."""
    found = [name.removeprefix("Yielders.") for name in stack
             if re.match(r"Yielders\.(red|tan)", name)]
    if UNNAMED & set(stack) or not found:
        assert not is_sound(stack), stack
        return
    colour = found[0][:3]
    levels = depth + 7 * (colour == "tan")
    path = [colour, *[f"{colour}_{step}" for step in "abc"] * levels, f"{colour}_a"]
    if not is_sound(stack):
        assert f" {' '.join(found)} " in f" {' '.join(path)} ", stack
        return
    assert found == (path if "Yielders.work" in stack else path[:len(found)]), stack
    assert in_order(stack, "java.util.concurrent.ForkJoinWorkerThread.run",
                    "jdk.internal.vm.Continuation.run", "jdk.internal.vm.Continuation.enterSpecial",
                    "jdk.internal.vm.Continuation.enter", f"Yielders.{colour}"), stack
    assert stack.count("jdk.internal.vm.Continuation.enter") == 1, stack


def share_made(function, module, is_inlined=False):
    """Of the function's samples, those in which its code was made that way."""
    counts = Counter()
    for frames, _, values in read_samples("smolder.pb.gz"):
        for frame in frames:
            if frame.startswith(f"{function}:"):
                counts[frame.split()[-1], " inlined " in frame] += values["samples"]
    return counts[module, is_inlined] / counts.total()


def java_shares(path, root):
    """Each function's share of the samples beneath `root` whose innermost frame is Java's."""
    counts = Counter()
    for frames, _, values in read_samples(path):
        functions = {frame.split(":")[0] for frame in frames}
        if root in functions and frames[-1].split()[1] in ["java", "jit"]:
            counts.update(dict.fromkeys(functions, values["samples"]))
    return Counter({name: count / counts[root] for name, count in counts.items()
                    if name.startswith(("com.", "java."))})


class JavaCases(Cases):
    """A test class derives from this, and has a fixture `home`."""

    source = SOURCE

    @pytest.fixture
    def run(self, home):
        def make(case, seconds, *more, flags=()):
            return [home / "bin" / "java", *flags, "-cp", classes(), "Cases", case, seconds, *more]
        return make

    def named(self, function):
        return f"Cases.{function}"

    def callback_library(self):
        include = installed_home() / "include"
        return build("java/native.c", "-shared", "-fPIC", f"-I{include}", f"-I{include}/linux")

    def test_a_stack_that_is_cut_gains_no_frame(self, run):
        record(*run("abyss", 0.4, flags=["-Xint", "-Xss64m"]), flags=["-F", "199"])
        cut = [stack for stack in Stacks().counts if stack.count("Cases.recurse") > 5000]
        roots = {stack[1:stack.index("Cases.recurse")] for stack in cut
                 if stack[0] == "[truncated]"}
        assert () in roots
        # Just as it grows too deep, the cut falls among its true callers.
        callers = ("start_thread", "ThreadJavaMain", "JavaMain", "jni_CallStaticVoidMethod",
                   "jni_invoke_static", "Cases.main", "Cases.abyss")
        assert roots <= {callers[first:] for first in range(len(callers) + 1)}

    @pytest.mark.parametrize("tier", TIERS)
    def test_a_known_split_is_reported(self, run, tier):
        flags, module, is_inlined = TIERS[tier]
        everything = record(*run("split", 0.8, flags=flags), flags=["-F", "4999"])
        assert everything.share(is_sound) >= 0.99, everything
        stacks = Stacks("--focus", r"^Cases\.split$")
        for function, share in [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)]:
            found = stacks.through(*self.names("main", "splits", "split", function, "spin"))
            assert found == pytest.approx(share, abs=0.03), stacks
        assert share_made("Cases.spin", module, is_inlined) > 0.9

    def test_lines_are_right(self, run):
        for tier in ["interpreted", "c2-inlined"]:
            self.record(run("lines", 0.6, flags=TIERS[tier][0]))
            lines = smolder_json("lines", "--function", "Cases.lines")["lines"]
            assert {line["file"] for line in lines} == {"Cases.java"}
            for comment, share in [("three quarters", 0.75), ("a quarter", 0.25)]:
                found = sum(line["total"] for line in lines
                            if line["line"] == line_of(SOURCE, comment))
                assert found / sum(line["total"] for line in lines) == pytest.approx(share,
                                                                                     abs=0.04)

    @pytest.mark.parametrize("flags", [
        ["-Xint"], [*C1, "-XX:-Inline"], [*C2, "-XX:-Inline"],
        [*C2, "-XX:-Inline", "-XX:+PreserveFramePointer"],
        # Every call passes through an adapter.
        [*C1, "-XX:-Inline", *command("exclude", "dispatch", "leafA", "leafB")],
    ], ids=["interpreted", "c1", "c2", "frame-pointers", "mixed"])
    def test_no_caller_is_lost_in_a_prologue_or_a_stub(self, run, flags):
        stacks = self.record(run("calls", 0.4, flags=flags))
        assert stacks.share(is_sound) >= 0.99, stacks
        paths = [["main", "calls", "batch", "dispatch", f"{shape}.{method}", f"leaf{shape}"]
                 for shape in "ABC" for method in ["even", "odd"]]
        for stack in filter(is_sound, stacks.counts):
            found = [name[len("Cases."):] for name in java_frames(stack)]
            if {"batch", "dispatch", "leafA", "leafB"} & set(found) or found[-1][2:] in ["even",
                                                                                         "odd"]:
                assert any(path[:len(found)] == found for path in paths), stack
        assert stacks.share(lambda stack: "Cases.dispatch" in stack) > 0.4, stacks
        assert {"Cases.leafA", "Cases.leafB"} <= stacks.names()

    def test_a_stub_shows_beneath_its_caller(self, run):
        stacks = self.record(run("copies", 0.4, flags=[*C2, *command("dontinline", "copy")]))
        assert stacks.share(is_sound) >= 0.99, stacks
        assert stacks.share(lambda stack: stack[-2] == "Cases.copy"
                            and "arraycopy" in stack[-1]) > 0.4, stacks

    def test_the_jvm_can_be_asked_to_record_all_that_it_inlines(self, run):
        flags = [*C2, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
        stacks = self.record(run("straight", 0.3, flags=flags))
        assert stacks.through("Cases.straight", "Cases.mix") > 0.6, stacks
        assert share_made("Cases.mix", "[c2]", True) > 0.8

    @pytest.mark.parametrize("collector", ["Parallel", "Z", "Shenandoah"])
    def test_stacks_are_whole_under_each_collector(self, run, collector):
        flags = [f"-XX:+Use{collector}GC", "-Xmx64m"]
        stacks = record(*run("garbage", 0.3, flags=flags), flags=["-F", "2999"])
        assert stacks.share(is_sound) >= 0.99, stacks
        assert stacks.count(lambda stack: "Cases.allocate" in stack) > 100, stacks

    def test_the_jvm_shows_beneath_java_and_in_its_own_threads(self, run):
        stacks = record(*run("garbage", 0.4, flags=["-XX:+UseG1GC"]), flags=["-F", "2999"])
        assert stacks.share(is_sound) >= 0.99, stacks
        assert stacks.count(lambda stack: in_order(
            stack, "Cases.allocate", "java.lang.Throwable.fillInStackTrace",
            "JVM_FillInStackTrace")) > 50, stacks
        for wanted in [("Cases.allocate", "ObjArrayKlass::multi_allocate"),
                       ("start_thread", "CompileBroker::compiler_thread_loop"),
                       ("start_thread", "VMThread::run", "G1FullCollector::collect")]:
            assert stacks.count(lambda stack: in_order(stack, *wanted)), wanted

    def test_a_deoptimised_frame_keeps_its_name(self, run):
        flags = [*C2, *command("dontinline", "trusting"), *command("exclude", "upset"),
                 "-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=log.xml"]
        stacks = self.record(run("deoptimised", 0.4, flags=flags))
        log = Path("log.xml").read_text()
        assert re.search(r"<deoptimized .*\n<jvms [^>]*'Cases trusting ", log)
        assert stacks.through(*self.names("deoptimised", "trusting", "upset", "spin")) > 0.7, stacks
        assert stacks.share(is_sound) >= 0.99, stacks
        assert share_made("Cases.trusting", "[c2]") > 0.9

    def test_generated_classes_have_the_same_names_in_every_run(self, run):
        stacks = self.record(run("lambdas", 0.3))
        assert stacks.through("Cases.lambdas", "Cases$$Lambda.applyAsLong",
                              "Cases.lambda$lambdas$0", "Cases.spin") > 0.7, stacks
        assert not [name for name in stacks.names() if re.search(r"java.*0x|Lambda\$\d", name)]

    @pytest.mark.parametrize("flags", [[], ["-Xint"]], ids=["compiled", "interpreted"])
    def test_a_virtual_thread_shows_on_its_carrier(self, run, home, flags):
        if release_of(home) < 21:
            pytest.skip("virtual threads came with 21")
        record(*run("virtual", 0.8, flags=flags), flags=["-F", "2999"])
        stacks = Stacks("--focus", r"^Cases\.spin$")
        assert stacks.share(lambda stack: is_sound(stack) and in_order(
            stack, "java.util.concurrent.ForkJoinWorkerThread.run",
            "jdk.internal.vm.Continuation.run", "Cases.mounted", "Cases.spin")) > 0.99, stacks

        # Once it has yielded, its outer frames may stay in the heap.
        record(*run("virtual", 0.8, "yields", flags=flags), flags=["-F", "2999"])
        stacks = Stacks("--focus", r"^Cases\.spin$")
        assert stacks.share(
            lambda stack: stack[:2] == ("[truncated]", "[virtual thread]")
            or in_order(stack, "jdk.internal.vm.Continuation.run", "Cases.mounted")) > 0.99, stacks

    def yielders(self, home, seconds, depth, flags):
        """Records them, and returns the stacks that are theirs."""
        if release_of(home) < 21:
            pytest.skip("virtual threads came with 21")
        record(home / "bin" / "java", "-Xmx48m", *flags, "-cp", classes(), "Yielders", seconds,
               depth, flags=["-F", "2999"])
        return Stacks("--focus", r"^Yielders\.(work|after|red|tan)")

    @pytest.mark.parametrize("mode", YIELDING)
    def test_frames_left_in_the_heap_are_found(self, home, mode):
        depth, flags = YIELDING[mode]
        stacks = self.yielders(home, 2, depth, flags)
        for stack in stacks.counts:
            check_yielder(stack, depth)
        # The first samples are taken before the walker is set.
        assert stacks.share(is_sound) > 0.85, stacks
        for colour in ["red", "tan"]:
            assert stacks.share(lambda stack, colour=colour: is_sound(stack) and in_order(
                stack, f"Yielders.{colour}", "Yielders.work")) > 0.1, stacks
        lines = smolder_json("lines", "--function", "Yielders.red")["lines"]
        assert max(lines, key=lambda line: line["total"])["line"] == line_of(
            SOURCE.with_name("Yielders.java"), "outermost call")

    def test_too_many_frames_in_the_heap_are_cut(self, home):
        stacks = self.yielders(home, 1.5, 600, ["-Xint"])
        for stack in stacks.counts:
            check_yielder(stack, 600)
        assert stacks.share(lambda stack: stack[:2] == ("[truncated]", "[virtual thread]")
                            and len(stack) > 800 and "Yielders.work" in stack) > 0.05, stacks

    def test_a_concurrent_collector_leaves_them_marked(self, home):
        stacks = self.yielders(home, 0.8, 20, ["-Xint", "-XX:+UseZGC"])
        for stack in stacks.counts:
            check_yielder(stack, 20)
        assert stacks.share(
            lambda stack: stack[:2] == ("[truncated]", "[virtual thread]")) > 0.5, stacks

    def churn(self, run, seconds, classes_per_collection, *flags):
        """`call_red` makes and calls only red_N, and `call_tan` only tan_N."""
        flags = ["-XX:ReservedCodeCacheSize=3m", "-Xmx32m", "-XX:+UseSerialGC", "-Xbatch",
                 "-Xlog:class+unload:file=unloaded.txt", *flags]
        stacks = self.record(run("churn", seconds, classes_per_collection, flags=flags))
        assert Path("unloaded.txt").read_text().count("unloading class Made") > 50
        seen = set()
        for stack in stacks.counts:
            for index, name in enumerate(stack):
                if made := re.fullmatch(r"Made\.(red|tan)_\d+", name):
                    seen.add(name)
                    path = ["Cases.main", "Cases.churn", f"Cases.call_{made[1]}",
                            "Made.applyAsLong", name]
                    found = java_frames(stack[:index + 1])
                    assert found == path or not is_sound(stack) and in_order(path, *found), stack
        assert len(seen) > 100, stacks
        return stacks

    def test_freed_code_lends_its_name_to_no_other(self, run):
        stacks = self.churn(run, 2.5, 200)
        print(f"{Stacks().share(is_sound):.2%} sound; of Java's own, {stacks.share(is_sound):.2%}")
        assert Stacks().share(is_sound) > 0.99, stacks
        # Most of those are the compilers'. Of Java's own, those just before an unloading are lost.
        assert stacks.share(is_sound) > 0.98, stacks

    @pytest.mark.parametrize("flags", [[], ["-XX:-UsePerfData"]], ids=["counters", "no-counters"])
    def test_not_even_if_classes_go_faster_than_we_read(self, run, flags):
        self.churn(run, 0.8, 2, *flags)

    def test_javac_is_whole_and_agrees_with_the_flight_recorder(self, home):
        """JFR sees only Java code, so of our samples only those count that end there."""
        methods = "".join(f"int m{i}(List<String> l) {{ return (int) l.stream().map(s -> s + {i})"
                          ".filter(s -> !s.isEmpty()).count(); }\n" for i in range(30))
        sources = [Path(f"C{i}.java") for i in range(60)]
        for path in sources:
            path.write_text(f"import java.util.*; class {path.stem} {{ {methods} }}")
        Path("often.jfc").write_text(
            '<configuration version="2.0"><event name="jdk.ExecutionSample">'
            '<setting name="enabled">true</setting><setting name="period">1 ms</setting>'
            '</event></configuration>')
        everything = record(
            home / "bin" / "javac", "-J-XX:FlightRecorderOptions:stackdepth=2048",
            "-J-XX:StartFlightRecording:filename=javac.jfr,settings=often.jfc", "-d", "classes",
            *sources, flags=["-F", "1999"])
        assert everything.share(is_sound) >= 0.98, everything
        main = "com.sun.tools.javac.Main.main"
        assert everything.count(lambda stack: main in stack and is_sound(stack)) >= 0.98 * (
            everything.count(lambda stack: main in stack or stack[0] == "[truncated]"))

        ours = java_shares("smolder.pb.gz", main)
        theirs = java_shares("javac.jfr", main)
        for one, other in [(ours, theirs), (theirs, ours)]:
            differences = [abs(share - other[name]) for name, share in one.most_common(100)]
            assert max(differences) < 0.15 and sum(differences) / 100 < 0.06, differences

    def test_a_running_process_is_dumped(self, run):
        with stuck(*run("stuck", 0), busy=None) as process:
            threads = dump(process)
        [main] = find(threads, "Cases.main")
        assert has_run(main, "Cases.main", "Cases.stuck", "java.io.BufferedInputStream.read")
        assert in_order(names(main), "java.io.FileInputStream.readBytes", "readBytes")
        [frame] = [frame for frame in main["frames"] if frame["name"] == "Cases.stuck"]
        assert (frame["kind"], frame["line"]) == ("java", line_of(SOURCE, "waits here"))
        [busy] = find(threads, "Cases.busy")
        assert has_run(busy, "java.lang.Thread.run") and busy["name"] == "busy"
        assert find(threads, "java.lang.ref.Reference.waitForReferencePendingList")
        assert all(is_sound(names(thread)) for thread in threads), threads


class TestInstalled(JavaCases):
    @pytest.fixture
    def home(self, request):
        if re.search("virtual|in_the_heap|concurrent", request.node.name) and release_of(
                installed_home()) < 21:
            return install("openjdk-25", "openjdk=25") / "lib" / "jvm"
        return installed_home()

    def in_namespaces(self, script, *command):
        return unshare("--mount", "--pid", "--fork", "--mount-proc", "--kill-child",
                       "sh", "-ec", f'{script}; exec "$@"', "sh", *command)

    def test_a_running_process_in_other_namespaces_is_read(self, run, home):
        """Its JVM is at a path where we have nothing."""
        Path("jdk").mkdir()
        _, *arguments = run("stuck", 0)
        command = self.in_namespaces(f"mount --bind {home} jdk", "jdk/bin/java", *arguments)
        with stuck(*command, busy=None) as process:
            [pid] = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
            assert f"{Path.cwd()}/jdk/lib" in Path(f"/proc/{pid}/maps").read_text()
            smolder("record", "-F", "2999", "-d", "0.7", "-p", pid)
        stacks = Stacks()
        assert stacks.share(is_sound) >= 0.99, stacks
        assert stacks.through(*self.names("busy", "split", "sixty", "spin")) > 0.4, stacks

    def test_an_unknown_layout_gives_one_message_and_no_names(self, run, home):
        library = home / "lib" / "server" / "libjvm.so"
        Path("libjvm.so").write_bytes(
            library.read_bytes().replace(b"_orig_pc_offset\0", b"_moved_pc_field\0"))
        command = self.in_namespaces(f"mount --bind libjvm.so {library}", *run("split", 0.3))
        errors = smolder("record", "-F", "999", "--", *command).stderr
        assert errors.count("does not describe nmethod::_orig_pc_offset; only its native") == 1
        stacks = Stacks()
        assert not [name for name in stacks.names() if name.startswith(("Cases", "java."))]
        assert stacks.share(lambda stack: "[jit]" in stack) > 0.5, stacks
