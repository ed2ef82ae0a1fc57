"""`top -p`: its reports, and its screen as tmux shows it."""

import json
import os
import re
import select
import shlex
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import SMOLDER, need_program, smolder
from recording import build, release, started, waiting

HOSTILE = "\033]2;owned\007\033[2J漢字" + "wide界" * 30


def eventually(probe, explain=lambda: ""):
    deadline = time.monotonic() + 30
    while not (found := probe()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.03)
    return found


def live(*arguments):
    return started(SMOLDER, "top", "-i", "100ms", *arguments, stdout=subprocess.PIPE,
                   stderr=subprocess.PIPE, text=True)


def reports(command, *flags):
    """Every JSON report of the whole life of a `shapes` command."""
    with waiting(build("shapes.c"), *command) as target, \
            live("-p", target.pid, "--json", *flags) as top:
        first = top.stdout.readline()
        release(target)
        lines = [first, *top.stdout]
        assert (top.wait(), top.stderr.read()) == (0, "smolder: the process has ended\n")
    return [json.loads(line) for line in lines]


def rows(report):
    return {row["name"]: row for row in report["functions"]}


def test_the_intervals_add_up_to_the_whole_and_it_ends_with_the_target():
    every = reports(["burn", 0.6], "--limit=0")
    last = every[-1]
    assert last["total"] == pytest.approx(0.6e9, rel=0.2)
    assert last["total"] == sum(report["current"]["total"] for report in every)
    assert rows(last)["leaf"]["self"] == sum(
        rows(report["current"]).get("leaf", {"self": 0})["self"] for report in every)
    assert rows(last)["leaf"]["self_share"] > 0.9 and rows(last)["main"]["total_share"] > 0.95
    assert last["samples"] == pytest.approx(last["total"] / 1e6, rel=0.01)
    assert (last["lost"], last["forgotten"]) == (0, 0)
    assert every[0]["current"]["cpus"] < 0.1
    for report in every:
        current = report["current"]
        assert current["cpus"] == pytest.approx(current["total"] / current["duration"], rel=1e-4)


def test_descendants_are_covered_unless_refused():
    assert rows(reports(["forked", 0.3])[-1])["in_child"]["total_share"] > 0.9
    assert "in_child" not in rows(reports(["forked", 0.3], "--no-children")[-1])


def test_the_flags_of_the_analysis_apply():
    last = reports(["burn", 0.3], "--by=line", "--limit=1", "--hide=leaf", "--focus=burn",
                   "--type=samples", "-F499", '--where={process="shapes"}')[-1]
    [row] = last["functions"]
    assert (last["type"], last["by"], row["function"]) == ("samples", "line", "burn")
    assert row["name"].endswith(f"shapes.c:{row['line']}") and last["omitted"] > 0
    assert last["total"] == pytest.approx(150, rel=0.25)
    assert reports(["burn", 0.2], "--ignore=main")[-1]["total"] < 0.02e9


@contextmanager
def busy(*command):
    with waiting(build("shapes.c"), *(command or ["burn", 600])) as target:
        release(target)
        yield target


@pytest.mark.parametrize("flags", [[], ["--interpreter-frames"]])
def test_an_interpreter_shows_its_own_functions(flags):
    code = "def count():\n    print(flush=True)\n    while True: pass\ncount()"
    with started("/usr/bin/python3", "-c", code, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        shown = smolder("top", "-p", target.pid, "-d", 0.5, "--json", "--limit=0", *flags).stdout
    found = rows(json.loads(shown))
    assert found["count"]["kind"] == "python" and found["count"]["total_share"] > 0.9
    assert ("_PyEval_EvalFrameDefault" in found) == bool(flags)


def test_plain_reports_have_no_escapes_and_the_duration_leaves_the_target_running():
    with busy() as target:
        text = smolder("top", "-p", target.pid, "-d", "0.5s", "-i", "0.1s", "--limit=2").stdout
        assert target.poll() is None
    *_, last = text.split("\n\n")
    assert "\033" not in text
    assert re.match(rf"process {target.pid}: .*shapes burn 600\nCPU \d+% now; cpu: .* over .*\n"
                    r"[\d,]+ samples: 0 lost, .*\n +current +cumulative\n.* function\n.* leaf\n",
                    last)


def test_an_output_file_gets_the_last_report_alone():
    with busy() as target:
        done = smolder("top", "-p", target.pid, "-d", "0.4s", "-i", "0.1s", "--json", "-o", "out")
    assert done.stdout == ""
    assert json.loads(Path("out").read_text())["functions"][0]["name"] == "leaf"


def test_a_reader_that_leaves_ends_it_quietly():
    with busy() as target, live("-p", target.pid) as top:
        top.stdout.readline()
        top.stdout.close()
        assert (top.wait(30), top.stderr.read()) == (0, "")


def test_a_signal_brings_a_last_report():
    with busy() as target, live("-p", target.pid, "--json") as top:
        first = json.loads(top.stdout.readline())
        top.terminate()
        assert json.loads(top.stdout.readlines()[-1])["duration"] > first["duration"]
        assert top.wait() == 0


@pytest.mark.parametrize("arguments, status, message", [
    (["-p", "4194303"], 1, "there is no process 4194303"),
    (["-p", "abc"], 2, '--pid: "abc"'),
    (["-p", "4194303", "a.pb.gz"], 2, "not both"),
    (["-p", "4194303", "--from=now-1h"], 2, "-p shows the present"),
    (["-p", "4194303", "-i", "1ms"], 2, "from 100ms to 10m"),
    (["-p", "4194303", "-F", "0"], 2, "--frequency must be"),
    (["-p", "4194303", "--by=colour"], 2, "is not function, file, line or module"),
    (["-p", "4194303", "--focus=("], 2, "focus"),
    (["-p", "4194303", "--type=gpu"], 2, 'cannot record "gpu"'),
    (["-d", "1s"], 2, "give -p PID"),
])
def test_wrong_calls(arguments, status, message):
    assert message in smolder("top", *arguments, status=status).stderr


class Terminal:
    """dash in a tmux of our own. Unlike bash, it does not mend a terminal that a job has left."""

    def __init__(self):
        self.command = [need_program("tmux"), "-u", "-f", "/dev/null", "-S", "socket"]
        self.tmux("new-session", "-d", "-x", 100, "-y", 20, "env PS1='$ ' dash -i")
        self.wait_for(r"\$")
        self.modes = self.read_modes()

    def tmux(self, *arguments):
        return subprocess.run([*self.command, *map(str, arguments)], capture_output=True,
                              check=True, text=True).stdout

    def ask(self, question):
        return self.tmux("display-message", "-p", question).strip()

    def read_modes(self):
        return subprocess.run(["stty", "-g", "-F", self.ask("#{pane_tty}")], capture_output=True,
                              check=True).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait_for(self, pattern):
        return eventually(lambda: re.search(pattern, self.screen(), re.MULTILINE), self.screen)

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def top(self, target, flags="-i 100ms"):
        """Starts `top -p`, and returns its process id."""
        self.keys(f"{shlex.quote(str(SMOLDER))} top -p {target.pid} {flags}", "Enter")
        self.wait_for("^q quit")
        shell = self.ask("#{pane_pid}")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def is_restored(self):
        return (self.ask("#{alternate_on} #{cursor_flag} #{wrap_flag}") == "0 1 1"
                and self.read_modes() == self.modes)

    def status(self):
        self.keys("echo status=$?.", "Enter")
        return int(self.wait_for(r"status=(\d+)\.")[1])


@pytest.fixture
def terminal():
    opened = Terminal()
    yield opened
    subprocess.run([*opened.command, "kill-server"], capture_output=True)


def samples_shown(terminal):
    return int(terminal.wait_for(r"^([\d,]+) samples?:")[1].replace(",", ""))


def test_the_keys(terminal):
    with busy() as target:
        terminal.top(target)
        terminal.wait_for(r"▾self% +total% +self +total +function\n +\S+% +\S+% .* leaf$")
        assert not terminal.is_restored()
        terminal.keys("s")
        terminal.wait_for("▾total%")
        terminal.keys("4")
        terminal.wait_for("▾total +function")
        terminal.keys("3g")
        terminal.wait_for(r"▾self +total +line\n.*shapes.c:\d+  leaf$")
        terminal.keys("g")
        terminal.wait_for(r"file\n.*shapes.c$")
        terminal.keys("g")
        terminal.wait_for(r"module\n.*shapes$")

        terminal.keys("Space")
        terminal.wait_for("^frozen")
        frozen = terminal.screen()
        terminal.keys("Home", "F2", "F3")  # their sequences hold 1, Q and R
        time.sleep(0.4)
        assert terminal.screen() == frozen and samples_shown(terminal) > 0
        terminal.keys("r")
        terminal.wait_for("^0 samples(.*\n){3}waiting for samples")
        terminal.keys("Space")
        terminal.wait_for(r"module\n.*shapes$")

        terminal.keys("q")
        eventually(terminal.is_restored)
        terminal.wait_for(r" ms +\S*\n(.*\n)*\$$")
        assert terminal.status() == 0


def test_it_fits_the_window_and_follows_it(terminal):
    with busy() as target:
        terminal.top(target)
        terminal.wait_for(" leaf$")
        terminal.keys("Space")  # so that only the resize can redraw it
        for columns, lines in [(40, 9), (3, 2), (120, 40)]:
            terminal.tmux("resize-window", "-x", columns, "-y", lines)
            if columns > 3:
                terminal.wait_for(rf"\Aprocess(.*\n){{{lines - 1}}}q quit.*\n\Z")
                assert ("cumulative" in terminal.screen()) == (columns > 40)
                assert re.search(" leaf$", terminal.screen(), re.MULTILINE)


@pytest.mark.parametrize("way, status", [
    ("C-c", 0), (signal.SIGTERM, 0), (signal.SIGUSR1, 138), (signal.SIGABRT, 134), ("end", 0)])
def test_every_way_out_restores_the_terminal(terminal, way, status):
    with busy() as target:
        terminal.keys("ulimit -c 0", "Enter")
        pid = terminal.top(target)
        if way == "end":
            target.kill()
            terminal.wait_for("the process has ended\nprocess")
        elif way == "C-c":
            terminal.keys(way)
        else:
            os.kill(pid, way)
        eventually(lambda: not Path(f"/proc/{pid}").exists())
        eventually(terminal.is_restored)
        assert terminal.status() == status


def test_ctrl_z_gives_the_terminal_back_until_it_is_in_the_foreground_again(terminal):
    with busy() as target:
        terminal.top(target)
        terminal.keys("C-z")
        terminal.wait_for("Stopped")
        assert terminal.is_restored()
        terminal.keys("bg; sleep 0.4; jobs", "Enter")
        terminal.wait_for("Running")
        assert terminal.is_restored()
        terminal.keys("fg", "Enter")
        terminal.wait_for("samples: 0 lost(.*\n)*q quit")
        terminal.keys("q")
        eventually(terminal.is_restored)


def test_after_a_stop_without_warning_it_sets_the_terminal_again(terminal):
    with busy() as target:
        os.kill(terminal.top(target), signal.SIGSTOP)
        terminal.wait_for("Stopped")
        terminal.keys("stty sane; clear; echo back; fg", "Enter")
        terminal.wait_for(r"\Aprocess(.*\n)*q quit.*\n\Z")
        terminal.keys("g")
        terminal.wait_for("total +line$")
        terminal.keys("q")
        eventually(terminal.is_restored)


def test_it_ends_when_the_terminal_goes(terminal):
    with busy() as target:
        terminal.keys("trap '' HUP", "Enter")
        pid = terminal.top(target)
        ended = os.pidfd_open(pid)
        terminal.tmux("kill-server")
        assert select.select([ended], [], [], 30)[0]
        os.close(ended)


def test_names_cannot_steer_the_terminal(terminal):
    program = Path("\033[31m")
    subprocess.run([need_program("objcopy"), "--strip-debug", f"--redefine-sym=leaf={HOSTILE}",
                    build("shapes.c"), program], check=True)
    with started(program.resolve(), "burn", 600, "\033]2;owned\007") as target:
        terminal.top(target)
        line = terminal.wait_for(r"^.*\\x1b\]2;owned\\x07\\x1b\[2J漢字wide界.*…$")[0]
        assert len(line) + sum(letter in "漢字界" for letter in line) in (99, 100)
        assert "owned" not in terminal.ask("#{pane_title}")
        terminal.keys("ggg")
        terminal.wait_for(r"module\n.*/\\x1b\[31m$")
