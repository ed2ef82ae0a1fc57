"""The JSON of Ruby's stackprof."""

import json
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, folded_stacks, need_program, skip_outside_ci, smolder, smolder_json
from pprof_samples import read_samples

FIXTURES = ROOT / "tests" / "fixtures" / "stackprof"

PROGRAM = """
def price
  Array.new(100) { |i| i.to_s }
  StackProf.sample if $mode == :custom
end

def serve(depth)
  return serve(depth - 1) if depth > 0
  finish = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + 0.1
  price while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < finish
end

$mode = ARGV[0].to_sym
results = StackProf.run(mode: $mode, raw: ARGV[1] == "True") { serve(ARGV[2].to_i) }
File.write("p.json", JSON.generate(results))
File.binwrite("p.dump", Marshal.dump(results))
"""


def record(mode, raw, depth=0):
    ruby = [need_program("ruby"), "-rjson", "-rstackprof"]
    if subprocess.run([*ruby, "-e", ""], capture_output=True).returncode:
        skip_outside_ci("the stackprof gem is not installed")
    Path("shop.rb").write_text(PROGRAM)
    subprocess.run([*ruby, "shop.rb", mode, str(raw), str(depth)], check=True)
    return json.loads(Path("p.json").read_text())


def changed(**members):
    Path("p.json").write_text(json.dumps({**json.loads((FIXTURES / "raw.json").read_text()),
                                          **members}))
    return "p.json"


def counts(path):
    return {";".join(frame.split(" ruby")[0] for frame in frames): values["samples"]
            for frames, _, values in read_samples(path)}


def test_raw_stacks_with_lines():
    assert counts(FIXTURES / "raw.json") == {
        "Shop#serve:4;Shop#price:21": 3, "Shop#serve:4;Shop#price:22": 2, "Shop#serve:5": 1,
        "(garbage collection):0": 1, "": 1}
    assert "missed, which are in no total: 2" in smolder("top", FIXTURES / "raw.json").stderr


def test_raw_stacks_without_lines():
    assert counts(changed(raw_lines=None))["Shop#serve:0;Shop#price:0"] == 5


def test_no_stack_is_invented_from_edges():
    path, root = FIXTURES / "aggregate.json", "[truncated]:0 marker"
    assert counts(path) == {
        f"{root};Shop#price:21": 3, f"{root};Shop#price:22": 2, f"{root};Shop#serve:5": 1,
        f"{root};(garbage collection):0": 1, "": 1}
    assert "raw: true" in smolder("top", path).stderr


@pytest.mark.parametrize("members, cause", [
    ({"raw": [1, 77, 1], "raw_lines": None}, "there is no frame 77"),
    ({"raw": [2, 940], "raw_lines": None}, "ends in the middle of a stack"),
    ({"raw": [1, 940, -1], "raw_lines": None}, "negative"),
    ({"raw_lines": [1, 4, 3]}, "does not match"),
    ({"frames": None}, '"frames" is missing'),
])
def test_damage_is_named(members, cause):
    message = smolder("top", changed(**members), status=1).stderr
    assert cause in message and "line 1, byte" in message


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("mode", ["cpu", "wall", "object", "custom"])
def test_fresh_output_has_the_counts_that_the_gem_gives(mode, raw):
    results = record(mode, raw)
    answer = smolder_json("top", "p.json", "--limit", 0)
    assert answer["total"] == results["samples"] > 0
    own: dict[str, int] = {}
    for frame in results["frames"].values():
        if frame["samples"]:
            own[frame["name"]] = own.get(frame["name"], 0) + frame["samples"]
    assert {row["name"]: row["self"] for row in answer["functions"] if row["self"]} == own
    assert any("Object#serve;Object#price" in stack for stack in folded_stacks("p.json")) == raw


def test_a_stack_that_the_gem_cut_is_marked():
    record("custom", True, depth=3000)
    [stack] = folded_stacks("p.json")
    assert stack.startswith("[truncated];Object#serve;")


def test_a_marshal_dump_is_refused_with_the_remedy():
    record("custom", False)
    assert "stackprof --json" in smolder("top", "p.dump", status=1).stderr
