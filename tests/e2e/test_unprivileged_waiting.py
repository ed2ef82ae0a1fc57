"""What only the ptrace sampler has to get right about waits. test_waiting.py has the rest."""

import re

import pytest
from harness import need_program, smolder
from recording import build, record
from waited import Times

pytestmark = pytest.mark.usefixtures("unprivileged")


def record_wall(*command, flags=()):
    return smolder("record", "--type=wall", *flags, "--", *command)


@pytest.mark.parametrize("case", ["waits", "transfers", "signals"])
def test_system_calls_and_signals_come_to_no_harm(case):
    """The program checks each of its own results."""
    record(build("fragile.c"), case, 0.4, flags=["--type=wall", "-F", 4999])
    assert Times().total > 0


def test_idle_threads_are_read_once_and_keep_their_total():
    done = record_wall(build("waits.c"), "idle", 1, 1000, flags=["-F", 499])
    wall = Times("wall")
    assert wall.total == pytest.approx(float(done.stdout), rel=0.03)
    assert wall.under("sleep_once") > 0.95 * wall.total
    assert int(re.search(r"([\d,]+) samples", done.stderr)[1].replace(",", "")) < 5000


def test_an_interpreter_that_waits_at_once_has_its_frames_to_the_end():
    record_wall(need_program("/usr/bin/python3"), "-ISc",
                "import os, time, threading\n"
                "def doze(): time.sleep(60)\n"
                "threading.Thread(target=doze).start()\n"
                "time.sleep(0.5)\n"
                "os.execv('/bin/sleep', ['sleep', '0.2'])")
    before = Times("offcpu", "smolder.pb.gz", "--where", '{process=~"python.*"}')
    assert 0.4 < before.under("doze") == pytest.approx(before.under("<module>"), rel=0.3)
    assert Times("offcpu", "smolder.pb.gz", "--where", '{process="sleep"}').total > 0.15
