"""Java Flight Recorder files: built ones with known answers, and the JDK's against its own tool."""

import json
import re
import subprocess
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest

from harness import ROOT, need_program, smolder, smolder_json
from jfr_builder import BIG, CHECKPOINTS, IDS, chunk
from pprof_samples import read_samples

SAMPLE = ("jdk.ExecutionSample", 0.5, 1, 1)


def save(data):
    Path("in.jfr").write_bytes(data)
    return "in.jfr"


def totals(data):
    return sum((Counter(values) for _, _, values in read_samples(save(data))), Counter())


def setting(name, value):
    return ("jdk.ActiveSetting", IDS["jdk.ExecutionSample"], name, value)


@pytest.mark.parametrize("name", ["compressed", "uncompressed"])
def test_frames_labels_and_values(name):
    path = ROOT / "tests" / "fixtures" / "jfr" / f"{name}.jfr"
    assert path.read_bytes() == chunk(compressed=name == "compressed")
    java = ["shop.Cart.total:10 java", "shop.Cart.price:20 java inlined"]
    main = {"thread": "main \U0001f525", "tid": 7}
    assert read_samples(path) == [
        (java, main, {"samples": 2, "cpu": 40_000_000, "lock_count": 1, "lock_time": 3_000_000}),
        (["[truncated]:0 marker", "write:0 native libc.so.6", "vfs_write:0 kernel"],
         {"thread": "caf\xe9", "tid": 8}, {"samples": 1, "cpu": 20_000_000}),
        (java, {**main, "class": "shop.Cart"}, {"alloc_space": 4096, "alloc_objects": 1})]
    assert smolder_json("top", path)["type"] == "samples"


@pytest.mark.parametrize("events, expected", [
    ([SAMPLE], {"samples": 1}),
    ([SAMPLE, setting("interval", "0")], {"samples": 1, "cpu": 10_000_000}),
    ([SAMPLE, setting("event", "wall"), setting("interval", "7")], {"samples": 1, "wall": 7}),
    ([SAMPLE, setting("event", "cache-misses"), setting("interval", "7")], {"samples": 1}),
    ([("profiler.WallClockSample", 1, 1, 3), setting("wall", "7")], {"wall": 21}),
    ([SAMPLE, setting("period", "20 ms"), ("jdk.CPUTimeSample", 1, 1, 5)],
     {"samples": 1, "cpu": 5000}),
    ([("jdk.ObjectAllocationSample", 1, 1, 1, 4096),
      ("jdk.ObjectAllocationInNewTLAB", 1, 1, 10, 1000),
      ("jdk.ObjectAllocationOutsideTLAB", 1, 1, 3000)],
     {"alloc_space": 4000, "alloc_objects": 101}),
])
def test_weights(events, expected):
    assert totals(chunk(events)) == expected


def test_settings_outlast_their_chunk_and_constants_do_not():
    other = [{**CHECKPOINTS[0], "java.lang.String": {BIG: "tax"}}, CHECKPOINTS[1]]
    frames, _, values = read_samples(save(chunk() + chunk([SAMPLE], other)))[-1]
    assert (frames[-1], values) == ("shop.Cart.tax:20 java inlined",
                                    {"samples": 1, "cpu": 20_000_000})


@pytest.mark.parametrize("tail, samples, note", [
    (chunk()[:-1], 3, "cut short or unfinished"),
    (chunk()[:20], 3, "cut short or unfinished"),
    (chunk(state=2) + b"written after the flush", 6, "read up to its last flush"),
    (chunk([("jdk.ExecutionSample", 0.5, 99, 1)]), 4, "shown as [unknown]: 1"),
    (chunk([("jdk.CPUTimeSamplesLost", 12)]), 3, "the JVM lost: 12"),
], ids=["body", "header", "flushed", "dangling", "lost"])
def test_what_is_missing_is_reported(tail, samples, note):
    assert totals(chunk() + tail)["samples"] == samples
    assert note in smolder("top", "in.jfr").stderr


@pytest.mark.parametrize("data, cause", [
    (chunk()[:200], "cut short"),
    (b"FLR\0\0\0\0\x09" + bytes(100), "version 0.9, from Oracle JDK 7 or 8"),
    (chunk()[:68] + b"\0" + chunk()[69:], "an event is cut short or damaged at byte 69"),
    (chunk(checkpoints=[{"Endless": {1: ()}}]), "nested more than 32 deep"),
], ids=["short", "old", "event", "endless"])
def test_damage_is_named(data, cause):
    message = smolder("top", save(data), status=1).stderr
    assert "the JFR chunk at byte 0" in message and cause in message


def test_a_very_deep_stack():
    deep = [{**CHECKPOINTS[0], "StackTrace": {1: (0, [(1, 1, 1)] * 100_000)}}, CHECKPOINTS[1]]
    folded = smolder("export", save(chunk([SAMPLE], deep)), "--format", "folded").stdout
    assert folded == ";".join(["shop.Cart.total"] * 100_000) + " 1\n"


def output_of(program, *arguments):
    return subprocess.run([need_program(program), *arguments], check=True, capture_output=True,
                          text=True, timeout=120).stdout


def stable(name):
    """A class's name, without what differs from run to run."""
    name = re.sub(r"([+.]0x[0-9a-f]+)?(\.\d+)?$", "", name.replace("/", "."))
    return re.sub(r"(\$\$Lambda)\$\d+$|(\.\$Proxy|reflect\.Generated\D+)\d+$", r"\1\2", name)


def printed_stack(trace):
    trace = trace or {"truncated": False, "frames": []}
    frames = [f"{stable(each['method']['type']['name'])}.{each['method']['name']}"
              f":{max(each['lineNumber'], 0)}" for each in reversed(trace["frames"])]
    return tuple(["[truncated]:0"] * trace["truncated"] + frames)


def test_the_jdk_agrees_on_every_stack():
    output_of("javac", "-d", ".", ROOT / "tests" / "e2e" / "data" / "Recorded.java")
    output_of("java", "-cp", ".", "Recorded", "fresh.jfr")
    assert int(re.search(r"Chunks: (\d+)", output_of("jfr", "summary", "fresh.jfr"))[1]) > 1
    printed = output_of("jfr", "print", "--json", "--stack-depth", "99", "--events",
                        "ExecutionSample,JavaMonitorEnter,*TLAB", "fresh.jfr")
    expected, waited = Counter(), 0
    for event in json.loads(printed)["recording"]["events"]:
        values = event["values"]
        thread = values.get("sampledThread") or values["eventThread"]
        key = (printed_stack(values["stackTrace"]), thread["javaName"] or thread["osName"])
        if event["type"] == "jdk.ExecutionSample":
            expected.update({(*key, "samples"): 1, (*key, "cpu"): 10_000_000})
        elif event["type"] == "jdk.JavaMonitorEnter":
            expected[(*key, "lock_count")] += 1
            waited += float(values["duration"].strip("PTS")) * 1e9
        else:
            expected[(*key, "alloc_space")] += values.get("tlabSize", values["allocationSize"])

    found = Counter()
    for frames, labels, values in read_samples("fresh.jfr"):
        # JDK 8 now and then refers to a stack that it did not write, which its tool shows as none.
        frames = [] if frames == ["[unknown]:0 marker"] else frames
        stack = tuple(frame.split()[0] for frame in frames)
        found.update({(stack, labels["thread"], name): value for name, value in values.items()
                      if name not in ("lock_time", "alloc_objects")})
    assert found == expected
    assert {name for _, _, name in found} == {"samples", "cpu", "lock_count", "alloc_space"}
    lock_time = smolder_json("top", "fresh.jfr", "--type", "lock_time")["total"]
    assert lock_time == pytest.approx(waited, rel=1e-4)

    # The tool gives dates, so only the times between samples can be compared.
    starts = sorted(datetime.fromisoformat(event["values"]["startTime"]).timestamp()
                    for event in json.loads(printed)["recording"]["events"]
                    if event["type"] == "jdk.ExecutionSample")
    ours = json.loads(smolder("export", "fresh.jfr", "--format", "trace-event").stdout)["samples"]
    ends = sorted(sample["smolder"][0] / 1e9 for sample in ours if sample["weight"])
    assert [end - ends[0] for end in ends] == pytest.approx(
        [start - starts[0] for start in starts], abs=0.002)
