"""Names and lines for programs from real compilers, against llvm-symbolizer and Go's runtime."""

import json
import lzma
import os
import re
import shutil
import socket
import struct
import subprocess
import threading
from collections import namedtuple
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness import SMOLDER, need_program, skip_outside_ci

SOURCES = Path(__file__).parent / "symbols"
DRIVER = SMOLDER.parent / "tests" / "unit" / "binary" / "symbolize"

Frame = namedtuple("Frame", "function file line start_line")
Symbol = namedtuple("Symbol", "start size name")


@pytest.fixture(autouse=True)
def without_debuginfod(monkeypatch):
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)


def run(program, *arguments, **options):
    command = [need_program(str(program)), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def symbolize(path, addresses, root=None, function_start=0):
    """For each address, its frames, innermost first."""
    if not DRIVER.exists():
        skip_outside_ci(f"{DRIVER} is not built; `meson test` builds it")
    lines = "".join(f"{address:x} {function_start:x}\n" for address in addresses)
    stacks = [[]]
    for line in run(DRIVER, path, *([root] if root else []), input=lines).splitlines():
        if line:
            function, file, number, start = line.split("\t")
            stacks[-1].append(Frame(function, file, int(number), int(start)))
        else:
            stacks.append([])
    return stacks[:-1]


def functions(stacks):
    return [[frame.function for frame in stack] for stack in stacks]


def chains(stacks):
    return set(map(tuple, functions(stacks)))


def symbols(path, *options):
    """The functions that have a size."""
    rows = (line.split(maxsplit=3) for line in run("nm", "-S", *options, path).splitlines())
    return [Symbol(int(row[0], 16), int(row[1], 16), row[3])
            for row in rows if len(row) == 4 and row[2] in "tTwW"]


def address_of(path, name):
    return int(re.search(rf"^(\w+) . {re.escape(name)}$", run("nm", path), re.M)[1], 16)


def code_of(path, most=3000):
    every = sorted({address for symbol in symbols(path)
                    for address in range(symbol.start, symbol.start + symbol.size)})
    return every[::len(every) // most + 1]


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path))[1]


def build(compiler, source, *flags, output="program"):
    run(compiler, "-O2", "-g", SOURCES / source, "-o", output, *flags)
    return Path(output).absolute()


def remove_section_headers(path):
    with open(path, "r+b") as file:
        file.seek(0x28)
        file.write(struct.pack("<Q", 0))


def assert_agrees_with_llvm(path, addresses, names=False):
    ours = symbolize(path, addresses)
    output = run("llvm-symbolizer", "--output-style=JSON", "--functions=short", f"--obj={path}",
                 input="".join(f"{address:#x}\n" for address in addresses))
    inlined = 0
    for address, stack, line in zip(addresses, ours, output.splitlines(), strict=True):
        theirs = json.loads(line)["Symbol"]
        assert stack, hex(address)
        if not theirs[-1]["Line"]:
            continue
        assert [(os.path.normpath(frame.file), frame.line) for frame in stack if frame.line] == [
            (os.path.normpath(frame["FileName"]), frame["Line"])
            for frame in theirs if frame["Line"]], hex(address)
        assert [frame.start_line for frame in stack] == [frame["StartLine"] for frame in theirs]
        if names:
            assert functions([stack])[0] == [frame["FunctionName"] for frame in theirs]
        inlined += len(stack) > 1
    assert inlined > 10
    return ours


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-5", "gcc -gdwarf-4 -no-pie", "gcc -gdwarf-2", "gcc -gdwarf64", "gcc -flto",
    "gcc -gz=zlib", "clang -gdwarf-5", "clang -gdwarf-4 -ffunction-sections -fuse-ld=lld",
])
def test_c_agrees_with_llvm(command):
    compiler, *flags = command.split()
    program = build(compiler, "shapes.c", *flags)
    stacks = assert_agrees_with_llvm(program, code_of(program), names=True)
    assert ("leaf", "middle", "cloned") in chains(stacks)


@pytest.mark.parametrize("compression", ["zlib-gnu", "zstd"])
def test_compression_changes_nothing(compression):
    program = build("gcc", "shapes.c")
    run("objcopy", f"--compress-debug-sections={compression}", program, "small")
    assert os.path.getsize("small") < os.path.getsize(program)
    assert symbolize("small", code_of(program)) == symbolize(program, code_of(program))


def test_clones_merge_with_their_function():
    program = build("gcc", "shapes.c", "-g0")
    clones = [symbol for symbol in symbols(program) if "." in symbol.name]
    assert {"constprop", "cold"} <= {symbol.name.split(".")[1] for symbol in clones}
    assert functions(symbolize(program, [symbol.start for symbol in clones])) == [
        [symbol.name.split(".")[0]] for symbol in clones]


@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5", "-fuse-ld=gold", "-fuse-ld=lld"])
def test_discarded_code_lends_no_name_or_line(flags):
    program = build("gcc", "shapes.c", "-ffunction-sections", "-Wl,--gc-sections", flags)
    assert "discarded" not in run("nm", program)
    lines = (SOURCES / "shapes.c").read_text().splitlines()
    first = lines.index("void discarded(void)") + 1
    frames = {frame for stack in symbolize(program, range(0x3000)) for frame in stack}
    assert {"main", "leaf"} <= {frame.function for frame in frames}
    assert not [frame for frame in frames
                if frame.function == "discarded" or first <= frame.line <= first + 3]


def test_a_neighbour_lends_no_name():
    program = build("gcc", "shapes.c", "-g0", "-rdynamic")
    unsized = address_of(program, "unsized")
    assert functions(symbolize(program, [unsized + 2], function_start=unsized)) == [["unsized"]]
    assert symbolize(program, [unsized + 2], function_start=unsized + 1) == [[]]
    assert symbolize(program, [unsized + 2]) == [[]]

    run("strip", program, "-o", "stripped")
    exported = {symbol.name for symbol in symbols(program, "-D")}
    assert "exported" in exported and "complain" not in exported
    for symbol in symbols(program):
        expected = [symbol.name] if symbol.name in exported else []
        ends = [symbol.start, symbol.start + symbol.size - 1]
        assert functions(symbolize("stripped", ends)) == [expected, expected]


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_dynamic_symbols_need_no_section_headers(style):
    library = build("gcc", "shapes.c", "-shared", "-fPIC", f"-Wl,--hash-style={style}")
    exported = symbols(library, "-D")
    remove_section_headers(library)
    assert len(exported) == 3
    assert functions(symbolize(library, [symbol.start for symbol in exported])) == [
        [symbol.name] for symbol in exported]


@pytest.mark.parametrize("flags", [
    "-Wl,-z,lazy", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld", "-fuse-ld=gold",
])
def test_stubs_are_named_as_objdump_names_them(flags):
    program = build("gcc", "shapes.c", *flags.split())
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", run("objdump", "-d", program), re.M)
    assert "strlen@plt" in [name for _, name in stubs]
    for offset in (0, 7):
        stacks = symbolize(program, [int(address, 16) + offset for address, _ in stubs])
        assert functions(stacks) == [[name] for _, name in stubs]


@pytest.mark.parametrize("compiler, wrap", [
    ("g++", "main::{lambda}::operator()"), ("clang++", "main::$_0::operator()"),
])
def test_cpp(compiler, wrap):
    program = build(compiler, "shapes.cpp")
    addresses = code_of(program, 20000)
    stacks = assert_agrees_with_llvm(program, addresses)
    weigh = "shop::(anonymous namespace)::weigh<unsigned long>"
    assert chains(stacks) >= {
        ("shop::Cart::add", "main"),
        ("shop::Cart::total<long>",),
        ("shop::(anonymous namespace)::Clerk::scan", "main"),
        (weigh, "main"),
        (weigh,),
        (wrap, "main"),
    }
    run("strip", "--strip-debug", program)
    assert functions(symbolize(program, addresses)) == [chain[-1:] for chain in functions(stacks)]


@pytest.mark.parametrize("flags, cart", [
    ([], "shapes::shop::Cart"), (["-Csymbol-mangling-version=v0"], "<shapes::shop::Cart>"),
])
def test_rust(flags, cart):
    run("rustc", "-O", "-g", SOURCES / "shapes.rs", "-o", "program", *flags)
    total, = (symbol for symbol in symbols("program") if "4Cart5total" in symbol.name)
    addresses = [*range(total.start, total.start + total.size), *code_of("program", 1000)]
    found = chains(assert_agrees_with_llvm("program", addresses))
    assert any(f"{cart}::price" in chain and chain[-1] == f"{cart}::total" for chain in found)
    assert not [name for chain in found for name in chain
                if re.search(r"^_(ZN|R)|::h[0-9a-f]{16}|\.llvm\.", name)]


@pytest.mark.parametrize("mode, linker, keep_headers", [
    ("exe", "", True),
    ("exe", "", False),
    ("pie", "", True),
    ("pie", "-linkmode=external", False),
    ("pie", "-linkmode=external -extldflags=-fuse-ld=lld", True),
])
def test_stripped_go_agrees_with_its_runtime(mode, linker, keep_headers):
    run("go", "build", f"-buildmode={mode}", f"-ldflags=-w {linker}", "-o", "program",
        SOURCES / "shapes.go", env={**os.environ, "CGO_ENABLED": "1"})
    report = json.loads(run(Path("program").absolute()))
    bias = report["Main"] - address_of("program", "main.main")
    run("strip", "program")
    if not keep_headers:
        remove_section_headers("program")

    def plain(function, file, line):
        return re.sub(r"\[.*\]", "[...]", function), file, line  # as the runtime prints generics

    def expected(frames):
        return [plain(frame["Function"], frame["File"], frame["Line"]) for frame in frames]

    inlined, main = symbolize("program", [report["Stack"][i]["PC"] - bias for i in (0, 3)])
    assert functions([inlined]) == [["main.inner", "main.cart.middle", "main.outer"]]
    assert [plain(*frame[:3]) for frame in inlined + main] == expected(report["Stack"])
    has_start_lines = int(run("go", "env", "GOVERSION").split(".")[1]) >= 20
    assert [frame.start_line for frame in inlined] == [
        frame.line - 1 if has_start_lines else 0 for frame in inlined]

    stacks = symbolize("program", [frame["PC"] - bias for frame in report["Innermost"]])
    assert len(stacks) > 2000
    assert [plain(*stack[0][:3]) for stack in stacks] == expected(report["Innermost"])


def test_libc_has_the_names_that_people_know():
    libc = os.path.realpath(run("gcc", "-print-file-name=libc.so.6").strip())
    known = ["malloc", "free", "calloc", "puts", "write", "open", "fopen", "raise", "strtol",
             "pthread_mutex_lock", "qsort"]
    starts = {symbol.name.split("@")[0]: symbol.start for symbol in symbols(libc, "-D")}
    stacks = symbolize(libc, [starts[name] for name in known])
    assert [stack[-1].function for stack in stacks] == known
    if not stacks[0][-1].file:
        skip_outside_ci("libc's debug file is not installed")
    names = {name for chain in chains(symbolize(libc, range(0x26000, 0x170000, 397)))
             for name in chain}
    assert {"_int_malloc", "malloc"} <= names
    assert not [name for name in names if name.startswith(("__GI_", "__libc_malloc"))]


class Split:
    """A stripped program, its debug file, and what the whole program's addresses were called."""

    def __init__(self, *flags):
        whole = build("gcc", "shapes.c", *flags, output="whole")
        self.addresses = code_of(whole)
        self.expected = symbolize(whole, self.addresses)
        assert ("leaf", "middle", "cloned") in chains(self.expected)
        run("objcopy", "--only-keep-debug", whole, "app.debug")
        os.makedirs("root/bin")
        run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", whole, "root/bin/app")

    @staticmethod
    def place(path):
        target = Path("root" + path)
        target.parent.mkdir(parents=True, exist_ok=True)
        return target

    @staticmethod
    def build_id_path():
        digits = build_id("whole")
        return f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug"

    def stacks(self):
        return symbolize("/bin/app", self.addresses, root="root")


@pytest.mark.parametrize("id_style", ["sha1", "none"])
@pytest.mark.parametrize("folder", ["/bin", "/bin/.debug", "/usr/lib/debug/bin"])
def test_debuglink_is_followed_and_verified(folder, id_style):
    split = Split(f"-Wl,--build-id={id_style}")
    target = split.place(f"{folder}/app.debug")
    shutil.copy("app.debug", target)
    assert split.stacks() == split.expected
    build("gcc", "shapes.c", "-O1", f"-Wl,--build-id={id_style}", output=target)
    assert not any(split.stacks())


def test_links_stay_inside_the_root():
    split = Split()
    outside = Path("app.debug").absolute()
    split.place(split.build_id_path()).symlink_to(outside)
    assert not any(split.stacks())
    shutil.copy(outside, split.place(str(outside)))
    assert split.stacks() == split.expected
    remove_section_headers("root/bin/app")
    assert split.stacks() == split.expected


def test_a_fifo_in_place_of_a_debug_file_does_not_block():
    split = Split()
    os.mkfifo(split.place("/bin/app.debug"))
    os.mkfifo(split.place(split.build_id_path()))
    assert not any(split.stacks())


def test_a_debug_file_that_is_overwritten_is_dropped():
    split = Split()
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=app.debug", "whole", "app")
    question = f"{address_of('whole', 'main'):x}\n\n"
    assert symbolize("app", split.addresses) == split.expected
    with subprocess.Popen([DRIVER, "app"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True, bufsize=1) as driver:
        driver.stdin.write(question)
        assert driver.stdout.readline().startswith(f"main\t{SOURCES}")
        Path("app.debug").write_bytes(b"gone")
        driver.stdin.write(question)
        driver.stdin.close()
        assert driver.stdout.read().strip() == "main\t\t0\t0"
    assert driver.returncode == 0


def test_split_dwarf_gives_lines_without_opening_its_files():
    run("gcc", "-O2", "-g", "-gsplit-dwarf", "-c", SOURCES / "shapes.c")
    run("gcc", "shapes.o", "-o", "program")
    os.remove("shapes.dwo")
    os.mkfifo("shapes.dwo")
    (frame,), = symbolize("program", [address_of("program", "main")])
    assert (frame.function, frame.file) == ("main", str(SOURCES / "shapes.c"))


def test_mini_debug_info():
    split = Split()
    run("strip", "--strip-debug", "app.debug")
    Path("mini.xz").write_bytes(lzma.compress(Path("app.debug").read_bytes()))
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "root/bin/app")
    assert functions(split.stacks()) == [chain[-1:] for chain in functions(split.expected)]


@pytest.mark.parametrize("compiler, source", [("gcc", "shapes.c"), ("g++", "shapes.cpp")])
def test_dwz(compiler, source):
    program = build(compiler, source)
    addresses = code_of(program)
    expected = symbolize(program, addresses)
    shutil.copy(program, "twin")
    run("dwz", "-m", "shared.debug", "-M", "shared.debug", program, "twin")
    assert symbolize(program, addresses) == expected

    os.remove("shared.debug")
    os.mkfifo("shared.debug")
    assert [stack[-1][:3] for stack in symbolize(program, addresses)] == [
        stack[-1][:3] for stack in expected]


@pytest.fixture
def debuginfod_url(tmp_path):
    """Elfutils' own server cannot be kept to loopback, so this one serves its paths from files."""
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served"))
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    thread.join()
    server.server_close()


def test_debuginfod_is_asked_only_when_set(debuginfod_url, monkeypatch, tmp_path):
    split = Split()
    served = tmp_path / "served" / "buildid" / build_id("whole") / "debuginfo"
    served.parent.mkdir(parents=True)
    shutil.copy("app.debug", served)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
    assert not any(split.stacks())
    monkeypatch.setenv("DEBUGINFOD_URLS", debuginfod_url)
    assert split.stacks() == split.expected

    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "second-cache"))
    build("gcc", "shapes.c", "-O1", output=served)
    assert not any(split.stacks())


def test_a_silent_debuginfod_is_given_up_on(monkeypatch, tmp_path):
    program = build("gcc", "shapes.c", "-g0")
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.getsockname()[1]}")
        done = subprocess.run([need_program(str(DRIVER)), program], capture_output=True, text=True,
                              input=f"{address_of(program, 'main'):x}\n", timeout=50)
    assert done.stdout.startswith("main\t")
    assert "DEBUGINFOD_URLS are too slow" in done.stderr


@pytest.mark.parametrize("command", [
    ["clang++", "-O2", "-gdwarf-5", "-o", "program", SOURCES / "shapes.cpp"],
    ["go", "build", "-ldflags=-s -w", "-o", "program", SOURCES / "shapes.go"],
], ids=["cpp", "go"])
def test_damaged_copies_give_an_error_or_fewer_names(command):
    run(*command)
    run(DRIVER.parent.parent / "binary_damaged_elf_test", "program", 200)
