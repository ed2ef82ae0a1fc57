"""`dump -p`, on native programs and Debian's interpreters. tests/matrix has other releases."""

import ctypes
import errno
import json
import os
import re
import shutil
import signal
import subprocess

import pytest
from dumping import dump, find, has_run, names, settle, source_at, stuck, switches, threads_of
from harness import SMOLDER, need_program, need_root, smolder, smolder_json
from php_cases import Php
from recording import BUILT, PROGRAMS, build, release, started, waiting
from test_python_applications import gunicorn


def stuck_c(shape, **options):
    return stuck(build("stuck.c"), shape, **options)


def test_every_thread_is_shown_with_its_state_and_its_whole_stack():
    with stuck_c("mixed", busy=2) as target:
        answer = smolder_json("dump", "-p", target.pid)
        tids = set(map(int, os.listdir(f"/proc/{target.pid}/task")))
    parent, child = answer["processes"]
    assert (parent["pid"], parent["parent"], child["parent"]) == (target.pid, os.getpid(),
                                                                  target.pid)
    assert parent["command"] == f"{build('stuck.c')} mixed"
    assert {thread["tid"] for thread in parent["threads"]} == tids
    threads = {thread["name"]: thread for thread in parent["threads"]}
    assert parent["threads"][0]["tid"] == target.pid and has_run(threads["stuck"], "main", "rest")
    for name in ("left", "right"):
        assert threads[name]["state"] == "sleeping"
        assert "the deadlock" in source_at(threads[name], "cross")
        assert any("futex" in name for name in names(threads[name], "kernel"))
        assert has_run(threads[name], "start_thread", "cross")
    for name in ("spinner", "\033[2J\n\""):
        assert threads[name]["state"] in ("running", "runnable")
        assert has_run(threads[name], "start_thread", "spin")
    assert has_run(threads["signalled"], "on_signal", "rest")
    assert has_run(threads["signalled"], "be_signalled", "raise")
    assert threads["lender"]["state"] == "uninterruptible"
    assert has_run(threads["lender"], "start_thread", "lend_memory")
    assert has_run(child["threads"][0], "lend_memory", "rest")


def test_the_text_has_the_innermost_frame_first_and_no_escapes():
    with stuck_c("mixed", busy=2) as target:
        text = smolder("dump", "-p", target.pid, "--no-children").stdout
        hidden = smolder("dump", "-p", target.pid, "--hide-kernel", "--hide=^rest$").stdout
    assert re.match(rf'Process {target.pid}: \S+ mixed\n\nThread {target.pid} "stuck" '
                    r"\(sleeping\)\n(    \w+ +\[kernel\]\n)+    pause .*\n"
                    r"    rest +\S+/stuck.c:\d+\n    main ", text)
    assert r'"\x1b[2J\x0a""' in text and "\033" not in text
    assert (text.count("Process "), hidden.count("Process ")) == (1, 2)
    assert "[kernel]" not in hidden and re.search(r"    pause .*\n    main ", hidden)


def test_a_thread_that_stays_on_its_cpu_is_found_by_the_tick():
    with waiting(build("shapes.c"), "burn", 600) as target:
        release(target)
        for _ in range(3):
            [thread] = dump(target)
            assert thread["state"] in ("running", "runnable") and has_run(thread, "main", "burn")


def test_a_stopped_process_is_read_and_stays_stopped():
    with stuck_c("mixed", busy=2) as target:
        spinner = next(thread["tid"] for thread in dump(target) if thread["name"] == "spinner")
        target.send_signal(signal.SIGSTOP)
        settle(target.pid)
        before = switches(target.pid)
        threads = {thread["tid"]: thread for thread in dump(target)}
        assert switches(target.pid) == before
    assert threads[spinner]["state"] == "stopped"
    assert has_run(threads[spinner], "start_thread", "spin")


def test_a_process_that_a_debugger_holds():
    seize, interrupt = 0x4206, 0x4207
    with stuck_c("zombie") as target:
        for request in (seize, interrupt):
            assert ctypes.CDLL(None).ptrace(request, target.pid, None, None) == 0
        os.waitpid(target.pid, 0)
        [thread] = dump(target, "--no-children")
    assert thread["state"] == "traced" and has_run(thread, "main", "rest")


def test_two_hundred_threads_each_get_their_own_stack_and_none_is_woken():
    with stuck_c("many") as target:
        before = switches(target.pid)
        threads = dump(target)[1:]
        assert switches(target.pid) == before
    assert sorted(int(thread["name"]) for thread in threads) == list(range(200))
    for thread in threads:
        assert has_run(thread, "start_thread", *["nest"] * (int(thread["name"]) + 1), "rest")


def test_epoll_wait_never_fails_though_a_mere_stop_would_make_it():
    with stuck_c("polling") as target:
        for _ in range(3):
            assert has_run(dump(target)[0], "polling", "epoll_wait")
        target.stdin.close()
        assert target.wait() == 0
    with stuck_c("polling") as target:
        target.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, target.pid, os.WSTOPPED)
        target.send_signal(signal.SIGCONT)
        assert target.wait(30) == errno.EINTR


def test_threads_that_never_keep_still_get_no_mixture_of_two_stacks():
    paths = [("tick", "far_below", "tick_inner"), ("tock", "far_below", "tock_inner")]
    allowed = {path[:length] for path in paths for length in range(4)}
    own = {name for path in paths for name in path}
    with stuck_c("restless", busy=None) as target:
        for _ in range(5):
            threads = dump(target)[1:]
            assert len(threads) == 8
            for thread in threads:
                assert has_run(thread, "start_thread", "fidget"), thread
                assert tuple(name for name in names(thread) if name in own) in allowed


def test_a_stack_beyond_the_limit_is_marked_and_counted():
    with stuck_c("too-deep") as target:
        done = smolder("dump", "-p", target.pid, "--json")
    deep = names(threads_of(json.loads(done.stdout))[1])
    assert deep[:2] == ["[truncated]", "nest"] and deep.count("nest") > 2000 and "rest" in deep
    assert "of 2 threads: 0 not read, 1 truncated" in done.stderr


def test_a_process_whose_main_thread_has_ended():
    with stuck_c("orphan") as target:
        main, survivor = dump(target)
    assert (main["state"], main["frames"]) == ("exited", [])
    assert has_run(survivor, "start_thread", "nest", "rest")


def test_a_child_that_nobody_has_waited_for_is_listed():
    with stuck_c("zombie") as target:
        assert [thread["state"] for thread in dump(target)] == ["sleeping", "exited"]


def test_threads_that_end_meanwhile_are_listed_and_marked():
    with stuck_c("churn", busy=None) as target:
        for _ in range(20):
            done = smolder("dump", "-p", target.pid, "--json")
            threads = threads_of(json.loads(done.stdout))
            if gone := [thread for thread in threads if "error" in thread]:
                break
    assert has_run(threads[0], "main", "churn")
    assert f"{len(gone)} not read" in done.stderr
    assert {(thread["state"], thread["error"], len(thread["frames"])) for thread in gone} == {
        ("exited", "it ended before it could be read", 0)}


def test_go():
    with stuck(build("stuck.go"), busy=1) as target:
        threads = dump(target)
    [reader] = find(threads, "main.readForever")
    assert reader["state"] == "sleeping" and has_run(reader, "main.readForever", "syscall.Read")
    assert any("read" in name for name in names(reader, "kernel"))
    assert len(find(threads, "main.spin")) == 1 and find(threads, "runtime.sysmon")
    assert not find(threads, "[truncated]")


def test_several_processes_are_each_shown_once():
    with stuck_c("polling") as one, stuck_c("polling") as other:
        answer = smolder_json("dump", "-p", f"{other.pid},{one.pid}", "-p", other.pid)
    assert [process["pid"] for process in answer["processes"]] == [other.pid, one.pid]


class PythonDumps:
    source = PROGRAMS / "python" / "stuck.py"

    def test_a_deadlock_and_a_thread_that_released_the_gil(self, python):
        with stuck(python, self.source, "deadlock", busy=1) as target:
            # The busy one may not have got as far as zlib.
            for _ in range(10):
                threads = dump(target)
                if any("deflate" in name for thread in threads for name in names(thread)):
                    break
            machinery = dump(target, "--interpreter-frames")
        assert len(threads) == 4 and not find(threads, "[truncated]")
        assert names(threads[0], "python") == ["<module>", "main"]
        assert "the main thread" in source_at(threads[0], "main")
        for thread in threads[1:3]:
            innermost = names(thread, "python")[-1]
            assert innermost.endswith("transfer") and "the deadlock" in source_at(thread, innermost)
            assert any("futex" in name for name in names(thread, "kernel"))
        assert "without the GIL" in source_at(threads[3], "compress")
        assert "deflate" in names(threads[3])[names(threads[3]).index("compress"):]
        assert len(machinery[1]["frames"]) > len(threads[1]["frames"])

    def test_one_thread_hangs_with_the_gil_and_another_waits_for_it(self, python):
        with stuck(python, self.source, "gil") as target:
            holder, waiter = dump(target)
        assert "with the GIL" in source_at(holder, "hold_the_gil")
        assert "pause" in names(holder)[names(holder).index("hold_the_gil"):]
        assert "waits for the GIL" in source_at(waiter, "want_the_gil")

    def test_two_hundred_threads(self, python):
        with stuck(python, self.source, "many") as target:
            threads = dump(target)
        assert sorted(names(thread).count("nest") for thread in threads) == list(range(201))
        assert not find(threads, "[truncated]")


@pytest.fixture
def python():
    return "/usr/bin/python3"


class TestPython(PythonDumps):
    pass


class RubyDumps:
    def test_a_deadlock_and_a_fiber(self, ruby):
        with stuck(*ruby, PROGRAMS / "ruby" / "stuck.rb") as target:
            threads = dump(target)
        assert not find(threads, "[truncated]")
        assert has_run(threads[0], "<main>", "Object#main", "Kernel#sleep")
        assert "the main thread" in source_at(threads[0], "Object#main")
        one, other = find(threads, "Account#transfer")
        for thread in (one, other):
            assert has_run(thread, "Account#transfer", "Thread::Mutex#synchronize",
                           "block in Account#transfer", "Thread::Mutex#lock")
            assert "the deadlock" in source_at(thread, "block in Account#transfer")
        assert "in the fiber" in source_at(*find(threads, "Object#in_fiber"), "Object#in_fiber")


@pytest.fixture
def ruby():
    return [need_program("ruby"), "--disable-gems"]


class TestRuby(RubyDumps):
    pass


class PhpDumps:
    @pytest.mark.parametrize("mode", ["plain", "function"])
    def test_a_read_that_never_returns(self, php, mode):
        with stuck(*php.command(mode), PROGRAMS / "php" / "stuck.php") as target:
            [thread] = dump(target)
        assert has_run(thread, "{main:stuck.php}", "array_map", "work", "Queue::take", "fgets")
        assert "the wait" in source_at(thread, "Queue::take")
        assert thread["state"] == "sleeping" and any(
            name.endswith("sys_read") for name in names(thread, "kernel"))


@pytest.fixture
def php():
    return Php.from_config(need_program("php-config"))


class TestPhp(PhpDumps):
    pass


def test_a_gunicorn_master_stands_for_its_workers():
    with gunicorn() as (master, _):
        settle(master.pid)
        first, *workers = dump(master)
    assert "Arbiter.sleep" in names(first) and len(workers) == 2
    assert all("Arbiter.spawn_worker" in names(worker) for worker in workers)
    assert not find([first, *workers], "[truncated]")


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "smolder dump -p PID"),
    (["4194303"], 2, "smolder dump -p PID"),
    (["-p", "0"], 2, "--pid"),
    (["-p", "4194303"], 1, "there is no process 4194303"),
    (["-p", "4194303", "--hide=("], 2, "hide"),
    (["-p", "4194303", "-o", "missing/out"], 1, "cannot write missing/out"),
])
def test_wrong_calls(arguments, status, message):
    assert message in smolder("dump", *arguments, status=status).stderr


def test_a_thread_is_not_a_process():
    with stuck_c("too-deep") as target:
        tid = dump(target)[1]["tid"]
        assert (f"{tid} is a thread of process {target.pid}"
                in smolder("dump", "-p", tid, status=1).stderr)


def test_a_target_that_ends_at_any_moment_gives_a_dump_or_says_so():
    outcomes = set()
    for life in (0, 0.02, 0.05, 0.1, 0.2, 30):
        with started("sleep", life) as target:
            done = subprocess.run([SMOLDER, "dump", "-p", str(target.pid)], capture_output=True,
                                  text=True, timeout=60)
        outcomes.add(done.returncode)
        assert "ended" in done.stderr if done.returncode else "Thread" in done.stdout
    assert outcomes == {0, 1}


def as_nobody(capabilities, *arguments):
    program = shutil.copy(SMOLDER, BUILT.name)
    return subprocess.run(
        [need_program("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups",
         f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}", program,
         *map(str, arguments)], cwd="/", capture_output=True, text=True)


def test_no_permission():
    need_root("changing user")
    with stuck_c("polling") as target:
        done = as_nobody("-all", "dump", "-p", target.pid)
        assert (done.returncode, done.stdout) == (1, "")
        assert f"attach to process {target.pid}: it runs as another user. Run as" in done.stderr
        # This allows sampling, but not reading the memory of another user's process.
        done = as_nobody("+sys_admin", "dump", "-p", target.pid)
        assert done.returncode == 1 and "no permission to read" in done.stderr


def test_a_child_that_may_not_be_read_is_listed_with_the_reason():
    need_root("changing user")
    with stuck_c("secretive", user=65534, group=65534, extra_groups=[]) as target:
        done = as_nobody("+sys_admin", "dump", "-p", target.pid)
    assert done.returncode == 0 and "of 2 threads: 1 not read" in done.stderr
    assert re.search(r'    main .*Process .*"stuck" \(\w+\)\n    \[not read: no permission to read '
                     r"its memory; .*CAP_SYS_PTRACE\]\n$", done.stdout, re.DOTALL)
