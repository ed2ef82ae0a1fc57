"""Collections and global locks on other kernels, and on arm64."""

import pytest
from test_guest_waiting import times
from test_runtime_events import GC, assert_not_marked, assert_reasons, time_in


def test_python(guest):
    found = times(guest, "locks-python", "wall")
    assert_reasons(found, {"contender": "GIL"})
    assert time_in(found, "collect", GC) > 0.1
    assert_not_marked(found, "contender")


@pytest.mark.parametrize("case", ["locks-ruby", "locks-newer-ruby"])
def test_ruby(guest, case, request):
    if "newer" in case and not request.node.callspec.params["guest"].startswith("arm64"):
        pytest.skip("only arm64's guest has it")
    assert_reasons(times(guest, case, "wall"), {
        "Object#contender": "GVL", "Object#on_queue": "lock", "Object#asleep": "sleep"}, 0.8)
