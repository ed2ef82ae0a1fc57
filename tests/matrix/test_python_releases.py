"""The releases of CPython that conda-forge has."""

import subprocess

import pytest
from harness import ROOT
from interpreters import in_order
from recording import Stacks, record
from releases import install
from test_python import SHAPES, PythonCases, minor_of, no_bytecode_files  # noqa: F401

RELEASES = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]
# Offsets could move within a series, so its first release is run too.
FIRST_RELEASES = ["3.12.0", "3.13.0", "3.14.0"]


@pytest.fixture(params=RELEASES + FIRST_RELEASES)
def python(request):
    version = request.param
    wanted = f"python={version}"
    if version.endswith("t"):
        wanted = f"python={version[:-1]}.*=*cp{version.replace('.', '')}"
    return install(f"python-{version}", wanted) / "bin" / "python3"


class TestReleases(PythonCases):
    def test_the_table_has_the_row_of_its_headers(self, python):
        subprocess.run([ROOT / "scripts/layouts/python.py", "--check", python], check=True)

    def test_the_stubs_for_perf_are_passed_through(self, python, monkeypatch):
        if minor_of(python) < 12:
            pytest.skip("the stubs came with 3.12")
        monkeypatch.setenv("PYTHONPERFSUPPORT", "1")
        stacks = self.shape(python, "builtin")
        assert stacks.through("<module>", "main", "builtin") > 0.99, stacks

    def test_a_subinterpreter_shows_under_its_caller(self, python):
        if minor_of(python) < 13:
            pytest.skip("_interpreters came with 3.13")
        record(python, SHAPES, "subinterpreter")
        stacks = Stacks("--focus", "^spin$")
        wanted = ["_start", "main", "subinterpreter", "<module>", "inside", "spin"]
        assert stacks.share(lambda stack: in_order(stack, *wanted)) > 0.99, stacks
