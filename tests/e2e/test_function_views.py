"""`smolder sandwich`, `lines` and `info`, at a terminal and through the API."""

import gzip
import os
from pathlib import Path

import pytest

from harness import smolder, smolder_json
from recording import build
from serving import Server, _message, environment, pprof, view

STACKS = """\
main;serve;price;hash 60
main;serve;price 10
main;quote;price;price;price_tax 20
main;log 10
"""

SOURCE = "\ufeff" + "\r\n".join([
    "int price(void)", "{", "\tone();", "\ttwo();", "\tthree();", "\tfour(); /* 価格 */",
    "\tfive(\x1b[2J);", "\tsix();", "\tseven();", "}"])


@pytest.fixture(autouse=True)
def example(in_scratch_folder):
    Path("a.folded").write_text(STACKS)


def with_lines(file, *samples):
    """A pprof file from (value, [(function, line), ...]) pairs, the root first."""
    strings = ["", "cpu", "count", str(file)]
    fields = [(1, _message((1, 1), (2, 2)))]
    for value, frames in samples:
        ids = []
        for name, line in frames:
            ids.insert(0, len(strings))
            strings.append(name)
            fields.append((5, _message((1, ids[0]), (2, ids[0]), (4, 3), (5, 1))))
            fields.append((4, _message((1, ids[0]), (4, _message((1, ids[0]), (2, line))))))
        fields.append((2, _message(*[(1, number) for number in ids], (2, value))))
    return gzip.compress(_message(*fields, *[(6, text.encode()) for text in strings]))


def price_profile(file):
    return with_lines(file, (5, [("price", 6)]), (3, [("price", 7), ("price", 7), ("five", 20)]),
                      (2, [("price", 0)]))


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())


def source_of(file, *flags):
    Path("p.pb.gz").write_bytes(with_lines(file, (1, [("f", 1)])))
    return smolder_json("lines", "p.pb.gz", "--function", "f", *flags)["lines"][0].get("source")


def test_a_sandwich_counts_recursion_once_and_the_exact_name_wins():
    assert smolder("sandwich", "a.folded", "--function", "price").stdout == """\
samples: 100 in total
price: total 90 (90.0%), self 10 (10.0%)

total   total%  callers
   90    90.0%  price (recursive)
   70    70.0%  ├ serve < main
   20    20.0%  └ quote < main

total   total%   self  callees
   90    90.0%     10  price (recursive)
   60    60.0%     60  ├ hash
   20    20.0%     20  └ price_tax
"""


@pytest.mark.parametrize("command", ["sandwich", "lines"])
def test_a_function_is_found_by_a_part_or_else_help_is_given(command):
    def ask(name, status=0):
        return smolder(command, "a.folded", "--function", name, status=status)

    assert 'price_tax (the only match for "TAX"): total 20' in ask("TAX").stdout
    assert smolder_json(command, "a.folded", "--function", "tax")["function"] == {
        "name": "price_tax", "exact": False, "self": 20, "total": 20}
    assert '"pri" matches 2 functions: "price" and "price_tax"' in ask("pri", 2).stderr
    assert 'the nearest are "price" and "price_tax"' in ask("pirce", 1).stderr
    assert 'there are "main", "price", "serve"' in ask("zzzzzz", 1).stderr
    assert "--function main" in smolder(command, "missing", status=2).stderr


@pytest.mark.parametrize("command", ["sandwich", "lines"])
def test_a_function_without_values_of_the_type_has_an_empty_answer(command):
    Path("p.pb.gz").write_bytes(pprof([("a", [1, 0], {}), ("ab", [1, 4], {})],
                                      [("x", "count"), ("y", "count")]))
    assert "a: total 0 (0.0%)" in smolder(command, "p.pb.gz", "--function", "a").stdout


def test_lines_stand_beside_their_source():
    write("src/price.c", SOURCE)
    Path("p.pb.gz").write_bytes(price_profile("/build/src/price.c"))
    assert smolder("lines", "p.pb.gz", "--function", "price").stdout == """\
cpu: 10 in total
price: total 10 (100.0%), self 7 (70.0%)

/build/src/price.c (read from src/price.c)
 self    self%  total   total%  line
    2    20.0%      2    20.0%     ?
                                   1  int price(void)
                                 ...
                                   4      two();
                                   5      three();
    5    50.0%      5    50.0%     6      four(); /* 価格 */
    0     0.0%      3    30.0%     7      five(\\x1b[2J);
                                   8      six();
                                   9      seven();
"""
    assert "has no line 20" in smolder("lines", "p.pb.gz", "--function", "five").stdout
    Path("src/price.c").unlink()
    assert "try --source-path" in smolder("lines", "p.pb.gz", "--function", "price").stdout


def test_the_longest_suffix_wins():
    for path in ["util.c", "one/util.c", "two/net/util.c"]:
        write(path, path)
    assert source_of("/x/net/util.c") == "util.c"
    assert source_of("/x/net/util.c", "--source-path", "one") == "one/util.c"
    assert source_of("/x/net/util.c", "--source-path", "one::two") == "two/net/util.c"
    assert source_of("/x/net/util.c", "--source-path=two", "--source-path=one") == "two/net/util.c"
    assert source_of(Path("one/util.c").resolve(), "--source-path", ".") == "one/util.c"


def test_only_small_regular_text_files_are_source():
    os.mkfifo("pipe")
    write("binary", "a\0b")
    write("large", "a\n" * (8 * 2**20 + 1))
    for name in ["pipe", "binary", "large", ".", "/dev/zero", "/proc/self/status", "a.folded\0x"]:
        assert source_of(name) is None


def test_a_profile_without_lines_says_so():
    assert "no line numbers" in smolder("lines", "a.folded", "--function", "price").stdout
    assert not smolder_json("lines", "a.folded", "--function", "price")["has_lines"]


def test_info():
    Path("p.pb.gz").write_bytes(pprof(
        [("main;work", [6, 60 * 10**6], {"thread": "作業"}),
         ("[truncated];work;libx.so+0x1f", [3, 30 * 10**6], {"thread": "\x1b[2J"}),
         ("[lost]", [1, 10 * 10**6], {})],
        [("samples", "count"), ("cpu", "nanoseconds")], start=86400, period=10**7))
    assert smolder("info", "p.pb.gz").stdout == """\
format     pprof
types      samples (count): 10
           cpu (nanoseconds): 100 ms, used below
start      1970-01-02T00:00:00Z
period     10.0 ms of cpu
samples    10
stacks     3
depth      2.2 on average, 3 at most
functions  3
gaps       30.0% truncated, 10.0% lost, 30.0% unnamed

  total   total%  label thread
60.0 ms    60.0%  作業
30.0 ms    30.0%  \\x1b[2J
"""
    answer = smolder_json("info", "p.pb.gz", "--type", "samples", "--limit", 1)
    assert answer["truncated"] == {"value": 3, "share": 0.3}
    assert answer["labels"] == [
        {"key": "thread", "count": 2, "values": [{"value": "作業", "total": 6}]}]
    smolder("export", "a.folded", "-o", "a.pb.gz")
    assert smolder_json("info", "a.folded", "--focus", "log")["format"] == "folded"
    assert smolder_json("info", "a.folded", "a.pb.gz")["format"] == "mixed"


def served_lines(server, file, *lines, **parameters):
    """The answer for a new profile, whose function has a sample on each of those lines."""
    service = f"s{len(server.api('services')['services'])}"
    server.upload(with_lines(file, *[(1, [("f", line)]) for line in lines]), service=service)
    return server.api("lines", query=f"service={service}", function="f", **parameters)


def test_a_server_shows_source_with_context():
    write("src/net/a.c", "".join(f"line {number}\n" for number in range(1, 31)))
    with Server("--source-path", "src") as server:
        assert server.api("about")["has_source"]
        answer = served_lines(server, "/build/./net//a.c", 10, 13, 30, 0, context=2)
        assert [(row["line"], row["self"], row["total"], row.get("source"))
                for row in answer["lines"]] == [(0, 1, 1, None)] + [
            (line, int(line in (10, 13, 30)), int(line in (10, 13, 30)), f"line {line}")
            for line in [1, *range(8, 16), 28, 29, 30]]
        assert answer["read_from"] == {"/build/./net//a.c": "net/a.c"}
        assert not answer.keys() & {"stale_source", "cut_source"}
        assert [row["source"] for row in served_lines(server, "net/a.c", 10)["lines"]] == [
            "line 10"]

        stale = served_lines(server, "net/a.c", 31, context=1)
        assert stale["stale_source"] is True
        assert [(row["line"], "source" in row) for row in stale["lines"]] == [
            (1, True), (30, True), (31, False)]
        absent = served_lines(server, "b.c", 10, context=20)
        assert absent["lines"] == [{"file": "b.c", "line": 10, "self": 1, "total": 1}]
        assert not absent.keys() & {"stale_source", "read_from"}
        for bad in ["21", "-1", "x"]:
            assert "context" in server.get("/api/v1/lines", function="f", context=bad,
                                           status=400).error


def test_context_is_a_flag_too_and_view_takes_the_variable():
    write("src/a.c", SOURCE)
    Path("p.pb.gz").write_bytes(price_profile("/x/a.c"))
    flags = ["lines", "p.pb.gz", "--function", "price", "--source-path", "src", "--context"]
    local = smolder_json(*flags, 1)["lines"]
    assert [row["line"] for row in local] == [0, 1, 5, 6, 7, 8]
    text = smolder(*flags, 0).stdout
    assert "four();" in text and "three();" not in text
    with view("p.pb.gz", env=environment(SMOLDER_SOURCE_PATH="src")) as server:
        assert server.api("lines", function="price", context=1)["lines"] == local


def test_a_server_shows_no_other_file_than_the_visible_ones_beneath_its_folders():
    for name in ["secret.c", "src/.env", "src/.git/config", "src/sub/.hidden/x.c", "src-2/b.c"]:
        write(name, "hunter2\n")
    write("src/binary.c", "hunter2\0\n")
    write("more/sub/ok.c", "fine\n")
    links = {"out.c": "../secret.c", "in.c": ".env", "up": "..", "git": ".git",
             "absolute.c": Path("secret.c").resolve(), "magic": "/proc/self/cwd"}
    for name, target in links.items():
        Path("src", name).symlink_to(target)
    os.mkfifo("src/fifo.c")
    with Server(env=environment(SMOLDER_SOURCE_PATH=":src::more:")) as server:
        for name in ["secret.c", "../secret.c", Path("secret.c").resolve(), "sub/../../secret.c",
                     "../src-2/b.c", ".env", "./.env", ".git/config", "sub/.hidden/x.c", "out.c",
                     "in.c", "up/secret.c", "git/config", "absolute.c", "magic/secret.c",
                     "/proc/self/cwd/secret.c", "fifo.c", "binary.c", "sub", "/", "..",
                     "sub/ok.c\0", "a/" * 3000 + "sub/ok.c"]:
            answer = served_lines(server, name, 1, context=2)
            assert answer["lines"] == [{"file": str(name), "line": 1, "self": 1, "total": 1}]
            assert not answer.keys() & {"read_from", "stale_source"}
        assert served_lines(server, "/a/.cache/../sub/ok.c", 1)["lines"][0]["source"] == "fine"
    for folder, status, message in [("", 2, "is empty"), ("src:absent", 1, "folder absent")]:
        assert message in smolder("serve", "--source-path", folder, "--data", "data",
                                  "--listen", "127.0.0.1:0", status=status).stderr


def test_the_source_in_one_answer_is_bounded():
    write("src/wide.js", "x" + "é" * 1000)
    write("src/long.c", "x\n" * 20000)
    with Server("--source-path", "src") as server:
        wide = served_lines(server, "wide.js", 1)
        assert (wide["lines"][0]["source"], wide["cut_source"]) == ("x" + "é" * 499, True)
        long = served_lines(server, "long.c", *range(1, 20000, 40), context=20)
        assert long["cut_source"] and sum("source" in row for row in long["lines"]) == 10000
        assert sum(row["self"] for row in long["lines"]) == 500


def test_the_api_gives_the_terminals_numbers_but_by_default_reads_no_file():
    secret = Path("secret.c").resolve()
    write(secret, "hunter2\n" * 10)
    Path("p.pb.gz").write_bytes(price_profile(secret))
    with Server() as server:
        server.upload(Path("p.pb.gz").read_bytes())
        assert server.api("sandwich", function="five") == smolder_json(
            "sandwich", "p.pb.gz", "--function", "five")

        local = smolder_json("lines", "p.pb.gz", "--function", "price")
        assert [row.pop("source", None) for row in local["lines"]] == [None, "hunter2", "hunter2"]
        assert local.pop("read_from") == {str(secret): str(secret)}
        assert server.api("lines", function="price") == local
        for name in ["source_path", "source_paths", "trusts_paths"]:
            refusal = server.get("/api/v1/lines", function="price", status=400, **{name: "1"})
            assert "has no parameter" in refusal.error

        local, remote = smolder_json("info", "p.pb.gz"), server.api("info")
        for key in ["types", "samples", "stacks", "functions", "max_depth", "mean_depth"]:
            assert remote[key] == local[key]

        server.upload(pprof([("main;sys_[k]", [4], {})], [("cpu", "count")]), service="k")
        scope = {"query": "service=k", "hide_kernel": "true"}
        assert [row["name"] for row in server.api("top", **scope)["functions"]] == ["main"]
        assert server.get("/api/v1/export", format="folded", **scope).body == b"main 4\n"


def test_a_recording_of_a_deep_recursion():
    smolder("record", "--", build("split.c"), 0.3, 500)
    tree = smolder("tree", "--hide-kernel", "--path", "main").stdout
    assert "descend (recursive)" in tree and len(tree.splitlines()) < 20
    hottest = max(smolder_json("lines", "--function", "work")["lines"], key=lambda r: r["total"])
    assert hottest["source"].strip() == "sixty(unit);"
    assert any(row["name"].endswith("libc.so.6") for row in smolder_json("info")["modules"])
    hidden = smolder_json("top", "--hide-native", "--hide-kernel")
    assert hidden["functions"][0]["name"] == "[hidden]"
    assert hidden["total"] == smolder_json("top")["total"]
