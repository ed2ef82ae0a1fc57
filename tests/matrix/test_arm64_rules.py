"""What is inferred from Debian's arm64 code, beside the rules that its compiler wrote."""

import subprocess

import pytest
from harness import ROOT
from machines import ARM64, output_of

SCORER = "tests/unit/unwind/arm64_test"


@pytest.mark.parametrize("path", ["lib/aarch64-linux-gnu/libc.so.6", "usr/bin/python3",
                                  "usr/lib/aarch64-linux-gnu/libstdc++.so.6"])
def test_inferred_rules_are_the_compilers_and_mending_spoils_none(path):
    ARM64.prepare()
    subprocess.run(["ninja", "-C", ROOT / "build", SCORER], check=True)
    score = output_of(ROOT / "build" / SCORER, ARM64.root / path)
    tried, inferred, wrong, mended_wrongly = map(int, score.split())
    assert inferred > 0.9 * tried > 10_000
    assert wrong < tried / 250
    assert mended_wrongly == 0
