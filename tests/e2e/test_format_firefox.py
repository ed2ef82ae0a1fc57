"""The Firefox Profiler's Gecko and processed formats."""

import json
from pathlib import Path

import pytest

from harness import ROOT, folded_stacks, smolder, smolder_json
from pprof_samples import read_samples

FIXTURES = ROOT / "tests" / "fixtures" / "firefox"

PARENT = {"thread": "GeckoMain", "process": "Parent", "pid": 7, "tid": 8}
GECKO_SAMPLES = [
    (["(root):0 unknown", "shop+0x110:0 native /bin/shop"], PARENT, {"samples": 1}),
    (["(root):0 unknown", "price:22 unknown https://shop.test:8080/app.js"], PARENT,
     {"samples": 2}),
    ([], PARENT, {"samples": 1}),
    (["app.js:3:0 unknown app.js", "Cart::add(int):0 native libcart.so", "0x1010:0 unknown"],
     {"thread": "Worker", "pid": 9, "tid": 10}, {"samples": 1})]

MAIN = {"thread": "main", "process": "shop", "pid": 7, "tid": 8}
SERVE = "serve:4 native shop.c /bin/shop"
PROCESSED_SAMPLES = [
    ([SERVE, "price:21 native inlined shop.c /bin/shop"], MAIN, {"samples": 5}),
    ([SERVE, "shop+0xff:0 native /bin/shop"], MAIN, {"samples": 1})]


def load(name):
    return json.loads((FIXTURES / f"{name}.json").read_text())


def write(profile):
    Path("p.json").write_text(json.dumps(profile))
    return "p.json"


def test_gecko_with_a_subprocess():
    assert read_samples(FIXTURES / "gecko.json") == GECKO_SAMPLES
    assert "named by address: 2" in smolder("top", FIXTURES / "gecko.json").stderr


def test_devtools_recording():
    assert read_samples(write({"label": "", "frames": [], "profile": load("gecko")})) == (
        GECKO_SAMPLES)


def test_early_gecko_has_libraries_and_subprocesses_as_strings():
    profile = load("gecko")
    profile["meta"]["version"] = 3
    profile["libs"] = json.dumps(profile["libs"])
    profile["threads"] += map(json.dumps, profile.pop("processes"))
    assert read_samples(write(profile)) == GECKO_SAMPLES


@pytest.mark.parametrize("name", ["per-thread", "shared"])
def test_processed(name):
    assert read_samples(FIXTURES / f"{name}.json") == PROCESSED_SAMPLES


def test_only_strings_and_sources_are_shared():
    profile = load("per-thread")
    [thread] = profile["threads"]
    profile["meta"]["preprocessedProfileVersion"] = 58
    profile["shared"] = {"stringArray": thread.pop("stringArray"), "sources": {"filename": [3]}}
    del thread["funcTable"]["fileName"]
    thread["funcTable"]["source"] = [0, 0, None]
    assert read_samples(write(profile)) == PROCESSED_SAMPLES


def test_the_first_processed_profiles_have_no_version_and_libraries_in_each_thread():
    profile = load("per-thread")
    del profile["meta"]["preprocessedProfileVersion"]
    profile["threads"][0]["libs"] = profile.pop("libs")
    assert read_samples(write(profile)) == PROCESSED_SAMPLES


def test_weight_types_and_allocations_are_never_added_together():
    profile = load("shared")
    profile["threads"] += [
        {"samples": {"stack": [0, 0], "weight": [0.25, 1.5], "weightType": "tracing-ms"}},
        {"samples": {"stack": [0], "weight": [64], "weightType": "bytes"},
         "jsAllocations": {"stack": [1], "weight": [32]},
         "nativeAllocations": {"stack": [1, 1], "weight": [16, -16]}}]
    path = write(profile)
    totals = {"samples": 6, "time": 1.75, "space": 64, "js_alloc_space": 32, "alloc_space": 16}
    assert {name: smolder_json("top", path, "--type", name)["total"] for name in totals} == totals
    assert "not taken off alloc_space: 1" in smolder("top", path).stderr


def test_a_newer_version_is_read_only_while_its_tables_are_known():
    profile = load("shared")
    profile["meta"]["preprocessedProfileVersion"] = 900
    assert read_samples(write(profile)) == PROCESSED_SAMPLES
    assert "version 900 of the processed format" in smolder("top", "p.json").stderr
    profile["shared"]["frameTable"]["flags"] = [0, 0, 0]
    message = smolder("top", write(profile), status=1).stderr
    assert "version 900 of the processed format" in message and '"flags" is new' in message


def test_too_old_a_version_is_refused_by_name():
    profile = load("gecko")
    profile["meta"]["version"] = 2
    assert "version 2 of the Gecko format" in smolder("top", write(profile), status=1).stderr


def test_deep_stack():
    profile = load("shared")
    profile["shared"]["stackTable"] = {"frame": [0] * 100_000, "prefixOffset": [0] + [1] * 99_999}
    profile["threads"][0]["samples"] = {"stack": [99_999]}
    assert folded_stacks(write(profile)) == {";".join(["serve"] * 100_000): 1}


def test_processes_nest_only_so_far():
    profile = load("gecko")
    for _ in range(8):
        profile = {**load("gecko"), "processes": [profile]}
    assert "limit of 8" in smolder("top", write(profile), status=1).stderr


@pytest.mark.parametrize("table, column, cells, cause", [
    ("stackTable", "prefix", [None, 1, 0], "the prefix of stack 1 is not an earlier stack"),
    ("stackTable", "prefix", [None], "do not each have a prefix"),
    ("stackTable", "frame", [0, 1, 3], "there is no frame 3"),
    ("frameTable", "func", [0, None, 2], "has no function"),
    ("funcTable", "name", [0, 1, 9], "there is no string 9"),
    ("resourceTable", "lib", [4], "there is no library 4"),
    ("samples", "stack", [1, 2, 3], "there is no stack 3"),
    ("samples", "stack", None, '"stack" is missing'),
    ("samples", "weight", [1], "3 samples but 1 weights"),
    ("samples", "weightType", "joules", '"joules" is unknown'),
])
def test_damage_is_named(table, column, cells, cause):
    profile = load("per-thread")
    profile["threads"][0][table][column] = cells
    message = smolder("top", write(profile), status=1).stderr
    assert cause in message and "thread 1: line 1, byte" in message


def test_a_cut_file_is_recognised():
    Path("p.json").write_bytes((FIXTURES / "gecko.json").read_bytes()[:100])
    assert "line 2, byte" in smolder("top", "p.json", status=1).stderr
