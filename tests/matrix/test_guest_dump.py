"""`dump` on Debian's own kernels. cases.sh has the commands."""

import json

from dumping import find, has_run, names, threads_of


def dumped(guest, case):
    guest.output(case)
    return threads_of(json.loads(guest.path(case, "dump.json").read_text()))


def test_blocked_and_running_threads(guest):
    threads = dumped(guest, "dump")
    assert len(threads) == 8 and not find(threads, "[truncated]")
    assert [thread["state"] for thread in find(threads, "cross")] == ["sleeping"] * 2
    assert all("do_futex" in names(thread, "kernel") for thread in find(threads, "cross"))
    assert len(find(threads, "spin")) == 2
    assert has_run(*find(threads, "on_signal"), "be_signalled", "raise")
    assert [thread["state"] for thread in find(threads, "lend_memory")] == ["uninterruptible",
                                                                            "sleeping"]


def test_two_hundred_threads(guest):
    threads = dumped(guest, "dump-many")
    assert sorted(names(thread).count("nest") for thread in threads) == list(range(201))


def test_go(guest):
    threads = dumped(guest, "dump-go")
    assert has_run(*find(threads, "main.readForever"), "main.readForever", "syscall.Read")
    assert find(threads, "main.spin")


def test_a_target_in_a_nested_pid_namespace(guest):
    assert has_run(dumped(guest, "dump-nested")[-1], "nest", "rest")


def test_inside_a_pid_namespace(guest):
    main, deep = dumped(guest, "dump-inside-namespace")
    assert main["tid"] < 10 and has_run(main, "main", "rest") and "nest" in names(deep)
