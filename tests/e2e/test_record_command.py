"""record's flags, messages, signals and exit statuses."""

import os
import pty
import select
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import SMOLDER, smolder, smolder_json
from recording import BUILT, Stacks, build, record, recorder, started


@pytest.mark.parametrize("arguments, message", [
    ([], "give either a command"),
    (["-p", "1", "--", "true"], "give either a command"),
    (["-p", "12,x"], '"x" is not a whole number'),
    (["-p", ""], '"" is not a whole number'),
    (["-F", "0", "true"], "--frequency must be from 1"),
    (["-d", "soon", "true"], '"soon" is not a duration'),
    (["--type", "cpu,colour", "true"], 'cannot record "colour"'),
    (["--label", "bare", "true"], "is not KEY=VALUE"),
    (["--sampler", "magic", "true"], 'unknown sampler "magic"'),
    (["-o", "-", "true"], "the command's own output would spoil"),
    (["--speed", "true"], "unknown flag --speed"),
])
def test_a_wrong_call(arguments, message):
    assert message in smolder("record", *arguments, status=2).stderr


@pytest.mark.parametrize("output, cause", [("missing/out.pb.gz", "No such file"),
                                           (".", "Is a directory"), ("/proc/out.pb.gz", "")])
def test_an_unwritable_output_is_found_before_the_run(output, cause):
    message = smolder("record", "-o", output, "--", "touch", "ran", status=125).stderr
    assert f"cannot write {output}: {cause}" in message
    assert not os.listdir()


def test_no_such_process():
    assert "there is no process 4194303" in smolder("record", "-p", 4194303, status=1).stderr


def test_a_process_that_has_ended():
    with started("true") as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert "has ended" in smolder("record", "-p", process.pid, status=1).stderr


def test_no_permission():
    program, options = SMOLDER, {}
    if os.geteuid() == 0:
        program = shutil.copy(SMOLDER, BUILT.name)
        options = {"user": 65534, "group": 65534, "extra_groups": []}
    done = subprocess.run([program, "record", "--sampler=bpf", "-o", "/dev/null", "echo", "ran"],
                          cwd="/", capture_output=True, text=True, **options)
    assert (done.returncode, done.stdout) == (125, "")
    assert "no permission to sample; run as root" in done.stderr


@pytest.mark.parametrize("command, status, message", [
    ("no-such-program", 127, "no-such-program: no such command"),
    ("./missing", 127, "No such file"),
    ("./plain", 126, "Permission denied"),
])
def test_a_command_that_cannot_run_leaves_the_last_profile(command, status, message, monkeypatch):
    Path("plain").touch()
    monkeypatch.setenv("PATH", "/usr/bin:/bin")  # a folder that it may not search gives 126
    Path("smolder.pb.gz").write_text("earlier")
    Path("smolder.pb.gz").chmod(0o666)
    assert message in smolder("record", "--", command, status=status).stderr
    assert Path("smolder.pb.gz").read_text() == "earlier"


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_the_status_is_the_commands(script, status):
    smolder("record", "--", "sh", "-c", script, status=status)
    assert smolder_json("top")["type"] == "cpu"


def test_the_command_inherits_nothing_of_ours():
    script = "cat; ls /proc/self/fd; ulimit -n; nice; exec grep -E 'Sig(Blk|Ign)' /proc/self/status"
    plain = subprocess.run(["sh", "-c", script], input="in\n", capture_output=True, text=True)
    assert smolder("record", "sh", "-c", script, input="in\n").stdout == plain.stdout


def test_frequency_labels_and_names():
    shutil.copy(build("shapes.c"), "a-rather-long-program-name")
    stacks = record("./a-rather-long-program-name", "burn", 1,
                    flags=["-F", 5, "--frequency=199", "--label", "env=a", "--label=env=b c"])
    assert stacks.total == pytest.approx(199, rel=0.15)
    assert smolder_json("top")["total"] == stacks.total * (10**9 // 199)
    assert Stacks('--where={env="b c",process="a-rather-long-program-name"}').total == stacks.total


def test_the_extension_picks_the_format():
    smolder("record", "-o", "out.folded", "--", build("shapes.c"), "burn", 0.1)
    assert ";main;burn;leaf " in Path("out.folded").read_text()


def test_after_the_duration_the_file_is_written_and_the_command_runs_on():
    script = '"$0" burn 0.1; while ! test -e smolder.pb.gz; do sleep 0.05; done; "$1" 0.1 1; exit 9'
    stacks = record("sh", "-c", script, build("shapes.c"), build("split.c"), flags=["-d", "1s"],
                    status=9)
    assert "leaf" in stacks.names() and "sixty" not in stacks.names()


def test_delay_skips_the_start():
    script = '"$1" 0.05 1; sleep 1; "$0" burn 0.3'
    stacks = record("sh", "-c", script, build("shapes.c"), build("split.c"),
                    flags=["--delay", "900ms"])
    assert "leaf" in stacks.names() and "sixty" not in stacks.names()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_the_command_and_the_profile_is_written(number):
    script = '"$0" burn 0.2; echo; exec sleep 60'
    with recorder("sh", "-c", script, build("shapes.c"), stdout=subprocess.PIPE,
                  preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as recording:
        recording.stdout.readline()
        recording.send_signal(number)
        assert recording.wait(30) == 128 + number
    assert Stacks().through("main", "burn") > 0.8


def test_a_terminal_shows_progress_and_ctrl_c_writes_the_profile():
    shapes = build("shapes.c")
    pid, terminal = pty.fork()
    if pid == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(SMOLDER, [SMOLDER, "record", "--", shapes, "burn", "60"])
    screen = b""
    try:
        for awaited, times, reply in (b"Ctrl-C ends it", 3, b"\x03"), (b" truncated", 1, b""):
            while screen.count(awaited) < times:
                assert select.select([terminal], [], [], 30)[0], screen
                screen += os.read(terminal, 4096)
            if reply:
                os.write(terminal, reply)
    finally:
        status = os.waitpid(pid, 0)[1]
        os.close(terminal)
    assert os.waitstatus_to_exitcode(status) == -signal.SIGINT
    assert b" \x1b8smolder: wrote smolder.pb.gz" in screen
    assert Stacks().through("main", "burn") > 0.9


def test_a_full_disk_is_our_failure_and_not_the_commands():
    done = smolder("record", "-o", "/dev/full", "--", "echo", "ran", status=125)
    assert done.stdout == "ran\n"
    assert "cannot write /dev/full: No space left" in done.stderr
