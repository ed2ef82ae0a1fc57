"""Boots a kernel in QEMU, runs cases.sh there, and brings back what it wrote."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import need_program
from machines import ARM64, NEWER_ARM64, X86_64
from marking import static_flags
from recording import PROGRAMS as SOURCES, Stacks
from releases import install
from traces_image import add_traces

HERE = Path(__file__).parent
TIMEOUT = 1800
# Shell patterns, with commas between them, for the only cases to run.
CASES = os.environ.get("SMOLDER_GUEST_CASES", "*")

PROGRAMS = {
    "split": ("split.c",),
    "split-untouched": ("split.c", "-DUNTOUCHED"),
    "split-cxx": ("split.cc",),
    "split-go": ("split.go", "-ldflags=-s -w"),
    "stuck": ("stuck.c",),
    "stuck-go": ("stuck.go",),
    "fragile": ("fragile.c",),
    "awkward": ("awkward.c",),
    "waits": ("waits.c",),
    "events": ("events.c",),
    "shapes": ("shapes.c",),
    "shapes-fp": ("shapes.c", "-fno-omit-frame-pointer"),
}
# On x86-64, tests/e2e runs the like of these without a guest.
ARM64_PROGRAMS = {
    "split-rust": ("split.rs",),
    "split-signed": ("split.c", "-mbranch-protection=pac-ret+leaf+b-key+bti"),
    "split-bare": ("split.c", "-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables",
                   "-mbranch-protection=standard"),
    "runtime-go": ("runtime.go",),
    "cgo": ("cgo.go",),
    "calls": ("calls.c",),
}
ARM64_PYTHONS = ["3.9", "3.10", "3.12", "3.13", "3.14"]


class Image:
    """The guest's files."""

    def __init__(self, machine, root):
        self.machine = machine
        self.root = root

    def add(self, source, path):
        target = self.root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        if not target.exists():
            shutil.copy(source, target)

    def add_program(self, source, path):
        self.add(source, path)
        for library, place in self.machine.libraries(source):
            self.add(library, place)

    def add_matching(self, root, *patterns, under=""):
        for pattern in patterns:
            for path in root.glob(pattern):
                if path.is_file():
                    self.add(path, f"{under}/{path.relative_to(root)}")


def add_interpreters(image, *names):
    """Those that have a walker, with only what each needs to start."""
    machine = image.machine
    for name in names:
        image.add_program(machine.program(name), f"/usr/bin/{name}")
    # Debian's PHP has no time zones of its own.
    image.add_matching(machine.root, "usr/lib/python3.*/os.py", "usr/lib/python3.*/encodings/*.py",
                       "usr/share/zoneinfo/UTC")
    if machine is not X86_64:
        # Debian's Node.js keeps these outside itself.
        image.add_matching(machine.root, *(f"usr/share/nodejs/{name}/**/*.*js" for name in (
            "acorn*", "cjs-module-lexer", "minimatch", "undici")))
    image.add_matching(SOURCES, "guest/*", "node/cases.js")


def add_for_arm64(image):
    for name, recipe in ARM64_PROGRAMS.items():
        image.add_program(ARM64.build(*recipe), f"/usr/bin/{name}")
    image.add_program(ARM64.build("calls.c", compiler="clang"), "/usr/bin/calls-clang")
    image.add_program(ARM64.build("shapes.c", compiler="musl-gcc"), "/usr/bin/shapes-musl")
    NEWER_ARM64.prepare()
    add_interpreters(Image(NEWER_ARM64, image.root / "newer"), "ruby", "php", "node")
    image.add_program(next(ARM64.root.glob("usr/lib/php/*/opcache.so")), "/opcache.so")
    image.add_program(next(ARM64.root.glob("usr/lib/jvm/*/lib/server/libjvm.so")), "/libjvm.so")
    for version in ARM64_PYTHONS:
        prefix = install(f"python-{version}-arm64", "--platform=linux-aarch64", "--no-deps",
                         f"python={version}")
        image.add_program(prefix / "bin" / f"python{version}", f"/opt/bin/python{version}")
        image.add_matching(prefix, f"lib/python{version}/os.py",
                           f"lib/python{version}/encodings/*.py",
                           *(f"lib/python{version}/{name}.py" for name in ("abc", "codecs", "io")),
                           under="/opt")


def build_initramfs(machine, kernel, folder):
    machine.prepare()
    root = folder / "root"
    image = Image(machine, root)
    image.add_program(machine.program("busybox"), "/bin/busybox")
    # BusyBox has a setpriv too, but one that cannot change user.
    for name in "setpriv", "bpftool":
        image.add_program(machine.program(name), f"/usr/bin/{name}")
    image.add_program(machine.smolder, "/usr/bin/smolder")
    for name, recipe in PROGRAMS.items():
        image.add_program(machine.build(*recipe), f"/usr/bin/{name}")
    image.add_program(machine.build("marked.c", *static_flags(machine.build_folder)),
                      "/usr/bin/marked")
    add_traces(image)
    add_interpreters(image, "python3", "ruby", "php", "node")
    if machine is ARM64:
        add_for_arm64(image)
    image.add_matching(machine.build_folder / "src" / "runtimes", "*_walker.linked.o",
                       under="/walkers")
    image.add(kernel.overlay_module, "/overlay.ko")
    image.add(HERE / "cases.sh", "/cases.sh")
    image.add(HERE / "init.sh", "/init")
    for path in [root, *root.rglob("*")]:
        path.chmod(0o755)
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    subprocess.run([need_program("cpio"), "--create", "--quiet", "--format=newc", "--owner=0:0",
                    "-O", folder / "initramfs"], input=names, text=True, cwd=root, check=True)
    shutil.rmtree(root)


class Guest:
    """One boot. The console's log and each case's files stay in `folder`."""

    def __init__(self, machine, kernel, folder):
        self.machine = machine
        self.kernel = kernel
        self.folder = folder
        build_initramfs(machine, kernel, folder)
        emulator, *devices = machine.emulator
        subprocess.run(
            ["nice", need_program(emulator), "-nodefaults", "-nic", "none", "-display", "none",
             "-accel", "tcg", "-smp", "2", "-m", "1536", "-no-reboot", *devices,
             "-kernel", kernel.image, "-initrd", "initramfs",
             "-append", f"{machine.boot} quiet panic=-1 cases={CASES}"],
            cwd=folder, stdin=subprocess.DEVNULL, check=True, timeout=TIMEOUT)
        (folder / "initramfs").unlink()
        unpacked = subprocess.run(["tar", "-xof", "out.tar.gz"], cwd=folder)
        assert unpacked.returncode == 0, (folder / "console.txt").read_text(errors="replace")

    def path(self, case, name):
        return self.folder / "out" / case / name

    def output(self, case, status=0):
        """What the case printed, once its exit status has been checked."""
        if CASES != "*" and not self.path(case, "").exists():
            pytest.skip("SMOLDER_GUEST_CASES leaves it out")
        text = self.path(case, "output").read_text()
        assert int(self.path(case, "status").read_text()) == status, text
        return text

    def stacks(self, case, *filters):
        self.output(case)
        return Stacks(*filters, path=self.path(case, "smolder.pb.gz"))
