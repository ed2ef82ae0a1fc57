"""pprof labels in Go's other releases, which keep them in other places and shapes."""

import pytest
from harness import smolder
from traces_image import build_go
from tracing import ATTRIBUTES, MANY, assert_labelled


@pytest.mark.parametrize("flags", [("-ldflags=-s -w",), ("-buildmode=pie", "-gcflags=all=-N -l")],
                         ids=["stripped", "unoptimised-pie"])
@pytest.mark.parametrize("release", ["1.17", "1.21", "1.23", "1.24", "1.25", "1.26"])
def test_a_release(release, flags):
    program = build_go(release, *flags)
    for case, attributes in ("serve", ATTRIBUTES), ("many", MANY):
        summary = smolder("record", "-F", 997, "--", program, case, 0.5).stderr
        assert_labelled(summary, attributes=attributes)
