"""From the id of a trace or a span to its code, and the list of the costliest."""

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from evals.client import Connection
from harness import ROOT, smolder, smolder_json
from made_waits import (CHILD_SPAN, OTHER_SPAN, OTHER_TRACE, ROOT_SPAN, TRACE, WAITING_SPAN,
                        checkout, ledger, recording, within)
from serving import PERIOD, Server, pprof, view

LONG_AGO = int(time.time()) - 20 * 86400
ABSENT = "f" * 32


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(data=tmp_path_factory.mktemp("spans")) as running:
        running.upload(checkout(LONG_AGO), "checkout")
        running.upload(ledger(LONG_AGO + 3), "ledger")
        # Enough for roll-ups, which have no ids, to cover both.
        for second in range(5, 400, 10):
            running.upload(recording([("worker;tidy", 1)], LONG_AGO + second), "checkout")
        yield running


@pytest.fixture
def file():
    Path("checkout.pb.gz").write_bytes(checkout())
    return "checkout.pb.gz"


def selves(answer):
    return {row["name"]: row["self"] / PERIOD for row in answer["functions"] if row["self"]}


def test_spans_are_listed_by_span_trace_and_name(file):
    def rows(*flags):
        answer = smolder_json("spans", file, *flags)
        assert sum(row["total"] for row in answer["spans"]) + answer["outside"] == answer["total"]
        return [[value for key, value in row.items() if key != "share"] for row in answer["spans"]]

    assert rows("--type=cpu") == [[ROOT_SPAN, TRACE, "POST /pay", 30 * PERIOD],
                                  [OTHER_SPAN, OTHER_TRACE, "GET /", 12 * PERIOD]]
    assert rows("--by=trace") == [[TRACE, "POST /pay", 1_004_000_000, 704_000_000, 2],
                                  [OTHER_TRACE, "GET /", 12 * PERIOD, 0, 1]]
    assert [row[0] for row in rows("--by=name")] == ["POST /pay", "charge", "GET /"]
    assert smolder("spans", file, "--limit=1").stdout == f"""\
wall: 10.0 s in total
 total   total%  waiting  span              trace                             name
803 ms     8.0%    62.6%  {ROOT_SPAN}  {TRACE}  POST /pay
2 more, with 321 ms together, are not shown
8.88 s (88.8%) has no span_id
"""


def test_a_name_stays_text_and_a_profile_without_spans_says_so():
    Path("odd").write_bytes(recording([("main", 1, {"profile_id": "1", "span_name": "\x1b[2J\n"})]))
    assert "\\x1b[2J" in smolder("spans", "odd").stdout
    assert "no sample has the label trace_id" in smolder("spans", "odd", "--by=trace").stdout
    Path("own").write_bytes(pprof([("request", [1], {})], [("markers", "count")]))
    assert "try the type cpu or wall" in smolder("spans", "own").stdout
    assert "span, trace or name" in smolder("spans", "odd", "--by=x", status=2).stderr


@pytest.mark.parametrize("flag, expected", [
    (f"--trace={TRACE.upper()}", {"price": 30, "post": 9}),
    (f"--trace= traceparent: 00-{TRACE}-{CHILD_SPAN}-01", {"price": 30, "post": 9}),
    (f"--span=00-{TRACE}-{CHILD_SPAN}-01", {"post": 9}),
    (f"--trace={OTHER_TRACE[16:]}", {"browse": 12}),
])
def test_an_id_alone_finds_its_samples_in_any_service_at_any_time(server, flag, expected):
    assert selves(smolder_json("top", flag, "--server", server.url)) == expected
    name, value = flag[2:].split("=")
    assert selves(server.api("top", **{name: value})) == expected


def test_an_assistant_is_told_where_the_id_is(server):
    answer = Connection(server.url).call("query_profile_flamegraph", {"trace": TRACE})["answer"]
    assert f"trace {TRACE} is in checkout, ledger" in answer
    assert "390 ms in total" in answer and f"&trace={TRACE}" in answer


def test_several_selectors_need_not_all_have_it(server):
    assert selves(smolder_json("top", '{service="checkout"}', '{service="ledger"}', "--span",
                               CHILD_SPAN, "--server", server.url)) == {"post": 9}


def test_a_link_leads_to_the_page(server):
    reply = server.get(f"/span/00-{TRACE}-{ROOT_SPAN.upper()}-01", status=302)
    assert reply.headers["Location"] == f"../#span={ROOT_SPAN}"
    assert "not a hex digit" in server.get(f"/trace/{TRACE}%0d%0aX:1", status=400).error
    assert "has to follow" in server.get("/trace/", status=400).error


@pytest.mark.parametrize("flag, cause", [
    (f"--trace={TRACE[:-1]}", "31 hex digits, and needs 32"),
    (f"--span={TRACE}", "as a trace's id does"),
    ("--span=0x0e6f3a8c41d7b2", "character 2 of the id is not a hex digit"),
    (f"--trace=00-{TRACE}", "not a traceparent"),
    ("--span=" + "0" * 16, "all zeros"),
    ("--span=  ", "0 hex digits"),
])
def test_a_malformed_id_is_explained(server, file, flag, cause):
    assert cause in smolder("tree", file, flag, status=2).stderr
    name, value = flag[2:].split("=")
    assert cause in server.get("/api/v1/tree", status=400, **{name: value}).error


def test_an_id_without_samples_says_why_that_may_be(server, file):
    def cause(*arguments):
        return smolder("top", *arguments, "--server", server.url, status=1).stderr

    assert "shorter than the sampling period" in cause(file, "--trace", ABSENT)
    assert "whose profiles are from" in cause("--trace", ABSENT)
    assert "more often a span's" in cause("--trace", "f" * 16)
    assert "try each alone" in cause("--trace", OTHER_TRACE, "--span", ROOT_SPAN)
    assert "which is in ledger at" in cause("--span", CHILD_SPAN, "--from=now-1h")
    assert "which is in ledger at" in cause('{service="checkout"}', "--span", CHILD_SPAN)
    for source in file, "{}":
        assert "it has offcpu, wall" in cause(source, "--type=cpu", "--span", WAITING_SPAN)
    with view(file) as viewer:
        assert "the profile has no" in viewer.get("/api/v1/top", trace=ABSENT, status=404).error


@pytest.mark.parametrize("version", [1, 2])
def test_ids_are_found_in_a_store_of_any_format(version):
    """Each dump has `ledger(1767261600)`, as that format wrote it. They never change."""
    os.mkdir("data")
    with closing(sqlite3.connect("data/smolder.db")) as database:
        database.executescript(
            (ROOT / f"tests/e2e/data/store-format-{version}-ids.sql").read_text())
    later = recording([("main;undo", 2, within(TRACE, ROOT_SPAN, "undo"))], 1767261610)
    with Server() as server:
        assert selves(server.api("top", trace=TRACE)) == {"post": 9}
        server.upload(later, "ledger")
    with Server() as server:
        assert selves(server.api("top", trace=TRACE)) == {"post": 9, "undo": 2}
        assert server.total(from_=0) == 51 * PERIOD
        assert "no sample" in server.get("/api/v1/top", trace=ABSENT, status=404).error
