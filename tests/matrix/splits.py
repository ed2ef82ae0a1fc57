"""Judges the programs that split their time 60:30:10."""

import pytest

SPLIT = {"sixty": 0.6, "thirty": 0.3, "ten": 0.1}


def assert_split(stacks, prefix="", least_work=0.5):
    counts = {name: stacks.count(lambda stack: prefix + name in stack) for name in SPLIT}
    # Starting a program takes long under emulation, so the split is of the work alone.
    work = sum(counts.values())
    assert work >= least_work * stacks.total, stacks
    shares = {name: count / work for name, count in counts.items()}
    print(f"{shares}; whole {stacks.whole():.4f} of {stacks.total}")
    # Five points, or what chance allows so few samples: four standard deviations.
    assert shares == pytest.approx(SPLIT, abs=max(0.05, 2 / work ** 0.5))
    assert stacks.whole() >= 0.99, stacks


def assert_python_split(stacks):
    assert_split(stacks, least_work=0.3)
    own = {"<module>", "in_thread", "through_c", "work", "spin", *SPLIT}
    spinning = {tuple(name for name in stack if name in own)
                for stack in stacks.counts if "spin" in stack}
    assert spinning == {(root, "through_c", "work", name, "spin")
                        for root in ("<module>", "in_thread") for name in SPLIT}
    # Native frames stand beneath them.
    assert stacks.count(lambda stack: "<module>" in stack and "work" in stack and
                        stack[:2] != ("_start", "__libc_start_main")) == 0
