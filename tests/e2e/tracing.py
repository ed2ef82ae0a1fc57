"""Builds and judges the programs of tests/programs/traces, here and in the guests."""

import platform
import re

from pprof_samples import read_samples
from recording import PROGRAMS

SDK = str(PROGRAMS / "traces" / "sdk.c")
KINDS = {"search": "aa", "checkout": "bb"}
ATTRIBUTES = {"http.route": "/shop", "app.thread": "theirs"}
MANY = ATTRIBUTES | {f"k{number}": str(number) for number in range(6, 27)} | {"long": "x" * 255}
OURS = {"process", "thread", "pid", "tid"}


def library_flags(model, cpu=platform.machine()):
    dialects = ("desc", "trad") if cpu == "aarch64" else ("gnu2", "gnu")
    descriptor, classic = (f"-mtls-dialect={dialect}" for dialect in dialects)
    # glibc puts a small block beside the thread pointer, even if it is loaded late.
    return "-shared", "-fPIC", *{
        "initial-exec": ["-ftls-model=initial-exec", "-DPADDING=40"],
        "descriptor": [descriptor],
        "large-descriptor": [descriptor, "-DPADDING=5000"],
        "symbolic": [descriptor, "-DPADDING=5000", "-Wl,-Bsymbolic"],
        "classic": [classic, "-DPADDING=40"],
        "protected": [classic, "-DPADDING=40", "-fvisibility=protected"],
    }[model]


def samples_in(function, samples):
    """The (labels, values) of those beneath it, without the labels that every sample has."""
    return [({key: value for key, value in labels.items() if key not in OURS}, values)
            for frames, labels, values in samples
            if any(re.match(rf"(main\.)?{function}[.:]", frame) for frame in frames)]


def count(samples):
    return sum(values.get("samples", 0) for _, values in samples)


def counted(summary, what):
    found = re.search(rf"([\d,]+) {what}", summary)
    return int(found[1].replace(",", "")) if found else 0


def assert_labelled(summary, path="smolder.pb.gz", attributes=ATTRIBUTES):
    """Each request's samples have its ids, name and attributes, or are counted as missed."""
    samples = read_samples(path)
    missed = counted(summary, "before their context was found")
    for name, prefix in KINDS.items():
        own = samples_in(name, samples)
        labelled = [(labels, values) for labels, values in own if labels]
        assert count(labelled) >= max(count(own) - missed, 8), summary
        assert len({labels["span_id"] for labels, _ in labelled}) >= 4
        for labels, _ in labelled:
            assert re.fullmatch(prefix + "0{10}[0-9a-f]{4}", labels["span_id"])
            assert labels == attributes | {
                "span_name": name, "span_id": labels["span_id"],
                "trace_id": prefix + "0" * 16 + labels["span_id"][2:]}
    outside = samples_in("tidy", samples) + samples_in("bystand", samples)
    assert outside and not [labels for labels, _ in outside if labels]
    return samples


def assert_hung(dump):
    """Of the case `hang`: that thread has its span, and no other has one."""
    threads = [thread for process in dump["processes"] for thread in process["threads"]]
    assert [thread["labels"] for thread in threads if "labels" in thread] == [ATTRIBUTES | {
        "span_name": "checkout", "span_id": f"bb{1:014x}", "trace_id": f"bb{1:030x}"}]
