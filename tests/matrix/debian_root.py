"""A minimal Debian 12 from debootstrap, kept in build/."""

import os
import shutil
import subprocess

from harness import ROOT, need_program, skip_outside_ci

CACHE = ROOT / "build" / "debian-root"


def pristine():
    if os.geteuid() != 0:
        skip_outside_ci("debootstrap needs root")
    if not CACHE.exists():
        partial = CACHE.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        # Its mounts end with the namespace, however it ends.
        subprocess.run(["unshare", "--mount", need_program("debootstrap"), "--variant=minbase",
                        "bookworm", partial], check=True, stdout=subprocess.DEVNULL)
        partial.rename(CACHE)
    return CACHE


class Root:
    """A copy to install things in."""

    def __init__(self, folder):
        self.folder = folder
        subprocess.run(["cp", "-a", pristine(), folder], check=True)
        self.run("apt-get update -qq")

    def run(self, script):
        """What the script printed. It has a PID namespace of its own, so nothing outlives it."""
        done = subprocess.run(
            ["unshare", "--pid", "--fork", "--kill-child", "--mount", "sh", "-ec",
             'mount -t proc proc "$0/proc"; mount -t sysfs -o ro sysfs "$0/sys";'
             'exec chroot "$0" "$@"', self.folder,
             "bash", "-ec", script], capture_output=True, text=True, timeout=900,
            stdin=subprocess.DEVNULL,
            env={"PATH": "/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive"})
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, *packages):
        self.run(f"apt-get install -qq --no-install-recommends {' '.join(packages)}")
