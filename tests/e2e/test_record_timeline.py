"""A real recording's timeline, against the program's own clock."""

import json
from pathlib import Path

import pytest

import firefox_definition
from harness import folded_stacks, smolder, smolder_json

MS = 10**6


@pytest.mark.parametrize("sampler", ["auto", "ptrace"])
def test_a_recording_lies_where_the_program_was(sampler):
    """The program reads the clock that the profile is dated by."""
    program = ("import time\n"
               "def grind():\n"
               "    while time.process_time() < 0.15: pass\n"
               "grind(); print(time.time()); time.sleep(0.3); print(time.time())")
    done = smolder("record", "--sampler", sampler, "--type=wall", "-o", "live.firefox.json", "--",
                   "/usr/bin/python3", "-c", program)
    profile = json.loads(Path("live.firefox.json").read_text())
    firefox_definition.check(profile)
    before, after = (float(time) * 1000 - profile["meta"]["startTime"]
                     for time in done.stdout.split())
    asleep = smolder_json("timeline", "live.firefox.json", "--during",
                          f"{before:.0f}ms..{after:.0f}ms")["activities"]
    assert {each["name"]: each["total"] for each in asleep}["sleep"] == pytest.approx(
        300 * MS, rel=0.3)
    for during, grinds in [(f"..{before:.0f}ms", True), (f"{before + 20:.0f}ms..", False)]:
        stacks = folded_stacks("live.firefox.json", "--type=cpu", "--during", during)
        assert any("grind" in stack for stack in stacks) == grinds
