"""`smolder top` and `smolder tree`, and the sources and filters that they share."""

import gzip
import os
import pty
import subprocess
from pathlib import Path

import pytest

from harness import SMOLDER, smolder, smolder_json
from serving import cpu_profile, pprof

STACKS = """\
main;serve;price;hash 60
main;serve;price 10
main;serve;walk;walk;walk 20
main;log 10
"""


@pytest.fixture(autouse=True)
def example(in_scratch_folder):
    Path("a.folded").write_text(STACKS)


def rows(*arguments):
    answer = smolder_json("top", *arguments)
    return [(row["name"], row["self"], row["total"]) for row in answer["functions"]]


def test_top_is_an_aligned_table_that_says_what_it_left_out():
    assert smolder("top", "a.folded", "--limit", 3).stdout == """\
samples: 100 in total
 self    self%  total   total%  if free  function
   60    60.0%     60    60.0%    2.50x  hash
   20    20.0%     20    20.0%    1.25x  walk
   10    10.0%     70    70.0%    3.33x  price
3 more, with a self of 10 together, are not shown
if free: the best gain for the whole without that total
"""


def test_tree_collapses_chains_and_puts_the_largest_first():
    assert smolder("tree", "a.folded", "--limit", 5).stdout == """\
samples: 100 in total
total   total%   self  function
  100   100.0%      0  all
  100   100.0%      0  └ main  (10 not shown)
   90    90.0%      0    └ serve
   70    70.0%     10      ├ price
   60    60.0%     60      │ └ hash
   20    20.0%     20      └ walk (recursive)
"""
    assert "walk > walk > walk" in smolder("tree", "a.folded", "--recursion", "keep").stdout


def test_top_has_shares_and_amdahls_bound():
    found = {row["name"]: (row["self_share"], row["total_share"], row["max_speedup"])
             for row in smolder_json("top", "a.folded")["functions"]}
    assert found["price"] == (0.1, 0.7, pytest.approx(1 / 0.3, rel=1e-5))
    assert found["main"] == (0, 1, None)
    text = smolder("top", "a.folded").stdout
    assert "100.0%        ∞  main" in text and "∞ if nothing is left" in text


def test_a_share_is_never_rounded_to_none_or_all():
    text = smolder("top", "-", input="big 99999\nsmall 1\n").stdout
    assert ">99.9%    >999x  big" in text and "<0.1%    1.00x  small" in text


def test_a_merge_sort_is_as_short_as_its_functions_are_few():
    stacks = "".join(f"main;{'sort;' * depth}merge 10\nmain;{'sort;' * depth}sort 1\n"
                     for depth in range(1, 21))
    assert smolder("tree", "-", input=stacks).stdout.splitlines()[3:] == [
        "  220   100.0%     20  └ main > sort (recursive)",
        "  200    90.9%    200    └ merge"]


def test_a_chain_sheds_specks_only_when_there_is_no_room_for_them():
    def lines(limit):
        shown = smolder("tree", "-", "--limit", limit, input="a;b;c;d 997\na;x 1\na;b 2\n").stdout
        return [line[23:] for line in shown.splitlines()[3:]]

    assert lines(2) == ["└ a > b > c > d  (3 not shown)"]
    assert lines(3) == ["└ a", "  ├ b > c > d  (2 not shown)", "  └ x"]
    assert lines(0) == ["└ a", "  ├ b", "  │ └ c > d", "  └ x"]


def test_a_path_may_begin_at_any_function_and_be_typed_in_part():
    Path("b.folded").write_text("main;log;price;round 5\n")
    answer = smolder_json("tree", "a.folded", "b.folded", "--path", "price")
    assert (answer["merged"], answer["value"], answer["self"]) == (True, 75, 10)
    assert [node["name"] for node in answer["nodes"]] == ["hash", "round"]
    assert smolder("tree", "a.folded", "--path", "SERV;pri").stdout.splitlines()[:3:2] == [
        "samples: 100 in total; from every call of serve",
        "   70    70.0%     10  serve > price"]
    spelled_out = smolder("tree", "a.folded", "--path", "serve;walk;walk").stdout
    assert "20  serve > walk (recursive)" in spelled_out


def test_tree_starts_from_a_path_in_either_direction():
    answer = smolder_json("tree", "a.folded", "--path", "main;serve", "--limit", 1)
    assert answer == {
        "type": "samples", "unit": "count", "total": 100, "path": ["main", "serve"],
        "value": 90, "self": 0, "pruned": 20,
        "nodes": [{"name": "price", "depth": 0, "total": 70, "self": 10, "pruned": 60,
                   "kind": "unknown", "module": "", "inlined": False}],
    }
    inverted = smolder_json("tree", "a.folded", "--invert", "--path", "hash")
    assert [node["name"] for node in inverted["nodes"]] == ["price", "serve", "main"]


def test_filters():
    assert smolder_json("top", "a.folded", "--focus", "^pr")["total"] == 70
    assert smolder_json("top", "a.folded", "--focus", "serve", "--ignore", "hash")["total"] == 30
    assert rows("a.folded", "--focus", "hash", "--hide", "hash|serve") == [
        ("price", 60, 60), ("main", 0, 60)]
    hidden = smolder_json("top", "a.folded", "--hide", ".")
    assert (hidden["total"], hidden["no_stack"]) == (100, 0)
    assert rows("a.folded", "--hide", ".") == [("[hidden]", 100, 100)]


def test_hiding_kernel_frames_keeps_the_total():
    Path("k.folded").write_text("main;read;vfs_read_[k] 3\nkthread_[k];work_[k] 2\n")
    assert rows("k.folded", "--hide-kernel") == [("read", 3, 3), ("[hidden]", 2, 2), ("main", 0, 3)]
    exported = smolder("export", "k.folded", "--hide-kernel", "--format", "folded").stdout
    assert exported == "[hidden] 2\nmain;read 3\n"


def test_an_expression_has_one_budget_for_all_names():
    def run(count, expression, status):
        stacks = "".join(f"{'a' * 14}-{number} 1\n" for number in range(count))
        return smolder("top", "-", "--focus", expression, input=stacks, status=status)

    run(5, "(a+)+$", 0)
    assert "takes too much work" in run(5000, "(a+)+$", 2).stderr
    assert "50,000 in total" in run(50000, "x|y|.*a.*-\\d+$", 0).stdout
    longest = "|".join(["ab"] * 1365)
    run(1, longest, 0)
    assert "over the limit of 4096 bytes" in run(1, longest + "|ab", 2).stderr


def test_sources_merge_whatever_their_names_and_compression():
    Path("misleading.json").write_bytes(gzip.compress(b"main;lo") + gzip.compress(b"g 5.5\n"))
    smolder("export", "a.folded", "-o", "smolder.pb.gz")
    assert rows() == rows("a.folded")
    assert ("log", 25.5, 25.5) in rows("smolder.pb.gz", "misleading.json", "a.folded")
    assert smolder("top", "-", input=STACKS).stdout == smolder("top", "a.folded").stdout


def test_skipped_lines_are_reported():
    done = smolder("top", "-", input=STACKS + "oops\nagain\n")
    assert "skipped 2 lines" in done.stderr and "the first is line 5" in done.stderr


def test_a_very_deep_stack_overflows_nothing():
    Path("deep.folded").write_text("a;b;" * 50000 + "leaf 1\n")
    smolder("export", "deep.folded", "deep.folded", "--hide", "x", "-o", "deep.pb.gz")
    assert rows("deep.pb.gz") == [("leaf", 2, 2), ("a", 0, 2), ("b", 0, 2)]
    assert "a (recursive) > b (recursive) > leaf" in smolder("tree", "deep.pb.gz").stdout
    kept = smolder("tree", "deep.pb.gz", "--recursion", "keep").stdout
    assert "a > b > (99,997 more) > b > leaf" in kept
    callers = smolder_json("sandwich", "deep.pb.gz", "--function", "leaf", "--recursion", "keep",
                           "--limit", 0)["callers"]
    assert len(callers["nodes"]) == 100000
    assert smolder_json("lines", "deep.pb.gz", "--function", "b")["function"]["total"] == 2
    assert smolder_json("info", "deep.pb.gz")["max_depth"] == 100001
    nodes = smolder_json("tree", "deep.pb.gz", "--invert", "--limit", 0)["nodes"]
    assert nodes[-1]["depth"] == 100000


def on_a_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    subprocess.run([SMOLDER, *arguments], stdout=theirs, stderr=theirs, env=environment, timeout=60)
    shown = os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    return shown


@pytest.mark.parametrize("command", [
    ["top"], ["tree"], ["sandwich", "--function", "title"]])
def test_only_our_own_colours_reach_a_terminal(command):
    Path("odd.folded").write_bytes(b"\x1b]0;title\x07;\xff\xc2\x9b 1\n")
    shown = on_a_terminal(*command, "odd.folded")
    assert b"\x1b[1m" in shown and b"\x1b]" not in shown
    assert "\ufffd\\x9b" in shown.decode()
    assert b"\x1b" not in on_a_terminal(*command, "odd.folded", NO_COLOR="1")
    assert "\x1b" not in smolder(*command, "odd.folded").stdout


def test_binary_is_not_written_to_a_terminal():
    assert b"not for a terminal" in on_a_terminal("export", "a.folded")


@pytest.mark.parametrize("arguments, status, message", [
    (["top"], 1, "there is no smolder.pb.gz here"),
    (["top", "missing"], 1, "cannot open missing: No such file"),
    (["top", "/dev/null"], 1, "/dev/null: it is empty"),
    (["top", "."], 1, "Is a directory"),
    (["top", SMOLDER], 1, "not a profile in a known format"),
    (["top", "cut.gz"], 1, "cut.gz: the gzip data from byte 0 is cut short"),
    (["top", "a.folded", "--type", "cpu"], 1, 'no type "cpu"; it has samples'),
    (["top", "a.folded", "--from", "now-1h"], 2, "are for selectors"),
    (["top", "missing", "--by", "colour"], 2, "is not function, file, line or module"),
    (["top", "missing", "--limit", "few"], 2, 'limit: "few"'),
    (["top", "missing", "--focus", "("], 2, 'focus: "(" is not a regular expression'),
    (["top", "missing", "--where", "{a=}"], 2, "at column 4"),
    (["top", "missing", "-o", "no/folder"], 1, "cannot write no/folder"),
    (["tree", "a.folded", "--path", "sevre"], 1, 'called "sevre"; the nearest is "serve"'),
    (["tree", "a.folded", "--path", "main;hash"], 1, 'there are "serve" and "log"'),
    (["tree", "a.folded", "--path", "main;ser", "--json"], 1, 'the nearest is "serve"'),
    (["tree", "missing", "--recursion", "no"], 2, 'recursion: "no" is not fold or keep'),
])
def test_faults_name_their_cause(arguments, status, message):
    Path("cut.gz").write_bytes(gzip.compress(STACKS.encode())[:30])
    done = smolder(*arguments, status=status)
    assert message in done.stderr and not done.stdout


def test_files_with_unlike_types_merge_on_the_one_that_is_asked_for():
    Path("cpu.pb.gz").write_bytes(cpu_profile({"main;work": 3}))
    Path("counts.folded").write_text("main;work 4\n")
    files = ["cpu.pb.gz", "counts.folded", "cpu.pb.gz"]
    assert "choose one that both have with --type" in smolder("top", *files, status=1).stderr
    assert smolder_json("top", *files, "--type=samples")["total"] == 10
    assert 'counts.folded: the profile has no type "cpu"' in smolder(
        "top", *files, "--type=cpu", status=1).stderr


def test_files_with_the_same_default_type_merge_on_it():
    types = [("locks", "count"), ("samples", "count")]
    Path("a.pb.gz").write_bytes(pprof([("main", [2, 5], {})], types))
    Path("b.folded").write_text("main 4\n")
    done = smolder("top", "a.pb.gz", "b.folded")
    assert done.stdout.startswith("samples: 9 in total") and "only samples is merged" in done.stderr


def test_filters_that_keep_nothing_say_so():
    Path("a.pb.gz").write_bytes(pprof([("main", [2], {"thread": "w"})], [("samples", "count")]))
    assert "labels are: thread" in smolder("top", "a.pb.gz", '--where={thraed="w"}').stderr
    assert "keep no samples" in smolder("export", "a.pb.gz", "--focus=zzz", "-o", "b.folded").stderr


def test_damaged_json_of_no_known_format_has_its_place():
    Path("a.json").write_text('{"version": 1,\n"later": [1, ')
    assert "line 2, byte 28: the JSON is cut short" in smolder("top", "a.json", status=1).stderr


def test_a_tiny_pprof_file_is_not_taken_for_utf16():
    Path("tiny.pb").write_bytes(bytes.fromhex(
        "0a00 508094ebdc03 5a00 120e 0a00 120a ffffffffffffffefff01 3200"))
    assert smolder_json("top", "tiny.pb")["total"] == -(2**53) - 1
