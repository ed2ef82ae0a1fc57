"""The callgrind reader, on small files of known content and on fresh output of Valgrind."""

import re
import subprocess
from collections import Counter

import pytest

from harness import ROOT, need_program, smolder
from reading import functions, messages, stacks, summed, written

FIXTURES = ROOT / "tests" / "fixtures" / "callgrind"
SHARED = FIXTURES / "shared-callee.out"


def graph(own, calls):
    """A file in which `own` has each function's cost, and `calls` each (caller, callee)'s."""
    return "events: Ir\n" + "".join(
        [f"fn={name}\n1 {cost}\n" for name, cost in own.items()]
        + [f"fn={a}\ncfn={b}\ncalls=1 1\n2 {cost}\n" for (a, b), cost in calls.items()])


def test_a_shared_callee_is_apportioned_and_a_note_says_so():
    assert stacks(SHARED) == {
        "(below main)": 50,
        "(below main);order": 100,
        "(below main);order;price": 300,
        "(below main);order;price;round<'a>": 300,
        "(below main);refund": 50,
        "(below main);refund;price": 100,
        "(below main);refund;price;round<'a>": 100,
    }
    assert stacks(SHARED, "--type", "Dr") == {
        "(below main);order;price": 30, "(below main);refund;price": 10}
    said = smolder("top", SHARED).stderr.splitlines()
    assert len(said) == 1 and "apportioned, not observed" in said[0]


def test_own_costs_keep_their_file_line_and_module():
    lines = Counter()
    for row in functions(SHARED, "--by", "line"):
        lines[row["file"], row["line"]] += row["self"]
    assert +lines == {("shop.c", 10): 50, ("shop.c", 20): 60, ("tax.h", 5): 40, ("shop.c", 30): 50,
                      ("price.c", 8): 300, ("price.c", 7): 100, ("price.c", 50): 400}
    assert summed(functions(SHARED, "--by", "module"), "self") == {
        "/opt/shop": 200, "/lib/libprice.so": 800}


def test_parts_add_up_and_contexts_are_one_function():
    path = FIXTURES / "recursion-in-parts.out"
    assert stacks(path) == {"main": 15, "main;walk": 30, "main;walk;walk": 60}
    assert stacks(path, "--type", "Bc") == {"main": 3}


def test_xdebug_repeats_functions_and_frees_memory():
    path = FIXTURES / "xdebug.out"
    assert stacks(path) == {"{main}": 100, "{main};php::array_pop": 50}
    assert stacks(path, "--type", "Memory_(bytes)") == {"{main}": 512, "{main};php::array_pop": -64}


def test_a_cycle_loses_its_light_call_and_no_cost():
    text = graph({"main": 1, "a": 100, "b": 10},
                 {("main", "a"): 2, ("main", "b"): 108, ("b", "a"): 99, ("a", "b"): 1})
    assert stacks(written(text)) == {"main": 1, "main;a": 2, "main;b": 10, "main;b;a": 98}
    assert "recursive calls" in messages(text)


def test_callers_of_a_cycle_keep_their_totals():
    text = graph({"a": 100, "b": 50}, {("x", "a"): 80, ("y", "b"): 70, ("a", "b"): 10,
                                       ("b", "a"): 30})
    assert stacks(written(text)) == {"x;a": 80, "y;b": 50, "y;b;a": 20}


def test_cost_that_no_caller_explains_is_marked():
    text = graph({"main": 1, "a": 10}, {("main", "a"): 4})
    assert stacks(written(text)) == {"main": 1, "main;a": 4, "[truncated];a": 6}


def test_too_many_paths_are_cut_and_own_costs_stay():
    calls = {(f"{a}{i}", f"{b}{i + 1}"): 2**40 for i in range(40) for a in "ab" for b in "ab"}
    path = written(graph({"a40": 2**41, "b40": 2**41}, calls))
    rows = functions(path)
    assert summed(rows, "self") == {"a40": 2**41, "b40": 2**41}
    assert summed(rows, "total")["a39"] == 2**41 and "[truncated]" in summed(rows, "total")


def test_a_chain_of_100000_calls():
    names = [f"f{i}" for i in range(100_000)]
    text = graph({names[-1]: 7}, dict.fromkeys(zip(names, names[1:]), 7))
    assert stacks(written(text)) == {";".join(names): 7}


@pytest.mark.parametrize("old, new, status, message", [
    ("totals: 1000", "totals: 1001", 0, "line 53: the file gives 1,001 Ir in all"),
    ("totals: 1000 40", "", 0, "cut short"),
    ("fn=(5)\n", "fn=(6)\n", 1, "line 50: the name (6) is used but was never defined"),
    ("* * 400\n", "", 1, "line 49: the call before this line has no cost"),
    ("events: Ir Dr\n", "", 1, 'line 10: costs come before any "events:"'),
    ("50 400", f"50 {2**63 - 1}", 1, "line 51: the costs add up to more"),
])
def test_damage_is_named_with_its_line(old, new, status, message):
    assert message in messages(SHARED.read_text().replace(old, new), status)


def test_cachegrind_cut_short():
    text = "desc: I1 cache: none\ncmd: ./shop\nevents: Ir\nfl=a.c\nfn=main\n1 25\nsummary: 25\n"
    assert "cut short" not in messages(text)
    assert 'line 6: there is no "summary:" line' in messages(text[:text.index("summary")])
    assert "line 7: the last line has no newline" in messages(text[:-2])
    assert "line 3: the last line has no newline" in messages(graph({"main": 25}, {})[:-2])


def test_costs_are_never_relative_and_seldom_negative():
    for cost in "*", "+4":
        assert "line 3: a cost is written as" in messages(graph({"main": cost}, {}), status=1)
    assert "cost in Ir is negative" in messages(graph({"main": 5, "a": -9}, {}))


def test_fresh_mangled_names_read_like_plain_ones(program):
    plain = stacks(run_valgrind(program, "callgrind", "--separate-callers=2"))
    mangled = stacks(run_valgrind(program, "callgrind", "--separate-callers=2",
                                  "--compress-mangled=yes"))
    assert ")'(" in open("out").read()
    assert not any(re.search(r"\(\d+\)", stack) for stack in mangled)
    assert ({stack: cost for stack, cost in mangled.items() if stack.endswith(";work")}
            == {stack: cost for stack, cost in plain.items() if stack.endswith(";work")} != {})


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("callgrind") / "split"
    subprocess.run([need_program("gcc"), "-O2", "-gdwarf-4", "-o", path,
                    ROOT / "tests" / "programs" / "split.c"], check=True)
    return path


def run_valgrind(program, tool, *flags):
    subprocess.run([need_program("valgrind"), f"--tool={tool}", f"--{tool}-out-file=out", *flags,
                    program, "0", "3"], check=True, capture_output=True)
    return "out"


def annotate(path, *flags):
    """The cost in instructions of each function, as callgrind_annotate names them."""
    command = [need_program("callgrind_annotate"), "--threshold=100", "--auto=no", "--show=Ir",
               "--show-percs=no", *flags, path]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [{"name": name, "cost": int(cost.replace(",", ""))} for cost, name in
            re.findall(r"^ *([\d,]+) +[^:\n]+:(.*?)(?: \[.*\])?$", text, re.MULTILINE)]


@pytest.mark.parametrize("tool, flags", [
    ("callgrind", ""),
    ("callgrind", "--dump-instr=yes --collect-jumps=yes --cache-sim=yes"),
    ("callgrind", "--separate-callers=3 --compress-strings=no --compress-pos=no"),
    ("cachegrind", ""),
])
def test_fresh_own_costs_agree_with_callgrind_annotate(program, tool, flags):
    path = run_valgrind(program, tool, *flags.split())
    theirs = [{**row, "name": row["name"].split("'")[0].replace("???", "[unknown]")}
              for row in annotate(path)]
    assert len(theirs) > 50
    assert summed(functions(path), "self") == summed(theirs, "cost")
    assert "line " not in smolder("top", path).stderr


def test_fresh_totals_agree_with_callgrind_annotate(program):
    path = run_valgrind(program, "callgrind")
    theirs = {}
    for row in annotate(path, "--inclusive=yes"):
        theirs.setdefault(row["name"], row["cost"])
    ours = summed(functions(path), "total")
    for name in "main", "descend", "compare", "work", "strtod", "exit", "_dl_relocate_object":
        assert ours[name] == theirs[name], name


def test_fresh_output_in_several_parts(program):
    whole = summed(functions(run_valgrind(program, "callgrind")), "self")
    path = run_valgrind(program, "callgrind", "--dump-every-bb=10000", "--combine-dumps=yes")
    assert open(path).read().count("\npart:") > 1
    assert summed(functions(path), "self") == whole
    assert "line " not in smolder("top", path).stderr
