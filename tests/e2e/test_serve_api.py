"""Uploading profiles, and asking for them back."""

import gzip
import re
import subprocess
import time
from pathlib import Path

import pytest

from harness import need_program, smolder_json
from serving import PERIOD, Server, cpu_profile, pprof

SHOP = cpu_profile({"main;price": 6, "main;tax": 3, "main": 1})
DAY = 86400


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.mark.parametrize("analysis, parameters", [
    ("top", {}),
    ("top", {"limit": 1, "hide": "tax"}),
    ("tree", {"path": "main;price"}),
    ("tree", {"invert": "true", "focus": "price|tax"}),
])
def test_the_api_agrees_with_the_command_line(server, analysis, parameters):
    Path("shop.pb.gz").write_bytes(SHOP)
    server.upload(SHOP)
    flags = [f"--{name}={value}" for name, value in parameters.items()]
    expected = smolder_json(analysis, "shop.pb.gz", *flags)
    assert expected["total"] > 0
    assert server.api(analysis, query='{service="cart"}', **parameters) == expected


def test_selectors_choose_series(server):
    server.upload(cpu_profile({"main": 1}), env="prod", version="1.2", **{"label.zone": "a b"})
    server.upload(cpu_profile({"main": 10}), env="test", version="2.0", host="h", language="go")
    server.upload(cpu_profile({"main": 100}), service="search")
    for selector, count in [
        ("{}", 111),
        ('{service="cart"}', 11),
        ('{service="cart",env!="prod"}', 10),
        (r'{version=~"1\\..*"}', 1),
        ('{env!~"prod|test"}', 100),
        ('{zone="a b"}', 1),
        ('{host="h",language="go"}', 10),
    ]:
        assert server.total(selector) == count * PERIOD, selector


def test_nothing_selected_is_an_empty_answer(server):
    top = server.api("top", query='{service="nobody"}')
    assert (top["type"], top["unit"], top["total"], top["functions"]) == (
        "cpu", "nanoseconds", 0, [])
    assert server.api("tree", type="inuse_space")["total"] == 0
    assert server.api("services") == {"services": []}


def test_a_profile_belongs_to_time_else_its_start_else_its_arrival(server):
    now = int(time.time())
    server.upload(cpu_profile({"main": 1}))
    server.upload(cpu_profile({"main": 10}, start=now - 2 * DAY))
    server.upload(cpu_profile({"main": 100}, start=now - 2 * DAY), time=now - 90 * DAY)
    server.upload(cpu_profile({"main": 1000}, start=12345))  # seconds since boot are no date
    assert server.total(type="samples") == 1001
    assert server.total(type="samples", from_="now-3d", to="now-1d") == 10
    assert server.total(type="samples", from_="now-100d") == 1111
    assert server.total(type="samples", from_=now - 90 * DAY, to=now - 2 * DAY) == 100
    assert server.total(type="samples", to=now - 2 * DAY + 60) == 10


def test_sample_labels_stay_filterable(server):
    samples = [("main", [2], {"thread": "io"}), ("main", [5], {"thread": "worker"})]
    server.upload(pprof(samples, [("samples", "count")], period=PERIOD))
    assert server.total() == 7 * PERIOD
    assert server.total(where='{thread="io"}') == 2 * PERIOD


def test_levels_average_and_amounts_add(server):
    types = [("alloc_space", "bytes"), ("inuse_space", "bytes")]
    now = int(time.time())
    for host, size in [("a", 100), ("a", 300), ("b", 50)]:
        server.upload(pprof([("main", [size, size], {})], types), host=host, time=now)
    assert server.total(type="alloc_space") == 450
    assert server.total(type="inuse_space") == 250


def test_listings(server):
    now = int(time.time())
    server.upload(SHOP, service="search", time=now - 5, env="prod")
    server.upload(SHOP, service="search", time=now - 50, env="test")
    server.upload(b"main;work 3\n", time=now - DAY)
    search = {"name": "search", "types": ["cpu", "samples"], "cpu": 20 * PERIOD,
              "last_seen": now - 5}
    cart = {"name": "cart", "types": ["samples"], "cpu": 0, "last_seen": now - DAY}
    assert server.api("services") == {"services": [cart, search]}
    assert server.api("services", from_="now-15m", to="now") == {"services": [search]}
    assert server.api("types") == {"types": [{"name": "cpu", "unit": "nanoseconds"},
                                             {"name": "samples", "unit": "count"}]}
    assert server.api("labels") == {"labels": ["env", "service"]}
    assert server.api("labels", query='{service="cart"}') == {"labels": ["service"]}
    assert server.api("labels", key="env") == {"values": ["prod", "test"]}


def test_export(server):
    server.upload(SHOP)
    server.upload(SHOP, host="other")
    folded = server.get("/api/v1/export", format="folded", type="samples", ignore="tax")
    assert sorted(folded.body.decode().splitlines()) == ["main 2", "main;price 12"]
    exported = server.get("/api/v1/export")
    assert exported.headers["Content-Disposition"] == 'attachment; filename="profile.pb.gz"'
    Path("out.pb.gz").write_bytes(exported.body)
    assert smolder_json("top", "out.pb.gz") == server.api("top")


@pytest.mark.parametrize("flags", [
    [],
    ["-H", "Transfer-Encoding: chunked"],
    ["-H", "Expect: 100-continue", "-H", "Content-Type: application/octet-stream"],
    ["--http1.0"],
])
def test_curl_uploads(server, flags):
    Path("shop.pb.gz").write_bytes(SHOP)
    subprocess.run([need_program("curl"), "-fsS", "--noproxy", "*", "--data-binary", "@shop.pb.gz",
                    *flags, f"{server.url}/api/v1/profiles?service=cart"], check=True)
    assert server.total() == 10 * PERIOD


def test_content_encoding_may_wrap_a_gzipped_profile_or_be_its_gzip(server):
    for body in [SHOP, gzip.compress(SHOP)]:
        server.upload(body, headers={"Content-Encoding": "gzip"})
    assert server.total() == 20 * PERIOD


def test_the_sentinel_route_needs_a_language_too(server):
    route = "/otlp/v1/profiles/pprof"
    assert "language" in server.request("POST", route, SHOP, service="a", status=400).error
    assert "service" in server.request("POST", route, SHOP, language="go", status=400).error
    server.request("POST", route, SHOP, service="a", language="go")
    assert server.total('{language="go"}') == 10 * PERIOD


def test_a_repeated_idempotency_key_counts_once(server):
    server.upload(b"\x00damaged", headers={"Idempotency-Key": "first"}, status=400)
    for key in ["first", "first", "second"]:
        server.upload(SHOP, headers={"Idempotency-Key": key})
    assert server.total() == 20 * PERIOD


def test_what_an_upload_loses_is_reported(server):
    reply = server.upload(b"main;a 1\nmain;b 2\nmain;c 3\nnonsense\n", region="eu")
    assert reply.json == {"type": "samples", "skipped_lines": 1, "notes": [],
                          "ignored_parameters": ["region"]}


def test_names_stay_text(server):
    name = "'); DROP TABLE series; --\"<script>\r\nX-Header: ü\x1b[2J"
    server.upload(cpu_profile({"<img src=x>": 1}), service=name)
    assert [service["name"] for service in server.api("services")["services"]] == [name]
    assert server.api("top")["functions"][0]["name"] == "<img src=x>"


def test_bad_uploads_name_their_fault_and_store_nothing(server):
    many_labels = {f"label.k{number}": "v" for number in range(64)}
    two_units = pprof([("main", [1, 1], {})], [("cpu", "seconds"), ("cpu", "nanoseconds")])
    for body, options, cause in [
        (SHOP, {"service": ""}, '"service" is required'),
        (SHOP, {"time": "teatime"}, "teatime"),
        (SHOP, {"label.a b": "c"}, "not a label key"),
        (SHOP, {"label.": "c"}, "not a label key"),
        (SHOP, {"label." + "k" * 129: "c"}, "longer than 128 bytes"),
        (SHOP, {"env": "v" * 1025}, "longer than 1024 bytes"),
        (SHOP, {"env": "a\0b"}, "NUL"),
        (SHOP, many_labels, "65 labels; the limit is 64"),
        (SHOP, {"headers": {"Idempotency-Key": "k" * 1025}}, "idempotency key"),
        (SHOP, {"headers": {"Content-Encoding": "br"}}, '"br" is not supported'),
        (b"main 1\n", {"headers": {"Content-Encoding": "gzip"}}, "the body is not"),
        (b"", {}, "empty"),
        (b"\x00\x01\x02", {}, "not a profile"),
        (SHOP[:-12], {}, "gzip"),
        (two_units, {}, 'two sample types called "cpu"'),
    ]:
        assert cause in server.upload(body, status=400, **options).error
    assert server.api("services") == {"services": []}


def test_bad_queries_name_their_fault(server):
    for route, parameters, cause in [
        ("top", {"query": "{service="}, "query: "),
        ("top", {"query": '{a=~"("}'}, "query: "),
        ("top", {"from_": "soon"}, "from: "),
        ("top", {"from_": "now", "to": "now-1h"}, "later than"),
        ("top", {"limit": "-1"}, "limit"),
        ("top", {"colour": "red"}, "colour"),
        ("services", {"colour": "red"}, "colour"),
        ("export", {"format": "png"}, "png"),
    ]:
        assert cause in server.get(f"/api/v1/{route}", status=400, **parameters).error
    assert "/api/v1/nothing" in server.get("/api/v1/nothing", status=404).error
    assert server.get("/api/v1/profiles", status=405).headers["Allow"] == "POST"
    assert server.request("DELETE", "/api/v1/top", status=405).headers["Allow"] == "GET, HEAD"
    assert "no body" in server.request("GET", "/api/v1/top", b"x", status=400).error


def test_the_page_and_its_files_come_with_a_strict_policy(server):
    page = server.get("/")
    assert page.headers["Content-Type"].startswith("text/html")
    files = re.findall(r'(?:src|href)="/?([\w.-]+)"', page.body.decode())
    assert files
    for reply in [page] + [server.get(f"/{name}") for name in files]:
        assert reply.body
        assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'; ")
        assert "unsafe" not in reply.headers["Content-Security-Policy"]
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
        assert reply.headers["Cache-Control"] == "no-cache"
    assert server.request("HEAD", "/").headers["Content-Length"] == str(len(page.body))
    assert server.get("/healthz").body == server.get("/readyz").body == b"ok\n"


def test_fractional_and_whole_uploads_of_one_service_merge():
    def trace(length):
        return b'[{"ph": "X", "name": "f", "pid": 1, "tid": 1, "ts": 0, "dur": %r}]' % length

    with Server() as server:
        for body in b"a 2\n", b"a 1.5\n", trace(2), trace(1.5):
            server.upload(body)
        assert server.total(type="samples") == 3.5
        assert server.total(type="time") == 3500


def test_an_upload_from_the_far_future_is_refused():
    with Server() as server:
        reply = server.upload(cpu_profile({"main": 1}), time="now+2d", status=400)
        assert "more than a day ahead" in reply.error


def test_a_small_upload_with_too_many_call_paths_is_refused():
    lines = "".join(f"root{number}{';f' * 900_000} 1\n" for number in range(5))
    with Server() as server:
        reply = server.upload(gzip.compress(lines.encode()), status=413)
        assert "4,000,000 distinct call paths" in reply.error
