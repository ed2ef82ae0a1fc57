"""Stacks of awkward shapes, from awkwardly built programs."""

import os
import random
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from harness import need_bpf, need_program, smolder
from recording import Stacks, build, record

NO_RULES = ("-g0", "-fno-asynchronous-unwind-tables")


def shape(name, argument="", *flags, seconds=0.25, **options):
    return record(build("shapes.c", *flags, **options), name, seconds, argument)


@pytest.mark.parametrize("name, frames", [
    ("realigned", "main realigned burn leaf"),
    ("bare", "main bare bare_loop"),
    ("forked", "main forked in_child burn leaf"),
    ("orphan", "start_thread outlive burn leaf"),
])
def test_shapes(name, frames):
    assert shape(name).through(*frames.split()) > 0.85


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@pytest.mark.parametrize("name", ["signal", "altstack"])
def test_a_signal_handler_stands_on_what_it_interrupted(name, compiler):
    stacks = shape(name, compiler=compiler)
    assert stacks.through("handler", "burn", "leaf") > 0.85
    assert stacks.through("interrupted", "raise") > 0.9


@pytest.mark.parametrize("flags, compiler", [
    (("-static",), "gcc"),
    (("-no-pie",), "gcc"),
    (("-static-pie",), "gcc"),
    (("-Wl,--no-eh-frame-hdr",), "gcc"),
    (("-fno-asynchronous-unwind-tables",), "gcc"),  # leaves .debug_frame
    (("-fno-asynchronous-unwind-tables", "-gz"), "gcc"),
    ((*NO_RULES, "-fno-omit-frame-pointer"), "gcc"),
    ((*NO_RULES, "-O0", "-fno-omit-frame-pointer"), "gcc"),
    (NO_RULES, "gcc"),
    ((), "clang"),
    ((), "musl-gcc"),
    (("-static",), "musl-gcc"),
])
def test_every_way_to_build(flags, compiler):
    stacks = shape("deep", "5x64", *flags, compiler=compiler)
    assert stacks.through("main", "deep", *["recurse"] * 5, "burn", "leaf") > 0.85


@pytest.mark.parametrize("name", ["deep", "deep-thread"])
def test_2048_frames_and_512_kib_are_whole(name):
    stacks = shape(name, "2048x256")
    assert stacks.through("deep", *["recurse"] * 2048, "burn") > 0.9


@pytest.mark.parametrize("argument", ["20000x16", "100x20000"])
def test_a_deeper_stack_keeps_its_leaf_under_a_truncated_root(argument):
    summary = smolder("record", "--", build("shapes.c"), "deep", 0.25, argument).stderr
    stacks = Stacks()
    cut = stacks.count(lambda stack: stack[0] == "[truncated]")
    assert f" {cut} truncated" in summary
    assert stacks.share(lambda stack: stack[:2] == ("[truncated]", "recurse") and
                        "burn" in stack) > 0.7


def test_a_fiber_ends_at_its_own_root():
    assert shape("fiber", "10x64").through("deep", *["recurse"] * 10, "burn") > 0.9


def test_a_deep_fiber_is_followed_by_its_frame_pointers():
    stacks = shape("fiber", "300x1000", "-fno-omit-frame-pointer")
    assert stacks.through("deep", *["recurse"] * 300, "burn") > 0.9


def test_the_vdso():
    stacks = shape("vdso")
    assert stacks.through("main", "vdso") > 0.9
    assert stacks.whole() > 0.99
    modules = smolder("top", "--by=module").stdout
    assert "[vdso]" in modules


@pytest.mark.parametrize("flags", [(), ("-Wl,--no-ld-generated-unwind-info",),
                                   ("-fcf-protection", "-Wl,-z,ibtplt")])
def test_plt_stubs(flags):
    stacks = shape("plt", "", *flags, seconds=0.5)
    assert stacks.through("main", "plt") > 0.95
    assert stacks.count(lambda stack: "strlen@plt" in stack and "plt" not in stack) == 0


def test_kernel_frames_stand_on_the_system_call():
    need_bpf()
    stacks = shape("kernel")
    assert stacks.share(lambda stack: "main" in stack and "vfs_read" in stack and
                        stack.index("kernel") < stack.index("vfs_read")) > 0.5


def test_threads_are_whole_from_their_first_instant_to_their_last():
    assert shape("threads", seconds=0.5).whole_despite_brief_threads() > 0.99


@pytest.mark.parametrize("flags", [(), (*NO_RULES, "-fno-omit-frame-pointer")])
@pytest.mark.parametrize("noise", [0, 12345])
def test_a_garbage_stack_is_marked(noise, flags):
    stacks = shape("garbage", noise, *flags)
    assert stacks.share(lambda stack: stack[:3] == ("[truncated]", "garbage", "burn")) > 0.9


def record_generated(argument, seconds=0.25):
    paths = smolder("record", build("shapes.c"), "jit", seconds, argument).stdout.split()
    Path(paths[0]).unlink(missing_ok=True)
    return Stacks()


@pytest.mark.parametrize("argument, name", [
    ("", "compiled <on> the fly"), ("frameless", "compiled <on> the fly"), ("unnamed", "[jit]")])
def test_generated_code(argument, name):
    assert record_generated(argument).through("main", "jit", "run_generated", name) > 0.85


def test_generated_code_keeps_the_name_that_it_had():
    stacks = record_generated("replaced", 0.8)
    assert stacks.through("recompiled") == pytest.approx(0.5, abs=0.15)


def test_node_is_whole_through_its_builtins_and_generated_code():
    script = ("function churn() { return JSON.parse(JSON.stringify([...Array(500).keys()])) }"
              "for (const end = Date.now() + 700; Date.now() < end;) churn()")
    assert record(need_program("node"), "-e", script).whole() > 0.9


def test_assembly_that_keeps_its_frame_address_in_a_scratch_register():
    stacks = record(need_program("openssl"), "speed", "-seconds", 1, "-bytes", 16384, "-evp",
                    "aes-128-gcm")
    assert stacks.whole() > 0.97


def test_the_perf_map_of_an_earlier_process_is_ignored():
    script = ('echo "0 7fffffffffff stale" >/tmp/perf-$$.map; touch -d "1 minute ago" '
              '/tmp/perf-$$.map; exec "$0" jit 0.25 unnamed')
    Path(smolder("record", "sh", "-c", script, build("shapes.c")).stdout.strip()).unlink()
    assert Stacks().through("main", "jit", "run_generated", "[jit]") > 0.85


@pytest.mark.parametrize("flags", [("-ldflags=-s -w",), ("-buildmode=pie",)])
def test_go_calls_the_vdso_on_another_stack(flags):
    stacks = record(build("runtime.go", *flags), "clock")
    assert stacks.through("runtime.main", "main.main", "main.readClock") > 0.85


@pytest.mark.parametrize("work, caller, switch", [
    ("allocate", "main.allocate", "runtime.systemstack"),
    ("grow", "main.grow", "runtime.morestack"),
])
def test_go_runtime_work_stands_on_the_goroutine_that_asked(work, caller, switch):
    stacks = record(build("runtime.go"), work, flags=["-F", 2999])
    assert stacks.whole() > 0.97
    assert stacks.count(lambda stack: caller in stack and switch in stack[:-1]) > 5


def test_c_stands_on_the_go_that_called_it():
    stacks = record(build("cgo.go"))
    assert stacks.through("main.main", "main.callC") > 0.9
    assert stacks.through("enter_c", "spin_in_c") > 0.85


def sections(path):
    """(offset, size) by name."""
    listing = subprocess.run(["readelf", "-SW", path], check=True, capture_output=True, text=True)
    rows = [line.split("]")[1].split() for line in listing.stdout.splitlines() if "] ." in line]
    return {row[0]: (int(row[3], 16), int(row[4], 16)) for row in rows}


@pytest.mark.parametrize("section", [".eh_frame", ".eh_frame_hdr", ".symtab", ".debug_info",
                                     ".debug_line"])
def test_a_damaged_section_costs_at_most_its_frames(section):
    program = build("shapes.c")
    shutil.copy(program, "damaged")
    offset, size = sections(program)[section]
    with open("damaged", "r+b") as file:
        file.seek(offset + size // 8)
        file.write(random.Random(section).randbytes(size - size // 8))
    stacks = record("./damaged", "burn", 0.2)
    assert stacks.share(lambda stack: stack[0] == "[truncated]" or
                        any("start" in name or name.startswith("damaged+") for name in stack)) > 0.9


def test_a_file_cut_short_after_its_code_is_still_unwound():
    shutil.copy(build("shapes.c"), "cut")
    os.truncate("cut", sections("cut")[".comment"][0])
    stacks = record("./cut", "burn", 0.2)
    assert stacks.whole() > 0.99
    assert stacks.share(lambda stack: stack[-1].startswith("cut+0x")) > 0.8


def test_a_file_with_impossible_section_headers_is_still_unwound():
    shutil.copy(build("shapes.c"), "odd")
    with open("odd", "r+b") as file:
        file.seek(40)
        file.write(struct.pack("<Q", 2**63))
    assert record("./odd", "burn", 0.2).whole() > 0.99
