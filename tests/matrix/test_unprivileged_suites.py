"""The end-to-end tests of every language, with an ordinary user running Smolder and its targets."""

import os
import subprocess
import sys

import pytest
from harness import ROOT

SUITES = ["record_accuracy", "record_command", "record_processes", "record_unwinding", "dump",
          "python", "python_applications", "ruby", "ruby_applications", "php", "php_fpm", "node",
          "java", "dotnet"]


@pytest.mark.parametrize("suite", SUITES)
def test_as_an_ordinary_user(suite):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider",
         ROOT / "tests" / "e2e" / f"test_{suite}.py"],
        env={**os.environ, "SMOLDER_TEST_UNPRIVILEGED": "1"}, capture_output=True, text=True)
    assert done.returncode == 0 and " passed" in done.stdout.splitlines()[-1], done.stdout
