"""The routes that answer for many services at once: overview, versions and regressions."""

import time
from pathlib import Path

import pytest

from serving import PERIOD, Server, pprof, view

START = 1_767_225_600
HOUR = {"from_": START, "to": START + 3600}
CPU = ("cpu", "nanoseconds")


@pytest.fixture
def server():
    with Server() as started:
        yield started


def send(server, service, offset, value=1, kind=CPU, duration=10, **labels):
    """`value` is that of `main`, or {"root;leaf": value}. CPU is in samples."""
    stacks = value if isinstance(value, dict) else {"main": value}
    scale = PERIOD if kind == CPU else 1
    profile = pprof([(stack, [count * scale], {}) for stack, count in stacks.items()], [kind],
                    period=PERIOD if kind == CPU else None, duration=duration)
    server.upload(profile, service, time=START + offset, **labels)


def filled(service):
    return {index: value for index, value in enumerate(service["points"]) if value is not None}


def test_the_overview_ranks_services_and_describes_each(server):
    send(server, "cart", 0, 3, host="b", version="1", language="go")
    send(server, "cart", 59, 4, host="a", version="1", language="go")
    send(server, "cart", 180, 0, host="a", version="2", language="c")
    send(server, "cart", 190, 9, ("inuse_space", "bytes"), host="a", version="2")
    send(server, "cart", -1, 100, host="gone", version="0")
    send(server, "search", 3599, 8)
    send(server, "search", 3600, 100)
    for offset, size, host in [(0, 100, "a"), (10, 200, "a"), (60, 600, "a"), (20, 5, "b")]:
        send(server, "heap", offset, size, ("inuse_space", "bytes"), host=host)
    send(server, "heap", 0, 10**12, ("alloc_space", "bytes"))
    send(server, "odd", 0, 5, ("zebras", "count"))
    send(server, "odd", 0, 2, ("apes", "count"))
    send(server, "waits", 0, 7, ("wall", "milliseconds"))
    send(server, "waits", 0, 1, ("samples", "count"))

    answer = server.api("overview", **HOUR)
    search, cart, waits, heap, odd = answer.pop("services")
    assert answer == {"from": START, "to": START + 3600, "step": 60, "cpu": 15 * PERIOD,
                      "omitted": 0}
    assert cart == {
        "name": "cart", "type": "cpu", "unit": "nanoseconds", "total": 7 * PERIOD,
        "is_level": False, "unlike_series": 0, "types": ["cpu", "inuse_space"],
        "languages": ["c", "go"], "hosts": ["a", "b"], "host_count": 2, "versions": ["2", "1"],
        "version_count": 2, "last_seen": START + 190,
        "points": [7 * PERIOD, None, None, 0] + [None] * 56}
    assert filled(search) == {59: 8 * PERIOD} and search["hosts"] == search["versions"] == []
    assert (waits["type"], waits["unit"], waits["total"]) == ("wall", "nanoseconds", 7_000_000)
    assert (heap["type"], heap["is_level"], filled(heap)) == ("inuse_space", True, {0: 155, 1: 600})
    assert heap["total"] == 305 == server.total("service=heap", type="inuse_space", **HOUR)
    assert (odd["type"], odd["total"]) == ("apes", 2)

    narrowed = server.api("overview", query="host=a", **HOUR)
    assert [each["total"] for each in narrowed["services"]] == [4 * PERIOD, 300]
    typed = server.api("overview", type="inuse_space", **HOUR)["services"]
    assert [(each["name"], each["total"]) for each in typed] == [("heap", 305), ("cart", 9)]


def test_a_level_counts_once_across_a_deploy(server):
    heap = ("inuse_space", "bytes")
    for host, phase in [("a", 0), ("b", 7)]:
        for offset in range(0, 180, 10):
            version, size = ("1", 110) if offset < 90 else ("2", 150)
            send(server, "cart", offset + phase, size, heap, host=host, version=version)
    for offset in range(0, 360, 10):
        send(server, "steady", offset, 1000, heap)
    scope = {"query": "service=cart", "type": "inuse_space", **HOUR}
    assert server.total(**scope) == 260
    steady, cart = server.api("overview", **HOUR)["services"]
    assert (steady["total"], cart["total"]) == (1000, 260)
    # The hosts change 30 and 37 seconds into the second step.
    assert filled(cart) == {0: 220, 1: 55 + 75 + 68 + 58, 2: 300}
    [chart] = server.api("series", step=60, **scope)["series"]
    assert [point["value"] for point in chart["points"]] == list(filled(cart).values())
    volume = server.api("volume", key="version", **scope)["values"]
    assert {row["name"]: row["total"] for row in volume} == {"1": 53 + 57, "2": 78 + 72}
    held = 110 * (90 + 97) + 150 * (90 + 90)
    assert server.total(type="inuse_space", **HOUR) == 1000 + round(held / 360)
    rates = server.api("diff", base="version=1", **scope)["total"]
    assert (rates["base"], rates["new"]) == (110, 130)


def test_the_overview_is_of_the_range_asked(server):
    send(server, "early", 5, 1000)
    for offset, value, version in [(10, 100, "0"), (20, 1, "1"), (59, 2, "1"), (60, 4, "2"),
                                   (3600.25, 8, "2"), (3600.75, 200, "3")]:
        send(server, "cart", offset, value, version=version, host=f"h{version}")
    asked = {"from_": START + 20, "to": START + 3600.5}
    answer = server.api("overview", **asked)
    [cart] = answer["services"]
    assert answer["cpu"] == cart["total"] == server.total(**asked) == 15 * PERIOD
    assert (answer["from"], answer["step"]) == (START, 60)
    assert filled(cart) == {0: 3 * PERIOD, 1: 4 * PERIOD, 60: 8 * PERIOD}
    assert (cart["versions"], cart["hosts"]) == (["2", "1"], ["h1", "h2"])


def test_the_overview_gives_a_file_by_its_default_type():
    Path("heap").write_bytes(pprof([("main", [5, 7], {})],
                                   [("inuse_space", "bytes"), ("alloc_objects", "count")]))
    with view("heap") as server:
        for asked, expected in [({}, ("alloc_objects", 7)),
                                ({"type": "inuse_space"}, ("inuse_space", 5))]:
            [heap] = server.api("overview", **asked)["services"]
            assert (heap["type"], heap["total"]) == expected
        receipt = server.upload(pprof([("main", [2, 3], {})], [CPU, ("wait", "seconds")]), "more")
        assert receipt.json["type"] == server.api("about")["default_types"]["more"] == "wait"
        assert server.total("service=more", type="wait") == 3 * 10**9


def test_the_overviews_grid_stays_put(server):
    send(server, "cart", 65, 3)
    for shift in [0.5, 7, 59.9]:
        answer = server.api("overview", from_=START + shift, to=START + 3600 + shift)
        assert (answer["from"], answer["step"]) == (START, 60)
        assert len(answer["services"][0]["points"]) == 61
        assert filled(answer["services"][0]) == {1: 3 * PERIOD}
    for span, step in [(0, 10), (300, 10), (86400, 1800), (30 * 86400, 43200)]:
        assert server.api("overview", from_=START, to=START + span)["step"] == step
    [cart] = server.api("overview", from_=0, to=9_223_372_036)["services"]
    assert list(filled(cart).values()) == [3 * PERIOD] and len(cart["points"]) == 60

    server.upload("main 1\n", "fresh")
    recent = server.api("overview")
    assert [each["name"] for each in recent["services"]] == ["fresh"]
    assert recent["from"] % 60 == 0 and 3600 <= recent["to"] - recent["from"] <= 3660
    assert abs(recent["to"] - time.time()) < 60


def test_unlike_units_are_counted_and_like_ones_are_added(server):
    send(server, "mixed", 0, 3, host="a")
    send(server, "mixed", 10, 500, ("cpu", "cycles"), host="b")
    send(server, "cycles", 0, 10**12, ("cpu", "cycles"))
    server.upload("main 2\n", "parts", time=START, host="a")
    server.upload("main 0.25\n", "parts", time=START, host="b")
    server.upload("main 3\n", "whole", time=START)
    answer = server.api("overview", **HOUR)
    assert answer["cpu"] == 3 * PERIOD
    assert [(each["name"], each["total"], each["points"][0], each["unlike_series"])
            for each in answer["services"]] == [
        ("mixed", 3 * PERIOD, 3 * PERIOD, 1), ("cycles", 10**12, 10**12, 0), ("whole", 3, 3, 0),
        ("parts", 2.25, 2.25, 0)]

    parts = {"query": "service=parts", "type": "samples", **HOUR}
    assert server.api("series", **parts)["series"][0]["points"][0]["value"] == 2.25
    by_host = server.api("series", function="main", group_by="host", **parts)["series"]
    assert [each["points"][0]["self"] for each in by_host] == [2, 0.25]
    assert server.api("volume", key="service", **parts)["values"][0]["total"] == 2.25


def test_what_is_over_a_limit_is_counted(server):
    for number in range(502):
        send(server, f"s{number:03}", 0, number + 1, version="1")
    for number in range(52):
        send(server, f"s{number:03}", 200 + number, version="2")
    for number in range(22):
        send(server, "s501", 1000 + number, 0, host=f"h{number:02}", version=f"2.{number}")
    answer = server.api("overview", **HOUR)
    assert (len(answer["services"]), answer["omitted"]) == (500, 2)
    assert answer["cpu"] == (502 * 503 // 2 + 52) * PERIOD
    first = answer["services"][0]
    assert (first["hosts"], first["host_count"]) == ([f"h{n:02}" for n in range(20)], 22)
    assert (first["versions"], first["version_count"]) == ([f"2.{21 - n}" for n in range(20)], 23)

    checks = server.api("regressions", **HOUR)
    assert (checks["single_version"], checks["omitted"]) == (449, 3)
    assert {each["name"] for each in checks["services"]} == {
        "s501", *(f"s{number:03}" for number in range(3, 52))}
    for limit, checked in [(1, 1), (52, 52), (500, 53)]:
        checks = server.api("regressions", limit=limit, **HOUR)
        assert (len(checks["services"]), checks["omitted"]) == (checked, 53 - checked)


# Each version's profiles' times, the newest version first.
HISTORIES = {
    "upgrade": {"a": [1000, 2000], "b": [0, 1010]},
    "canary": {"a": [-90000, 1900], "b": [-180000, 2000]},
    "rollback": {"1": [0, 2000], "2": [1000, 1500]},
    "together": {"1.10": [0, 1990], "1.9": [50, 2000], "1.2": [20, 2000]},
    "staggered": {"b": [50, 2000], "a": [100, 2000], "c": [0, 2000]},
    "stopped": {"a": [2000], "b": [0, 1500], "d": [700, 900], "c": [800]},
}


def test_versions_come_newest_first(server):
    for service, history in HISTORIES.items():
        send(server, service, 2000)
        for version, offsets in sorted(history.items()):
            for offset in offsets:
                send(server, service, offset, version=version)
    assert {each["name"]: each["versions"] for each in server.api("overview", **HOUR)["services"]
            } == {service: list(history) for service, history in HISTORIES.items()}
    for service, history in HISTORIES.items():
        listed = server.api("versions", query=f"service={service}")["versions"]
        assert [(each["name"], each["first_seen"] - START, each["last_seen"] - START)
                for each in listed] == [(name, at[0], at[-1]) for name, at in history.items()]

    def names(**options):
        return [each["name"] for each in server.api("versions", **options)["versions"]]

    assert names(query="service=rollback", to=START + 1600) == ["2", "1"]
    assert names(query="service=stopped", from_=START + 1000) == ["a", "b"]
    assert names(type="wall") == names(query="service=none") == []


@pytest.mark.parametrize("last", [7200, 7200.75])
def test_a_versions_hour_holds_its_last_profile(server, last):
    for offset, value in [(3600, 1), (3601, 2), (last, 4)]:
        send(server, "cart", offset, value, version="<1>")
    server.upload("main 1\n", version="ahead", time=int(time.time()) + 3600)
    [version] = server.api("versions")["versions"]
    assert version == {"name": "<1>", "first_seen": START + 3600, "last_seen": START + 7200,
                       "from": START + 3601, "to": START + 7201}
    assert server.total(from_=version["from"], to=version["to"]) == 6 * PERIOD


def test_each_service_is_checked_between_its_two_newest_versions(server):
    def release(service, version, offset, hashing, **options):
        send(server, service, offset, {"main;hash": hashing, "main;parse": 9000}, version=version,
             **options)

    for service, hashing in [("worse", 2000), ("worst", 4000), ("same", 1000), ("better", 100)]:
        release(service, "0", -90000, 7000)
        release(service, "1", -80000, 5000)
        release(service, "1", -7200, 1000)
        release(service, "2", 100, hashing, host="a")
        release(service, "2", 100, hashing, host="b")
        release(service, "3", 3600, 9000)
    release("untimed", "1", 0, 1000, duration=0)
    release("untimed", "2", 500, 3000)
    release("broken", "1", 0, 1000, kind=("cpu", "cycles"))
    release("broken", "2", 500, 1000)
    release("alone", "1", 0, 1000)
    send(server, "unversioned", 0)
    release("retired", "1", -9000, 1000)
    release("retired", "2", -8000, 9000)

    answer = server.api("regressions", **HOUR)
    assert (answer["single_version"], answer["omitted"]) == (2, 0)
    *checked, broken = answer["services"]
    assert [(each["name"], each["check"]["normalize"],
             [(found["name"], found["total"]["share"]) for found in each["check"]["regressions"]])
            for each in checked] == [
        ("worst", "rate", [("hash", 0.3)]), ("untimed", "share", [("hash", 0.15)]),
        ("worse", "rate", [("hash", 0.1)]), ("same", "rate", []), ("better", "rate", [])]
    assert checked[0]["base"] == {"version": "1", "from": START - 10799, "to": START - 7199}
    assert checked[0]["new"] == {"version": "2", "from": START - 3499, "to": START + 101}
    assert "cycles" in broken["error"] and "check" not in broken
    for each in checked:
        base, new = each["base"], each["new"]
        assert each["check"] == server.api(
            "check", type=each["type"], normalize=each["check"]["normalize"],
            base=f"service={each['name']},version={base['version']}", base_from=base["from"],
            base_to=base["to"], query=f"service={each['name']},version={new['version']}",
            from_=new["from"], to=new["to"])

    lenient = server.api("regressions", threshold="20%", **HOUR)["services"]
    assert [each["name"] for each in lenient[:-1] if not each["check"]["passed"]] == ["worst"]
    assert server.api("regressions", query="host=a", **HOUR) == {
        "services": [], "single_version": 4, "omitted": 0}


def test_regressions_take_the_main_type_or_the_one_given(server):
    for version, offset, size in [("1", 0, 1000), ("2", 500, 3000)]:
        send(server, "heap", offset, size, ("inuse_space", "bytes"), 0, version=version)
        send(server, "heap", offset, 7, ("goroutines", "count"), 0, version=version)
    [usual] = server.api("regressions", **HOUR)["services"]
    assert (usual["type"], usual["check"]["total"]["change"]) == ("inuse_space", 2000)
    [asked] = server.api("regressions", type="goroutines", **HOUR)["services"]
    assert (asked["type"], asked["check"]["passed"]) == ("goroutines", True)


def test_faults_name_their_cause(server):
    for route in ["overview", "versions", "regressions"]:
        for parameters, cause in [({"query": "{a="}, "column"), ({"to": "noon"}, "not a time"),
                                  ({"from_": 9, "to": 1}, "later than"), ({"step": 1}, '"step"')]:
            assert cause in server.get(f"/api/v1/{route}", status=400, **parameters).error
    assert "percentage" in server.get("/api/v1/regressions", threshold="x", status=400).error
    for limit in [0, 501, "all"]:
        assert "limit" in server.get("/api/v1/regressions", limit=limit, status=400).error
