"""Chrome's trace events."""

import collections
import json
import random
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, folded_stacks, need_program, smolder, smolder_json

FIXTURES = ROOT / "tests" / "fixtures" / "trace-event"


def whole(name, start, length, **members):
    return {"ph": "X", "name": name, "ts": start, "dur": length, **members}


def begin(name, time):
    return {"ph": "B", "name": name, "ts": time}


def end(name, time):
    return {"ph": "E", "name": name, "ts": time}


def write(trace):
    Path("t.json").write_text(trace if isinstance(trace, str) else json.dumps(trace))
    return "t.json"


def self_by(grouping, path):
    rows = smolder_json("top", path, "--by", grouping, "--limit", 0)["functions"]
    return {row["name"]: row["self"] for row in rows if row["self"]}


CASES = {
    "the longer of a tie is the parent":
        ([whole("b", 0, 4), whole("a", 0, 10)], {"a": 6, "a;b": 4}, ""),
    "twins from a writer that puts parents first":
        ([whole("a", 0, 9), whole("b", 1, 4), whole("c", 1, 4)], {"a": 5, "a;b;c": 4}, ""),
    "twins from a writer that puts children first":
        ([whole("c", 1, 4), whole("b", 1, 4), whole("a", 0, 9)], {"a": 5, "a;b;c": 4}, ""),
    "a begin before its neighbour's end":
        ([begin("a", 0), begin("b", 5), end("a", 5), end("b", 7)], {"a": 5, "b": 2}, ""),
    "recursion":
        ([begin("a", 0), begin("a", 1), end("a", 3), end("a", 7)], {"a": 5, "a;a": 2}, ""),
    "a lost end":
        ([begin("a", 0), begin("b", 1), end("a", 3), whole("c", 5, 1)],
         {"a": 1, "a;b": 2, "c": 1}, "their thread: 1"),
    "no length":
        ([whole("a", 0, -1), whole("b", 2, 3)], {"a": 2, "a;b": 3}, "their thread: 1"),
    "an overlap makes up no call":
        ([whole("a", 0, 10), whole("b", 5, 20), whole("c", 12, 1)],
         {"a": 5, "b": 19, "b;c": 1}, "cut short: 1"),
    "a child rounded past its parent":
        ([whole("a", 0, 10), whole("b", 5, 6)], {"a": 5, "a;b": 5}, "cut short: 1"),
    "a neighbour rounded into the one before":
        ([whole("a", 0, 1.001), whole("b", 1, 0.5)], {"a": 1, "b": 0.5}, ""),
    "no name": ([whole(None, 0, 3)], {"[unknown]": 3}, ""),
    "nonsense": ([whole("a", "0", "3"), whole("b", "soon", 1), whole("c", 1, 1e30), {"ts": 1}, 7],
                 {"a": 3}, "valid time, left out: 4"),
    "asynchronous events":
        ([whole("a", 0, 3), {"ph": "b", "ts": 0, "id": 1}, {"ph": "e", "ts": 9, "id": 1}],
         {"a": 3}, "asynchronous events, left out: 1"),
    "XLA's empty last event, after much metadata":
        ({"metadata": {"notes": ["x" * 100] * 10_000}, "traceEvents": [whole("a", 0.25, 1.5), {}]},
         {"a": 1.5}, ""),
}


@pytest.mark.parametrize("trace, stacks, note", CASES.values(), ids=CASES.keys())
def test_nesting(trace, stacks, note):
    assert folded_stacks(write(trace)) == stacks
    notes = smolder("top", "t.json").stderr
    assert note in notes and bool(note) == bool(notes)


def test_shuffled_events_give_the_tree_that_they_came_from():
    chance = random.Random(1)
    events, expected, running = [], collections.Counter(), []
    for now in range(3000):
        if running and (chance.random() < 0.5 or len(running) >= 3000 - now - 1):
            name, start = running.pop()
            events += chance.choice([[whole(name, start, now - start)],
                                     [begin(name, start), end(name, now)]])
        elif now < 2990:
            running.append((chance.choice("abc"), now))
        if running:
            expected[";".join(name for name, _ in running)] += 1
    chance.shuffle(events)
    assert folded_stacks(write(events)) == expected


@pytest.mark.parametrize("ending", ["", "\n", ",", ",\r\n", ",]", "]"])
def test_the_array_need_not_be_closed(ending):
    assert folded_stacks(write("[" + json.dumps(whole("a", 0, 3)) + ending)) == {"a": 3}


@pytest.mark.parametrize("text, cause", [
    ('[{"ph": "X", "ts": 1, "dur": 1},\n{"ph": "X", "na', "line 2, byte "),
    ('{"traceEvents": [{"ph": "X", "ts": 1, "dur": 1},\n', "line 2, byte "),
    ('{"traceEvents": [{"ph": "C", "ts": 1}]}', "has no samples"),
    ('{"stackFrames": {"1": {"parent": 1}}, "samples": [{"sf": 1}]}', "its own ancestor"),
])
def test_damage_is_named(text, cause):
    assert cause in smolder("top", write(text), status=1).stderr


def test_deep_nesting():
    depth = 100_000
    path = write([begin("f", i) for i in range(depth)] + [end("g", depth)] * depth)
    assert self_by("function", path) == {"f": depth}


def test_a_ring_buffer_from_an_rtos():
    path = FIXTURES / "rtos.json"
    task = {"poll": 7, "poll;i2c_read": 8, "poll;filter": 5}
    assert folded_stacks(path, "--where", '{thread="sensor task"}') == task
    assert folded_stacks(path, "--where", '{thread="ISR"}') == {"timer": 3}
    notes = smolder("top", path).stderr
    assert "never began, left out: 1" in notes and "their thread: 1" in notes


def test_pytorch():
    path = FIXTURES / "pytorch.json"
    assert folded_stacks(path, "--where", '{process="python",pid="50"}') == {
        "model.py(12): forward": 19.875, "model.py(12): forward;aten::mm": 20.125}
    assert folded_stacks(path, "--where", '{process_labels="GPU 0"}') == {"sgemm": 100.5}
    assert self_by("file", path)["model.py"] == 19.875
    assert "their time counts twice: 1;" in smolder("top", path).stderr


def test_places_from_viztracer_xla_and_converted_hermes_profiles():
    path = write([whole("fit (/my (old) work/a.py:3)", 0, 2, cat="fee"),
                  whole("$lax.py:98 full", 5, 4),
                  whole("draw", 2, 1, args={"url": "b.js", "line": 5, "allocatedName": "draw"})])
    assert self_by("file", path) == {"/my (old) work/a.py": 2, "b.js": 1, "lax.py": 4}


def test_hermes_samples():
    path = FIXTURES / "hermes.json"
    assert folded_stacks(path, "--where", '{thread="js"}') == {
        "[root]": 1, "[root];render(app.js:12:5);layout(app.js:31:9)": 1,
        "[root];render(app.js:12:5);layout(app.js:33:1)": 2}
    assert self_by("line", path) == {"app.js:31": 1, "app.js:33": 2, "[root]": 1}


def test_v8_chunks_belong_to_the_thread_that_began_the_profile():
    path = FIXTURES / "chunks.json"
    assert folded_stacks(path) == {
        "serve": 1, "serve;price": 2, "[truncated];paint": 1, "[unknown]": 1}
    assert folded_stacks(path, "--type", "time", "--where", '{thread="CrRendererMain"}') == {
        "serve": 100, "serve;price": 250}
    assert self_by("line", path)["app.js:22"] == 1


def test_fresh_from_clang():
    Path("a.c").write_text('#include <stdio.h>\nint main(void) { return puts("a"); }\n')
    subprocess.run([need_program("clang"), "-c", "-ftime-trace", "-ftime-trace-granularity=0",
                    "a.c"], check=True)
    events = json.loads(Path("a.json").read_text())["traceEvents"]
    compiler = next(event for event in events if event["name"] == "ExecuteCompiler")
    totals = sum(event["dur"] for event in events if event["name"].startswith("Total "))
    assert sum(folded_stacks("a.json").values()) == compiler["dur"] + totals
    stacks = folded_stacks("a.json", "--ignore", "^Total ")
    assert all(stack.startswith("ExecuteCompiler") for stack in stacks)
    assert any(stack.startswith("ExecuteCompiler;Frontend") for stack in stacks)
    assert sum(stacks.values()) == compiler["dur"]


def trace_node(categories, script):
    subprocess.run([need_program("node"), "--trace-event-categories", categories,
                    "--trace-event-file-pattern", "t.json", "-e", script], check=True)
    return json.loads(Path("t.json").read_text())["traceEvents"]


def test_fresh_from_node():
    events = trace_node("node.fs.sync", "for (let i = 0; i < 50; i++) fs.readdirSync('.')")
    spent = sum(event["ts"] * {"B": -1, "E": 1}[event["ph"]]
                for event in events if event["name"] == "fs.sync.readdir")
    stacks = folded_stacks("t.json", "--where", '{thread="JavaScriptMainThread"}')
    assert stacks["fs.sync.readdir"] == spent > 0


def test_fresh_chunks_from_node():
    events = trace_node("disabled-by-default-v8.cpu_profiler", """
        const session = new inspector.Session();
        session.connect();
        session.post('Profiler.enable');
        session.post('Profiler.start');
        (function spin() { for (const end = Date.now() + 200; Date.now() < end;); })();
        session.post('Profiler.stop');""")
    count = sum(len(event["args"]["data"].get("cpuProfile", {}).get("samples", []))
                for event in events if event["name"] == "ProfileChunk")
    stacks = folded_stacks("t.json", "--where", '{thread="JavaScriptMainThread"}')
    assert sum(stacks.values()) == count
    assert any(stack.endswith(";spin") for stack in stacks)


def test_empty_slices_do_not_hide_the_samples():
    trace = json.loads((FIXTURES / "hermes.json").read_text())
    trace["traceEvents"].append(whole("js", 100, 0))
    Path("t.json").write_text(json.dumps(trace))
    assert sum(folded_stacks("t.json").values()) == 4


@pytest.mark.parametrize("output", ["out.pb.gz", "out.otlp"])
def test_a_file_that_would_grow_with_the_square_of_the_depth_is_refused(output):
    path = write([whole("f", i, 200_000 - 2 * i) for i in range(100_000)])
    assert "5,000,050,000 frames" in smolder("export", path, "-o", output, status=1).stderr
