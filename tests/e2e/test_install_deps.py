"""scripts/install-deps, on a PATH where apt and dpkg are stand-ins that change nothing."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ROOT

BUILD_PROGRAMS = ["make", "gcc", "meson", "ninja", "pkg-config", "clang", "bpftool", "node", "npm"]


@pytest.fixture
def machine():
    """A folder of programs: all that a build needs, and a dpkg that lacks $ABSENT."""
    folder = Path("bin").resolve()
    folder.mkdir()
    for name in ["env", "grep", "sort", "tr"]:
        (folder / name).symlink_to(shutil.which(name))
    programs = dict.fromkeys(BUILD_PROGRAMS, "true") | {
        "sudo": 'exec "$@"',
        "apt-get": 'echo "${DEBIAN_FRONTEND:-} $*" >> apt.log',
        "dpkg-query": 'case " $ABSENT " in *" $4 "*) echo not-installed;; *) echo installed;; esac',
    }
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return folder


def install_deps(machine, *arguments, absent=""):
    """Returns the finished process, and the calls that apt got."""
    done = subprocess.run([ROOT / "scripts/install-deps", *arguments], text=True,
                          capture_output=True, env={"PATH": machine, "ABSENT": absent})
    log = Path("apt.log")
    return done, log.read_text().splitlines() if log.exists() else []


def test_a_program_from_another_source_meets_a_need(machine):
    done, apt = install_deps(machine, "build", absent="nodejs npm meson")
    assert (done.returncode, done.stderr, apt) == (0, "", [])


def test_only_what_is_missing_is_installed_after_an_update(machine):
    (machine / "ninja").unlink()
    done, (update, install) = install_deps(machine, "build", absent="ninja-build libdw-dev cpio")
    assert done.returncode == 0
    assert update.split()[0] == "update"
    assert install.startswith("noninteractive install ")
    assert install.endswith("=300 libdw-dev ninja-build")


def test_a_check_says_how_to_install_and_installs_nothing(machine):
    done, apt = install_deps(machine, "--check", "build", absent="libdw-dev")
    assert (done.returncode, apt) == (1, [])
    assert "missing: libdw-dev\n" in done.stderr
    assert "run: scripts/install-deps build\n" in done.stderr


def test_without_apt_the_needs_are_listed(machine):
    (machine / "apt-get").unlink()
    (machine / "dpkg-query").unlink()
    done, _ = install_deps(machine, "build")
    assert done.returncode == 0
    assert "libbpf-dev" in done.stderr


def test_an_unknown_group_is_a_wrong_call(machine):
    done, apt = install_deps(machine, "build", "everything", absent="libdw-dev")
    assert (done.returncode, apt) == (2, [])
