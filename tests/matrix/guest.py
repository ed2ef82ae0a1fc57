"""Boots a kernel in QEMU, runs cases.sh there, and brings back what it wrote."""

import re
import shutil
import subprocess
from pathlib import Path

from harness import SMOLDER, need_program
from recording import Stacks, build

HERE = Path(__file__).parent
TIMEOUT = 900

PROGRAMS = {
    "split": ("split.c",),
    "split-untouched": ("split.c", "-DUNTOUCHED"),
    "split-cxx": ("split.cc",),
    "split-go": ("split.go", "-ldflags=-s -w"),
    "stuck": ("stuck.c",),
    "stuck-go": ("stuck.go",),
    "shapes": ("shapes.c",),
    "shapes-fp": ("shapes.c", "-fno-omit-frame-pointer"),
}


def install(source, root, path):
    target = root / path.lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def install_program(source, root, path):
    install(source, root, path)
    libraries = subprocess.run(["ldd", source], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", libraries):
        install(library, root, library)


def install_interpreters(root):
    """Those that have a walker, with only what each needs to start."""
    for name in "python3", "ruby", "php":
        install_program(f"/usr/bin/{name}", root, f"/usr/bin/{name}")
    install_program(need_program("node"), root, "/usr/bin/node")
    for pattern in "python3.*/os.py", "python3.*/encodings/*.py":
        for path in Path("/usr/lib").glob(pattern):
            install(path, root, str(path))
    # Debian's PHP has no time zones of its own.
    install("/usr/share/zoneinfo/UTC", root, "/usr/share/zoneinfo/UTC")


def build_initramfs(kernel, folder):
    root = folder / "root"
    install_program(need_program("busybox"), root, "/bin/busybox")
    # BusyBox has a setpriv too, but one that cannot change user.
    install_program(need_program("setpriv"), root, "/usr/bin/setpriv")
    install_program(SMOLDER, root, "/usr/bin/smolder")
    for name, recipe in PROGRAMS.items():
        install_program(build(*recipe), root, f"/usr/bin/{name}")
    install_interpreters(root)
    install(kernel.overlay_module, root, "/overlay.ko")
    install(HERE / "cases.sh", root, "/cases.sh")
    install(HERE / "init.sh", root, "/init")
    for path in [root, *root.rglob("*")]:
        path.chmod(0o755)
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    subprocess.run([need_program("cpio"), "--create", "--quiet", "--format=newc", "--owner=0:0",
                    "-O", folder / "initramfs"], input=names, text=True, cwd=root, check=True)
    shutil.rmtree(root)


class Guest:
    """One boot. The console's log and each case's files stay in `folder`."""

    def __init__(self, kernel, folder):
        self.kernel = kernel
        self.folder = folder
        build_initramfs(kernel, folder)
        subprocess.run(
            [need_program("qemu-system-x86_64"), "-nodefaults", "-nic", "none", "-display", "none",
             "-accel", "tcg", "-cpu", "qemu64,+rdrand", "-smp", "2", "-m", "1024", "-no-reboot",
             "-kernel", kernel.image, "-initrd", "initramfs",
             "-append", "console=ttyS0 quiet panic=-1",
             "-serial", "file:console.txt", "-serial", "file:out.tar.gz"],
            cwd=folder, stdin=subprocess.DEVNULL, check=True, timeout=TIMEOUT)
        (folder / "initramfs").unlink()
        unpacked = subprocess.run(["tar", "-xof", "out.tar.gz"], cwd=folder)
        assert unpacked.returncode == 0, (folder / "console.txt").read_text(errors="replace")

    def path(self, case, name):
        return self.folder / "out" / case / name

    def output(self, case, status=0):
        """What the case printed, once its exit status has been checked."""
        text = self.path(case, "output").read_text()
        assert int(self.path(case, "status").read_text()) == status, text
        return text

    def stacks(self, case, *filters):
        self.output(case)
        return Stacks(*filters, path=self.path(case, "smolder.pb.gz"))
