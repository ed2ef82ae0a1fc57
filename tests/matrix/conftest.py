"""Boots each kernel once, for all the tests."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

import kernels  # noqa: E402
from guest import Guest  # noqa: E402


@pytest.fixture(scope="session", params=kernels.METAPACKAGES)
def guest(request, tmp_path_factory):
    machine, metapackage = kernels.METAPACKAGES[request.param]
    kernel = kernels.fetch(machine, metapackage)
    return Guest(machine, kernel, tmp_path_factory.mktemp(f"linux-{kernel.release}-"))


def pytest_collection_modifyitems(items):
    """Some cases run only on arm64."""
    items[:] = [item for item in items if item.path.name != "test_guest_arm64.py" or
                item.callspec.params["guest"].startswith("arm64")]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SMOLDER_SPOOL", str(tmp_path / "spool"))
