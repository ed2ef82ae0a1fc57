"""The marker library, and a program that calls it."""

import functools
import shutil

from harness import ROOT
from recording import build, new_folder

HEADERS = ROOT / "shims" / "markers"


@functools.cache
def library():
    """The path of a copy that any user can read."""
    return shutil.copy(ROOT / "build/shims/libsmolder-markers.so.0", new_folder())


def static_flags(build_folder=ROOT / "build"):
    """They come before the source, so the whole archive has to be taken."""
    return (f"-I{HEADERS}", "-Wl,--export-dynamic-symbol=otel_thread_ctx_v1", "-Wl,--whole-archive",
            str(build_folder / "shims/libsmolder-markers.a"), "-Wl,--no-whole-archive")


def linked(source, *flags):
    """A program of tests/programs, built with the shared library."""
    return build(source, f"-I{HEADERS}", "-Wl,--no-as-needed", library(),
                 f"-Wl,-rpath,{library().rpartition('/')[0]}", *flags)
