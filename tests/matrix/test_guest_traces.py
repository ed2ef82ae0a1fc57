"""Trace context on other kernels, and on arm64. cases.sh has the commands."""

import json

import pytest
from tracing import ATTRIBUTES, MANY, assert_hung, assert_labelled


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
