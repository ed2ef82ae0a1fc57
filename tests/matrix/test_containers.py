"""Debian's Docker and Podman, in a guest with cgroups of one version. containers.sh runs there."""

import subprocess
from pathlib import Path

import kernels
import pytest
from guest import HERE, TIMEOUT, Image
from harness import ROOT, need_program
from machines import X86_64
from placing import Stored
from serving import Server

PACKAGES = ["docker.io", "containerd", "runc", "podman", "conmon",
            "golang-github-containers-common"]
PROGRAMS = ["bin/docker", "sbin/dockerd", "bin/containerd", "bin/containerd-shim-runc-v2",
            "sbin/runc", "bin/podman", "bin/conmon"]


def unpack_runtimes():
    """They are never installed, which would start their daemons."""
    folder = ROOT / "build" / "container-runtimes"
    if not folder.exists():
        subprocess.run(["apt-get", "download", "-qq", *PACKAGES], check=True)
        for package in Path().glob("*.deb"):
            subprocess.run(["dpkg-deb", "-x", package, f"{folder}.part"], check=True)
        Path(f"{folder}.part").rename(folder)
    return folder


def boot(version):
    runtimes, image = unpack_runtimes(), Image(X86_64, Path("root"))
    for name in PROGRAMS:
        image.add_program(runtimes / "usr" / name, f"/usr/{name}")
    image.add_matching(runtimes, "etc/containers/policy.json")
    image.add_program(X86_64.program("busybox"), "/bin/busybox")
    image.add_program(X86_64.smolder, "/usr/bin/smolder")
    image.add(X86_64.build("shapes.c", "-static"), "/image/shapes")
    image.add(HERE / "containers.sh", "/cases.sh")
    image.add(HERE / "init.sh", "/init")
    image.root.joinpath("init").chmod(0o755)
    subprocess.run("find . | cpio --create --quiet --format=newc --owner=0:0 -O ../initramfs",
                   shell=True, cwd=image.root, check=True)
    emulator, *devices = X86_64.emulator
    subprocess.run(
        ["nice", need_program(emulator), "-nodefaults", "-nic", "none", "-display", "none",
         "-accel", "tcg", "-smp", "2", "-m", "2048", "-no-reboot", *devices, "-initrd", "initramfs",
         "-kernel", kernels.fetch(*kernels.METAPACKAGES["x86-6.1"]).image,
         "-append", f"{X86_64.boot} quiet panic=-1 cases={version}"],
        stdin=subprocess.DEVNULL, check=True, timeout=TIMEOUT)
    subprocess.run("rm -r root initramfs && tar -xof out.tar.gz", shell=True, check=True)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_containers_have_their_names_and_their_images_tags(version):
    boot(version)
    print(Path("console.txt").read_text())
    with Server(data="out/data") as server:
        store = Stored(server)
        print(store.values("service"))
        assert set(store.values("container")) == {"till", "stock"}
        for name, tag in ("till", "2.1"), ("stock", "3.4"):
            assert store.values("service", f'{{container="{name}"}}') == [name]
            assert store.values("version", f'{{container="{name}"}}') == [tag]
            burnt = server.total(f'{{service="{name}"}}', focus="^burn$") / 1e9
            assert burnt == pytest.approx(1, abs=0.35)
