"""The terminal, the HTTP API and MCP give the same numbers for the same question.

The API's JSON must be the command's. The command's text must be in the tool's answer, line for
line. And the text's figures must be the JSON's, as far as they are printed.
"""

import json
import re
import time
from pathlib import Path
from random import Random

import made_waits
import pytest
from evals import fleet
from evals.client import Connection
from evals.languages import GO
from evals.paths import amount, name_in, table
from harness import SMOLDER, smolder
from serving import Server, view

START = int(time.time()) - 30
TOOLS = {"tree": "query_profile_flamegraph", "check": "find_regressions"}

SHOP = fleet.Service("shop", GO, seed=1)
OLD, NEW = *SHOP.versions, SHOP.release(-1)
SLOWER, = SHOP.program.pick(1)
SHOP.add({SHOP.under(SLOWER, line=4): 0.1}, lambda at: at.version == NEW, thread="worker")

# A command, and the arguments that every way of asking is given. All fit the usual budget.
QUESTIONS = [
    ("top", {}),
    ("top", {"by": "line", "sort": "total", "limit": 12, "focus": "json", "type": "samples"}),
    ("top", {"where": "thread=worker"}),
    ("tree", {"limit": 25}),
    ("tree", {"path": SHOP.program.routes[SLOWER][-3], "hide": "^runtime", "limit": 25}),
    ("tree", {"invert": True, "limit": 10}),
    ("sandwich", {"function": "runtime.mallocgc"}),
    ("lines", {"function": SLOWER}),
]
COMPARISONS = [
    ("diff", {"limit": 20}),
    ("diff", {"normalize": "share", "ignore": "gzip", "limit": 8}),
    ("check", {}),
    ("check", {"normalize": "share", "threshold": "2%"}),
]
SERIES = [
    ("series", {"step": "1h"}),
    ("series", {"step": "30m", "group_by": "version"}),
    ("series", {"step": "1h", "function": SLOWER}),
]
WAITS = [
    ("spans", {}),
    ("spans", {"by": "name"}),
    ("top", {"hide_idle": True}),
    ("top", {"trace": made_waits.TRACE}),
    ("tree", {"span": made_waits.ROOT_SPAN}),
    ("sandwich", {"function": "reserve", "trace": made_waits.TRACE}),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(data=tmp_path_factory.mktemp("data")) as running:
        fleet.upload(running, [SHOP], START, range(-7, 1))
        running.upload(made_waits.checkout(START - 86400), "checkout")
        yield running


@pytest.fixture
def files():
    """They differ in length, so that totals and rates tell different stories."""
    cpu, _ = SHOP.recordings
    for name, version, seconds in (("old.pb", OLD, 600), ("new.pb", NEW, 620)):
        Path(name).write_bytes(cpu.write(fleet.Moment(0, "", version), 40 * seconds, Random(name),
                                         seconds))
    return "old.pb", "new.pb"


def terminal(command, sources, arguments, *flags):
    words = [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
             for name, value in arguments.items()]
    return smolder(command, *sources, *words, *flags, status=3 if command == "check" else 0).stdout


def api(client, command, arguments):
    return client.api(command, **{name: "true" if value is True else value
                                  for name, value in arguments.items()})


def tool(connection, command, arguments):
    call = connection.call(TOOLS.get(command, command), arguments)
    assert not call["failed"], call["answer"]
    return call["answer"]


def assert_printed_as(cell, value, answer):
    """A time has three digits; a count has them all."""
    if answer["unit"] == "nanoseconds":
        assert amount(cell) == pytest.approx(value / 1e9, rel=0.005)
    else:
        assert amount(cell) == value


def figures(command, text, answer):
    """Pairs each figure of the text with the JSON's."""
    if command == "top":
        for row, entry in zip(table(text, "(?:function|line)"), answer["functions"], strict=True):
            yield from ((row[0], entry["self"]), (row[2], entry["total"]))
    elif command == "tree":
        yield from tree_figures(table(text, "function.*"), answer)
    elif command == "sandwich":
        for side in ("callers", "callees"):
            yield from tree_figures(table(text, side), answer[side])
    elif command == "lines":
        for row, entry in zip(table(text, "line"), answer["lines"], strict=True):
            assert int(row[-1]) == entry["line"]
            yield from ((row[0], entry["self"]), (row[2], entry["total"]))
    elif command == "spans":
        rows = [line.split("  ") for line in text.splitlines()[2:2 + len(answer["spans"])]]
        for row, entry in zip(rows, answer["spans"], strict=True):
            assert row[-1] == entry["name"]
            yield next(filter(None, row)).strip(), entry["total"]
    elif command == "series":
        points = [point for series in answer["series"] for point in series["points"]]
        yield from zip(re.findall(r"^\S+Z  +(\S+ \S+)", text, re.M),
                       (point["value"] for point in points), strict=True)
    elif command == "diff":
        for row, entry in zip(table(text, "function"), answer["functions"], strict=True):
            for at, member in ((0, "self"), (4, "total")):
                yield from zip(row[at:], (entry[member][key] for key in ("base", "new", "change")))
    else:
        assert [entry["name"] for entry in answer["regressions"]] == [SLOWER]
        total = answer["regressions"][0]["total"]
        yield from zip(table(text, "function")[0], (total["base"], total["new"], total["change"]))


def tree_figures(rows, tree):
    """A line of text may be a chain of nodes, and has the total of one with its first name."""
    yield rows[0][0], tree["value"]
    for row in rows[1:]:
        totals = [node["total"] for node in tree["nodes"] if node["name"] == name_in(row[-1])]
        yield row[0], min(totals, key=lambda total: abs(total / 1e9 - amount(row[0])))


def assert_same(command, sources, arguments, flags, from_api, from_tools):
    assert json.loads(terminal(command, sources, arguments, *flags, "--json")) == from_api
    text = terminal(command, sources, arguments, *flags)
    text = re.sub(r" \(no readable source found.*", "", text)  # a tool has its own advice
    for answer in from_tools:
        assert text in answer, f"{text}\n{answer}"
    if command in ("tree", "sandwich"):
        # A limit counts nodes in JSON, and lines in text, where recursion is folded too.
        from_api = json.loads(terminal(command, sources, {**arguments, "limit": 0}, *flags,
                                       "--json", "--recursion=fold"))
    pairs = list(figures(command, text, from_api))
    assert len(pairs) >= 3
    for cell, value in pairs:
        assert_printed_as(cell, value, from_api)


def connections(server):
    return Connection(server.url), Connection(command=[SMOLDER, "mcp", "--server", server.url])


@pytest.mark.parametrize("command, arguments", QUESTIONS + SERIES)
def test_on_a_server(server, command, arguments):
    arguments = {**arguments, "from": str(START - 3 * 3600), "to": str(START + 1)}
    asked = {**arguments, "query": '{service="shop"}'}
    assert_same(command, [asked["query"]], arguments, ["--server", server.url],
                api(server, command, asked),
                [tool(connection, command, asked) for connection in connections(server)])


@pytest.mark.parametrize("command, arguments", WAITS)
def test_waits_and_spans(server, command, arguments):
    arguments = {**arguments, "type": "wall"}
    asked = {**arguments, "query": '{service="checkout"}', "from": "now-2d"}
    Path("checkout.pb.gz").write_bytes(made_waits.checkout())
    from_api = api(server, command, asked)
    from_tools = [tool(Connection(server.url), command, asked),
                  tool(Connection(command=[SMOLDER, "mcp", "checkout.pb.gz"]), command, arguments)]
    assert_same(command, [asked["query"]], arguments, ["--server", server.url, "--from=now-2d"],
                from_api, from_tools)
    assert_same(command, ["checkout.pb.gz"], arguments, [], from_api, from_tools)


@pytest.mark.parametrize("command, arguments", COMPARISONS)
def test_comparing_on_a_server(server, command, arguments):
    base, query = (f'{{service="shop",version="{version}"}}' for version in (OLD, NEW))
    asked = {**arguments, "base": base, "query": query}
    assert_same(command, [base, query], arguments, ["--server", server.url],
                api(server, command, asked),
                [tool(connection, command, asked) for connection in connections(server)])


@pytest.mark.parametrize("command, arguments", QUESTIONS)
def test_on_a_file(files, command, arguments):
    with view(files[1]) as viewer:
        assert_same(command, [files[1]], arguments, [], api(viewer, command, arguments),
                    [tool(Connection(command=[SMOLDER, "mcp", files[1]]), command, arguments)])


@pytest.mark.parametrize("command, arguments", COMPARISONS)
def test_comparing_files(files, command, arguments):
    sides = {"base": f"service={files[0]}", "query": f"service={files[1]}", "normalize": "none"}
    with view(*files) as viewer:
        assert_same(command, files, arguments, [], api(viewer, command, sides | arguments),
                    [tool(Connection(command=[SMOLDER, "mcp", *files]), command, arguments)])


def test_a_series_of_files(files):
    """The command takes no file, so it asks `view`."""
    now = int(time.time())
    arguments = {"from": str(now - 60), "to": str(now + 60), "step": "2m", "group_by": "service"}
    Path("copy.pb").write_bytes(Path(files[0]).read_bytes())
    files = (*files, "copy.pb")
    with view(*files) as viewer:
        assert_same("series", ["{}"], arguments, ["--server", viewer.url],
                    api(viewer, "series", arguments),
                    [tool(Connection(command=[SMOLDER, "mcp", *files]), "series", arguments)])
