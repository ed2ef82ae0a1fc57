"""Fixtures for every end-to-end test."""

import pytest


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SMOLDER_SPOOL", str(tmp_path / "spool"))
