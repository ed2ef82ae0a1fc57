"""`smolder view`: files, served from memory."""

import os
import pty
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness import ROOT, SMOLDER, smolder, smolder_json
from serving import PERIOD, TIMEOUT, cpu_profile, environment, pprof, view

FIXTURES = sorted((ROOT / "tests/fixtures").glob("*/*"))
NANOSECONDS = {"nanoseconds": 1, "microseconds": 10**3, "milliseconds": 10**6, "seconds": 10**9}
YEAR = 365 * 86400


def of(service):
    escaped = service.replace("\\", "\\\\").replace('"', '\\"')
    return f'{{service="{escaped}"}}'


def in_nanoseconds(top):
    """The total, and each function's values; a store keeps whole times in nanoseconds."""
    factor = NANOSECONDS.get(top["unit"], 1)
    return top["total"] * factor, top["no_stack"] * factor, {
        row["name"]: (row["self"] * factor, row["total"] * factor) for row in top["functions"]}


def check_every_type(server, path):
    name = Path(path).name
    assert server.api("about")["default_types"][name] == smolder_json("top", path)["type"]
    for kind in smolder_json("info", path)["types"]:
        local = smolder_json("top", path, "--type", kind["type"], "--limit", 0)
        served = server.api("top", query=of(name), type=kind["type"], limit=0)
        assert in_nanoseconds(served) == in_nanoseconds(local), (path, kind)
        if served["unit"] == local["unit"]:
            assert server.api("tree", query=of(name), type=kind["type"]) == smolder_json(
                "tree", path, "--type", kind["type"]), (path, kind)


def test_every_type_of_every_format_has_the_terminals_numbers():
    assert len(FIXTURES) > 20
    with view(*FIXTURES) as server:
        services = server.api("services")["services"]
        assert {service["name"] for service in services} == {path.name for path in FIXTURES}
        for path in FIXTURES:
            check_every_type(server, path)
        assert server.api("about")["mode"] == "view"
        assert server.get("/").headers.get_content_type() == "text/html"
    assert not os.listdir()


def test_odd_values_keep_their_numbers():
    Path("fractions").write_text("main;a 1.25\nmain;b 0.000001\n")
    Path("negative").write_bytes(pprof([("main;a", [2**64 - 5], {}), ("main;b", [5], {})],
                                       [("delta", "count")]))
    Path("heap").write_bytes(pprof(
        [("main;a", [7, 0], {"thread": "io", "span_id": "1"}),
         ("main;a", [1, 3], {"thread": "io", "span_id": "2"}), ("main;b", [2, 9], {})],
        [("inuse_space", "bytes"), ("wait", "milliseconds")]))
    Path("empty").write_bytes(pprof([], [("cpu", "nanoseconds")]))
    names = ["fractions", "negative", "heap", "empty"]
    with view(*names) as server:
        for name in names:
            check_every_type(server, name)
        assert server.total(of("fractions"), type="samples") == 1.250001
        assert in_nanoseconds(server.api("top", type="delta"))[2]["a"] == (-5, -5)
        assert server.total(type="wait") == 12 * 10**6
        for where, total in [("thread=io", 8), ("span_id=2", 1), ("", 10)]:
            assert server.total(type="inuse_space", where=where) == total


def test_types_without_a_name_of_their_own_are_given_one():
    Path("p").write_bytes(pprof([("main", [1, 2, 3, 4], {})], [
        ("", "count"), ("é" * 100, "count"), ("cost", "count"), ("cost", "bytes")]))
    with view("p", stderr=subprocess.PIPE) as server:
        totals = {kind["name"]: server.total(type=kind["name"])
                  for kind in server.api("types")["types"]}
        assert totals == {"unnamed": 1, "é" * 64: 2, "cost": 3, "cost (2)": 4}
        assert server.api("about")["default_types"] == {"p": "cost (2)"}
    with server.process.stderr as log:
        assert b'p: its sample type "cost" is shown as "cost (2)"' in log.read()


def test_a_file_is_at_its_own_start_or_else_its_modification_time():
    future = int(time.time()) + 10 * YEAR
    cases = {"own": (1700000000, 5, 1700000000), "future": (future, 5, future),
             "uptime": (4000, 1600000000, 1600000000), "undated": (0, 0, 0),
             "doomsday": (9223372036, 7, 7)}
    for name, (start, modified, _) in cases.items():
        Path(name).write_bytes(cpu_profile({"main": 1}, start))
        os.utime(name, (modified, modified))
    with view(*cases) as server:
        seen = {each["name"]: each["last_seen"] for each in server.api("services")["services"]}
        assert seen == {name: case[2] for name, case in cases.items()}
        about = server.api("about")
        assert (about["first_seen"], about["last_seen"]) == (0, future)
        assert server.total() == server.total(from_=0, to=future + 1) == 5 * PERIOD
        assert server.total(from_=1, to=future) == 3 * PERIOD
        points = server.api("series")["series"][0]["points"]
        assert sum(point["value"] for point in points) == 5 * PERIOD


def test_services_are_named_for_their_files_and_made_distinct():
    paths = ["a/p", "b/p", "p (2)", '<b>"\\', os.fsdecode(b"\xff")]
    for value, path in enumerate(paths, 1):
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(f"main {value}\n")
    with open("a/p") as piped, view(*paths, "-", stdin=piped) as server:
        totals = {service["name"]: server.total(of(service["name"]), type="samples")
                  for service in server.api("services")["services"]}
    assert totals == {"p": 1, "p (2)": 2, "p (2) (2)": 3, '<b>"\\': 4, "\ufffd": 5, "stdin": 1}


def test_dropped_files_of_any_age_join_and_compare():
    Path("smolder.pb.gz").write_bytes(cpu_profile({"main;a": 100, "main;b": 50}))
    with view() as server:
        for start in [1000000000, time.time() + 10 * YEAR, 9223372036]:
            name = f"from-{start}"
            Path("new").write_bytes(cpu_profile({"main;a": 400, "main;b": 50}, start))
            server.upload(Path("new").read_bytes(), service=name)
            diff = server.api("diff", base=of("smolder.pb.gz"), query=of(name), normalize="none")
            local = smolder_json("diff", "smolder.pb.gz", "new")
            assert diff["functions"] == local["functions"]
            assert diff["functions"][0]["name"] == "a"
        receipt = server.upload(b"main 3\nnonsense\nmain;a 4\nmain;b 1\n", service="text").json
        assert receipt["skipped_lines"] == 1
        assert server.api("about")["default_types"]["text"] == "samples"
        assert server.total(of("text"), type="samples") == 8
        assert "not a profile" in server.upload(b"\0\1", status=400).error
        server.get("/api/v1/about", headers={"Host": "example.com"}, status=403)
        assert b"smolder_uploads_total 4" in server.get("/metrics").body


@pytest.mark.parametrize("arguments, status, message", [
    ([], 1, "there is no smolder.pb.gz here"),
    (["good", "absent"], 1, "absent: No such file"),
    (["good", "bad"], 1, "bad: it is not a profile in a known format"),
    (['{service="a"}'], 2, "smolder export SELECTOR -o FILE"),
    (["-", "-"], 2, "only one file can be standard input"),
    (["good", "--listen", "0.0.0.0:0"], 2, "only HOST:PORT on loopback"),
    (["good", "--listen", "127.0.0.1:x"], 2, "the port of"),
    (["good", "--source-path", "good"], 1, "--source-path: cannot open the folder good"),
])
def test_a_fault_is_reported_before_it_listens(arguments, status, message):
    Path("good").write_text("main 1\n")
    Path("bad").write_bytes(b"\0\1")
    done = smolder("view", *arguments, status=status, stdin=subprocess.DEVNULL)
    assert message in done.stderr and not done.stdout


def test_only_the_usual_port_gives_way_when_it_is_taken():
    Path("p").write_text("main 1\n")
    with view("p", listen=None) as first, view("p", listen=None) as second:
        assert second.url.startswith("http://127.0.0.1:") and second.url != first.url
        assert second.total(type="samples") == 1
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "in use" in smolder("view", "p", "--listen", address, status=1).stderr


@pytest.mark.parametrize("is_terminal, variables, flags, opens", [
    (True, {"DISPLAY": ":99"}, [], True),
    (True, {"WAYLAND_DISPLAY": "w"}, [], True),
    (True, {"DISPLAY": ":99", "SUDO_USER": "someone"}, [], os.geteuid() != 0),
    (True, {"DISPLAY": ":99"}, ["--no-open"], False),
    (True, {}, [], False),
    (False, {"DISPLAY": ":99"}, [], False),
])
def test_a_browser_opens_only_for_someone_at_the_screen(is_terminal, variables, flags, opens):
    Path("p").write_text("main 1\n")
    ours, theirs = pty.openpty() if is_terminal else os.pipe()
    # The opener inherits this pipe, so the report ends only once it too has ended.
    report, reporter = os.pipe()
    Path("xdg-open").write_text(f'#!/bin/sh\necho "$@" >/proc/self/fd/{reporter}\n')
    Path("xdg-open").chmod(0o755)
    process = subprocess.Popen([SMOLDER, "view", "p", "--listen=127.0.0.1:0", *flags],
                               stdout=theirs, pass_fds=[reporter],
                               env={"PATH": os.getcwd(), **variables})
    os.close(theirs)
    os.close(reporter)
    with open(ours) as output, open(report) as reported:
        url = output.readline().split()[-1]
        process.terminate()
        assert process.wait(TIMEOUT) == 0
        assert reported.read() == (f"{url}\n" if opens else "")


def test_it_ignores_the_settings_of_a_server():
    Path("p").write_text("main 1\n")
    variables = environment(SMOLDER_LISTEN="0.0.0.0:1", SMOLDER_KEYS_FILE="absent")
    with view("p", listen=None, env=variables) as server:
        assert server.api("about")["keys"] is False
