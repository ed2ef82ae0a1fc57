"""The package, installed by apt into a clean Debian; then that Debian, booted with systemd.

In the guest, deployed.sh runs the units, and follows what `smolder doctor` says of kernel settings.
"""

import json
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import kernels
import pytest
from debian_root import Root
from deploying import build_package, share_through
from doctoring import Diagnosis
from harness import ROOT, need_program
from recording import build

UNIT = """
[Unit]
Wants=dbus.socket
After=basic.target dbus.socket
SuccessAction=reboot-immediate
FailureAction=reboot-immediate
[Service]
ExecStart=/bin/bash /deployed.sh
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return build_package(tmp_path_factory.mktemp("package"))


@pytest.fixture(scope="module")
def root(package, tmp_path_factory):
    root = Root(tmp_path_factory.mktemp("debian") / "root")
    shutil.copy(package, root.folder / "smolder.deb")
    shutil.copy(build("split.c"), root.folder)
    root.install("/smolder.deb")
    yield root
    shutil.rmtree(root.folder)


def test_lintian_has_no_warning(package):
    subprocess.run([need_program("lintian"), "--allow-root", "--fail-on=error,warning", package],
                   check=True)


def test_with_only_its_dependencies_it_records_serves_and_uploads(root):
    root.run("""
        smolder record -o /recorded.pb.gz -- /split 0.5 3
        coproc smolder serve --listen 127.0.0.1:0
        read -r _ _ SMOLDER_SERVER <&"${COPROC[0]}"
        export SMOLDER_SERVER
        smolder agent -- /split 1 3
        smolder export '{service="split"}' -o /served.pb.gz
    """)
    for name in "recorded", "served":
        assert share_through(root.folder / f"{name}.pb.gz", "main") > 0.9


def test_doctors_fix_for_libcs_symbols_works(root):
    found = Diagnosis(root.run("smolder doctor --json"))
    assert found.says("libc symbols", "warning"), found
    root.run(found.command("libc symbols", "apt-get").removeprefix("sudo ") + " --yes")
    assert Diagnosis(root.run("smolder doctor --json")).says("libc symbols", "ok")
    root.run("dpkg --purge libc6-dbg")


def prepare_guest(root):
    root.install("systemd", "dbus", "procps", "sudo", "curl", "python3-minimal")
    root.run("""
        dpkg --purge smolder
        rm -r /var/lib/smolder* /var/lib/apt/lists /var/cache/apt /usr/share/{doc,locale}
        useradd --create-home ada
        chmod 700 /home/ada
        echo 'ada ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/ada
        echo localhost > /etc/hostname
        echo 127.0.0.1 localhost > /etc/hosts
    """)
    folder = root.folder
    subprocess.run([need_program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes",
                    "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
                    "key.pem", "-out", "cert.pem"], check=True, capture_output=True, cwd=folder)
    manual = (ROOT / "docs" / "deploying.md").read_text()
    drop_in = re.search(r" +\[Service]\n(.+\n)+", manual)[0]
    (folder / "tls.conf").write_text(textwrap.dedent(drop_in))
    (folder / "etc/systemd/system/deployed.service").write_text(UNIT)
    shutil.copy(Path(__file__).with_name("deployed.sh"), folder)
    # A unit's sandbox cannot be built on the kernel's own root, so another is moved over it.
    (folder / "init").write_text("#!/bin/sh -e\nmount --bind / /mnt; cd /mnt; mount --move . /\n"
                                 "exec /usr/sbin/chroot . /lib/systemd/systemd\n")
    (folder / "init").chmod(0o755)


@pytest.fixture(scope="module")
def out(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("systemd")
    prepare_guest(root)
    subprocess.run(["sh", "-c", 'find . | "$0" --create --quiet --format=newc -O "$1"',
                    need_program("cpio"), folder / "initramfs"], cwd=root.folder, check=True)
    kernel = kernels.fetch(*kernels.METAPACKAGES["x86-6.1"])
    subprocess.run(
        ["nice", need_program("qemu-system-x86_64"), "-nodefaults", "-nic", "none", "-display",
         "none", "-accel", "tcg", "-cpu", "qemu64,+rdrand", "-smp", "2", "-m", "2048", "-no-reboot",
         "-kernel", kernel.image, "-initrd", "initramfs",
         "-append", "console=ttyS0 quiet panic=-1 systemd.unit=deployed.service "
         "systemd.journald.forward_to_console",
         "-serial", "file:console.txt", "-serial", "file:out.tar.gz"],
        cwd=folder, stdin=subprocess.DEVNULL, check=True, timeout=1800)
    (folder / "initramfs").unlink()
    unpacked = subprocess.run(["tar", "-xof", "out.tar.gz"], cwd=folder)
    assert unpacked.returncode == 0, (folder / "console.txt").read_text(errors="replace")
    return folder / "out"


def units(out, moment, name):
    """That property of the agent, and of the server."""
    return re.findall(rf"^{name}=(.*)", (out / moment).read_text(), re.M)


def test_installing_starts_and_enables_nothing(out):
    assert units(out, "installed", "ActiveState") == ["inactive", "inactive"]
    assert units(out, "installed", "UnitFileState") == ["disabled", "disabled"]


def test_the_confined_agent_reads_other_users_services(out):
    assert not (out / "gave-up").read_text(), f"see {out.parent}/console.txt"
    assert share_through(out / "pricing.pb.gz", "main") > 0.9
    assert share_through(out / "billing.pb.gz", "<module>", "bill") > 0.7
    assert "do_syscall_64" in (out / "host.folded").read_text()
    assert "smolder_agent_" in (out / "agent-metrics").read_text()


def test_no_thread_of_the_agent_is_root_or_keeps_sys_admin(out):
    status = (out / "agent-status").read_text()
    held = re.findall(r"^Cap(?:Prm|Eff|Amb):\t(\w+)", status, re.M)
    assert len(held) > 3 and not any(int(mask, 16) & 1 << 21 for mask in held)
    assert "Uid:\t0" not in status and "Seccomp:\t0" not in status


def test_an_upgrade_restarts_both_and_keeps_the_store(out):
    assert units(out, "upgraded", "ActiveState") == ["active", "active"]
    assert not set(units(out, "upgraded", "MainPID")) & set(units(out, "running", "MainPID"))
    assert units(out, "stopped", "Result") == ["success", "success"]
    for name in "services-after-upgrade", "services-by-tls":
        services = json.loads((out / name).read_text())["services"]
        assert {"pricing", "billing"} <= {service["name"] for service in services}


def test_removing_stops_both_and_purging_disables_them(out):
    assert (out / "left-running").read_text() == "0\n"
    assert (out / "left-enabled").read_text() == ""


def diagnosis(out, name):
    return Diagnosis((out / name).read_text())


@pytest.mark.parametrize("case, check, status, cause", [
    ("paranoid", "bpf", "failed", "perf_event_paranoid is 3"),
    ("rate", "bpf", "warning", "allows only -F 100"),
    ("stack", "kernel names", "warning", "No kernel frames"),
    ("yama-2", "ptrace", "failed", "ptrace_scope is 2"),
    ("yama-1", "attaching", "failed", "ptrace_scope is 1"),
])
def test_doctors_setting_mends_the_fault(out, case, check, status, cause):
    before, after = diagnosis(out, f"{case}.before"), diagnosis(out, f"{case}.after")
    assert before.says(check, status, cause), before
    assert after.status(check) not in (status, "failed"), after


@pytest.mark.parametrize("case", ["sudo", "bounded"])
def test_doctors_way_to_more_rights_works(out, case):
    assert diagnosis(out, f"{case}.before").says("bpf", "failed", "CAP_SYS_ADMIN")
    assert "auto chooses bpf" in (out / f"{case}.fix").read_text()


def test_doctor_names_the_faults_that_take_a_reboot(out):
    found = diagnosis(out, "locked.before")
    assert found.says("bpf", "failed", "locked down"), found
    assert found.says("ptrace", "failed", "ptrace_scope is 3") and found.sampler is None
