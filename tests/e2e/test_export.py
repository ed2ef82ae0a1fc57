"""`smolder export`, with Go's runtime and `go tool pprof` as the other side."""

import gzip
import re
import subprocess
from pathlib import Path

import pytest

from harness import need_program, smolder, smolder_json

GO_PROGRAM = """\
package main

import ("context"; "os"; "runtime/pprof"; "time")

var sink uint64

func mix(x uint64) uint64 { return (x*x + 7) % 1000003 }

func spin(context.Context) {
    for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
        for i := 0; i < 100000; i++ { sink = mix(sink) }
    }
}

func main() {
    pprof.StartCPUProfile(os.Stdout)
    pprof.Do(context.Background(), pprof.Labels("phase", "first"), spin)
    pprof.Do(context.Background(), pprof.Labels("phase", "second"), spin)
    pprof.StopCPUProfile()
}
"""


@pytest.fixture(scope="module")
def go_profile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    (folder / "spin.go").write_text(GO_PROGRAM)
    subprocess.run([need_program("go"), "build", "spin.go"], cwd=folder, check=True)
    with open(folder / "cpu.pprof", "wb") as output:
        subprocess.run([folder / "spin"], stdout=output, check=True)
    return folder / "cpu.pprof"


def pprof(*arguments):
    done = subprocess.run([need_program("go"), "tool", "pprof", *map(str, arguments)],
                          capture_output=True, text=True, check=True)
    assert not done.stderr
    return done.stdout


def pprof_top(*arguments):
    text = pprof("-top", "-sample_index=samples", "-nodefraction=0", *arguments)
    found = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.+)$", text, re.MULTILINE)
    assert found
    return {name: (int(flat), int(total)) for flat, total, name in found}


def our_top(*arguments):
    answer = smolder_json("top", "--type", "samples", "--limit", 0, *arguments)
    return {row["name"]: (row["self"], row["total"]) for row in answer["functions"]}


def without_inline_marks(rows):
    return {re.sub(r" \((partial-)?inline\)$", "", name): row for name, row in rows.items()}


@pytest.mark.parametrize("ours, theirs", [
    ([], []),
    (["--by", "file"], ["-files"]),
    (["--where", '{phase="first"}'], ["-tagfocus=phase=first"]),
    (["--focus", "main.mix"], ["-focus=main.mix"]),
    (["--hide", "main.mix"], ["-hide=main.mix"]),
])
def test_top_agrees_with_pprof(go_profile, ours, theirs):
    assert our_top(go_profile, *ours) == without_inline_marks(pprof_top(*theirs, go_profile))


def test_pprof_sees_the_same_in_our_copy(go_profile):
    smolder("export", go_profile, "-o", "copy.pb.gz")
    assert "main.mix (inline)" in pprof_top("copy.pb.gz")
    for flags in [], ["-lines"], ["-tagfocus=phase=second"]:
        assert pprof_top(*flags, "copy.pb.gz") == pprof_top(*flags, go_profile)
    heading = pprof("-top", "copy.pb.gz").splitlines()[:5]
    assert heading[0] == "File: spin"
    assert heading == pprof("-top", go_profile).splitlines()[:5]


def test_lines_and_modules(go_profile):
    hottest = smolder_json("top", go_profile, "--by", "line")["functions"][0]
    assert hottest["name"].endswith("spin.go:7")
    assert (hottest["function"], hottest["line"]) == ("main.mix", 7)
    module = smolder_json("top", go_profile, "--by", "module")["functions"][0]
    assert module["name"].endswith("/spin")


def test_folded_output_is_merged_sorted_and_of_one_type(go_profile):
    lines = smolder("export", go_profile, "--format", "folded", "--type", "samples").stdout
    stacks = [line.rpartition(" ")[0] for line in lines.splitlines()]
    assert stacks == sorted(set(stacks))
    assert "runtime.main;main.main;runtime/pprof.Do;main.spin;main.mix" in stacks
    Path("cpu.folded").write_text(lines)
    assert our_top("cpu.folded") == our_top(go_profile)
    message = smolder("export", go_profile, "cpu.folded", status=1).stderr
    assert "cpu.folded: cannot merge a profile of samples/count with one of" in message


def test_the_extension_picks_the_format_and_the_flag_overrides_it():
    Path("in").write_text("b 1\na 2\n")
    smolder("export", "in", "-o", "out.folded")
    smolder("export", "in", "-o", "out.json", "--format", "folded")
    assert Path("out.folded").read_text() == Path("out.json").read_text() == "a 2\nb 1\n"
    smolder("export", "in", "-o", "out.pprof")
    piped = smolder("export", "in", text=False).stdout
    assert piped == Path("out.pprof").read_bytes() and b"samples" in gzip.decompress(piped)
    for name in "new.json", "new.png":
        assert "give --format" in smolder("export", "in", "-o", name, status=2).stderr
    assert "choose one of" in smolder("export", "in", "--format", "png", status=2).stderr


def test_a_failure_leaves_the_output_as_it_was():
    Path("out.folded").write_text("kept 1\n")
    smolder("export", "out.folded", "--type", "cpu", "-o", "out.folded", status=1)
    assert Path("out.folded").read_text() == "kept 1\n"
