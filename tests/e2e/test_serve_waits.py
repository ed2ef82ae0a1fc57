"""Analyses of waits name the function that waited, and judge only what the code can help."""

import json
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest
from harness import smolder, smolder_json
from made_waits import IDLE, LOCK, NETWORK, ROOT_SPAN, checkout, recording
from serving import Server, run_client

NOON = 1_700_000_000
QUEUE = "worker;pay;price;schedule_[k];[wait: run queue]"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(data=tmp_path_factory.mktemp("waits")) as running:
        running.upload(checkout(NOON), "checkout")
        yield running


@pytest.fixture
def file():
    Path("checkout.pb.gz").write_bytes(checkout())
    return "checkout.pb.gz"


def test_top_names_the_waiter_and_keeps_the_reasons_totals(file):
    top = smolder_json("top", file, "--hide-idle", "--limit=0")
    rows = {row["name"]: row for row in top["functions"]}
    assert [(row["name"], row.get("waits")) for row in top["functions"][:3]] == [
        ("reserve", {"lock": 503_000_000}), ("price", None), ("charge", {"network": 201_000_000})]
    assert top["waits"] == {"lock": 503_000_000, "network": 201_000_000}
    assert sum(row["self"] for row in rows.values()) == top["total"] == 1_194_000_000
    for name in "[wait: lock]", "pthread_mutex_lock":
        assert (rows[name]["self"], rows[name]["total"]) == (0, 503_000_000)
    assert "reserve  (waiting: lock 503 ms)\n" in smolder("top", file).stdout
    assert "self 201 ms (2.0%) (waiting: network 201 ms)" in smolder(
        "lines", file, "--function=charge").stdout
    hidden = smolder_json("top", file, "--hide-idle", "--hide=^reserve$")["functions"][0]
    assert (hidden["name"], hidden["waits"]) == ("pay", {"lock": 503_000_000})


def test_summaries_have_each_reason(file):
    info = smolder_json("info", file)
    assert info["waits"] == {"lock": 9_309_000_000, "network": 201_000_000}
    assert info["idle"] == 8_806_000_000
    assert "waits" not in smolder_json("info", file, "--type=cpu")
    assert "samples    49 on a CPU" in smolder("info", file).stdout
    picture = ElementTree.fromstring(smolder("export", file, "--format=svg").stdout)
    assert {"Waiting", "Waiting: lock 93.1%, network 2.0%. "} <= set(picture.itertext())


def service(seed, price=300, reserve=200, queue=10, threads=20):
    """Ten seconds of a pool. Whatever time its work does not take, it is idle."""
    random = Random(seed)
    rows = [("worker;pay;price", round(random.gauss(price, price ** 0.5))),
            (f"worker;pay;reserve;{LOCK}", random.gauss(reserve, reserve ** 0.5)),
            (f"worker;pay;charge;{NETWORK}", random.gauss(150, 150 ** 0.5)), (QUEUE, queue)]
    return recording([*rows, (IDLE, 1000 * threads - sum(row[1] for row in rows))], NOON)


def check(server, kind, base, new, *flags):
    """The functions that it names, which must be the same for files and for the server."""
    name = f"{kind}-{hash((base, new, flags))}"
    for version, profile in ("1", base), ("2", new):
        Path(version).write_bytes(profile)
        server.upload(profile, name, version=version)
    answers = []
    for sides in ("1", "2"), [f'{{service="{name}",version="{version}"}}' for version in "12"]:
        expected = 0 if server.api(
            "check", base=f'service="{name}",version=1', query=f'service="{name}",version=2',
            type=kind, all_waits=bool(flags) and "true" or "false")["passed"] else 3
        answers.append(json.loads(smolder("check", *sides, "--type", kind, "--json", *flags,
                                          "--server", server.url, status=expected).stdout))
    named = [[(row["name"], next(iter(row.get("waits", [])), None))
              for row in answer["regressions"]] for answer in answers]
    assert named[0] == named[1]
    assert answers[0]["samples"] == answers[1]["samples"] and answers[0]["samples"]["base"]
    return named[0]


@pytest.mark.parametrize("kind", ["wall", "offcpu"])
def test_check_raises_no_false_alarm(server, kind):
    for seed in range(1, 6):
        assert check(server, kind, service(0), service(seed)) == []
    assert check(server, kind, service(0), service(1, threads=40)) == []
    assert check(server, kind, service(0), service(1, queue=500)) == []
    faster = service(0, threads=1), service(1, price=50, threads=1)
    assert check(server, kind, *faster) == []
    assert check(server, kind, *faster, "--all-waits") == [("take", "lock")]


@pytest.mark.parametrize("kind", ["wall", "offcpu"])
def test_check_finds_growth_that_idle_threads_dwarf(server, kind):
    assert check(server, kind, service(0), service(1, reserve=350)) == [("reserve", "lock")]
    text = smolder("check", "1", "2", "--type", kind, status=3).stdout
    assert "reserve  (waiting: lock +1." in text and "waiting for work is left out" in text
    changes = smolder_json("diff", "1", "2", "--type", kind, "--hide-idle")
    assert changes["functions"][0]["name"] == "reserve"
    assert changes["functions"][0]["waits"]["lock"] == changes["waits"]["lock"] > 10**9


def test_check_with_a_side_that_only_waited_for_work(server):
    idle = recording([(IDLE, 1000.5)], NOON)
    blocked = recording([(IDLE, 600.5), (f"worker;pay;reserve;{LOCK}", 400)], NOON)
    assert check(server, "offcpu", idle, blocked) == [("reserve", "lock")]
    assert check(server, "offcpu", blocked, idle) == check(server, "offcpu", idle, idle) == []


def test_grafana_gets_wall_time_and_a_span_of_it(server):
    wall = {"profileTypeID": "wall:wall:nanoseconds:wall:nanoseconds",
            "labelSelector": '{service_name="checkout"}', "start": 1, "end": NOON * 1000}
    types, whole, span = json.loads(run_client("querier.js", server.url, "binary", json.dumps([
        ["ProfileTypes", {}], ["SelectMergeStacktraces", wall],
        ["SelectMergeSpanProfile", {**wall, "spanSelector": [ROOT_SPAN.upper()]}]])))
    assert wall["profileTypeID"] in [each["ID"] for each in types["profileTypes"]]
    assert int(whole["flamegraph"]["total"]) == 10**10
    assert int(span["flamegraph"]["total"]) == 803_000_000
    assert "[wait: lock]" in span["flamegraph"]["names"]
