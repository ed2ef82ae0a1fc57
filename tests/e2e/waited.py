"""Reads back the recordings of tests/programs/waits.c."""

from collections import Counter

import pytest
from harness import folded_stacks

REASONS = {
    "sleep_once": "sleep", "select_nothing": "sleep", "lock_mutex": "lock",
    "read_socket": "network", "poll_socket": "network", "select_socket": "network",
    "epoll_socket": "network", "epoll_event": "event", "read_pipe": "pipe",
    "wait_for_child": "child",
}


class Times:
    """Seconds by stack."""

    def __init__(self, kind="offcpu", *source):
        stacks = folded_stacks(*source or ["smolder.pb.gz"], "--type", kind)
        self.stacks = {tuple(stack.split(";")): value / 1e9 for stack, value in stacks.items()}
        self.total = sum(self.stacks.values())

    def under(self, name):
        return sum(value for stack, value in self.stacks.items() if name in stack)

    def leaves(self, name):
        leaves = Counter()
        for stack, value in self.stacks.items():
            if name in stack:
                leaves[stack[-1]] += value
        return leaves

    def main_reasons(self):
        return {name: self.leaves(name).most_common(1)[0][0].removeprefix("[wait: ")[:-1]
                for name in REASONS}

    def assert_split(self, waited):
        """`waited` is what the program printed."""
        found = [self.under(name) for name in ("few_long", "some_middling", "many_short")]
        assert [part / self.total for part in found] == pytest.approx(
            [part / sum(waited) for part in waited], abs=0.03)
        assert self.total == pytest.approx(sum(waited), rel=0.03)
        assert self.under("[truncated]") + self.under("[lost]") < 0.01 * self.total
