"""V8's .cpuprofile."""

import collections
import json
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, folded_stacks, need_program, smolder, smolder_json
from pprof_samples import read_samples

FIXTURES = ROOT / "tests" / "fixtures" / "cpuprofile"
SERVE = "(anonymous app.js:1);serve"


def node(number, name, **members):
    return {"id": number, "callFrame": {"functionName": name}, **members}


def write(**members):
    Path("p.json").write_text(json.dumps(members))
    return "p.json"


def test_samples_are_counted_and_last_until_the_next_in_time():
    path = FIXTURES / "current.cpuprofile"
    assert folded_stacks(path) == {f"{SERVE};price": 4, SERVE: 1, "(idle)": 1}
    assert folded_stacks(path, "--type", "time") == {
        f"{SERVE};price": 300, SERVE: 100, "(idle)": 300}


def test_lines_have_their_ticks_and_a_path():
    rows = smolder_json("top", FIXTURES / "current.cpuprofile", "--by", "line")["functions"]
    assert {row["name"]: row["self"] for row in rows if row["function"] == "price"} == {
        "/my shop/app.js:21": 3, "/my shop/app.js:22": 1}


def test_frames_are_javascript_unless_they_stand_for_time_outside_it():
    kinds = {"price": "javascript", "(garbage collector)": "javascript", "(program)": "unknown",
             "(idle)": "unknown"}
    path = write(nodes=[node(i, name) for i, name in enumerate(kinds, 1)], samples=[1, 2, 3, 4])
    assert sorted(frames for frames, _, _ in read_samples(path)) == sorted(
        [f"{name}:0 {kind}"] for name, kind in kinds.items())


def test_legacy_layout():
    path = FIXTURES / "legacy.cpuprofile"
    assert folded_stacks(path) == {"serve;price": 2, "serve": 1, "(program)": 1}
    assert folded_stacks(path, "--type", "time") == {
        "serve;price": 3000, "serve": 3000, "(program)": 3000}


def test_hit_counts_alone_give_no_time():
    path = FIXTURES / "hits.cpuprofile"
    assert folded_stacks(path) == {"serve;price": 7, "serve": 2}
    assert 'no type "time"' in smolder("top", path, "--type", "time", status=1).stderr


def test_the_protocols_answer_is_read_whole():
    profile = json.loads((FIXTURES / "hits.cpuprofile").read_text())
    assert folded_stacks(write(profile=profile)) == {"serve;price": 7, "serve": 2}


def test_what_is_missing_is_marked_and_counted():
    path = write(nodes=[node(2, "price", parent=1)], samples=[2, 9, 9], timeDeltas=[1])
    assert folded_stacks(path) == {"[truncated];price": 1, "[unknown]": 2}
    notes = smolder("top", path).stderr
    assert "[truncated]: 1" in notes and "[unknown]: 2" in notes and "times are left out" in notes


@pytest.mark.parametrize("nodes, cause", [
    ([node(1, "a", children=[2]), node(2, "b", children=[1])], "its own ancestor"),
    ([node(1, "a", children=[3]), node(2, "b", children=[3]), node(3, "c")], "two parents"),
    ([node(1, "a"), node(1, "b")], "the same id"),
    ([node(1, "a", hitCount=-1)], "negative"),
])
def test_damage_is_named(nodes, cause):
    message = smolder("top", write(nodes=nodes), status=1).stderr
    assert "p.json: line 1, byte " in message and cause in message


def test_a_file_cut_short_says_where():
    Path("cut").write_bytes((FIXTURES / "current.cpuprofile").read_bytes()[:-20])
    assert "cut: line 14, byte " in smolder("top", "cut", status=1).stderr


def test_heap_files_are_not_taken_for_cpu_profiles():
    for members in [{"snapshot": {}, "nodes": [9, 1]}, {"head": node(1, "(root)", selfSize=0)}]:
        assert "known format" in smolder("top", write(**members), status=1).stderr


def test_deep_nesting():
    depth = 100_000
    Path("deep").write_text(
        '{"head":' + '{"functionName":"f","hitCount":1,"children":[' * depth + "]}" * depth + "}")
    assert smolder_json("top", "deep")["functions"][0]["self"] == depth


def test_fresh_from_node():
    Path("work.js").write_text(
        "function spin() { for (const end = Date.now() + 200; Date.now() < end;); }\n"
        "function outer() { spin(); }\nouter();\n")
    subprocess.run([need_program("node"), "--cpu-prof", "--cpu-prof-name=out", "work.js"],
                   check=True)
    raw = json.loads(Path("out").read_text())
    names = {each["id"]: each["callFrame"]["functionName"] for each in raw["nodes"]}
    leaves = collections.Counter(names[sample] for sample in raw["samples"])

    stacks = folded_stacks("out")
    assert sum(stacks.values()) == len(raw["samples"])
    assert sum(count for stack, count in stacks.items()
               if stack.endswith("(anonymous work.js:1);outer;spin")) == leaves["spin"] > 0
    assert smolder_json("top", "out", "--type", "time")["total"] == pytest.approx(
        raw["endTime"] - raw["startTime"] - raw["timeDeltas"][0], rel=0.05)
