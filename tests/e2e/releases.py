"""Other releases of the runtimes, from conda-forge."""

import subprocess
from pathlib import Path

from harness import ROOT, need_program


def install(name, *packages):
    """The prefix that holds the packages, which are installed the first time."""
    need_program("micromamba")
    command = [ROOT / "scripts" / "install-release", name, *packages]
    return Path(subprocess.check_output(command, text=True).strip())
