"""Markers and regions, from programs in C, Python and Ruby to a recording and to the store."""

import os
import re
import signal
import subprocess
import time
from collections import Counter, namedtuple
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import SMOLDER, Runner, need_bpf, need_program, smolder, smolder_json, unshare
from marking import HEADERS, library, linked, static_flags
from pprof_samples import read_samples
from recording import build, recorder, release, started
from serving import Server, environment

PYTHON = "/usr/bin/python3"
# A recording's times are turned from one clock to another.
SLACK = 200_000
Call = namedtuple("Call", "word pid tid before after")


@pytest.fixture(params=["root", "unprivileged"])
def either_user(request):
    """And so either sampler."""
    if request.param == "root":
        need_bpf()
    else:
        request.getfixturevalue("unprivileged")


def marked(script):
    return [linked("marked.c"), *script.split()]


def calls_in(output):
    return [Call(word, *map(int, numbers))
            for word, *numbers in map(str.split, output.strip().splitlines()) if numbers]


def rows(kind, path="smolder.pb.gz"):
    """(stack, labels, value) for each sample of that type."""
    return [(";".join(frame.removesuffix(":0 marker") for frame in frames), labels, values[kind])
            for frames, labels, values in read_samples(path) if kind in values]


def totals(kind, key=None, path="smolder.pb.gz"):
    sums = Counter()
    for stack, labels, value in rows(kind, path):
        sums[(stack, labels.get(key)) if key else stack] += value
    return sums


def assert_between(nanoseconds, first, second):
    """It is the time from one call to another, by the program's own clock."""
    assert second.before - first.after - SLACK <= nanoseconds <= second.after - first.before + SLACK


def record(*command, flags=(), **options):
    return smolder("record", *flags, "--", *command, **options)


@contextmanager
def at_line(*command):
    with started(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        next_line(process)
        yield process


def next_line(process):
    """The calls until then."""
    return calls_in("".join(iter(lambda: process.stdout.readline().decode() or "\n", "\n")))


def channels_in(maps):
    """Their inodes."""
    return re.findall(r"(\d+) +/memfd:smolder-markers", Path(maps).read_text())


def finish(recording):
    recording.send_signal(signal.SIGINT)
    messages = recording.communicate(timeout=60)[1]
    assert recording.returncode == 0, messages
    return messages


def test_a_timeline_has_each_call_at_its_moment_and_on_its_thread(either_user):
    done = record(*marked("!first +outer sleep=20 thread +aside !there sleep=30 - done "
                          "+inner !deep sleep=10 - join -"), flags=["--timeline"])
    assert "3 markers, 3 regions" in done.stderr
    calls = calls_in(done.stdout)
    by_word = {call.word: call for call in calls}
    markers = {stack: labels for stack, labels, _ in rows("markers")}
    assert set(markers) == {"first", "aside;there", "outer;inner;deep"}
    for stack, labels in markers.items():
        call = by_word["!" + stack.rpartition(";")[2]]
        assert (labels["pid"], labels["tid"], labels["process"], labels["thread"]) == (
            call.pid, call.tid, "marked", "marked")
        assert call.before - SLACK <= labels["smolder::time"] <= call.after + SLACK

    outer, inner, inner_end, outer_end = (
        call for call in calls if call.pid == call.tid and call.word[0] != "!")
    stretches = sorted((labels["smolder::time"], length, stack)
                       for stack, labels, length in rows("regions") if labels["tid"] == outer.tid)
    assert [stack for _, _, stack in stretches] == ["outer", "outer;inner", "outer"]
    for (end, length, _), first, second in zip(stretches, (outer, inner, inner_end),
                                               (inner, inner_end, outer_end)):
        assert_between(length, first, second)
        assert second.before - SLACK <= end <= second.after + SLACK


def test_samples_of_cpu_and_of_waits_have_the_innermost_region():
    need_bpf()
    done = record(*marked("+outer spin=200 +inner spin=100 sleep=100 - - spin=100"),
                  flags=["--type=wall"])
    cpu, waits = Counter(), Counter()
    for _, labels, values in read_samples("smolder.pb.gz"):
        cpu[labels.get("region")] += values.get("cpu", 0) / 1e6
        waits[labels.get("region")] += values.get("offcpu", 0)
    assert cpu == pytest.approx({"outer": 200, "inner": 100, None: 100}, abs=45)
    _, begin, end, _ = calls_in(done.stdout)
    assert 95e6 < waits["inner"] < end.after - begin.before


def test_processes_that_end_at_once_are_heard_however_they_end(either_user):
    script = ('for i in $(seq 40); do "$0" +job !once -; done; "$0" !last _exit; '
              '"$0" +doomed !final kill; "$0" +before !old exec "$0" !new; true')
    done = record("sh", "-c", script, linked("marked.c"))
    assert totals("markers", "process") == {
        ("job;once", "marked"): 40, ("last", "marked"): 1, ("doomed;final", "marked"): 1,
        ("before;old", "marked"): 1, ("new", "marked"): 1}
    assert len({labels["pid"] for _, labels, _ in rows("markers")}) == 43
    assert "2 unbalanced regions" in done.stderr and "library lost" not in done.stderr


def test_a_region_ends_with_its_program():
    need_bpf()
    done = record("sh", "-c", '"$0" +killed sleep=30 !a kill; "$0" +left sleep=30 !b; '
                  '"$0" +replaced sleep=30 !c exec "$0" !d sleep=300', linked("marked.c"))
    killed, a, left, b, replaced, c, d = calls_in(done.stdout)
    regions = totals("regions")
    for name, begin, marker, successor in [("killed", killed, a, left), ("left", left, b, replaced),
                                           ("replaced", replaced, c, d)]:
        assert marker.after - begin.after - SLACK <= regions[name] <= successor.after - begin.before


@pytest.mark.parametrize("how", ["fork", "clone"])
def test_a_child_goes_on_in_its_parents_regions_with_a_channel_of_its_own(how):
    done = record(*marked(f"+shared {how} !child - !outside done join !parent -"))
    pids = {call.word: call.pid for call in calls_in(done.stdout)}
    assert totals("markers", "pid") == {("shared;child", pids["!child"]): 1,
                                        ("outside", pids["!child"]): 1,
                                        ("shared;parent", pids["!parent"]): 1}
    assert "unbalanced" not in done.stderr


def test_no_children_holds_for_markers_too(either_user):
    record(*marked("fork sleep=250 !child done join !parent"), flags=["--no-children"])
    assert totals("markers") == {"parent": 1}


def test_a_running_program_is_heard_in_the_regions_that_it_is_already_in(either_user):
    script = ("!early +old - +open thread +idle sleep=60000 done sleep=200 line heard !begun "
              "+new sleep=50 - fork !worker sleep=60000 done sleep=400 !ending line")
    with at_line(*marked(script)) as target, recorder("-p", target.pid) as recording:
        try:
            release(target)
            calls = {call.word: call for call in next_line(target)}
            messages = finish(recording)
        finally:
            os.kill(calls["!worker"].pid, signal.SIGKILL)
    assert totals("markers") == {"open;begun": 1, "open;worker": 1, "open;ending": 1}
    regions = totals("regions", "pid")
    assert_between(regions["open;new", target.pid], calls["+new"], calls["-"])
    duration = smolder_json("info", "smolder.pb.gz")["duration"]
    main = regions["open", target.pid] + regions["open;new", target.pid]
    for length in regions["idle", target.pid], main:
        assert calls["!ending"].before - calls["!begun"].after - SLACK <= length <= duration
    assert "unbalanced" not in messages and "library lost" not in messages


def test_two_recordings_at_once_each_get_everything_of_a_static_program():
    need_bpf()
    program = build("marked.c", "-static", "-s", *static_flags())
    script = "close line heard line flood=1000 sleep=10 line"
    with at_line(program, *script.split()) as target:
        with recorder("-p", target.pid, "-o", "a.pb.gz") as first:
            release(target)
            next_line(target)
            with recorder("-p", target.pid, "-o", "b.pb.gz") as second:
                while not channels_in(f"/proc/{second.pid}/maps"):
                    assert second.poll() is None
                    time.sleep(0.01)
                time.sleep(0.2)
                release(target)
                next_line(target)
                finish(second)
            finish(first)
    assert totals("markers", path="a.pb.gz") == {"flood;drop": 1000}
    assert totals("markers", path="b.pb.gz") == {"flood;drop": 1000}


def test_without_root_a_closed_descriptor_is_explained(unprivileged):
    with at_line(*marked("close line")) as target, recorder("-p", target.pid) as recording:
        assert any("it has closed the library's descriptor" in line for line in recording.stderr)
        assert "1 channels of a library unheard" in finish(recording)


def test_the_delay_and_the_duration_bound_what_is_counted():
    record(*marked("!early +all sleep=1200 !late -"), flags=["--delay=300ms", "-d", "300ms"])
    duration = smolder_json("info", "smolder.pb.gz")["duration"]
    assert totals("markers") == {}
    assert 0.5 * duration < totals("regions")["all"] <= duration


@pytest.mark.parametrize("namespaces", ["--pid --fork --mount-proc", "--net --pid --fork",
                                        "--time --monotonic=86400 --fork"])
def test_a_program_in_other_namespaces_has_our_ids_and_our_clock(either_user, namespaces):
    script = "heard thread +work !aside sleep=250 - done !main join"
    done = record(*unshare(*namespaces.split()), *marked(script), flags=["--timeline"])
    calls = {call.word: call for call in calls_in(done.stdout)}
    markers = {stack: labels for stack, labels, _ in rows("markers")}
    main, aside = markers["main"], markers["work;aside"]
    assert 2 < main["pid"] == main["tid"] == aside["pid"] != aside["tid"] > 2
    assert calls["!main"].before - SLACK <= main["smolder::time"] <= calls["!main"].after + SLACK
    assert_between(totals("regions")["work"], calls["+work"], calls["-"])


def test_a_name_cannot_pass_for_a_wait_or_a_collection():
    program = ("import ctypes, sys\n"
               "for name in sys.argv[2:]: ctypes.CDLL(sys.argv[1]).smolder_marker(name.encode())")
    record("/usr/bin/python3", "-c", program, library(), "[wait: lock]", "[garbage collection]",
           "[wait: db]")
    assert totals("markers") == {'"[wait: lock]"': 1, '"[garbage collection]"': 1, "[wait: db]": 1}


def test_a_recorder_that_falls_behind_is_not_waited_for_and_counts_what_it_missed():
    script = "line flood=300000 unheard flood=500 line heard !again"
    with started(SMOLDER, "record", "--", *marked(script), stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recording:
        next_line(recording)
        recording.send_signal(signal.SIGSTOP)
        release(recording)
        next_line(recording)
        recording.send_signal(signal.SIGCONT)
        messages = recording.communicate(b"\n", timeout=60)[1].decode()
    assert recording.returncode == 0, messages
    markers = totals("markers")
    assert set(markers) == {"flood;drop", "[lost]", "again"}
    assert markers["flood;drop"] > 100_000 and markers.total() == 300_501
    lost = re.search(r"([\d,]+) calls of the marker library lost", messages)[1]
    assert int(lost.replace(",", "")) == pytest.approx(3 * markers["[lost]"], abs=2)
    assert totals("regions")["[lost]"] > 0


def test_more_processes_than_can_wait_to_be_heard_run_on_and_are_owned_up_to():
    script = f"line {'fork !brief done join ' * 600} line"
    with started(SMOLDER, "record", "--", *marked(script), stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recording:
        next_line(recording)
        recording.send_signal(signal.SIGSTOP)
        release(recording)
        assert len(next_line(recording)) == 600
        recording.send_signal(signal.SIGCONT)
        messages = recording.communicate(b"\n", timeout=60)[1].decode()
    assert 510 <= totals("markers")["brief"] < 600
    assert "of a library unheard" in messages


def test_what_is_unbalanced_or_over_a_limit_is_marked_and_counted():
    long = "é" * 80
    done = record(*marked(f"- - thread +abandoned done join {'+a ' * 35} !deep {'- ' * 35} "
                          f"!{long} ! !<b>\x1b[2J names=10100"))
    markers = totals("markers")
    assert markers["a;" * 32 + "[truncated];deep"] == 1
    assert markers["é" * 48 + "…"] == markers["[unnamed]"] == markers["<b>\x1b[2J"] == 1
    assert markers.total() == 10104 and markers["[other]"] == 107
    for words in "3 unbalanced regions", "3 regions too deep", "1 names cut", "107 counted as":
        assert words in done.stderr
    assert "\x1b" not in smolder("top", "smolder.pb.gz", "--type=markers", "--focus=<b>").stdout


IN_PYTHON = """
import ctypes, sys, threading, time
smolder = ctypes.CDLL(sys.argv[1])
def work(name):
    before = time.time_ns()
    smolder.smolder_region_begin(name.encode())
    for _ in range(100):
        smolder.smolder_marker(b"step")
    time.sleep(0.05)
    smolder.smolder_region_end()
    sys.stdout.write(f"{name} {time.time_ns() - before}\\n")
assert smolder.smolder_listening() == 1
assert smolder.smolder_span_set(b"00-0-0-01", None) == -1
threads = [threading.Thread(target=work, args=[name]) for name in ("ein", "два")]
[thread.start() for thread in threads]
"""
IN_RUBY = """
require "fiddle/import"
module Smolder
  extend Fiddle::Importer
  dlload ARGV[0]
  extern "void smolder_marker(const char *)"
  extern "void smolder_region_begin(const char *)"
  extern "void smolder_region_end(void)"
  extern "int smolder_span_set(const char *, const char *)"
  extern "int smolder_listening(void)"
end
def now = Process.clock_gettime(Process::CLOCK_REALTIME, :nanosecond)
exit 1 unless Smolder.smolder_listening == 1 && Smolder.smolder_span_set("00-0-0-01", nil) == -1
["ein", "\\u0434\\u0432\\u0430"].map do |name|
  Thread.new do
    before = now
    Smolder.smolder_region_begin(name)
    100.times { Smolder.smolder_marker("step") }
    sleep 0.05
    Smolder.smolder_region_end
    $stdout.write("#{name} #{now - before}\\n")
  end
end.each(&:join)
"""


@pytest.mark.parametrize("command", [(PYTHON, "-c", IN_PYTHON), ("ruby", "-e", IN_RUBY)],
                         ids=["ctypes", "fiddle"])
def test_other_languages_call_it_through_their_foreign_function_interface(command):
    done = record(need_program(command[0]), *command[1:], library())
    assert totals("markers") == {"ein;step": 100, "два;step": 100}
    regions = totals("regions")
    assert len(regions) == 2
    for name, longest in map(str.split, done.stdout.splitlines()):
        assert 50e6 - SLACK <= regions[name] <= int(longest)


UP = ["up", "--listen=127.0.0.1:0", "--data=data", "--upload-interval=100ms"]


def stored(server, kind, query):
    text = server.get("/api/v1/export", query=query, type=kind, format="folded").body.decode()
    return {stack: int(value) for stack, value in re.findall(r"(.*) (\d+)\n", text)}


def test_the_agent_stores_a_commands_markers_under_its_labels(either_user):
    done = smolder(*UP, "--", "sh", "-c", '"$0" !brief; "$0" +long sleep=450 -; "$1" -c "$2" "$3"',
                   linked("marked.c"), PYTHON, IN_PYTHON, library(),
                   env=environment(SMOLDER_SERVICE="cart", SMOLDER_VERSION="7"))
    _, begin, end = calls_in("\n".join(done.stdout.splitlines()[-5:-2]))
    with Server() as server:
        cart = '{service="cart",version="7"}'
        assert stored(server, "markers", cart) == {"brief": 1, "ein;step": 100, "два;step": 100}
        assert_between(stored(server, "regions", cart)["long"], begin, end)
        assert "ein" in stored(server, "regions", '{language="python"}')


def test_an_agent_finds_programs_that_run_and_leaves_excluded_ones_alone():
    need_bpf()
    script = """mkfifo ready
        SMOLDER_SERVICE=shy "$0" +hidden !secret sleep=60000 >/dev/null & shy=$!
        SMOLDER_SERVICE=early "$0" +open line heard !a sleep=600 !b </dev/null >ready & early=$!
        exec 3<ready; read -r _ <&3; "$@" >/dev/null & up=$!
        cat <&3; wait $early; cat /proc/$up/maps >agent.maps; cat /proc/$shy/maps >shy.maps
        SMOLDER_SERVICE=late "$0" heard !c >/dev/null; kill $up; wait $up"""
    done = subprocess.run(["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script,
                           linked("marked.c"), SMOLDER, *UP, '--exclude={service="shy"}'],
                          check=True, env=environment(), stdout=subprocess.PIPE, text=True)
    a, b = calls_in(done.stdout)
    [shy] = channels_in("shy.maps")
    assert shy not in channels_in("agent.maps")
    with Server() as server:
        assert stored(server, "markers", '{service="early"}') == {"open;a": 1, "open;b": 1}
        assert stored(server, "markers", '{service="late"}') == {"c": 1}
        regions = stored(server, "regions", "{}")
        assert set(regions) == {"open"} and regions["open"] >= b.before - a.after
        # A rate counts the intervals without a marker too.
        Path("early.pb.gz").write_bytes(server.get(
            "/api/v1/export", query='{service="early"}', type="markers", comparable="").body)
        assert smolder_json("info", "early.pb.gz")["duration"] >= b.before - a.after


def test_the_library_needs_only_libc_and_exports_only_its_interface():
    dynamic = subprocess.check_output(["readelf", "--wide", "--dynamic", "--dyn-syms", library()],
                                      text=True)
    assert {name for name in re.findall(r"NEEDED.*\[(.*)\]", dynamic)
            if not name.startswith("ld-")} == {"libc.so.6"}
    assert "NODELETE" in dynamic
    declared = re.findall(r"^\w+ (smolder_\w+)\(", (HEADERS / "smolder.h").read_text(), re.M)
    assert sorted(re.findall(r"(?:GLOBAL|WEAK) +DEFAULT +\d+ (\w+)", dynamic)) == sorted(
        [*declared, "otel_thread_ctx_v1"])


UNLOADING = """
import _ctypes, ctypes, os, sys, threading
def use():
    plugin = ctypes.CDLL(sys.argv[1])
    plugin.smolder_region_begin(b"loaded")
    plugin.smolder_marker(b"used")
    plugin.smolder_region_end()
    _ctypes.dlclose(plugin._handle)
    if not os.fork():
        os._exit(0)
    assert os.wait()[1] == 0
before = len(os.listdir("/proc/self/fd"))
for _ in range(5):
    thread = threading.Thread(target=use)
    thread.start()
    thread.join()
print(len(os.listdir("/proc/self/fd")) - before)
"""


def test_threads_and_forks_outlive_a_dlclose():
    plugin = build("marked.c", "-shared", "-fPIC", *static_flags())
    for path, descriptors in (library(), 1), (plugin, 0):
        assert int(record(PYTHON, "-c", UNLOADING, path).stdout) == descriptors
        assert totals("markers") == {"loaded;used": 5}


def test_a_program_that_cannot_have_a_channel_runs_on():
    # A file over this limit would raise SIGXFSZ, and the second leaves no descriptor.
    for limit in "-f 1", "-n 8":
        done = subprocess.run([*Runner.prefix, "sh", "-c", f'ulimit {limit}; exec "$@"', "sh",
                               *marked("+a !b fork !c done join - unheard")],
                              stdout=subprocess.PIPE, text=True, check=True)
        assert len(calls_in(done.stdout)) == 4


def test_recordings_with_and_without_markers_merge_whole():
    record(*marked("spin=30"), flags=["-o", "plain.pb.gz"])
    record(*marked("+a !b !b spin=30 -"), flags=["-o", "marked.pb.gz"])
    for order in ["plain.pb.gz", "marked.pb.gz"], ["marked.pb.gz", "plain.pb.gz"]:
        assert "differ" not in smolder("export", *order, "-o", "smolder.pb.gz").stderr
        assert totals("markers") == {"a;b": 2}
        assert totals("regions") == totals("regions", path="marked.pb.gz")
        assert smolder_json("top")["total"] == sum(
            smolder_json("top", path)["total"] for path in order)
        assert smolder_json("top", "--type=markers", *order)["total"] == 2


def test_a_count_of_markers_promises_no_speedup():
    record(*marked("!a !a !a !b"))
    assert smolder("top", "--type=markers").stdout.split() == (
        "markers: 4 in total self self% total total% function "
        "3 75.0% 3 75.0% a 1 25.0% 1 25.0% b").split()
    found = smolder_json("top", "--type=markers")["functions"]
    assert {row["max_speedup"] for row in found} == {None}
