"""Pyroscope's querier service, read by Connect's own client in both encodings."""

import json

import pytest

from serving import Server, pprof, run_client

NOON = 1_700_000_000
CPU = {"profileTypeID": "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
       "start": NOON * 1000, "end": (NOON + 60) * 1000}
HEAP = {**CPU, "profileTypeID": "memory:inuse_space:bytes:space:bytes"}
CART = {**CPU, "labelSelector": '{service_name="cart"}'}
ODD_TYPE = "cycles%3Au:cycles%3Au:count:cycles%3Au:count"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(data=tmp_path_factory.mktemp("querier")) as running:
        def add(service, second, samples, kind=("cpu", "nanoseconds"), **labels):
            running.upload(pprof(samples, [kind], NOON + second), service, **labels)

        add("cart", 0, [("main", [1], {}), ("main;a", [2], {}), ("main;a;x", [3], {})], host="h1")
        add("cart", 60, [("main;b", [4], {"span_id": "5f"}), ("main;b;y", [10], {})], host="h2")
        add("pay", 10, [("pay", [100], {})])
        add("pay", 61, [("late", [1000], {})])
        add("odd", 0, [("spin", [9], {})], ("cycles:u", "count"))
        for second, host, size in (0, "h1", 10), (1, "h1", 30), (2, "h2", 50):
            add("cart", second, [("grow", [size], {})], ("inuse_space", "bytes"), host=host)
        yield running


@pytest.fixture(params=["binary", "json"])
def ask(server, request):
    return lambda *calls: json.loads(
        run_client("querier.js", server.url, request.param, json.dumps(calls)))


def bars(answer):
    """Each level as (name, start, total, self)."""
    graph, levels = answer["flamegraph"], []
    for level in graph["levels"]:
        values, end = list(map(int, level["values"])), 0
        levels.append([])
        for gap, total, own, name in zip(*[iter(values)] * 4):
            levels[-1].append((graph["names"][name], end + gap, total, own))
            end += gap + total
    return levels


def points(answer):
    return [([label["value"] for label in series.get("labels", [])],
             [(int(point["timestamp"]) / 1000 - NOON, point["value"])
              for point in series["points"]]) for series in answer["series"]]


def test_listings(ask):
    types, earlier, keys, services, hosts, series = ask(
        ("ProfileTypes", {}),
        ("ProfileTypes", {"start": 1, "end": 2}),
        ("LabelNames", {"matchers": ['{service_name="cart"}']}),
        ("LabelValues", {"name": "service_name", "matchers": ['{__name__="process_cpu"}']}),
        ("LabelValues", {"name": "host", "matchers": ['{host="h2"}', '{host=~"h.*"}']}),
        ("Series", {"matchers": ['{host!=""}'], "labelNames": ["service_name"]}))
    assert [kind["ID"] for kind in types["profileTypes"]] == [
        ODD_TYPE, HEAP["profileTypeID"], CPU["profileTypeID"]]
    assert types["profileTypes"][1] == {
        "ID": HEAP["profileTypeID"], "name": "memory", "sampleType": "inuse_space",
        "sampleUnit": "bytes", "periodType": "space", "periodUnit": "bytes"}
    assert earlier == {}
    assert keys["names"] == ["__name__", "__profile_type__", "host", "service_name"]
    assert services["names"] == ["cart", "pay"]
    assert hosts["names"] == ["h1", "h2"]
    assert series["labelsSet"] == [{"labels": [{"name": "service_name", "value": "cart"}]}]


def test_a_series_must_fit_one_matcher_whole(ask):
    def services(*matchers):
        return "LabelValues", {"name": "service_name", "matchers": matchers}

    assert [answer["names"] for answer in ask(
        services(*["{}"] * 256),
        services('{service_name="pay"}', '{__name__="memory"}'),
        services('{service_name="pay",__name__="memory"}', '{service_name="odd"}'),
    )] == [["cart", "odd", "pay"], ["cart", "pay"], ["odd"]]


def test_stacks(ask):
    whole, cut, below, span, odd, nothing, profile = ask(
        ("SelectMergeStacktraces", {**CART, "format": "PROFILE_FORMAT_FLAMEGRAPH"}),
        ("SelectMergeStacktraces", {**CART, "maxNodes": 2}),
        ("SelectMergeStacktraces",
         {**CPU, "stackTraceSelector": {"callSite": [{"name": "main"}, {"name": "a"}]}}),
        ("SelectMergeSpanProfile", {**CPU, "spanSelector": ["5f"]}),
        ("SelectMergeStacktraces", {**CPU, "profileTypeID": ODD_TYPE}),
        ("SelectMergeStacktraces", {**CPU, "labelSelector": '{__name__="memory"}'}),
        ("SelectMergeProfile", CPU))
    top = [[("total", 0, 20, 0)], [("main", 0, 20, 1)]]
    assert bars(whole) == top + [[("a", 1, 5, 2), ("b", 6, 14, 4)],
                                 [("x", 3, 3, 3), ("y", 10, 10, 10)]]
    assert (whole["flamegraph"]["total"], whole["flamegraph"]["maxSelf"]) == ("20", "10")
    assert bars(cut) == top + [[("other", 1, 5, 5), ("b", 6, 14, 4)], [("other", 10, 10, 10)]]
    assert bars(below)[2] == [("a", 0, 5, 2)]
    assert bars(span)[1:] == [[("main", 0, 4, 0)], [("b", 0, 4, 4)]]
    assert bars(odd)[1] == [("spin", 0, 9, 9)]
    assert bars(nothing) == [[("total", 0, 0, 0)]]
    assert sum(int(sample["value"][0]) for sample in profile["sample"]) == 120
    assert profile["stringTable"][0] == "" and "pay" in profile["stringTable"]


def test_series(ask):
    grouped = {**CPU, "step": 30, "groupBy": ["service_name"]}
    mean = {"step": 30, "aggregation": "TIME_SERIES_AGGREGATION_TYPE_AVERAGE"}
    assert list(map(points, ask(
        ("SelectSeries", {**CPU, "step": 30}),
        ("SelectSeries", grouped),
        ("SelectSeries", {**grouped, "limit": 1}),
        ("SelectSeries", {**CPU, **mean}),
        ("SelectSeries", {**HEAP, "step": 30}),
        ("SelectSeries", {**HEAP, **mean}),
    ))) == [
        [([], [(0, 106), (60, 14)])],
        [(["pay"], [(0, 100)]), (["cart"], [(0, 6), (60, 14)])],
        [(["pay"], [(0, 100)])],
        [([], [(0, 53), (60, 14)])],
        [([], [(0, round(20 + 50 / 3))])],  # h2 is there for the last of three seconds
        [([], [(0, 30)])],
    ]


def test_errors(ask):
    cases = [
        ("Diff", {}, "Unimplemented", "Diff"),
        ("SelectMergeStacktraces", {**CPU, "format": 2}, "Unimplemented", "formats"),
        ("SelectMergeStacktraces", {}, "InvalidArgument", "profile_typeID"),
        ("SelectMergeStacktraces", {**CPU, "end": 1}, "InvalidArgument", "later than end"),
        ("SelectMergeSpanProfile", CPU, "InvalidArgument", "span_selector"),
        ("SelectSeries", CPU, "InvalidArgument", "step"),
        ("SelectSeries", {**CPU, "step": 0.001, "end": CPU["start"] + 100_001},
         "InvalidArgument", "100000 steps"),
        ("SelectSeries", {**CPU, "step": 1, "end": 0}, "InvalidArgument", "100000 steps"),
        ("LabelNames", {"matchers": ["{a="]}, "InvalidArgument", "selector"),
        ("LabelNames", {"start": -1}, "InvalidArgument", "start: "),
        ("LabelValues", {}, "InvalidArgument", "name is required"),
    ]
    for (*_, code, cause), answer in zip(cases, ask(*[case[:2] for case in cases])):
        assert answer["code"] == code and cause in answer["message"]


def test_damaged_requests(server):
    for body, kind, status in [(b"\x0a\x05a", "proto", 400), (b"\x08\x01", "proto", 400),
                               (b'{"matchers":', "json", 400), (b"{}", "xml", 415),
                               (b" " * (2 << 20), "json", 413)]:
        reply = server.request("POST", "/querier.v1.QuerierService/LabelNames", body,
                               {"Content-Type": f"application/{kind}"}, status)
        assert set(reply.json) == {"code", "message"}
