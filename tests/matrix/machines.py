"""The CPUs that guests have: how to emulate each, and where its programs come from."""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import ROOT, SMOLDER, need_program, skip_outside_ci
from recording import BUILT, NATIVE, PROGRAMS, build
from releases import install

ARM64_ROOT = ROOT / "scripts" / "arm64-root"


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


class X86:
    name = "x86-64"
    root = Path("/")
    smolder = SMOLDER
    build_folder = ROOT / "build"
    emulator = ["qemu-system-x86_64", "-cpu", "qemu64,+rdrand", "-serial", "file:console.txt",
                "-serial", "file:out.tar.gz"]
    boot = "console=ttyS0 results=/dev/ttyS1"
    apt = []

    def prepare(self):
        pass

    def program(self, name):
        return Path(shutil.which(name, path="/usr/bin:/usr/sbin") or need_program(name))

    def libraries(self, program):
        """Pairs of a file and its place in the guest."""
        listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
        return [(Path(path), path) for path in re.findall(r"(/\S+) \(0x", listing)]

    def build(self, source, *flags, compiler=None):
        return build(source, *flags, compiler=compiler)


class Arm64:
    name = "arm64"
    root = ROOT / "build" / "arm64" / "root"
    build_folder = ROOT / "build" / "arm64" / "out"
    smolder = build_folder / "smolder"
    # With pointer authentication, by a cipher that is quick to emulate.
    emulator = ["qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on",
                "-serial", "file:console.txt", "-chardev", "file,id=out,path=out.tar.gz",
                "-device", "pci-serial,chardev=out"]
    boot = "console=ttyAMA0 results=/dev/ttyS0"
    apt = [ARM64_ROOT, "--run"]
    packages = ["bpftool", "busybox-static", "libpython3-stdlib", "libstdc++6", "musl", "musl-dev",
                "nodejs", "openjdk-17-jre-headless", "php-cli", "python3-minimal", "ruby", "tzdata",
                "util-linux"]

    def prepare(self):
        if not self.smolder.exists():
            skip_outside_ci("there is no build for arm64; run `make arm64`")
        subprocess.run([ARM64_ROOT, *self.packages], check=True)

    def find(self, name, *folders):
        return next(path for folder in folders if (path := self.root / folder / name).exists())

    def program(self, name):
        # Only installing the package would make the plain name.
        name = "php.default" if name == "php" else name
        return self.find(name, "usr/bin", "bin", "usr/sbin")

    def libraries(self, program):
        headers = output_of("readelf", "--wide", "--dynamic", "--program-headers", program)
        found = [(self.find(Path(path).name, "lib", "usr/lib"), path)
                 for path in re.findall(r"interpreter: (\S+)\]", headers)]
        for name in re.findall(r"\(NEEDED\).*\[(.*)\]", headers):
            library = self.find(name, "lib/aarch64-linux-gnu", "usr/lib/aarch64-linux-gnu")
            found += [(library, f"/lib/aarch64-linux-gnu/{name}"), *self.needs_of(library)]
        return found

    @functools.cache
    def needs_of(self, library):
        return set(self.libraries(library))

    def compiler(self, suffix, name):
        gcc = need_program("aarch64-linux-gnu-gcc")
        if name == "clang":
            return ["clang", "--target=aarch64-linux-gnu", *NATIVE]
        if name == "musl-gcc":
            lib = self.root / "usr/lib/aarch64-linux-musl"
            return [gcc, *NATIVE, "-nostdinc", "-nostartfiles", "-static", f"-L{lib}",
                    lib / "crt1.o", "-isystem", self.root / "usr/include/aarch64-linux-musl"]
        if suffix == ".rs":
            rust = install("rust-arm64", "--no-deps", "rust=1.90",
                           "rust-std-aarch64-unknown-linux-gnu=1.90")
            return [rust / "bin" / "rustc", "--edition=2021", "-O",
                    "--target=aarch64-unknown-linux-gnu", f"-Clinker={gcc}"]
        return {".c": [gcc, *NATIVE], ".cc": [need_program("aarch64-linux-gnu-g++"), *NATIVE],
                ".go": [need_program("go"), "build"]}[suffix]

    @functools.cache
    def build(self, source, *flags, compiler=None):
        path = PROGRAMS / source
        output = Path(tempfile.mkdtemp(dir=BUILT.name)) / path.stem
        for_go = {"GOARCH": "arm64", "CC": "aarch64-linux-gnu-gcc",
                  "CGO_ENABLED": str(int('import "C"' in path.read_text()))}
        subprocess.run([*self.compiler(path.suffix, compiler), *flags, "-o", output, path],
                       env={**os.environ, **for_go}, check=True)
        return output


class NewerArm64(Arm64):
    """Debian 13, for its runtimes. They sign their return addresses, and have another glibc."""
    root = ROOT / "build" / "arm64-trixie" / "root"
    packages = ["nodejs", "php-cli", "ruby", "tzdata"]

    def prepare(self):
        subprocess.run([ARM64_ROOT, *self.packages], env={**os.environ, "SUITE": "trixie"},
                       check=True)


X86_64 = X86()
ARM64 = Arm64()
NEWER_ARM64 = NewerArm64()
