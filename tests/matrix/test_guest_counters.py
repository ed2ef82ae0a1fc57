"""Perf events on Debian's own kernels, and on QEMU's emulated PMU."""

import re

import pytest
from harness import smolder_json
from machines import ARM64


def totals(guest, case, *flags):
    top = smolder_json("top", guest.path(case, "smolder.pb.gz"), "--limit=0", *flags)
    return top["total"], {row["name"]: row["total"] for row in top["functions"]}


@pytest.mark.parametrize("case, whole, parts", [
    ("events-faults", "faults", ["sixty", "thirty", "ten"]),
    ("events-switches", "switches", ["often", "seldom"]),
])
def test_software_events_agree_with_the_kernels_counts(guest, case, whole, parts):
    counted = {name: int(count)
               for name, count in re.findall(r"^(\w+)=(\d+)$", guest.output(case), re.M)}
    total, found = totals(guest, case)
    assert total == pytest.approx(counted[whole], rel=0.05)
    for name in parts:
        assert found[name] == pytest.approx(counted[name], abs=0.03 * total)


def test_a_counter_of_cycles_has_the_split_or_is_refused(guest):
    if guest.machine is not ARM64:
        assert "no hardware counters" in guest.output("events-cycles", status=125)
        return
    guest.output("events-cycles")
    total, found = totals(guest, "events-cycles")
    # The emulated CPU has a cycle in each nanosecond.
    assert total == pytest.approx(totals(guest, "events-cycles", "--type=cpu")[0], rel=0.15)
    assert [found[name] / total for name in ("sixty", "thirty", "ten")] == pytest.approx(
        [0.6, 0.3, 0.1], abs=0.06)
