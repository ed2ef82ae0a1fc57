"""Which processes are recorded, and how their files are found."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import SMOLDER, need_bpf, smolder, smolder_json, unshare
from recording import Stacks, build, record, recorder, release, started, waiting

BURNING = ("main", "burn", "leaf")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_attach(recording):
    """Its main thread waits for a signal only once it is sampling."""
    wait_until(lambda: Path(f"/proc/{recording.pid}/syscall").read_text().split()[0] == "128")


def record_attached(*processes, flags=()):
    pids = ",".join(str(process.pid) for process in processes)
    with recorder(*flags, "-p", pids) as recording:
        wait_for_attach(recording)
        for process in processes:
            release(process)
        assert recording.wait(60) == 0, recording.stderr.read()
    return Stacks()


def test_a_bystander_is_never_recorded():
    with started(build("split.c"), 60, 1):
        stacks = record(build("shapes.c"), "burn", 0.3)
    assert stacks.through(*BURNING) > 0.85
    assert "sixty" not in stacks.names()


def test_attaching_lasts_until_the_processes_end():
    shapes = build("shapes.c")
    with waiting(shapes, "burn", 0.3) as first, waiting(shapes, "forked", 0.3) as second:
        stacks = record_attached(first, second)
        own = Stacks(f'--where={{pid="{first.pid}"}}')
    assert stacks.through(*BURNING) > 0.3
    assert stacks.through("in_child", "burn") > 0.3
    assert own.through(*BURNING) > 0.85


def test_attaching_covers_the_threads_and_children_that_exist():
    script = '"$0" 60 5 & echo $!; wait'
    with started("sh", "-c", script, build("split.cc"), stdout=subprocess.PIPE) as shell:
        child = int(shell.stdout.readline())
        try:
            wait_until(lambda: len(os.listdir(f"/proc/{child}/task")) == 3)
            smolder("record", "-p", shell.pid, "-d", "500ms")
            assert Stacks().through("shop::thread_main") > 0.99
            for tid in set(os.listdir(f"/proc/{child}/task")) - {str(child)}:
                assert Stacks(f'--where={{tid="{tid}"}}').total > 10
            smolder("record", "-p", shell.pid, "-d", "200ms", "--no-children")
            assert Stacks().total == 0
        finally:
            os.kill(child, signal.SIGKILL)


def test_no_children_leaves_out_new_ones():
    assert record(build("shapes.c"), "forked", 0.2, flags=["--no-children"]).total < 20


def set_user_id_program():
    """The kernel sends no events for it."""
    need_bpf()
    program = build("shapes.c", "-DSET_USER_ID")
    os.chown(program, 65534, 65534)
    program.chmod(0o4755)
    return program


@pytest.mark.parametrize("has_events", [True, False])
def test_libraries_that_take_each_others_place_keep_their_own_names(has_events):
    paths = [str(build("library.c", "-shared", "-fPIC", f"-DNAME={name}"))
             for name in ("first", "other")]
    program = build("shapes.c") if has_events else set_user_id_program()
    stacks = record(program, "libraries", 0.2 if has_events else 0.8, ",".join(paths))
    assert stacks.through("libraries", "run", "first") == pytest.approx(0.5, abs=0.12)
    assert stacks.through("libraries", "run", "other") == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
@pytest.mark.parametrize("replaced", [False, True])
def test_a_binary_deleted_or_replaced_before_attaching(replaced, flags):
    shutil.copy(build("shapes.c", *flags), "program")
    with waiting("./program", "burn", 0.25) as process:
        os.unlink("program")
        if replaced:
            shutil.copy(build("split.c", *flags), "program")
        assert record_attached(process).through(*BURNING) > 0.85


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
def test_short_lived_programs_that_share_a_path(flags):
    script = ('for i in 1 2 3 4 5; do cp "$0" job; ./job burn 0.05; rm job; '
              'cp "$1" job; ./job 0.05 1; rm job; done')
    stacks = record("sh", "-c", script, build("shapes.c", *flags), build("split.c", *flags))
    assert stacks.through(*BURNING) > 0.3
    assert stacks.through("compare", "work") > 0.3
    assert stacks.share(lambda stack: "[job]" in stack) < 0.02


def test_a_binary_that_is_only_touched_keeps_its_names():
    script = 'cp "$0" job; ./job burn 0.3; touch -d tomorrow job'
    assert record("sh", "-c", script, build("shapes.c")).through(*BURNING) > 0.85


def test_a_binary_overwritten_in_place_lends_no_wrong_name():
    script = 'cp "$0" job; ./job burn 0.3; sleep 0.2; cat "$1" >job'
    stacks = record("sh", "-c", script, build("shapes.c"), build("split.c"))
    assert stacks.whole() > 0.95
    assert not {"sixty", "thirty", "ten", "work", "descend", "compare"} & stacks.names()


@pytest.mark.parametrize("own_proc", [["--mount-proc"], []])
def test_inside_a_pid_namespace(own_proc):
    need_bpf()
    subprocess.run(["unshare", "--pid", "--fork", *own_proc, SMOLDER, "record", "--",
                    build("shapes.c"), "forked", "0.25"], check=True)
    assert Stacks('--where={pid=~"[2-9]"}').through("main", "forked", "in_child") > 0.85


def test_a_target_in_its_own_pid_and_mount_namespaces():
    """Its program, and its perf map, are on a file system that we do not have."""
    os.mkdir("private")
    script = ('mount -t tmpfs none private && cp "$0" private/inside && cd private && '
              'mount --no-canonicalize -t tmpfs none /tmp && ./inside jit 0.25 && true')
    stacks = record(*unshare("--pid", "--fork", "--mount", "sh", "-c", script, build("shapes.c")))
    assert stacks.through("jit", "run_generated", "compiled <on> the fly") > 0.8


def test_a_target_in_a_chroot():
    os.mkdir("root")
    shutil.copy(build("shapes.c", "-static"), "root/inside")
    assert record(*unshare("chroot", "root", "/inside", "burn", 0.25)).through(*BURNING) > 0.85


def test_a_set_user_id_program_and_its_child():
    assert record(set_user_id_program(), "forked", 0.3).through("main", "forked", "in_child") > 0.85


def test_lost_samples_are_counted():
    with waiting(build("shapes.c"), "deep", 0.5, "500x1000") as process:
        with recorder("-p", process.pid) as recording:
            wait_for_attach(recording)
            recording.send_signal(signal.SIGSTOP)
            release(process)
            process.wait(60)
            recording.send_signal(signal.SIGCONT)
            assert recording.wait(60) == 0
            summary = recording.stderr.read()
    stacks = Stacks(f'--where={{pid="{process.pid}"}}')
    lost = stacks.counts["[lost]",]
    assert lost > 100
    assert f" {lost} lost" in summary
    assert smolder_json("top")["total"] == pytest.approx(0.5e9, rel=0.2)


def test_lost_process_events_are_said_and_recovered_from():
    flood = ("import mmap, os, signal, sys\n"
             "os.kill(os.getppid(), signal.SIGSTOP)\n"
             "os.sched_setaffinity(0, list(os.sched_getaffinity(0))[:1])\n"
             "for _ in range(20000): mmap.mmap(-1, 4096, prot=mmap.PROT_EXEC).close()\n"
             "script = 'kill -CONT $PPID; exec \"$0\" burn 1'\n"
             "os.execv('/bin/sh', ['sh', '-c', script, sys.argv[1]])")
    need_bpf()
    summary = smolder("record", sys.executable, "-c", flood, build("shapes.c")).stderr
    assert "overflows of process events" in summary
    assert Stacks().through(*BURNING) > 0.6
