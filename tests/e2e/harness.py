"""Runs the built program, and builds the small programs that tests profile."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SMOLDER = Path(os.environ.get("SMOLDER_BINARY", ROOT / "build" / "smolder"))
NOBODY = 65534


class Runner:
    """Who runs Smolder and its targets: we do, unless the fixture `unprivileged` says otherwise."""

    prefix = []
    options = {}

    @classmethod
    def is_root(cls):
        return os.geteuid() == 0 and not cls.prefix and not cls.options


def smolder(*arguments, status=0, **options):
    """Runs smolder, checks its exit status, and returns the finished process."""
    options.setdefault("text", True)
    options.setdefault("timeout", 120)
    done = subprocess.run([*Runner.prefix, SMOLDER, *map(str, arguments)], capture_output=True,
                          **Runner.options | options)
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


def need_root(reason):
    if os.geteuid() != 0:
        skip_outside_ci(f"{reason} needs root")
    if not Runner.is_root():
        pytest.skip(f"{reason} needs root")


def need_bpf():
    """For what only that sampler does. Other tests take whichever works."""
    need_root("sampling with BPF")


def unshare(*arguments):
    """The command. An ordinary user makes namespaces inside a user namespace."""
    command = [need_program("unshare")]
    if not Runner.is_root():
        command.append("--map-root-user")
        if subprocess.run([*Runner.prefix, *command, "true"], **Runner.options).returncode:
            pytest.skip("an ordinary user may not make namespaces here")
    return [*command, *arguments]
