"""Fixtures for every end-to-end test."""

import os

import pytest
from harness import NOBODY, ROOT, SMOLDER, Runner, need_program


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SMOLDER_SPOOL", str(tmp_path / "spool"))
    if os.environ.get("SMOLDER_TEST_UNPRIVILEGED"):
        request.getfixturevalue("unprivileged")


def is_open_to_all(path):
    return all(folder.stat().st_mode & 0o001 for folder in path.resolve().parents)


@pytest.fixture
def unprivileged(tmp_path, tmp_path_factory, monkeypatch):
    """If we are root, has `nobody` run Smolder and its targets."""
    if os.geteuid() != 0:
        return
    os.chown(tmp_path, NOBODY, NOBODY)
    for folder in tmp_path_factory.getbasetemp(), tmp_path_factory.getbasetemp().parent:
        folder.chmod(folder.stat().st_mode | 0o011)
    monkeypatch.setenv("CCACHE_DISABLE", "1")  # its folder is in our home
    if all(map(is_open_to_all, [ROOT / "tests", SMOLDER, tmp_path])):
        monkeypatch.setattr(Runner, "options",
                            {"user": NOBODY, "group": NOBODY, "extra_groups": []})
    else:
        # The checkout is in somebody's home. Leave to reach files is none to trace or to load BPF.
        monkeypatch.setattr(Runner, "prefix", [
            need_program("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
            "--inh-caps=+dac_override", "--ambient-caps=+dac_override"])
