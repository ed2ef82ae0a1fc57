"""Debian's kernel packages, unpacked into build/ and never installed."""

import lzma
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, need_program, skip_outside_ci
from machines import ARM64, X86_64

CACHE = ROOT / "build" / "kernels"
METAPACKAGES = {
    "x86-6.1": (X86_64, "linux-image-amd64"),
    "x86-6.12": (X86_64, "linux-image-6.12-amd64"),
    "arm64-6.1": (ARM64, "linux-image-arm64"),
    "arm64-6.12": (ARM64, "linux-image-6.12-arm64"),
}


@dataclass
class Kernel:
    release: str
    image: Path
    overlay_module: Path


def current_package(machine, metapackage):
    listing = subprocess.run([*machine.apt, need_program("apt-cache"), "depends", metapackage],
                             capture_output=True, text=True).stdout
    found = re.search(r"Depends: (linux-image-\S+)", listing)
    if not found:
        skip_outside_ci(f"apt has no {metapackage}")
    return found[1]


def fetch(machine, metapackage):
    package = current_package(machine, metapackage)
    folder = CACHE / package
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            subprocess.run([*machine.apt, "apt-get", "download", "-qq", package], cwd=scratch,
                           check=True)
            unpack(next(Path(scratch).glob("*.deb")), Path(scratch, "unpacked"))
            Path(scratch, "unpacked").rename(folder)
    return Kernel(package.removeprefix("linux-image-"), next(folder.glob("vmlinuz-*")),
                  folder / "overlay.ko")


def unpack(archive, folder):
    folder.mkdir()
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE) as tar:
        subprocess.run(["tar", "-x", "--transform=s,.*/,,", "--wildcards", "*/vmlinuz-*",
                        "*/overlay.ko*"], stdin=tar.stdout, cwd=folder, check=True)
    for packed in folder.glob("*.xz"):
        packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
        packed.unlink()
