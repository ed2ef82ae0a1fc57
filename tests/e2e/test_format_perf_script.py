"""The perf-script reader, on small files of known content and on fresh output of perf."""

import re
import subprocess

import pytest

from harness import ROOT, need_program, skip_outside_ci, smolder, smolder_json
from reading import functions, messages, stacks, summed, written

FIXTURES = ROOT / "tests" / "fixtures" / "perf-script"
GRAPHS = FIXTURES / "call-graphs.txt"
EACH = "Cart::each<void (int)>(char (&) [3]) const"
STACKS = {
    "main;read;vfs_read;ext4_read": 1000,
    f"main;[libgone.so];{EACH};round": 200,
    "[unknown];JS:*render app.js:3:14": 30,
}


def test_call_graphs_keep_names_modules_kinds_and_lines():
    assert stacks(GRAPHS) == stacks(GRAPHS, "--type", "cycles:ppp") == STACKS
    assert stacks(GRAPHS, "--type", "samples") == dict.fromkeys(STACKS, 1)
    rows = {row["name"]: row for row in functions(GRAPHS)}
    assert rows["read"]["module"] == "/lib/libc.so.6"
    assert rows["round"]["module"] == rows[EACH]["module"] == "/opt/My Shop (x86)/libcart.so"
    assert rows["round"]["file"] == "my math.h"
    assert rows["JS:*render app.js:3:14"]["kind"] == "jit"
    assert stacks(GRAPHS, "--hide-kernel")["main;read"] == 1000


@pytest.mark.parametrize("selector", ['thread="pool [2] io: 7"', 'tid="71"', 'cpu="1"'])
def test_tasks_become_labels(selector):
    assert list(stacks(GRAPHS, "--where", selector).values()) == [200]


def test_losses_and_warnings_are_reported():
    said = messages(GRAPHS.read_text())
    assert "lost 12 events" in said and "line 17" in said


def test_tabs_may_have_become_spaces():
    assert stacks(written(GRAPHS.read_text().expandtabs())) == STACKS


def test_each_event_is_a_type():
    path = FIXTURES / "one-line-events.txt"
    assert stacks(path) == stacks(path, "--type", "cpu-clock:u") == {"copy": 1000, "add": 500}
    assert stacks(path, "--type", "sched:sched_switch") == {"__schedule": 1}
    assert stacks(path, "--type", "syscalls:sys_enter_read") == {"[no stack]": 1}


def test_arguments_and_stray_text_are_not_frames():
    text = ("dd 1 1.0: io:done: page ffff888000001000 in use (2)\n\n"
            "dd 1 1.1: io:done: 4010 copy+0x1 (/bin/dd)\n"
            "     dd 1 1.?\n")
    assert stacks(written(text)) == {"[no stack]": 1, "copy": 1}


def test_samples_need_no_header():
    assert stacks(FIXTURES / "no-header.txt") == {"main;price": 1, "main": 1}


def test_damage_never_joins_frames_that_were_apart():
    text = GRAPHS.read_text()
    assert "main;[unknown];vfs_read;ext4_read" in stacks(written(text.replace("2200", "22?0")))
    assert sorted(stacks(written(text.replace("10.250001:", "?"))).values()) == [30, 1000]


@pytest.mark.parametrize("depth, root", [(126, []), (127, ["[truncated]"]), (100_000, [])])
def test_deep_stacks(depth, root):
    text = "a 1 1.0: cycles:\n" + f"\t{1:16} f (/a)\n" * depth
    assert stacks(written(text)) == {";".join(root + ["f"] * depth): 1}


def test_what_holds_no_samples_says_why():
    assert "perf script -i" in messages(b"PERFILE2\x68\0\0\0", status=1)
    assert "without any sample" in messages("# ========\n# captured on: today\n", status=1)


def sample(*names):
    return "a 1 1.0: 5 cycles:u:\n" + "".join(f"\t{16:16} {name}+0x1 (/a)\n" for name in names)


def test_a_cut_at_any_byte_invents_no_stack_and_no_event():
    whole = sample("find", "run", "main") + "\n"
    allowed = {"[truncated]", "[truncated];find", "[truncated];run;find", "main;run;find"}
    for length in range(1, len(whole) - 2):
        done = smolder("export", written(whole + whole[:length]), "--format", "folded",
                       "--type", "samples")
        assert {line.rsplit(" ", 1)[0] for line in done.stdout.splitlines()} <= allowed, length
        assert "main;run;find 1\n" in done.stdout and "seems cut short at line" in done.stderr


def test_a_partial_frame_is_dropped_and_a_whole_one_counts():
    text = sample("find", "main")
    assert stacks(written(text[:-12])) == {"[truncated];find": 5}
    assert "seems cut short at line 3" in messages(text[:-12])
    for whole in text, text[:-1]:
        assert stacks(written(whole)) == {"main;find": 5} and messages(whole) == ""


def test_a_one_line_sample_cut_in_its_frame():
    line = f"       a 1 1.0: 5 cycles: {16:16} find+0x1 (/a)\n"
    assert stacks(written(line + line[:-12])) == {"find": 5, "[truncated]": 5}
    assert stacks(written(line + line[:-1])) == {"find": 10}


@pytest.mark.parametrize("header", ["dd 7 1.0: cycles:", "dd 7 cycles:"])
def test_frames_may_have_lost_their_indentation(header):
    text = f"{header}\nffffffff81000010 copy ([kernel.kallsyms])\n20 run (/a)\n30 main (/a)\n\n" * 2
    assert stacks(written(text)) == {"main;run;copy": 2} and messages(text) == ""
    assert stacks(written(text.replace("20 run", "2? run"))) == {"main;[unknown];copy": 2}


def test_padded_numbers_are_addresses_only_when_there_is_nothing_else():
    assert stacks(written(f"{401008:17}\n" * 2)) == {"0x401008": 2}
    assert "not a profile" in messages(f"apples\n{12:17}\n", status=1)


def perf(*arguments):
    command = [need_program("perf"), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("perf")
    program = folder / "my split [2] 7"
    subprocess.run([need_program("gcc"), "-O2", "-g", "-fno-omit-frame-pointer", "-o", program,
                    ROOT / "tests" / "programs" / "split.c"], check=True)
    for name, flags in {
        "flat": ["-e", "cpu-clock:u"],
        "graph": ["-e", "cpu-clock:u", "-g", "--sample-cpu"],
        "dwarf": ["-e", "cpu-clock:u", "--call-graph", "dwarf"],
        "events": ["-e", "cpu-clock:u,page-faults:u", "-g", "-d"],
    }.items():
        try:
            perf("record", "--no-buildid-cache", "-F", 299, *flags, "-o", folder / name, "--",
                 program, 0.15, 2)
        except subprocess.CalledProcessError as failure:
            skip_outside_ci(f"perf cannot record here: {failure.stderr}")
    return folder


def report(recording):
    """By event: its total period, and the samples of each function that has a name."""
    text = perf("report", "-i", recording, "--stdio", "--no-children", "--no-inline", "-g", "none",
                "-F", "sample,sym")
    events = {}
    for section in text.split("# Samples: ")[1:]:
        name, period = re.findall(r"of event '(.*)'\n# Event count \(approx.\): (\d+)", section)[0]
        rows = re.findall(r"^ +(\d+) +\[.\] (\S+)", section, re.MULTILINE)
        events[name] = int(period), [{"name": name, "self": int(count)} for count, name in rows]
    return events


@pytest.mark.parametrize("recording", ["flat", "graph"])
@pytest.mark.parametrize("flags", [
    "", "--header --ns --show-task-events --show-mmap-events --show-lost-events",
    "-F +pid,+misc", "-F +srcline", "-F ip,sym", "-F comm,ip,sym,dso", "-F period,ip,sym,symoff",
    "-F comm,pid,tid,period,event,ip,sym", "-F tid,time,ip,sym,dso", "-F event,ip,sym,srcline",
])
def test_fresh_output_agrees_with_perf_report(recordings, recording, flags):
    path = written(perf("script", "-i", recordings / recording, "--no-inline", *flags.split()))
    period, rows = report(recordings / recording)["cpu-clock:u"]
    ours = summed(functions(path, "--type", "samples"), "self")
    theirs = summed(rows, "self")
    assert sum(ours.values()) == sum(theirs.values()) > 10
    for name in "sixty", "thirty", "ten":
        assert ours.get(name) == theirs.get(name)
    if "-F" not in flags or "+" in flags or "period" in flags:
        assert smolder_json("top", path)["total"] == period
    if "-F" not in flags or "+" in flags or "comm,pid" in flags:
        assert stacks(path, "--where", 'thread="my split [2] 7"') == stacks(path)


def test_fresh_output_of_several_events(recordings):
    path = written(perf("script", "-i", recordings / "events"))
    periods = {event: period for event, (period, _) in report(recordings / "events").items()}
    assert len(periods) == 2
    assert {event: sum(stacks(path, "--type", event).values()) for event in periods} == periods


def test_fresh_output_has_inlined_frames_in_place(recordings):
    found = stacks(written(perf("script", "-i", recordings / "dwarf", "--inline")))
    heaviest = max(found, key=found.get)
    assert re.search(r";main;descend;descend;.*;compare;work;sixty;spin$", heaviest)
