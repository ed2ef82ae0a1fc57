"""speedscope's format. web/tests/speedscope.test.ts gives what we write to speedscope itself."""

import json
from pathlib import Path

import pytest

from harness import ROOT, folded_stacks, smolder, smolder_json
from pprof_samples import read_samples

FIXTURES = ROOT / "tests" / "fixtures" / "speedscope"
SAMPLED = FIXTURES / "sampled.speedscope.json"
EVENTED = FIXTURES / "evented.speedscope.json"


def write(**members):
    profile = {"type": "sampled", "name": "main", "unit": "none", **members}
    frames = [{"name": "a"}, {"name": "b"}]
    Path("p.json").write_text(json.dumps({"profiles": [profile], "shared": {"frames": frames}}))
    return "p.json"


def events(*triples):
    return {"type": "evented", "events": [dict(zip(("type", "frame", "at"), t)) for t in triples]}


def export(*sources):
    return json.loads(smolder("export", *sources, "--format", "speedscope").stdout)


def test_times_are_added_in_the_finest_unit():
    answer = smolder_json("top", SAMPLED)
    assert (answer["type"], answer["unit"], answer["total"]) == ("weight", "milliseconds", 502.5)
    serve, price = "serve:4 unknown shop.py", "price café:21 unknown shop.py"
    assert read_samples(SAMPLED) == [
        ([serve, price], {"thread": "main"}, {"weight": 126_000_000}),
        ([serve], {"thread": "main"}, {"weight": 250_000_000}),
        ([], {"thread": "main"}, {"weight": 124_000_000}),
        ([price, "[unknown]:0 marker"], {"thread": "worker"}, {"weight": 2_500_000})]


def test_events_and_unlike_units():
    assert read_samples(EVENTED) == [
        (["serve:0 unknown"], {"thread": "main"}, {"time": 3}),
        (["serve:0 unknown", "price:0 unknown"], {"thread": "main"}, {"time": 7}),
        (["price:0 unknown"], {"thread": "main"}, {"time": 10}),
        (["serve:0 unknown", "price:0 unknown"], {"thread": "heap"}, {"space": 4096})]
    notes = smolder("top", EVENTED).stderr
    assert "units that cannot be added" in notes and "end with their profile: 1" in notes


def test_tiny_weights_add_up_before_they_are_rounded():
    path = write(unit="seconds", samples=[[0]] * 100 + [[1]], weights=[1e-7] * 101)
    assert smolder_json("top", path)["total"] == 0.00001
    assert "too small to keep, and counts as 0: 1" in smolder("top", path).stderr


def test_large_weights_are_exact():
    assert smolder_json("top", write(samples=[[0]], weights=[2**62 + 1]))["total"] == 2**62 + 1
    assert folded_stacks(write(samples=[[0]], weights=[1e15 + 0.25])) == {"a": 10**15}


def test_deep_stack():
    deep = export(write(samples=[[0, 1] * 50_000], weights=[1]))
    assert deep["profiles"][0]["samples"] == [[0, 1] * 50_000]


@pytest.mark.parametrize("members, cause", [
    ({"samples": [[2]], "weights": [1]}, "there is no frame 2"),
    ({"samples": [[0], [1]], "weights": [1]}, "more samples than weights"),
    ({"samples": [[0]], "weights": [1, 1]}, "more weights than samples"),
    ({"samples": [[0]], "weights": [1e30]}, "does not fit"),
    ({"samples": [[0]]}, '"weights" is missing'),
    ({"unit": "furlongs"}, '"furlongs"'),
    ({"type": "drawn"}, "neither"),
    (events(("O", 0, 0), ("C", 1, 1)), "not the innermost"),
    (events(("C", 0, 0)), "not the innermost"),
    (events(("O", 0, 5), ("C", 0, 4)), "earlier"),
])
def test_damage_is_named(members, cause):
    message = smolder("top", write(**members), status=1).stderr
    assert cause in message and "line 1, byte" in message


def test_a_cut_file_is_recognised():
    Path("p.json").write_bytes(SAMPLED.read_bytes()[:200])
    assert "line 4, byte" in smolder("top", "p.json", status=1).stderr


def test_writing_keeps_stacks_places_threads_and_fractions():
    smolder("export", SAMPLED, "-o", "copy.speedscope.json")
    written = json.loads(Path("copy.speedscope.json").read_text())
    assert [(each["name"], each["endValue"]) for each in written["profiles"]] == [
        ("main", 500), ("worker", 2.5)]
    assert sorted(read_samples("copy.speedscope.json"), key=str) == sorted(
        read_samples(SAMPLED), key=str)


def test_threads_of_one_name_stay_apart():
    firefox = json.loads((FIXTURES.parent / "firefox" / "shared.json").read_text())
    firefox["threads"].append({**firefox["threads"][0], "tid": 9})
    Path("p.json").write_text(json.dumps(firefox))
    assert [each["name"] for each in export("p.json")["profiles"]] == ["main (8)", "main (9)"]


def test_negative_values_are_not_written():
    path = write(samples=[[0]], weights=[-1])
    assert "negative" in smolder("export", path, "--format", "speedscope", status=2).stderr
