"""Other releases of the runtimes, from conda-forge."""

import os
import subprocess
from pathlib import Path

from harness import ROOT, need_program

FOLDER = Path(os.environ.get("SMOLDER_RELEASES", ROOT / "build" / "releases"))


def install(name, *packages):
    """The prefix that holds the packages, which are installed the first time."""
    prefix = FOLDER / name
    if not (prefix / "conda-meta").exists():
        subprocess.run([need_program("micromamba"), "create", "-qy", "-p", prefix, "-c",
                        "conda-forge", *packages], check=True)
    return prefix
