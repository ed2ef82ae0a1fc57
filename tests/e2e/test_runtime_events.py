"""Collections, global locks and sleeps, in one release of each runtime. tests/matrix has more."""

import json

import pytest
from dotnet_sdk import ENVIRONMENT, usual_sdk
from harness import need_program, smolder
from interpreters import in_order
from recording import PROGRAMS
from test_java import classes, installed_home
from waited import Times

GC = "[garbage collection]"
ASKS = "VMThread::execute"
QUEUED = "[wait: run queue]"
STOPPED = "[wait: stopped]"  # by the ptrace sampler


def record(kind, *command, rate=999):
    """What the program measured, in seconds; and our times."""
    printed = smolder("record", "--type", kind, "-F", rate, "--", *command).stdout
    measured = json.loads(printed or "null") or {}
    return {name: value / 1e9 for name, value in measured.items()}, Times(kind)


def time_in(times, *names):
    return sum(value for stack, value in times.stacks.items() if in_order(stack, *names))


def reasons(times, name):
    """Each reason's share of the time for which threads were blocked beneath the function."""
    leaves = {leaf.removeprefix("[wait: ")[:-1]: value for leaf, value in times.leaves(name).items()
              if leaf.startswith("[wait: ") and leaf not in (QUEUED, STOPPED)}
    return {reason: value / sum(leaves.values()) for reason, value in leaves.items()}


def assert_reasons(times, wanted, least=0.9):
    for name, reason in wanted.items():
        assert reasons(times, name).get(reason, 0) > least, (name, times.leaves(name))


def assert_whole(times):
    assert times.under("[truncated]") + times.under("[lost]") < 0.05 * times.total


def assert_not_marked(times, *names):
    for name in names:
        assert times.under(name) and not time_in(times, name, GC), name


class GlobalLockCases:
    """Needs a fixture `run(case, seconds)`, which gives a command."""

    lock = None
    prefix = ""  # of the frames of the program's functions

    def test_four_busy_threads_wait_three_quarters_of_their_time(self, run):
        own, times = record("wall", *run("contend", 1))
        name = self.prefix + "contender"
        share = times.leaves(name)[f"[wait: {self.lock}]"] / times.under(name)
        hindered = (own["queued"] + times.leaves(name)[STOPPED]) / own["wall"]
        assert share == pytest.approx(1 - own["cpu"] / own["wall"] - hindered, abs=0.04)
        # On a busy machine, a thread that is woken to try again then waits for a CPU.
        assert 0.7 - hindered < share < 0.8
        assert_reasons(times, {name: self.lock}, 0.99)
        assert_whole(times)

    def test_other_waits_keep_their_reasons(self, run):
        _, times = record("wall", *run("waits", 1))
        assert_reasons(times, {self.prefix + name: reason for name, reason in [
            ("on_lock", "lock"), ("on_queue", "lock"), ("on_condition", "lock"),
            ("asleep", "sleep")]}, 0.7)
        assert_reasons(times, {self.prefix + "returning": self.lock}, 0.99)
        assert times.under(self.prefix + "idle") > 0.6
        assert_whole(times)

    def test_collections_take_as_long_as_the_runtime_says(self, run):
        own, times = record("cpu", *run("garbage", 0.25), rate=4999)
        found = time_in(times, self.prefix + "garbage", self.prefix + "litter", GC)
        assert own["gc"] >= 0.25 and found == pytest.approx(own["gc"], rel=0.1)


class PythonEvents(GlobalLockCases):
    lock = "GIL"

    @pytest.fixture
    def run(self, python):
        return lambda *arguments: [python, "-B", PROGRAMS / "python" / "events.py", *arguments]

    def test_a_finalizer_is_marked_and_the_thread_that_runs_meanwhile_is_not(self, run):
        _, times = record("wall", *run("finalizer", 0.4))
        assert times.under("Slow.__del__") > 0.2
        assert time_in(times, "collects", GC, "Slow.__del__") == times.under("Slow.__del__")
        assert_not_marked(times, "bystander")


class RubyEvents(GlobalLockCases):
    lock = "GVL"
    prefix = "Object#"

    @pytest.fixture
    def run(self, ruby):
        return lambda *arguments: [*ruby, PROGRAMS / "ruby" / "events.rb", *arguments]

    def test_the_main_thread_sleeps_and_joins(self, run):
        _, times = record("wall", *run("alone", 0.3))
        assert_reasons(times, {"Object#asleep": "sleep", "Object#joining": "lock"})

    def test_waits_for_children_and_a_select_of_nothing(self, run):
        _, times = record("wall", *run("children", 0.3))
        assert_reasons(times, {"Object#runs": "child", "Object#reaps": "child",
                               "Object#selects": "sleep"}, 0.7)

    def test_each_way_back_to_the_gvl(self, run):
        _, times = record("wall", *run("returns", 0.8))
        assert_reasons(times, {"Object#napping": "GVL", "Object#passing": "GVL",
                               "Object#listing": "GVL"})
        assert_reasons(times, {"Object#until_woken": "sleep"}, 0.7)

    def test_a_new_thread_waits_before_it_has_frames(self, run):
        own, times = record("wall", *run("starting", 0.3))
        found = sum(value for stack, value in times.stacks.items()
                    if stack[-1] == "[wait: GVL]" and not any("Object#" in name for name in stack))
        assert 0.02 < 0.8 * own["blocked"] < found < 1.1 * own["wall"]


class JavaEvents:
    """Needs a fixture `home`."""

    def record(self, home, collector):
        flags = [f"-XX:+Use{collector}GC", "-Xmx96m", "-XX:ParallelGCThreads=2"]
        return record("wall", home / "bin" / "java", *flags, "-cp", classes(), "Events", 0.6)[1]

    def check_marks(self, times):
        running = Times("cpu")
        assert running.under(GC) > 0.01
        assert_not_marked(times, "Events.asleep", "Events.parked")
        # It allocates a little, so it may itself ask for a collection.
        assert time_in(times, "Events.impostor", GC) == time_in(times, "Events.impostor", GC, ASKS)
        assert time_in(times, "Events.asks", GC) > 0.5 * times.under("Events.asks") > 0
        # The collector's threads are idle for most of the time, and that is no collection.
        assert not any(GC in stack and "thread_native_entry" in stack[stack.index(GC):]
                       and stack[-1] == "[wait: lock]" for stack in times.stacks)
        return running

    def test_collections_and_sleeps(self, home, collector):
        times = self.record(home, collector)
        running = self.check_marks(times)
        assert not time_in(times, GC, "VM_ThreadDump::doit")
        work = sum(value for stack, value in running.stacks.items() if any(
            word in name.lower() for name in stack for word in ["evacuat", "scaveng", "::collect"]))
        assert running.under(GC) > 0.95 * work
        if collector in ("G1", "Serial", "Parallel"):
            assert time_in(times, "Events.litter", GC) > 0.01
        assert_reasons(times, {"Events.asleep": "sleep", "Events.parked": "lock"})
        assert times.under("Events.idle") > 0.6
        assert_whole(times)


class DotnetEvents:
    """Needs a fixture `sdk`."""

    def record(self, sdk, monkeypatch, **settings):
        for name, value in ENVIRONMENT.items():
            monkeypatch.setenv(name, value)
        for name, value in {"GCgen0size": "400000", **settings}.items():
            monkeypatch.setenv(f"DOTNET_{name}", value)
        return record("wall", sdk.dotnet, sdk.compile("events"), 0.6)

    def test_a_collection_is_under_the_code_that_set_it_off(self, sdk, monkeypatch):
        own, times = self.record(sdk, monkeypatch, gcConcurrent="0", TieredCompilation="0")
        found = time_in(times, "Events.Main", GC)
        # It may lose its CPU to the threads that it lets go on.
        assert 0.9 * own["gc"] < found < 1.1 * own["gc"] + time_in(times, "Events.Main", GC, QUEUED)
        assert time_in(times, "Events.Litter", GC) and time_in(times, "Events.Asks", GC)
        assert time_in(times, "Events.Litter", "[runtime]")
        assert_not_marked(times, "Events.Asleep", "Events.OnEvent")
        assert_reasons(times, {"Events.Asleep": "sleep", "Events.OnEvent": "lock"})
        assert times.under("Events.Idle") > 0.5
        assert_whole(times)

    def test_the_collectors_threads_are_marked_only_at_work(self, sdk, monkeypatch):
        _, times = self.record(sdk, monkeypatch, gcServer="1", GCDynamicAdaptationMode="0")
        own_threads = {stack: value for stack, value in times.stacks.items()
                       if GC in stack and "Events.Main" not in stack}
        assert sum(own_threads.values()) > 0.01
        assert not any(stack[-1] == "[wait: lock]" for stack in own_threads)
        assert_reasons(times, {"Events.Asleep": "sleep"})


class NodeEvents:
    """Needs a fixture `node`."""

    def record(self, node):
        return record("wall", node, PROGRAMS / "node" / "events.js", 0.5)[1]

    def test_collections_on_every_thread(self, node):
        times = self.record(node)
        running = Times("cpu")
        assert time_in(running, "litter", GC) > 0
        assert time_in(running, "v8::platform::DefaultJobWorker::Run", GC) > 0
        work = {stack: value for stack, value in running.stacks.items() if any(
            word in name for name in stack
            for word in ["Scavenger::", "RawSweep", "MarkCompactCollector::", "MarkingVisitor"])}
        marked = sum(value for stack, value in work.items() if GC in stack)
        assert marked > 0.97 * sum(work.values())
        assert_reasons(times, {"blocked": "lock"})
        assert_whole(times)


class TestPython(PythonEvents):
    @pytest.fixture
    def python(self):
        return "/usr/bin/python3"


class TestRuby(RubyEvents):
    @pytest.fixture
    def ruby(self):
        return [need_program("ruby"), "--disable-gems"]


class TestJava(JavaEvents):
    @pytest.fixture
    def home(self):
        return installed_home()

    @pytest.fixture(params=["G1", "Serial"])
    def collector(self, request):
        return request.param


class TestDotnet(DotnetEvents):
    @pytest.fixture
    def sdk(self):
        return usual_sdk()


class TestNode(NodeEvents):
    @pytest.fixture
    def node(self):
        return need_program("node")


def test_php_waits_have_its_frames():
    script = "function asleep() { usleep(200000); } function main() { asleep(); } main();"
    _, times = record("wall", need_program("php"), "-n", "-r", script)
    assert time_in(times, "main", "asleep", "usleep", "[wait: sleep]") > 0.19
