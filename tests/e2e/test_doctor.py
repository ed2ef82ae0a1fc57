"""smolder doctor, with each fault made for real, and the commands that it prints run.

Faults that take a kernel setting are in tests/matrix/test_deployed.py.
"""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from doctoring import Diagnosis
from harness import SMOLDER, need_bpf, need_program, smolder
from recording import Stacks, build, started, waiting
from serving import Server, environment

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture
def program():
    """A copy that anyone may run, at a path that a shell would misread."""
    need_bpf()
    with tempfile.TemporaryDirectory(prefix="it's $here ") as folder:
        os.chmod(folder, 0o755)
        yield shutil.copy(SMOLDER, folder)


def doctor(program, *flags, under=(), status=0, **variables):
    done = subprocess.run([*map(str, under), program, "doctor", "--json", *map(str, flags)],
                          env=environment(DEBUGINFOD_URLS="", **variables), capture_output=True,
                          text=True, timeout=120)
    assert (done.returncode, done.stderr) == (status, ""), done.stdout
    return Diagnosis(done.stdout)


def follow(command, under=()):
    """Runs a fix. We are root already."""
    subprocess.run([*under, "bash", "-c", command.removeprefix("sudo ")], check=True, timeout=120,
                   env=environment(), stdout=subprocess.DEVNULL)


def without(*capabilities):
    return ["setpriv", "--bounding-set=" + ",".join(f"-{name}" for name in capabilities)]


@contextmanager
def namespace(setup, *kinds):
    """A launcher into new namespaces, whose first process has run `setup`."""
    with started("unshare", "--mount", *kinds, "sh", "-ec", f"{setup}; echo; exec cat",
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"\n"
        pids = [f"--pid=/proc/{holder.pid}/ns/pid_for_children"] if kinds else []
        yield ["nsenter", f"--target={holder.pid}", "--mount", f"--wd={Path.cwd()}", *pids]


def test_root_can_use_both_samplers_and_nothing_is_written(program):
    found = doctor(program, HOME=str(Path.cwd()))
    assert found.sampler == "bpf"
    for name in "bpf", "kernel names", "ptrace", "other users", "libc symbols":
        assert found.says(name, "ok") and not found.commands(name), found
    assert found.says("auto", "ok", "chooses bpf")
    assert "server" not in found.checks
    assert not os.listdir()


def test_a_user_gets_ptrace_and_both_ways_to_bpf_work(program):
    found = doctor(program, under=NOBODY)
    assert found.sampler == "ptrace"
    assert found.says("bpf", "failed", "lacks CAP_BPF, CAP_PERFMON"), found
    assert found.says("kernel names", "warning") and found.says("other users", "warning")
    assert shlex.split(found.command("bpf", " doctor")) == ["sudo", program, "doctor"]

    need_program("setcap")
    follow(found.command("bpf", "setcap"))
    mended = doctor(program, under=NOBODY)
    assert mended.sampler == "bpf"
    assert mended.says("kernel names", "ok"), mended


@pytest.mark.parametrize("capability", ["bpf", "perfmon"])
def test_it_names_the_one_capability_that_is_missing(program, capability):
    found = doctor(program, under=without("sys_admin", capability))
    assert found.sampler == "ptrace"
    assert found.says("bpf", "failed", f"lacks CAP_{capability.upper()}."), found
    # Neither could bring back what has left the bounding set.
    assert not [command for command in found.commands("bpf")
                if "setcap" in command or shlex.split(command)[1] == program]


def test_a_capability_that_another_stands_in_for_is_no_fault(program):
    found = doctor(program, under=without("bpf", "perfmon", "sys_ptrace"))
    assert found.says("bpf", "ok")
    assert found.says("other users", "warning", "lacks CAP_SYS_PTRACE."), found


def test_in_a_pod_the_fix_is_its_security_context(program):
    found = doctor(program, under=without("sys_admin", "bpf"), KUBERNETES_SERVICE_HOST="127.0.0.1")
    assert found.says("system", "ok", "Kubernetes pod")
    [fix] = found.checks["bpf"]["fixes"]
    assert fix["command"] is None and "capabilities.add" in fix["note"]


def test_root_of_a_user_namespace_is_not_told_to_use_sudo(program):
    found = doctor(program, under=["unshare", "--map-root-user"])
    assert found.says("bpf", "failed", "outside this user namespace"), found
    assert (found.sampler, found.commands("bpf")) == ("ptrace", [])


@pytest.mark.parametrize("call, action, broken, left", [
    ("bpf", "errno", "bpf", "ptrace"),
    ("perf_event_open", "errno", "bpf", "ptrace"),
    ("ptrace", "errno", "ptrace", "bpf"),
    ("ptrace", "kill", "ptrace", "bpf"),
])
def test_it_names_the_call_that_seccomp_refuses(program, call, action, broken, left):
    found = doctor(program, under=[build("refuse.c"), call, action])
    assert found.says(broken, "failed", f"seccomp filter refuses {call}."), found
    assert found.sampler == left
    assert not os.listdir()


def test_a_filter_that_kills_for_bpf_would_kill_auto_too(program):
    launcher = [build("refuse.c"), "bpf", "kill"]
    found = doctor(program, under=launcher)
    assert found.says("auto", "warning", "give --sampler ptrace"), found
    follow(found.command("auto", "--sampler ptrace").replace("COMMAND", "true"), launcher)


def test_with_no_sampler_the_status_is_1(program):
    refuse = build("refuse.c")
    found = doctor(program, under=[refuse, "bpf", "errno", refuse, "ptrace", "errno"], status=1)
    assert found.sampler is None and found.says("auto", "failed")


def test_the_fix_for_a_missing_sys_works(program):
    with namespace("umount --lazy /sys") as inside:
        found = doctor(program, under=inside)
        assert found.says("bpf", "failed", "/sys is not mounted"), found
        follow(found.command("bpf", "mount"), inside)
        assert doctor(program, under=inside).sampler == "bpf"


def test_the_fix_for_another_namespaces_proc_works(program):
    with namespace("true", "--pid", "--fork") as inside:
        found = doctor(program, under=inside + NOBODY, status=1)
        assert found.says("processes", "failed", "/proc is not that of our PID namespace")
        follow(found.command("processes", "mount"), inside)
        mended = doctor(program, under=inside + NOBODY)
        assert mended.says("processes", "warning", "Only this PID namespace"), mended


def test_hidepid_is_a_fault_only_for_those_it_hides_from(program):
    with namespace("mount -t proc -o hidepid=2 proc /proc", "--pid", "--fork") as inside:
        found = doctor(program, "-p", 1, under=inside + NOBODY, status=1)
        assert found.says("processes", "warning", "hidepid"), found
        assert found.says("attaching", "failed", "hidepid may be hiding it"), found
        follow(found.command("attaching", "record") + " -d 0.1", inside)
        assert "hidepid" not in doctor(program, under=inside).text


def test_missing_libc_symbols_are_in_the_package_that_it_names(program):
    with namespace("mount -t tmpfs none /usr/lib/debug") as inside:
        found = doctor(program, under=inside)
    assert found.says("libc symbols", "warning")
    assert found.command("libc symbols", "apt-get") == "sudo apt-get install libc6-dbg"
    assert found.command("libc symbols", "DEBUGINFOD_URLS").startswith("export ")


def test_another_users_process_takes_sudo(program):
    with waiting(build("shapes.c"), "burn", 1) as target:
        found = doctor(program, "-p", target.pid, under=NOBODY, status=1)
        assert found.sampler is None
        assert found.says("attaching", "failed", "runs as another user"), found
        follow(found.command("attaching", "record") + " -d 0.1")
        assert Path("smolder.pb.gz").exists()

        found = doctor(program, "-p", target.pid)
        assert found.says("attaching", "ok", f"bpf sampler read 1 thread of process {target.pid}")
        assert found.says("runtime", "ok", "None") and found.says("unwind tables", "ok")
        assert found.says("symbols", "ok"), found
        assert target.poll() is None


def python(script, under=()):
    return started(*under, "/usr/bin/python3", "-c", f"{script}\nprint(flush=True); input()",
                   stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd="/")


ANYONE_MAY_TRACE = "import ctypes; libc = ctypes.CDLL(None); libc.prctl(0x59616d61, -1)"


def test_a_users_own_python_is_read_by_ptrace(program):
    with python(ANYONE_MAY_TRACE, NOBODY) as target:
        target.stdout.readline()
        found = doctor(program, "-p", target.pid, under=NOBODY)
    assert found.sampler == "ptrace"
    assert found.says("runtime", "ok", "CPython 3.") and found.says("runtime", "ok", "were read")
    assert found.says("symbols", "warning", "libffi.so"), found
    assert "libffi8-dbgsym" in found.command("symbols", "-dbgsym").split()


def test_a_process_that_asked_not_to_be_read(program):
    with python(ANYONE_MAY_TRACE + "; libc.prctl(4, 0)", NOBODY) as target:
        target.stdout.readline()
        found = doctor(program, "-p", target.pid, under=NOBODY, status=1)
    assert found.says("attaching", "failed", "not dumpable"), found


def test_a_traced_process_is_left_to_bpf(program):
    with python(ANYONE_MAY_TRACE + "; assert libc.ptrace(0, 0, 0, 0) == 0", NOBODY) as target:
        target.stdout.readline()
        found = doctor(program, "-p", target.pid, under=NOBODY, status=1)
        assert found.says("attaching", "failed", f"(process {os.getpid()})"), found
        assert doctor(program, "-p", target.pid).sampler == "bpf"


def test_a_runtime_of_an_unknown_version_is_named(program):
    Path("future.c").write_text("const unsigned long Py_Version = 0x036300f0;"
                                "char _PyRuntime[4096]; void PyEval_EvalCode(void) {}")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", "future.so", "future.c"], check=True)
    with waiting("env", "LD_PRELOAD=./future.so", build("shapes.c"), "burn", 1) as target:
        found = doctor(program, "-p", target.pid)
    assert found.says("runtime", "warning", "CPython 3.99 is not among the versions"), found


def test_the_fix_for_a_stripped_program_works(program):
    name = "a \x1b[2J;b"
    subprocess.run(["strip", "-o", name, build("shapes.c")], check=True)
    with namespace("mount -t tmpfs none /usr/lib/debug") as inside, \
            waiting(*inside, f"./{name}", "burn", 1) as target:
        found = doctor(program, "-p", target.pid, under=inside)
        assert found.says("symbols", "warning", name), found
        text = subprocess.check_output([*inside, program, "doctor", f"-p{target.pid}"], text=True)
        assert "\x1b" not in text and r"\x1b[2J;b" in text
        fix = found.command("symbols", "UNSTRIPPED")
        assert fix in map(str.strip, text.splitlines())
        follow(fix.replace("UNSTRIPPED", str(build("shapes.c"))), inside)
        assert not doctor(program, "-p", target.pid, under=inside).says("symbols", "warning", name)


def test_missing_unwind_tables_and_the_flag_that_mends_them(program):
    bare = ["-g0", "-fno-asynchronous-unwind-tables"]
    with waiting(build("shapes.c", *bare), "burn", 1) as target:
        found = doctor(program, "-p", target.pid)
    assert found.says("unwind tables", "warning", "shapes"), found
    flags = subprocess.check_output(["sh", "-c", found.command("unwind tables", "CFLAGS") +
                                     '; echo "$CFLAGS"'], env={"CFLAGS": " ".join(bare)}, text=True)
    with waiting(build("shapes.c", *flags.split()), "burn", 1) as target:
        assert doctor(program, "-p", target.pid).says("unwind tables", "ok")


def test_a_deleted_library_takes_more_rights(program):
    library = shutil.copy(build("library.c", "-shared", "-fPIC"), Path(program).parent / "gone.so")
    with python(f"{ANYONE_MAY_TRACE}; ctypes.CDLL({str(library)!r})", NOBODY) as target:
        target.stdout.readline()
        library.unlink()
        found = doctor(program, "-p", target.pid, under=NOBODY)
        assert found.says("files", "warning", "gone.so"), found
        assert shlex.split(found.command("files", "record"))[:2] == ["sudo", program]
        assert "files" not in doctor(program, "-p", target.pid).checks


def test_a_busy_process_goes_on_and_can_be_recorded(program):
    with started(*NOBODY, "/usr/bin/python3", "-c",
                 f"{ANYONE_MAY_TRACE}; print(flush=True)\nwhile True: pass",
                 stdout=subprocess.PIPE, cwd="/") as target:
        target.stdout.readline()
        assert doctor(program, "-p", target.pid, under=NOBODY).says("attaching", "ok", "1 thread")
        assert "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text()
        smolder("record", "-p", target.pid, "-d", "0.3")
    assert "<module>" in Stacks().names()


def test_wrong_calls_and_missing_processes(program):
    assert "--pid" in smolder("doctor", "-p", "me", status=2).stderr
    assert "-p PID" in smolder("doctor", "12", status=2).stderr
    found = doctor(program, "-p", 2**31 - 1, status=1)
    assert found.says("attaching", "failed", "there is no process")


def test_what_each_key_may_do(program):
    Path("keys").write_text("read reader\nadmin boss\n")
    with Server("--keys-file=keys") as server:
        def check(key):
            return doctor(program, SMOLDER_SERVER=server.url, SMOLDER_API_KEY=key)

        assert check("reader").says("server", "ok", "may ask, but not upload")
        assert check("boss").says("server", "ok", "may upload and ask")
        assert check("").says("server", "failed", "SMOLDER_API_KEY is not set")
        found = check("wrong-key")
        assert found.says("server", "failed") and "wrong-key" not in found.text
        key = smolder(*found.command("server", "keys").split()[1:], "--data=data").stdout.strip()
        assert check(key).says("server", "ok", "may upload, but not ask")
        assert server.api("services", headers={"Authorization": "Bearer boss"})["services"] == []
    assert check(key).says("server", "failed", "cannot connect")


def test_the_fix_for_an_unknown_certificate_works(program):
    subprocess.run([need_program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes",
                    "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-keyout", "key.pem", "-out", "cert.pem"], check=True, capture_output=True)
    with Server("--tls-cert=cert.pem", "--tls-key=key.pem") as server:
        found = doctor(program, "--server", server.url)
        assert found.says("server", "failed", "certificate is not trusted"), found
        name = found.command("server", "PEM_FILE").removeprefix("export ").split("=")[0]
        mended = doctor(program, "--server", server.url, **{name: "cert.pem"})
        assert mended.says("server", "ok", "asks for no key")
