"""The Node.js that is on the PATH. tests/matrix runs node_cases.py on other releases."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import need_program, smolder, smolder_json, unshare
from interpreters import in_order
from node_cases import GC, SOURCE, NodeCases, has_maglev, is_named
from recording import Stacks, record
from releases import install

FAST = ["-F", "2999"]


@pytest.fixture
def node():
    return Path(need_program("node")).resolve()


class TestNode(NodeCases):
    @pytest.fixture
    def node(self, request, node):
        """Node.js 20 is built without Maglev."""
        if request.node.name.endswith("[maglev]") and not has_maglev(node):
            return install("nodejs-26", "nodejs=26") / "bin" / "node"
        return node


def check_split():
    stacks = Stacks("--focus", r"^(split|\[truncated\])$")
    assert stacks.share(is_named) > 0.98, stacks
    assert stacks.through("main", "split", "sixty", "spin") == pytest.approx(0.6, abs=0.05), stacks


def linked_statically(node):
    if "libnode" in subprocess.check_output(["ldd", node], text=True):
        pytest.skip("this Node.js keeps V8 in a library")
    return node


def patched(node, symbol, value):
    """A copy of the program, in which that variable has another value."""
    path = shutil.copy(linked_statically(node), "node")
    table = subprocess.check_output(["objdump", "-hT", path], text=True)
    address, section = re.search(rf"^(\w+) .* (\.\w+)\s.* {symbol}$", table, re.M).groups()
    start, offset = re.search(rf" {section} +\w+ +(\w+) +\w+ +(\w+)", table).groups()
    with open(path, "r+b") as file:
        file.seek(int(address, 16) - int(start, 16) + int(offset, 16))
        file.write(value.to_bytes(4, "little"))
    return Path(path).resolve()


def test_a_target_in_its_own_pid_and_mount_namespaces(node):
    """Its script and source map are on a file system that we do not have."""
    os.mkdir("private")
    lines = len(SOURCE.read_text().splitlines())
    Path("map").write_text(json.dumps({"version": 3, "sources": ["written.ts"],
                                       "mappings": "AAAA" + ";AACA" * lines}))
    script = ('mount -t tmpfs none private && cp "$1" private/in.js && cp map private/in.js.map && '
              '"$0" private/in.js split 0.6 && true')
    record(*unshare("--pid", "--fork", "--mount", "sh", "-c", script, node, SOURCE), flags=FAST)
    check_split()
    files = {line["file"] for line in smolder_json("lines", "--function", "sixty")["lines"]}
    assert files == {str(Path("private/written.ts").resolve())}


def test_builtins_that_were_copied_since_the_program_is_deleted(node):
    shutil.copy(linked_statically(node), "node")
    record("sh", "-c", 'exec 7<node; rm node; exec /proc/self/fd/7 --no-opt "$0" split 0.6', SOURCE,
           flags=FAST)
    check_split()


def test_a_stripped_program(node):
    subprocess.run(["strip", "-o", "node", linked_statically(node)], check=True)
    record("./node", SOURCE, "split", 0.6, flags=FAST)
    check_split()


def test_an_unknown_version_gives_native_frames_and_one_message(node):
    # V8 would notice another number, so its two variables only trade names.
    program = re.sub(rb"(?<=8internal7Version6m)(aj|in)",
                     lambda found: b"ajin".replace(found[0], b""),
                     linked_statically(node).read_bytes())
    Path("node").write_bytes(program)
    Path("node").chmod(0o755)
    done = smolder("record", "--", "./node", SOURCE, "split", 0.2)
    assert len(re.findall(r"V8 \d\.\d+ is not supported \(those of Node.js 20", done.stderr)) == 1
    assert "[jit]" in Stacks().names() and "sixty" not in Stacks().names()


def test_a_wrong_layout_gives_no_names_and_one_message(node):
    program = patched(node, "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", 999)
    done = smolder("record", *FAST, "--", program, SOURCE, "split", 0.4)
    assert done.stderr.count("is not laid out as we expect") == 1
    assert not {"main", "split", "sixty", "spin"} & Stacks().names()


def test_a_damaged_source_map_leaves_the_scripts_own_lines(node):
    script = Path(shutil.copy(SOURCE, "cases.js")).resolve()
    Path("cases.js.map").write_text('{"version": 3, "sources": ["a.ts"], "mappings": "!')
    done = smolder("record", *FAST, "--", node, script, "split", 0.3)
    assert done.stderr.count("cases.js is shown with its own lines") == 1
    assert {line["file"] for line in smolder_json("lines", "--function", "sixty")["lines"]} == {
        str(script)}


def test_a_minified_function_gets_its_name_back(node):
    Path("min.js").write_text(
        "function a(){for(const e=Date.now()+400;Date.now()<e;);}a()\n//# sourceMappingURL=m.map")
    Path("m.map").write_text(json.dumps({"version": 3, "sources": ["wait.js"], "names": ["dawdle"],
                                         "mappings": "AAIA,SAASA,CAAM"}))
    assert record(node, "min.js", flags=FAST).through("dawdle") > 0.3


def write_mapped(script):
    Path("app.js").write_text(script)
    Path("app.js").chmod(0o666)
    Path("app.js.map").write_text(json.dumps(
        {"version": 3, "sources": ["app.ts"], "mappings": "AAIA" + ",CAAA" * 600_000}))


WORK = "function work(){for(const e=Date.now()+500;Date.now()<e;);}"


def test_a_map_is_not_used_once_its_script_has_changed(node):
    write_mapped(f"// größe\n{WORK}")
    script = ("const source = fs.readFileSync('app.js', 'utf8'); fs.writeFileSync('app.js', '');"
              "vm.runInThisContext(source, path.resolve('app.js')); work()")
    said = smolder("record", "--", node, "-e", script).stderr
    assert said.count("a script has changed since") == 1
    assert smolder_json("lines", "--function", "work")["lines"][0]["file"].endswith("app.js")


def test_workers_share_a_map(node):
    write_mapped(f"{WORK}work() // größe")
    record(node, "-e", "for (let i = 0; i < 5; i++) new worker_threads.Worker('./app.js')")
    lines = smolder_json("lines", "--function", "work")["lines"]
    assert {Path(line["file"]).name for line in lines} == {"app.ts"}


def test_the_collectors_own_threads_are_labelled(node):
    stacks = record(node, SOURCE, "garbage", 0.6, flags=FAST)
    assert stacks.share(lambda stack: in_order(stack, "start_thread", GC)) > 0.02, stacks


def test_interpreter_frames_shows_what_passes_calls_on(node):
    stacks = record(node, "--jitless", SOURCE, "split", 0.3, flags=[*FAST, "--interpreter-frames"])
    assert stacks.share(lambda stack: in_order(stack, "Builtins_JSEntry", "main", "spin")) > 0.5


def test_an_async_function_runs_beneath_the_microtasks(node):
    script = ("async function tick() { await 0; for (let i = 0; i < 1e5; i++) tick.n = i ** 1.1 }"
              "(async () => { while (process.cpuUsage().user < 5e5) await tick() })()")
    record(node, "-e", script, flags=FAST)
    stacks = Stacks("--focus", r"^(tick|\[truncated\])$")
    assert stacks.share(lambda stack: is_named(stack) and in_order(stack, "RunMicrotasks", "tick")
                        ) > 0.95, stacks
