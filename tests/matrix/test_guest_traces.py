"""Trace context on other kernels, and on arm64. cases.sh has the commands."""

import json

import pytest
from pprof_samples import read_samples
from tracing import ATTRIBUTES, MANY, assert_hung, assert_labelled, count, samples_in


@pytest.mark.parametrize("case", [
    "program", "initial-exec", "descriptor", "large-descriptor", "classic", "musl-descriptor",
    "musl-classic", "go", "go-many", "go-new", "ptrace", "ptrace-go"])
def test_requests_are_told_apart(guest, case):
    assert_labelled(guest.output(f"traces-{case}"), guest.path(f"traces-{case}", "smolder.pb.gz"),
                    MANY if case == "go-many" else ATTRIBUTES)


@pytest.mark.parametrize("case", ["dump", "dump-go"])
def test_a_blocked_thread_has_its_span(guest, case):
    guest.output(f"traces-{case}")
    assert_hung(json.loads(guest.path(f"traces-{case}", "dump.json").read_text()))


@pytest.mark.parametrize("case", ["go-foreign", "ptrace-go-foreign"])
def test_a_thread_that_c_starts_has_no_labels_of_its_creator(guest, case):
    guest.output(f"traces-{case}")
    samples = read_samples(guest.path(f"traces-{case}", "smolder.pb.gz"))
    foreign, own = samples_in("bystand", samples), samples_in("search", samples)
    assert count(foreign) >= 8 and not [labels for labels, _ in foreign if labels]
    assert count([each for each in own if each[0] == {"span_name": "search"}]) >= 8
