"""The ptrace sampler, as an ordinary user. tests/matrix runs all of each language's tests so."""

import ctypes
import os
import random
import re
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from dotnet_sdk import ENVIRONMENT, usual_sdk
from dumping import dump, find, has_run, names, stuck, switches
from harness import SMOLDER, need_program, skip_outside_ci, smolder, smolder_json, unshare
from php_cases import Php
from recording import (PROGRAMS, Stacks, build, new_folder, record, recorder, release, started,
                       waiting)
from serving import Server
from test_java import classes
from test_record_processes import wait_for_attach, wait_until

pytestmark = pytest.mark.usefixtures("unprivileged")
FAST = ["-F", "9999"]
# A command, what its functions' names are made of, and the callers of the three parts.
LANGUAGES = {
    "c": (lambda: [build("split.c"), 1, 40], "{}", ["compare", "work"]),
    "go": (lambda: [build("split.go", "-ldflags=-s -w"), 1, 40], "main.{}", ["threadMain"]),
    "python": (lambda: ["/usr/bin/python3", "-B", PROGRAMS / "python/cases.py", "split", 1], "{}",
               ["main", "split"]),
    "ruby": (lambda: [need_program("ruby"), PROGRAMS / "ruby/cases.rb", "split", 1], "Object#{}",
             ["main", "split"]),
    "php": (lambda: [*Php.from_config(need_program("php-config")).command(),
                     PROGRAMS / "php/cases.php", "split", 1], "{}", ["main", "split"]),
    "node": (lambda: [need_program("node"), PROGRAMS / "node/cases.js", "split", 1], "{}",
             ["main", "split"]),
    "java": (lambda: [need_program("java"), "-cp", classes(), "Cases", "split", 1], "Cases.{}",
             ["main", "splits", "split"]),
    "dotnet": (lambda: [usual_sdk().dotnet, usual_sdk().compile("cases"), "split", 1], "Cases.{}",
               ["Main", "Split"]),
}


def fragile(*arguments):
    return [build("fragile.c"), *arguments]


def status_of(pid, key):
    return [re.search(rf"^{key}:\s*(\S+)", path.read_text(), re.M)[1]
            for path in Path(f"/proc/{pid}/task").glob("*/status")]


def children_of(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def has_ended(pid):
    try:
        return set(status_of(pid, "State")) <= {"Z"}
    except OSError:
        return True


def timed(*command):
    return ["bash", "-c", 'TIMEFORMAT="%3U %3S"; { time "$@"; } 2>cpu.txt', "bash", *command]


def accounted():
    return sum(map(float, Path("cpu.txt").read_text().replace(",", ".").split()))


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_known_split_is_reported(language, monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    command, pattern, callers = LANGUAGES[language]
    said = smolder("record", "-F", 1999, "--", *command()).stderr
    assert said.count("sampling with ptrace, since BPF is not allowed\n") == 1
    parts = [pattern.format(part.title() if language == "dotnet" else part)
             for part in ("sixty", "thirty", "ten")]
    assert Stacks().share(lambda stack: "[truncated]" in stack) < 0.01
    stacks = Stacks("--focus", f"^({'|'.join(map(re.escape, parts))})$")
    assert [stacks.through(part) for part in parts] == pytest.approx([0.6, 0.3, 0.1], abs=0.06)
    assert stacks.through(*map(pattern.format, callers)) > 0.99, stacks


def test_no_call_fails_with_eintr():
    stacks = record(*fragile("waits", 1.5), flags=FAST)
    assert stacks.count(lambda stack: "[lost]" not in stack) > 3000, stacks
    assert {"sys_epoll_pwait2", "sys_rt_sigtimedwait", "sys_semtimedop"} <= stacks.names()


def test_no_transfer_is_cut_short_or_garbled():
    stacks = record(*fragile("transfers", 0.6), flags=FAST)
    calls = "write writev sendto sendmsg sendfile recvfrom recvmsg read readv getrandom"
    assert {f"sys_{call}" for call in calls.split()} <= stacks.names()


def test_a_transfer_that_is_short_by_nature_stays_so():
    assert {"sys_write", "sys_recvfrom"} <= record(*fragile("short_by_nature", 0.3),
                                                   flags=FAST).names()


def test_a_real_signal_still_interrupts_and_an_ignored_one_does_not():
    assert record(*fragile("interruptions", 0.2), flags=FAST).through("interruptions") > 0.3


def test_signals_keep_their_order_and_details_and_job_control_works():
    said = smolder("record", *FAST, "--", *fragile("signals", 0.5)).stdout
    assert min(map(int, re.findall(r"\d+", said))) > 20
    assert {"on_queued", "on_own"} <= Stacks().names()


def test_a_thread_execs_while_the_others_are_sampled():
    assert "spin_for_ever" in record(*fragile("execs", 0, 40), flags=FAST, status=42).names()


@pytest.mark.parametrize("case", ["transfers", "waits", "signals"])
def test_the_target_is_none_the_worse_when_smolder_is_killed(case):
    with started(*fragile(case, 0), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as target:
        for _ in range(6):
            with recorder(*FAST, "-p", target.pid) as recording:
                wait_for_attach(recording)
                [tracer] = children_of(recording.pid)
                time.sleep(random.uniform(0.01, 0.05))
                recording.kill()
            wait_until(lambda: has_ended(tracer))
            assert set(status_of(target.pid, "TracerPid")) == {"0"}
            assert not set(status_of(target.pid, "State")) & {"t", "T"}
        target.stdin.close()
        assert target.wait(60) == 0


def test_the_target_runs_on_when_the_tracer_is_killed():
    with started(build("shapes.c"), "burn", 600) as target:
        for _ in range(6):
            with recorder(*FAST, "-p", target.pid) as recording:
                wait_for_attach(recording)
                time.sleep(random.uniform(0.01, 0.03))
                os.kill(*children_of(recording.pid), signal.SIGKILL)
                assert recording.wait(60) == 0
                assert "the tracer process was killed" in recording.stderr.read()
            assert status_of(target.pid, "State") == ["R"]


def test_the_target_does_not_wait_for_a_stopped_smolder_and_its_time_is_kept():
    with waiting(build("shapes.c"), "deep", 0.4, "500x1000") as target:
        with recorder("-p", target.pid) as recording:
            wait_for_attach(recording)
            recording.send_signal(signal.SIGSTOP)
            release(target)
            assert target.wait(60) == 0
            recording.send_signal(signal.SIGCONT)
            assert recording.wait(60) == 0
    assert Stacks().counts["[lost]",] > 100
    assert smolder_json("top")["total"] == pytest.approx(0.4e9, rel=0.15)


def test_a_sleeping_thread_is_never_stopped():
    with stuck(build("stuck.c"), "many") as target:
        before = switches(target.pid)
        smolder("record", *FAST, "-d", "200ms", "-p", target.pid)
        threads = dump(target)[1:]
        assert switches(target.pid) == before
    assert len(threads) == 200
    for thread in threads:
        assert has_run(thread, "start_thread", *["nest"] * (int(thread["name"]) + 1), "rest")


def test_short_bursts_and_system_calls_get_their_share():
    said = smolder("record", "-F", 1999, "--", *fragile("bursts", 1.5)).stdout
    times = list(map(float, said.split()))
    stacks = Stacks("--focus", "_burst$|^in_kernel$")
    shares = [stacks.through(name) for name in ("short_burst", "long_burst", "in_kernel")]
    assert shares == pytest.approx([part / sum(times) for part in times], abs=0.06), stacks
    assert stacks.through("in_kernel", "read") + stacks.through("sys_read") > shares[2]


@pytest.mark.parametrize("frequency", [99, 999])
def test_the_time_of_what_ends_between_two_ticks_is_counted(frequency):
    record(*timed(*fragile("mayflies", 0.5)), flags=["-F", frequency])
    assert smolder_json("top")["total"] / 1e9 == pytest.approx(accounted(), rel=0.05, abs=0.05)


def test_a_thread_that_wakes_among_many_that_sleep_is_found():
    stacks = record(*timed(*fragile("pool", 1)), flags=["-F", 99])
    assert stacks.through("take_turns", "long_burst") > 0.75, stacks
    assert smolder_json("top")["total"] / 1e9 == pytest.approx(accounted(), abs=0.12)


def test_short_interpreters_have_their_frames_from_the_first_sample():
    script = "for i in $(seq 25); do /usr/bin/python3 -BS -c 'sum(range(1500000))'; done"
    said = smolder("record", "-F", 99, "sh", "-c", script).stderr
    unread = re.search(r"(\d+) without their interpreter's frames", said)
    assert Stacks().total > 25 and (not unread or int(unread[1]) < 12), said


def test_a_daemon_is_followed():
    script = '(setsid "$0" burn 0.3 &) | cat'
    assert record("sh", "-c", script, build("shapes.c")).through("main", "burn") > 0.85


def test_a_set_user_id_program_keeps_its_privileges():
    if os.geteuid() != 0:
        skip_outside_ci("making a set-user-id program needs root")
    program = Path(shutil.copy(build("fragile.c"), new_folder() / "privileged"))
    program.chmod(0o4755)
    done = smolder("record", *FAST, "--", *fragile("spawn_privileged", 0, program, 300))
    assert done.stderr.count("cannot sample privileged (process") == 1
    assert "it runs as another user; its CPU time counts as lost" in done.stderr


def test_python_is_dumped():
    with stuck("/usr/bin/python3", PROGRAMS / "python" / "stuck.py", "deadlock", busy=1) as target:
        threads = dump(target)
    assert len(threads) == 4 and not find(threads, "[truncated]")
    assert [names(thread, "python")[-1].endswith("transfer") for thread in threads] == [
        False, True, True, False]


def test_top_is_live():
    with started(build("shapes.c"), "burn", 600) as target:
        answer = smolder_json("top", "-p", target.pid, "-d", "400ms")
    assert answer["functions"][0]["name"] == "leaf"


def stored(query):
    with Server() as server:
        return server.api("top", query=query)


UP = ["up", "--listen=127.0.0.1:0", "--data=data", "--max-overhead=100%"]


def test_up_keeps_a_commands_profile_and_status():
    smolder(*UP, "--service=job", "--", "sh", "-c", '"$0" burn 0.5; exit 3', build("shapes.c"),
            status=3)
    top = stored('{service="job"}')
    assert top["functions"][0]["name"] == "leaf" and top["total"] == pytest.approx(0.5e9, rel=0.1)


def test_totals_stay_true_while_the_budget_slows_it():
    done = smolder(*UP, "--max-overhead=0.5%", "-F", 999, "--upload-interval=1s", "--service=job",
                   "--", build("shapes.c"), "burn", 6)
    with Server() as server:
        cpu, samples = (server.api("top", query='{service="job"}', type=name)["total"]
                        for name in ("cpu", "samples"))
    # It slows after four seconds: two are start-up, and one dear second is forgiven.
    assert cpu == pytest.approx(6e9, rel=0.05) and samples < 5400, done.stderr


def test_the_agent_sends_a_commands_profile():
    with Server() as server:
        smolder("agent", "--server", server.url, "--max-overhead=100%", "--", "/usr/bin/python3",
                "-B", PROGRAMS / "python/cases.py", "split", 0.5)
        assert server.api("top", query='{language="python"}')["functions"][0]["name"] == "spin"


def test_all_of_a_namespace_is_sampled_only_when_ptrace_is_asked_for():
    script = ('"$@" 2>refusal; "$@" --sampler=ptrace >listening & up=$!; '
              'until test -s listening; do sleep 0.02; done; "$0" burn 0.5; kill $up; wait $up')
    program = shutil.copy(SMOLDER, new_folder())  # where the namespace's root can reach it
    with started(*unshare("--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", script,
                          build("shapes.c"), program, *UP)) as namespace:
        assert namespace.wait(60) == 0
    assert "or --sampler ptrace for all of this user's processes" in Path("refusal").read_text()
    assert stored('{service="shapes"}')["total"] == pytest.approx(0.5e9, rel=0.1)


def test_a_refused_attach_gives_the_command_that_would_work():
    words = [str(word) for word in fragile("secretive", 0, "it's", "", "a b", "\033[2J", "$(x)")]
    with started(*words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        said = smolder("record", "-p", target.pid, status=1).stderr
    assert f"cannot attach to process {target.pid}: it is not dumpable" in said
    assert "\033" not in said
    advice = said.split("sudo smolder record -- ")[1]
    assert subprocess.check_output(["bash", "-c", f"printf '%s\\0' {advice}"],
                                   text=True).split("\0")[:-1] == words


def test_a_command_that_turns_secretive_is_said_and_counted():
    done = smolder("record", "--", *fragile("secretive", 0.3))
    assert done.stderr.count("it is not dumpable") == 1
    assert Stacks().counts["[lost]",] == pytest.approx(300, abs=30)


def test_a_process_that_is_being_debugged_is_refused_but_can_be_dumped():
    with stuck(build("stuck.c"), "polling") as target:
        assert ctypes.CDLL(None).ptrace(0x4206, target.pid, None, None) == 0  # PTRACE_SEIZE
        said = smolder("record", "-p", target.pid, status=1).stderr
        assert has_run(dump(target)[0], "polling", "epoll_wait")
    assert re.search(rf"already being traced, by \S+ \(process {os.getpid()}\)", said)
    assert f"smolder record -- {build('stuck.c')} polling" in said


@pytest.mark.parametrize("action, message", [("refuse", "a seccomp filter forbids ptrace"),
                                             ("kill", "a seccomp filter kills")])
def test_a_seccomp_filter_is_named(action, message, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # the search for leaks uses ptrace too
    with started(*fragile("confined", 0, action, SMOLDER, "record", "true"), text=True,
                 stderr=subprocess.PIPE) as process:
        assert message in process.stderr.read() and process.wait() == 125


def under_yama(scope, *arguments):
    """Only the setting is made up, so this shows what we do about it and not what Yama does."""
    if os.geteuid() != 0:
        skip_outside_ci("covering /proc/sys needs root")
    folder = "/proc/sys/kernel"
    script = (f"mount -t tmpfs none {folder}; mkdir {folder}/yama; "
              f"echo {scope} >{folder}/yama/ptrace_scope; exec setpriv --inh-caps=-all "
              f"--bounding-set=-all,+dac_override {shlex.join(map(str, [SMOLDER, *arguments]))}")
    return subprocess.run([need_program("unshare"), "--mount", "sh", "-ec", script], text=True,
                          capture_output=True, timeout=120)


@pytest.mark.parametrize("scope", [2, 3])
def test_a_yama_scope_that_forbids_ptrace_is_named(scope):
    done = under_yama(scope, "record", "true")
    assert done.returncode == 125 and f"kernel.yama.ptrace_scope is {scope}," in done.stderr


@pytest.mark.parametrize("flags", [[], ["-d", "200ms"]])
def test_where_only_ancestors_may_trace_the_tracer_is_the_commands_parent(flags):
    script = '"$0" burn 0.3; cat /proc/$PPID/comm; exit 7'
    done = under_yama(1, "record", *flags, "sh", "-c", script, build("shapes.c"))
    assert (done.returncode, done.stdout) == (7, "tracer\n"), done.stderr
    assert "killed" not in done.stderr and "leaf" in Stacks().names()
    assert under_yama(1, "record", "no-such-program").returncode == 127
