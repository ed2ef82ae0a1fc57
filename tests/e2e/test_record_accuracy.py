"""Programs whose split of CPU time, and whose stacks, are known."""

import shutil
import subprocess

import pytest
from harness import need_program, smolder_json
from recording import PROGRAMS, Stacks, build, record

SPLITS = {
    "c": (("split.c",), "main", "descend", ""),
    "c-untouched-local": (("split.c", "-DUNTOUCHED"), "main", "descend", ""),
    "c++": (("split.cc",), "shop::thread_main", "shop::descend", "shop::Split::"),
    "rust": (("split.rs",), "split::thread_main", "split::descend", "split::"),
    "go-stripped": (("split.go", "-ldflags=-s -w"), "main.threadMain", "main.descend", "main."),
}


@pytest.mark.parametrize("depth", [40, 500])
@pytest.mark.parametrize("language", SPLITS)
def test_a_known_split_is_reported_with_whole_stacks(language, depth):
    program, main, descend, prefix = SPLITS[language]
    stacks = record(build(*program), 2, depth)
    shares = {name: stacks.share(lambda stack: prefix + name in stack)
              for name in ("sixty", "thirty", "ten")}
    print(f"{shares}; whole {stacks.whole():.4f}; reach main {stacks.through(main):.4f}")
    assert shares == pytest.approx({"sixty": 0.6, "thirty": 0.3, "ten": 0.1}, abs=0.025)
    assert stacks.whole() >= 0.995
    # The rest is the loader before main and, in Go, the runtime's own threads.
    assert stacks.through(main) >= (0.98 if language.startswith("go") else 0.995)
    assert stacks.count(lambda stack: prefix + "sixty" in stack and
                        (main not in stack or stack.count(descend) != depth)) <= 2


def repeat(times, seconds):
    return ["sh", "-c", f'for i in $(seq {times}); do "$0" burn {seconds}; done', build("shapes.c")]


def test_thirty_millisecond_processes_are_unwound_and_named():
    stacks = record(*repeat(100, 0.03))
    print(f"whole {stacks.whole():.4f}; named {stacks.through('main', 'burn'):.4f}")
    assert stacks.whole() >= 0.99
    # The rest is fork, exec, the loader and exit.
    assert stacks.through("main", "burn") >= 0.9


def test_the_cpu_of_five_millisecond_processes_is_counted():
    times = 'TIMEFORMAT="%3U %3S"; { time "$@"; } 2>cpu.txt'
    record("bash", "-c", times, "bash", *repeat(600, 0.005), flags=["-F", 999])
    with open("cpu.txt") as text:
        accounted = sum(map(float, text.read().replace(",", ".").split()))
    counted = smolder_json("top")["total"] / 1e9
    print(f"counted {counted:.3f} s of {accounted:.3f} s")
    assert counted == pytest.approx(accounted, rel=0.1)


def test_a_compiler_has_whole_stacks():
    stacks = record(need_program("g++"), "-O2", "-c", PROGRAMS / "heavy.cc", "-o", "heavy.o")
    print(f"whole {stacks.whole():.4f} of {stacks.total}")
    assert stacks.whole() >= 0.99
    assert stacks.through("main", "toplev::main") >= 0.85


def test_pprof_agrees_on_the_totals():
    record(build("split.c"), 0.5, 40)
    ours = smolder_json("top", "--limit=0", "--type=samples")
    table = subprocess.run(
        [need_program("go"), "tool", "pprof", "-top", "-nodefraction=0", "-sample_index=samples",
         "smolder.pb.gz"], check=True, capture_output=True, text=True).stdout
    assert f"of {ours['total']} total" in table
    rows = [line.removesuffix(" (inline)").removesuffix(" (partial-inline)").split(None, 5)
            for line in table.split("cum%\n")[1].splitlines()]
    assert ({name: (int(flat), int(cumulative)) for flat, _, _, cumulative, _, name in rows} ==
            {row["name"]: (row["self"], row["total"]) for row in ours["functions"]})


def test_lines_and_inlined_frames_come_from_dwarf():
    record(build("split.c"), 0.3, 1)
    assert Stacks().through("work", "sixty", "spin") > 0.4
    source = (PROGRAMS / "split.c").read_text().splitlines()
    hottest = smolder_json("top", "--by=line")["functions"][0]
    assert hottest["file"].endswith("tests/programs/split.c")
    assert source[hottest["line"] - 1].strip() in ("while (rounds--)", "value = value * value + 1;")


def test_a_function_without_a_symbol_is_its_module_and_start():
    program = build("split.c")
    symbols = subprocess.run(["nm", program], check=True, capture_output=True, text=True).stdout
    starts = {name: int(address, 16)
              for address, _, name in (line.split() for line in symbols.splitlines()
                                       if line[0] != " ")}
    shutil.copy(program, "bare")
    # Its neighbour keeps its symbol, and must not lend it.
    subprocess.run(["strip", "--keep-symbol=thirty", "bare"], check=True)
    stacks = record("./bare", 1, 1)
    assert stacks.through(f"bare+{starts['sixty']:#x}") == pytest.approx(0.6, abs=0.04)
    assert stacks.through("thirty") == pytest.approx(0.3, abs=0.04)
