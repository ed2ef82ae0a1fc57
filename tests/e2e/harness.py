"""Runs the built program, and builds the small programs that tests profile."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SMOLDER = Path(os.environ.get("SMOLDER_BINARY", ROOT / "build" / "smolder"))


def smolder(*arguments, status=0, **options):
    """Runs smolder, checks its exit status, and returns the finished process."""
    options.setdefault("text", True)
    options.setdefault("timeout", 120)
    done = subprocess.run([SMOLDER, *map(str, arguments)], capture_output=True, **options)
    assert done.returncode == status, done.stderr
    return done


def smolder_json(*arguments):
    return json.loads(smolder(*arguments, "--json").stdout)


def folded_stacks(*arguments):
    """What `export` makes of the arguments, as {"root;leaf": value}."""
    lines = smolder("export", *arguments, "--format", "folded").stdout.splitlines()
    return {stack: float(value) for stack, value in (line.rsplit(" ", 1) for line in lines)}


def skip_outside_ci(reason):
    """CI installs all that tests need, so there a test that cannot run is a failure."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def need_program(name):
    path = shutil.which(name)
    if not path:
        skip_outside_ci(f"{name} is not installed")
    return path


def need_bpf():
    if os.geteuid() != 0:
        skip_outside_ci("sampling with BPF needs root")
