"""diff and check, on profiles of known shape and on simulated runs."""

import json
import random
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import ROOT, SMOLDER, need_program, smolder, smolder_json
from serving import PERIOD, Server, cpu_profile, pprof

SHOP = {"main;parse": 3000, "main;parse;hash": 1000, "main;price": 2000, "main;price;hash": 1000,
        "main;render": 3000}


def folded(name, stacks):
    Path(name).write_text("".join(f"{stack} {value}\n" for stack, value in stacks.items()))
    return name


def sides(base, new):
    return folded("base.folded", base), folded("new.folded", new)


def grown(stacks, more):
    return Counter(stacks) + Counter(more)


def timed(name, counts, seconds):
    """A CPU profile at 100 Hz that says how long it lasted."""
    Path(name).write_bytes(pprof(
        [(stack, [count, count * PERIOD], {}) for stack, count in counts.items()],
        [("samples", "count"), ("cpu", "nanoseconds")], period=PERIOD, duration=seconds))
    return name


def check(*arguments):
    done = subprocess.run([SMOLDER, "check", "--json", *arguments], capture_output=True, text=True)
    assert done.returncode in (0, 3), done.stderr
    answer = json.loads(done.stdout)
    assert answer["passed"] == (done.returncode == 0)
    return answer


def named(*arguments):
    return [regression["name"] for regression in check(*arguments)["regressions"]]


def rows(*arguments):
    return {row["name"]: row for row in smolder_json("diff", *arguments)["functions"]}


def test_diff_as_text():
    new = {**SHOP, "main;price;hash": 2500, "main;parse": 3010, "main;render": 0, "main;log": 500}
    assert smolder("diff", *sides(SHOP, new)).stdout == """\
samples: 10,000 -> 9,010 (-9.9%)
  self     new  change   of all     total     new  change   of all  function
 3,000       0  -3,000   -30.0%     3,000       0  -3,000   -30.0%  render  (gone)
 2,000   3,500  +1,500   +15.0%     2,000   3,500  +1,500   +15.0%  hash
     0     500    +500    +5.0%         0     500    +500    +5.0%  log  (new)
 3,000   3,010     +10   ~+0.1%     4,000   4,010     +10   ~+0.1%  parse
 2,000   2,000       0     0.0%     3,000   4,500  +1,500   +15.0%  price
     0       0       0     0.0%    10,000   9,010    -990    -9.9%  main
~ marks a change that noise could explain
"""


def test_diff_counts_recursion_once_and_filters_both_sides():
    files = sides({"a;a;a": 10, "b;c": 5}, {"a;a;a": 30, "b;c": 50})
    answer = smolder_json("diff", *files, "--ignore", "^b$")
    assert (answer["total"]["base"], answer["total"]["new"]) == (10, 30)
    [row] = answer["functions"]
    assert row["total"] == {"base": 10, "new": 30, "change": 20, "share": 2, "noise": False}
    assert rows(*files, "--hide", "^c$")["b"]["self"]["change"] == 45
    assert smolder_json("diff", *files, "--limit", "1")["omitted"] == 2


def test_normalizing():
    base = timed("base.pb.gz", {"main;a": 100, "main;b": 100}, 10)
    new = timed("new.pb.gz", {"main;a": 300, "main;b": 600}, 30)
    by_rate = rows(base, new, "--normalize", "rate")
    assert set(by_rate) == {"main", "b"}
    assert (by_rate["b"]["self"]["base"], by_rate["b"]["self"]["new"]) == (10**8, 2 * 10**8)
    by_share = rows(base, new, "--normalize", "share", "--type", "samples")
    assert (by_share["a"]["self"]["new"], by_share["b"]["self"]["new"]) == (66.67, 133.33)
    assert named(base, new, "--normalize", "rate") == ["b"]
    refusal = smolder("diff", *sides(SHOP, SHOP), "--normalize", "rate", status=1)
    assert "BASE does not say how long it lasted" in refusal.stderr


def test_sides_of_unlike_formats_compare_in_the_type_they_share():
    base = timed("base.pb.gz", {"main;a": 100}, 1)
    new = folded("new.folded", {"main;a": 150.5})
    for files, change in [((base, new), 50.5), ((new, base), -50.5)]:
        answer = smolder_json("diff", *files)
        assert (answer["type"], answer["total"]["change"]) == ("samples", change)
    assert "NEW: " in smolder("diff", base, new, "--type", "cpu", status=1).stderr
    Path("us.pb.gz").write_bytes(pprof([("a", [1], {})], [("cpu", "microseconds")]))
    assert "BASE's cpu/nanoseconds with NEW's cpu/microseconds" in smolder(
        "check", base, "us.pb.gz", status=1).stderr


def test_addresses_that_moved_raise_no_alarm():
    base = {"main;app+0x1000;app+0x1100": 5000, "main;app+0x1200": 5000,
            "Job$$Lambda$14/0x7f1.run": 4000}
    new = {"main;app+0x1040;app+0x1140": 5000, "main;app+0x1240": 5000,
           "Job$$Lambda$15/0x7e2.run": 4000}
    answer = check(*sides(base, new))
    assert answer["passed"] and "addresses in app differ" in answer["notes"][0]
    assert named(*sides(base, grown(new, {"main;app+0x1240": 3000}))) == ["[app]"]
    assert named(*sides(base, grown(base, {"main;app+0x1200": 3000}))) == ["app+0x1200"]


def test_unnamed_functions_are_pooled_only_across_builds():
    for name, alignment in [("old", 16), ("new", 512)]:
        subprocess.run([need_program("gcc"), "-O2", "-s", f"-falign-functions={alignment}",
                        "-Wl,--build-id", "-o", "app", ROOT / "bench" / "fixed_work.c"], check=True)
        smolder("record", "-o", f"{name}.pb.gz", "--", "./app")
    across = smolder_json("diff", "old.pb.gz", "new.pb.gz", "--limit", "0")
    assert "addresses in app differ" in across["notes"][0]
    assert not [row for row in across["functions"] if row["name"].startswith("app+0x")]
    smolder("export", "old.pb.gz", "old.pb.gz", "-o", "twice.pb.gz")
    assert next(iter(rows("old.pb.gz", "twice.pb.gz"))).startswith("app+0x")


def test_counts_of_another_event_are_not_borrowed():
    samples = [("main;a", [1, 5000], {}), ("main;b", [0, 7001], {})]
    Path("mixed").write_bytes(pprof(samples, [("samples", "count"), ("alloc_space", "bytes")]))
    assert check("mixed", "mixed")["samples"] == {"base": None, "new": None}


@pytest.mark.parametrize("more, expected", [
    ({}, []),
    ({"main;render": 400}, []),
    ({"main;render": 1000}, ["render"]),
    ({"main;render;fresh;inner": 1000}, ["inner"]),
    ({"main;render": 1000, "main;parse": 2000}, ["parse", "render"]),
    ({"main;price": 1000, "main;price;hash": 2000}, ["price", "hash"]),
    ({f"main;render;part{i}": 100 for i in range(10)}, ["render"]),
    ({f"root{i}": 100 for i in range(30)}, ["[all]"]),
    ({"main;walk;visit;walk;visit;walk": 1000}, ["walk"]),
])
def test_check_names_the_deepest_function(more, expected):
    assert named(*sides(SHOP, grown(SHOP, more))) == expected


def test_check_shows_the_callers_under_which_a_helper_grew():
    files = sides(SHOP, grown(SHOP, {"main;price;hash": 1000}))
    assert smolder("check", *files, status=3).stdout == """\
samples: 10,000 -> 11,000 (+10.0%)
failed: 1 function grew by more than 5% of BASE's total and by more than noise
  base     new  change   of all  function
 2,000   3,000  +1,000   +10.0%  hash
 1,000   2,000  +1,000   +10.0%    under main > price
"""
    assert named(*files, "--threshold", "10%") == []
    both = grown(SHOP, {"main;price;hash": 1000, "main;parse;hash": 2000})
    [regression] = check(*sides(SHOP, both))["regressions"]
    assert [route["callers"] for route in regression["routes"]] == [
        ["main", "parse"], ["main", "price"]]


def test_a_slower_machine_passes_and_a_real_slowdown_fails():
    def scaled(factor):
        return sides({stack: value * 100 + 1 for stack, value in SHOP.items()},
                     {stack: round(value * 100 * factor) for stack, value in SHOP.items()})
    assert named(*scaled(1.04)) == named(*scaled(1.04), "--threshold", "1%") == []
    assert named(*scaled(1.1)) == ["main"]
    assert check(*scaled(1.5))["uniform"]
    assert named(*scaled(1.5), "--normalize", "share") == []


def test_check_says_what_it_cannot_see_and_what_it_assumed():
    few = {"main;a": 10, "main;b": 10}, {"main;a": 15, "main;b": 10}
    assert "too few samples to see a growth of 5%" in smolder("check", *sides(*few)).stdout
    periods = [{stack: value * 10101010 for stack, value in side.items()} for side in few]
    periods[0]["main;c"] = periods[1]["main;c"] = 10101010
    answer = check(*sides(*periods))
    assert answer["passed"] and answer["samples"] == {"base": 21, "new": 26}
    for name, value in [("base.pb.gz", 1001), ("new.pb.gz", 1100)]:
        Path(name).write_bytes(pprof([("main;a", [value], {})], [("Ir", "count")]))
    answer = check("base.pb.gz", "new.pb.gz")
    assert not answer["passed"] and "taken as exact" in answer["notes"][0]


def test_wrong_calls_and_empty_sides():
    base, new = sides(SHOP, {"other": 1})
    assert "NEW has no samples" in smolder("check", base, new, "--focus", "main", status=1).stderr
    assert "NEW has no samples" in smolder("diff", base, new, "--focus", "main").stdout
    for arguments in [["diff", base], ["check", base, new, new], ["diff", "-", "-"],
                      ["diff", base, new, "--normalize", "x"],
                      ["diff", base, new, "--format", "pprof"],
                      *(["check", base, new, f"--threshold={text}"]
                        for text in ["-1%", "nan", "0.05", "5%x"])]:
        assert smolder(*arguments, status=2).stderr


def test_deep_stacks_and_control_characters():
    deep = ";".join(f"f{i}" for i in range(100_000))
    files = sides({f"{deep};\x1b[2J": 1000}, {f"{deep};\x1b[2J": 2000})
    assert named(*files) == ["\x1b[2J"]
    for text in [smolder("check", *files, status=3).stdout, smolder("diff", *files).stdout]:
        assert "\\x1b[2J" in text and "\x1b" not in text


def simulated_run(rng, name, clocked, grew=None):
    """About 1,000 samples of 60 functions, on a machine whose speed varies by 1.5%."""
    weights = [1 / (rank + 1) for rank in range(60)]
    whole = sum(weights)
    if grew is not None:
        weights[grew] += 0.1 * whole
    expected = 1000 * sum(weights) / whole * rng.gauss(1, 0.015)
    count = round(expected if clocked else rng.gauss(expected, expected**0.5))
    stacks = Counter(rng.choices([f"main;stage{i % 6};f{i}" for i in range(60)], weights, k=count))
    return timed(name, stacks, count / 100) if clocked else folded(name, stacks)


@pytest.mark.parametrize("clocked", [True, False])
def test_false_alarms_and_power_on_simulated_runs(clocked):
    rng = random.Random(3)
    alarms = found = 0
    for trial in range(200):
        base = simulated_run(rng, "base", clocked)
        alarms += bool(named(base, simulated_run(rng, "same", clocked)))
        grew = trial % 20
        found += f"f{grew}" in named(base, simulated_run(rng, "grown", clocked, grew))
    assert alarms <= 5 and found >= 194


def test_the_server_compares_selectors_and_ranges():
    with Server() as server:
        server.upload(cpu_profile(SHOP), version="1", time="now-3h")
        server.upload(cpu_profile(grown(SHOP, {"main;render": 2000})), version="2")
        versions = {"base": '{version="1"}', "query": '{version="2"}'}
        for scope in [versions, {"base_from": "now-4h", "base_to": "now-2h"}]:
            answer = server.api("check", normalize="none", **scope)
            assert [regression["name"] for regression in answer["regressions"]] == ["render"]
        assert server.api("diff", normalize="none", **versions)["total"]["change"] == 2000 * PERIOD
        picture = server.get("/api/v1/diff", normalize="share", format="svg", **versions)
        assert picture.headers["Content-Type"] == "image/svg+xml"
        assert "how long it lasted" in server.get("/api/v1/diff", status=400, **versions).error
        assert "needs base" in server.get("/api/v1/diff", status=400, normalize="none").error
        assert "no parameter" in server.get("/api/v1/top", status=400, base="{}").error


def test_sums_of_varying_periods_are_not_taken_for_counts():
    """As FlameGraph's collapser gives them for perf's default event."""
    generator = random.Random(1)

    def run():
        stacks = Counter()
        for index in generator.choices(range(40), [1 / (i + 1) for i in range(40)], k=300):
            stacks[f"main;f{index}"] += generator.randrange(700_000, 900_000)
        return stacks

    answers = [check(*sides(run(), run())) for _ in range(20)]
    assert sum(answer["passed"] for answer in answers) >= 19
    assert 75 <= answers[0]["samples"]["base"] <= 400
    assert "sums of periods" in answers[0]["notes"][0]


def test_periods_are_not_compared_with_counts():
    counts = timed("counts.pb.gz", SHOP, 100)
    smolder("export", counts, "-o", "times.folded")
    assert "seems to mean different things" in smolder("diff", "times.folded", counts,
                                                       status=1).stderr
    assert check("times.folded", counts, "--normalize=share")["passed"]
