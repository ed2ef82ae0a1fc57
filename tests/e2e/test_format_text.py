"""Text as people have it reads like a clean file, in every format that is made of lines."""

import gzip
import struct
from pathlib import Path

import pytest

from harness import ROOT, smolder
from reading import messages, stacks, written

FIXTURES = ROOT / "tests" / "fixtures"
FOLDED = "folded/spaces-and-fractions.folded"
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "cr-crlf": lambda text: text.replace("\n", "\r\r\n").encode(),
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-le-unmarked": lambda text: text.encode("utf-16-le"),
    "utf-16-be-unmarked": lambda text: text.encode("utf-16-be"),
    "utf-16-gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "comments": lambda text: f"\n# run 2\n\n{text}\n# end\n".encode(),
    "trailing-blanks": lambda text: text.replace("\n", " \t\n").encode(),
    "no-last-newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("name", [FOLDED, "perf-script/call-graphs.txt",
                                  "callgrind/shared-callee.out"])
def test_the_way_of_saving_and_the_name_do_not_matter(name, way):
    Path("saved.pb.gz").write_bytes(SAVED_AS[way]((FIXTURES / name).read_text("utf-8")))
    assert stacks("saved.pb.gz") == stacks(FIXTURES / name)


def test_spaces_and_fractions():
    assert stacks(FIXTURES / FOLDED) == {
        "main;draw row;café": 2.5, "main;draw row": 3, "main;read_[k]": 1200}


def test_leaves_may_be_objective_c_selectors():
    assert stacks(written("main;draw: 5\nmain;go:to: 3\n")) == {"main;draw:": 5, "main;go:to:": 3}


def test_counts_beyond_the_range_of_fractions():
    assert stacks(written("a 1e13\nb 1.75\n")) == {"a": 1e13, "b": 2}
    assert stacks(written("a 0.0000004\n" * 10)) == {"a": 0.000004}
    assert "counts as 0: 1" in messages("a 0.0000001\nb 1\n")
    assert "63 bits" in messages("a 9e18\nb 9e18\n")


def test_joined_files_may_each_have_a_mark():
    assert stacks(written("\ufeffa;b 1\n\ufeffa;b 2\n")) == {"a;b": 3}


def test_bytes_that_are_not_utf8_are_kept():
    smolder("export", written(b"main;caf\xe9 2\n"), "-o", "out.pb.gz")
    assert b"caf\xe9" in gzip.decompress(Path("out.pb.gz").read_bytes())
    assert stacks("input") == {"main;caf\ufffd": 2}


def test_a_count_cut_in_mid_character_is_skipped():
    assert "line 2" in messages("a;b 1\na;c 25".encode("utf-16")[:-1])


def test_a_folded_stack_100000_deep():
    stack = ";".join(["f"] * 100_000)
    assert stacks(written(f"{stack} 1\n")) == {stack: 1}


def test_differential_folded_stacks_are_named():
    assert "line 1: it has two counts a line" in messages("main 1 2\nmain;a 3 0\n", status=1)
    assert "differential" in messages("main;step 1 2\nmain;step 2 5\n")
    assert messages("main;step 1 2\nmain;wait 5\n") == ""


@pytest.mark.parametrize("content, message", [
    (b"\xef\xbb\xbf\r\n \n", "it is empty"),
    ("a;b 1\n".encode("utf-32"), "UTF-32"),
    ("name: shop\nport: 80\nhost: here\n", "not a profile"),
    (b"\x7f\0\0\1name 12\n", "not a profile"),
    ("\n     libc`read+0x15\n     shop`main+0x2\n                3\n", "DTrace's output"),
    ("goroutine profile: total 4\n4 @ 0x10 0x20\n", "pprof's legacy text"),
    ("heap profile: 1: 8 [1: 8] @ heap/1048576\n1: 8 [1: 8] @ 0x10\n", "pprof's legacy text"),
    (struct.pack("<5Q", 0, 3, 0, 10000, 0) + b"\nmap 0\n", "gperftools"),
    ("a;b 1\n" * 200 + "prose\n" * 201, "line 201: it starts like the format folded, but 201 of"),
    ("a 1 1.0: cycles:\n" * 200 + "prose\n" * 201, "like the format perf-script, but 201 of"),
    ("events: Ir\nfn=a\n1 1\n" + "prose\n" * 4, "like the format callgrind, but 4 of"),
], ids=lambda value: repr(value[:24]))
def test_other_text_is_refused(content, message):
    assert message in messages(content, status=1)
