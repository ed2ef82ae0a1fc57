"""The commands that talk to a server."""

import http.server
import json
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import folded_stacks, need_program, smolder, smolder_json
from serving import PERIOD, Server, cpu_profile, environment, pprof

START = 1_767_225_600
RANGE = ["--from", START, "--to", START + 3600]
CART = '{service="cart"}'
RECEIPT = (200, {}, b'{"skipped_lines":0}')


@pytest.fixture
def server(monkeypatch):
    with Server() as started:
        monkeypatch.setenv("SMOLDER_SERVER", started.url)
        monkeypatch.delenv("SMOLDER_API_KEY", raising=False)
        yield started


@contextmanager
def scripted(*replies):
    """A server giving these (status, headers, body) in turn. Yields its URL and its requests."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = replies[len(requests)]
            requests.append(self.headers)
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{mock.server_port}", requests
        finally:
            mock.shutdown()


def timed(counts, offset=0, duration=10):
    samples = [(stack, [count * PERIOD], {}) for stack, count in counts.items()]
    return pprof(samples, [("cpu", "nanoseconds")], START + offset, PERIOD, duration)


def level(size, offset=0):
    return pprof([("main", [size], {})], [("inuse_space", "bytes")], START + offset)


def test_uploads_query_back_as_from_the_api(server):
    Path("a.pb.gz").write_bytes(cpu_profile({"main;price": 3, "main;tax": 1}))
    smolder("upload", "a.pb.gz", "a.pb.gz", "--service", "cart", "--label", "team=a&b=c")
    selector = '{team="a&b=c"}'
    assert smolder_json("top", selector)["total"] == 8 * PERIOD
    for name in ["top", "tree"]:
        assert smolder_json(name, selector) == server.api(name, query=selector)
    for name in ["sandwich", "lines"]:
        ours = smolder_json(name, selector, "--function", "price")
        assert ours["function"] == server.api(name, query=selector, function="price")["function"]
    assert folded_stacks(selector, "--type", "samples") == {"main;price": 6, "main;tax": 2}
    for sources in [(selector, "a.pb.gz"), ("a.pb.gz", selector)]:
        assert smolder_json("top", *sources)["total"] == 12 * PERIOD


def test_span_ids_come_when_they_are_asked_for(server):
    samples = [("main", [count], {"span_id": f"s{count}"}) for count in (1, 2)]
    server.upload(pprof(samples, [("cpu", "nanoseconds")]))
    assert smolder_json("top", CART)["total"] == 3
    assert smolder_json("top", CART, "--where", "span_id=s2")["total"] == 2
    smolder("export", CART, "-o", "all.pb.gz")
    assert smolder_json("top", "all.pb.gz", "--where", "span_id=s1")["total"] == 1


def test_ranges_choose_profiles(server):
    server.upload(timed({"main": 3}))
    assert smolder_json("top", CART, *RANGE)["total"] == 3 * PERIOD
    assert "has no cpu" in smolder("top", CART, "--to", START).stderr


@pytest.mark.parametrize("arguments, status, cause", [
    (["top", "{service="], 2, "column"),
    (["top", CART, "--from", "noon"], 2, "--from"),
    (["top", CART, "--from", "now", "--to", "now-1h"], 2, "is later than"),
    (["top", CART, "--server", "file:///"], 2, "http:// or https://"),
    (["diff", "bad", CART, "--base-from", "now-1h"], 2, "need a selector"),
    (["upload", "bad"], 2, "--service"),
    (["upload", "bad", "--service", "cart", "--label", "x"], 2, "KEY=VALUE"),
    (["upload", "bad", "--service", "cart"], 1, "bad: the server at 127.0.0.1"),
    (["series", CART, "--step", "1s"], 2, "longer step"),
    (["series", CART, "--step", "0"], 2, "whole number"),
])
def test_faults_name_their_cause(server, arguments, status, cause):
    Path("bad").write_bytes(b"\0\1\2")
    assert cause in smolder(*arguments, status=status).stderr


def test_a_stopped_server_is_named(server):
    server.stop()
    message = smolder("services", status=1).stderr
    assert server.url.removeprefix("http://") in message and "cannot connect" in message


def test_retries_keep_their_idempotency_key():
    with scripted((429, {}, b""), (503, {}, b""), RECEIPT, RECEIPT) as (url, requests):
        Path("a").write_text("main 1\n")
        smolder("upload", "a", "a", "--service", "cart", "--server", url,
                env=environment(SMOLDER_API_KEY="secret"))
    keys = [headers["Idempotency-Key"] for headers in requests]
    assert keys[0] == keys[1] == keys[2] != keys[3]
    assert requests[0]["Authorization"] == "Bearer secret"


@pytest.mark.parametrize("reply, cause", [
    ((503, {}, b'{"error":"full \\u001b[2J"}'), "full \\x1b[2J"),
    ((307, {"Location": "/elsewhere"}, b""), "not followed"),
    ((200, {}, b"<html>"), "as Smolder does"),
])
def test_only_a_receipt_is_success(reply, cause):
    with scripted(reply) as (url, requests):
        done = smolder("upload", "-", "--service", "cart", "--retries", 0, "--server", url,
                       input="main 1\n", status=1, env=environment())
    assert cause in done.stderr and len(requests) == 1


def test_a_key_cannot_add_headers(server, monkeypatch):
    monkeypatch.setenv("SMOLDER_API_KEY", "a\r\nHost: b")
    assert "line break" in smolder("types", status=2).stderr


def test_a_server_with_keys_and_a_private_certificate():
    subprocess.run([need_program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes",
                    "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-keyout", "key.pem", "-out", "cert.pem"], check=True, capture_output=True)
    Path("keys").write_text("ingest writer-key\nread reader-key\n")
    with Server("--tls-cert=cert.pem", "--tls-key=key.pem", "--keys-file=keys") as server:
        def run(key, *arguments, status=0):
            return smolder(*arguments, "--server", server.url, input="main 1\n", status=status,
                           env=environment(SMOLDER_API_KEY=key, SMOLDER_SERVER_CA="cert.pem"))

        assert "not trusted" in smolder("labels", "--server", server.url, status=1).stderr
        run("writer-key", "upload", "-", "--service", "cart")
        assert run("reader-key", "labels", "service").stdout == "cart\n"
        assert "read" in run("writer-key", "labels", status=1).stderr
        assert "SMOLDER_API_KEY is not set" in run("", "labels", status=1).stderr


def test_listings(server):
    for offset, host in enumerate(["a", "a", "b\x1b"]):
        server.upload(timed({"main": 100}, offset), host=host)
    server.upload(level(5), service="mail")
    for name in ["services", "types", "labels"]:
        assert smolder_json(name) == server.api(name)
    assert smolder("labels", "host").stdout == "a\nb\\x1b\n"
    assert smolder("labels", "--query", '{service="mail"}').stdout == "service\n"
    assert smolder("types").stdout == (
        "unit         name\nnanoseconds  cpu\nbytes        inuse_space\n")
    assert smolder("services").stdout.splitlines()[1].split() == [
        "2026-01-01T00:00:02Z", "3.00", "s", "cpu", "cart"]
    assert smolder_json("labels", "--volume")["labels"] == [
        {"name": "service", "values": 2, "series": 3, "profiles": 4, "total": 300 * PERIOD},
        {"name": "host", "values": 2, "series": 2, "profiles": 3, "total": 300 * PERIOD}]
    assert smolder("labels", "host", "--volume").stdout.splitlines() == [
        "series  profiles   total  name",
        "     1         2  2.00 s  a",
        "     1         1  1.00 s  b\\x1b",
        "     1         1       0  (none)"]


def test_rates_allow_for_durations_gaps_and_replicas(server):
    work = {"main;price": 500, "main;tax": 500}
    for host, offset in [("a", 0), ("a", 1000), ("b", 0), ("c", 0)]:
        server.upload(timed(work, offset), version="1", host=host)
    server.upload(timed({"main;price": 1000, "main;tax": 1000}, 7200, 20), version="2")
    server.upload(timed({"main;price": 500, "main;tax": 900}, 14400), version="3")
    one, two, three = (f'{{version="{number}"}}' for number in "123")

    answer = smolder_json("diff", one, two)
    assert answer == server.api("diff", base=one, query=two)
    assert (answer["total"]["base"], answer["total"]["change"]) == (100 * PERIOD, 0)
    assert "per second and replica" in smolder("diff", one, two).stdout
    assert smolder_json("diff", one, two, "--normalize", "none")["total"]["base"] == 4000 * PERIOD
    Path("base.pb.gz").write_bytes(timed(work))
    smolder("check", "base.pb.gz", two)
    for sides in [(one, three), (CART, CART, "--base-from", START, "--base-to", START + 60)]:
        found = json.loads(smolder("check", *sides, "--json", status=3).stdout)
        assert [regression["name"] for regression in found["regressions"]] == ["tax"]


def test_levels_compare_per_replica(server):
    for host, offset, size in [("a", 0, 100), ("a", 10, 300), ("b", 0, 400)]:
        server.upload(level(size, offset), version="1", host=host)
    server.upload(level(450), version="2")
    sides = ["diff", '{version="1"}', '{version="2"}', "--type", "inuse_space"]
    total = smolder_json(*sides)["total"]
    assert (total["base"], total["new"]) == (300, 450)
    assert " per replica" in smolder(*sides).stdout


def test_series(server):
    for host, offset, price in [("a", 0, 1), ("a", 59, 2), ("b", 30, 4), ("a", 180, 0)]:
        server.upload(timed({"main;price;round": price, "main;tax": 10}, offset), host=host)

    def points(*flags):
        answer = smolder_json("series", CART, *RANGE, "--step", "1m", *flags)
        return {series["name"]: [(point["time"] - START, point["value"] // PERIOD)
                                 for point in series["points"]] for series in answer["series"]}

    assert points() == {"": [(0, 37), (180, 10)]}
    assert points("--group-by", "host") == {"a": [(0, 23), (180, 10)], "b": [(0, 14)]}
    assert points("--group-by", "host", "--function", "pri") == {
        "a": [(0, 3), (180, 0)], "b": [(0, 4)]}
    assert smolder("series", '{host="b"}', *RANGE, "--group-by", "host").stdout.splitlines() == [
        "time                   value  duration     rate  host",
        "2026-01-01T00:00:30Z  140 ms    10.0 s  14.0 ms  b"]
    assert "prize" in smolder("series", CART, *RANGE, "--function", "prize", status=1).stderr
