"""Uploads in Pyroscope's protocols and in OTLP."""

import base64
import copy
import gzip
import http.server
import json
import subprocess
import threading
from pathlib import Path

import pytest

from harness import SMOLDER, need_program
from serving import PERIOD, Server, _message, cpu_profile, pprof, run_client

FIXTURES = Path(__file__).parents[1] / "fixtures"
NOON = 1_700_000_000
PUSH = "/push.v1.PusherService/Push"
OTLP = "/v1development/profiles"
JSON = {"Content-Type": "application/json"}
CONTENTION = pprof([("main;lock", [2, 700], {})],
                   [("contentions", "count"), ("delay", "nanoseconds")])


@pytest.fixture
def server():
    with Server() as running:
        yield running


def total(server, query="{}", type="cpu"):
    return server.total(query, type=type, from_=0)


def file_total(path, type):
    return json.loads(subprocess.check_output([SMOLDER, "top", "--json", "--type", type,
                                               path]))["total"]


def is_empty(server):
    return server.api("services")["services"] == []


def curl(server, route, *arguments):
    assert subprocess.check_output(
        [need_program("curl"), "-sSg", "--noproxy", "*", "-w", "%{http_code}", *arguments,
         server.url + route]) == b"200"


def form(**parts):
    body = b"".join(
        b'--edge\r\ncontent-disposition: form-data; filename="a; name=b"; name=%s\r\n\r\n%s\r\n'
        % (name.encode(), content) for name, content in parts.items())
    return body + b"--edge--\r\n", {"Content-Type": 'multipart/form-data; boundary="edge"'}


def test_curl_sends_folded_text(server):
    curl(server, "/ingest?name=web.shop.cpu{env=prod}&sampleRate=50", "-d", "main;a 3\nmain;b 4")
    curl(server, "/pyroscope/ingest?name=cart", "-d", "main 5")
    curl(server, "/ingest?name=cart.alloc_space", "-d", "main;grow 4096\n")
    assert total(server, '{service="web.shop",env="prod"}') == 7 * 20_000_000
    assert total(server, '{service="cart"}') == 5 * PERIOD
    assert total(server, '{service="cart"}', "alloc_space") == 4096


def test_curl_sends_forms(server):
    Path("cpu").write_bytes(cpu_profile({"main;work": 3}))
    Path("mutex").write_bytes(CONTENTION)
    Path("config").write_text('{"delay": {"display-name": "mutex_duration", "units": "x"}}')
    recording = FIXTURES / "jfr/compressed.jfr"
    curl(server, "/ingest?name=go", "-F", "profile=@cpu")
    curl(server, "/ingest?name=go", "-F", "sample_type_config=@config", "-F", "profile=@mutex")
    curl(server, "/ingest?name=java&format=jfr", "-F", f"jfr=@{recording}")
    assert total(server, '{service="go"}') == 3 * PERIOD
    assert total(server, '{service="go"}', "mutex_duration") == 700
    assert total(server, '{service="java"}') == file_total(recording, "cpu") > 0


def test_labels_in_the_name(server):
    server.request("POST", "/ingest", *form(profile=cpu_profile({"main": 1})),
                   name=" app { service_name = cart, otel.scope=a/b=c, __session_id__=7, } ")
    assert server.api("labels")["labels"] == ["otel.scope", "service"]
    assert total(server, '{service="cart",otel.scope="a/b=c"}') == PERIOD


def test_counts_without_a_period_take_the_sample_rate(server):
    counts = pprof([("main", [4], {})], [("samples", "count")])
    server.request("POST", "/ingest", counts, name="cart", format="pprof", sampleRate=1000)
    assert total(server) == 4_000_000


def test_the_number_of_digits_gives_the_unit_of_a_time(server):
    for zeros in 0, 3, 6, 9:
        server.request("POST", "/ingest", b"main 1\n", name="cart", from_=NOON * 10**zeros)
    server.request("POST", "/ingest", b"main 9\n", name="cart", from_=20240101)
    assert server.total(from_=NOON, to=NOON + 1) == 4 * PERIOD
    assert server.total(from_="2024-01-01T00:00:00Z", to="2024-01-01T00:00:01Z") == 9 * PERIOD


def test_ingest_refuses_with_the_cause(server):
    good = cpu_profile({"main": 1})
    body, headers = form(profile=good)
    for request, parameters, cause in [
        ((good,), {"name": ""}, '"name" is required'),
        ((good,), {"name": "a{b=c"}, "do not end with }"),
        ((good,), {"name": "a{b}"}, "has no ="),
        ((good,), {"name": "{b=c}"}, "no service"),
        ((good,), {"from": "9" * 15}, "out of range"),
        ((good,), {"sampleRate": "fast"}, "sampleRate"),
        ((good,), {"format": "trie"}, "format=trie"),
        ((good[:-9],), {}, "gzip"),
        ((b"main 1\n",), {"name": "a.b"}, "the last dot"),
        ((b"a 1\nb 2\nnonsense\nc 3\n",), {}, "line 3"),
        ((body[:-12], headers), {}, "no closing boundary"),
        ((body, {"Content-Type": "multipart/form-data"}), {}, "needs a boundary"),
        (form(other=good), {}, "no part called"),
        (form(profile=good, prev_profile=good), {}, "prev_profile"),
        (form(profile=good, sample_type_config=b"{"), {}, "sample_type_config"),
        (form(profile=good, sample_type_config=b'{"cpu":{"cumulative":true}}'), {}, "cumulative"),
    ]:
        reply = server.request("POST", "/ingest", *request, status=400,
                               **{"name": "cart", **parameters})
        assert cause in reply.error
    assert server.request("POST", "/ingest", b"", name="idle").body == b""
    assert is_empty(server)


def test_the_node_client(server):
    """A relay keeps what the client sent, so that the totals are known exactly."""
    sent = []

    class Relay(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            reply = server.request("POST", self.path, body, dict(self.headers), status=None)
            sent.append((body, reply))
            self.send_response(reply.status)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.05], daemon=True).start()
        run_client("pyroscope.js", f"http://127.0.0.1:{relay.server_port}")
        relay.shutdown()
    expected = 0
    for body, reply in sent:
        assert (reply.status, reply.body) == (200, b"")
        if b"inuse_space" not in gzip.decompress(body):
            Path("sent").write_bytes(body)
            expected += file_total("sent", "cpu")
    query = '{service="node.shop",region="north"}'
    assert total(server, query) == expected > 0
    assert total(server, query, "inuse_space") > 0
    assert b"spin" in server.get("/api/v1/top", query=query, type="wall").body


def series(profiles, **labels):
    return (1, _message(*[(1, _message((1, key.encode()), (2, value.encode())))
                          for key, value in labels.items()],
                        *[(2, _message((1, profile))) for profile in profiles]))


def push(server, *all_series, **options):
    return server.request("POST", PUSH, gzip.compress(_message(*all_series)),
                          {"Content-Type": "application/proto", "Content-Encoding": "gzip"},
                          **options)


def test_push(server):
    counts = pprof([("main", [4], {})], [("samples", "count")], period=PERIOD)
    reply = push(server,
                 series([cpu_profile({"main": 1}), gzip.decompress(counts)], service_name="cart"),
                 series([CONTENTION], __name__="block", service_name="pay", env="prod"))
    assert (reply.headers["Content-Type"], reply.body) == ("application/proto", b"")
    message = {"series": [{"labels": [{"name": "service_name", "value": "web"}],
                           "samples": [{"rawProfile": base64.b64encode(counts).decode()}]}]}
    assert server.request("POST", PUSH, json.dumps(message), JSON).json == {}
    assert total(server, '{service="cart"}') == 5 * PERIOD
    assert total(server, '{service="pay",env="prod"}', "block_duration") == 700
    assert total(server, '{service="web"}') == 4 * PERIOD


def test_push_stores_nothing_in_part(server):
    good = cpu_profile({"main": 1})
    twice = pprof([], [("cpu", "count"), ("cpu", "nanoseconds")])
    for bad, cause in [(series([good, good[:-9]], service_name="b"), "series 2: profile 2"),
                       (series([good]), "no label service_name"),
                       (series([good], service_name="a\0b"), "NUL"),
                       (series([twice], service_name="b"), "two sample types")]:
        reply = push(server, series([good], service_name="a"), bad, status=400).json
        assert reply["code"] == "invalid_argument" and cause in reply["message"]
    reply = push(server, series([good] * 4097, service_name="a"), status=413)
    assert reply.json["code"] == "resource_exhausted"
    server.request("POST", PUSH, b"{}", {"Content-Type": "text/plain"}, status=415)
    assert is_empty(server)


def resource(attributes, *recordings):
    return {
        "resource": {"attributes": [{"key": key, "value": {"stringValue": value}}
                                    for key, value in attributes.items()]},
        "scopeProfiles": [{"profiles": [
            {"sampleType": {"typeStrindex": 1, "unitStrindex": 2},
             "periodType": {"typeStrindex": 3, "unitStrindex": 4}, "period": period,
             "timeUnixNano": str(start * 10**9), "samples": [{"stackIndex": 1, "values": [count]}]}
            for start, count, period in recordings]}],
    }


EXPORT = {
    "resourceProfiles": [
        resource({"service.name": "cart", "service.version": "2"},
                 (NOON, 3, 1000), (NOON + 60, 4, 1000)),
        resource({"process.executable.name": "sshd"}, (NOON, 5, 7)),
    ],
    "dictionary": {
        "stringTable": ["", "samples", "count", "cpu", "nanoseconds", "main"],
        "functionTable": [{}, {"nameStrindex": 5}],
        "locationTable": [{}, {"lines": [{"functionIndex": 1}]}],
        "stackTable": [{}, {"locationIndices": [1]}],
    },
}


def test_otlp_keeps_each_resource_time_and_period_apart(server):
    assert server.request("POST", OTLP, json.dumps(EXPORT), JSON).json == {}
    assert total(server, '{service="cart",version="2"}') == 7000
    assert server.total(from_=NOON + 60, to=NOON + 61) == 4000
    assert total(server, '{service="unknown_service:sshd"}') == 35


def test_otlp_counts_the_attributes_that_it_leaves_out(server):
    export = copy.deepcopy(EXPORT)
    export["resourceProfiles"][0]["resource"]["attributes"].append(
        {"key": "nested", "value": {"kvlistValue": {}}})
    reply = server.request("POST", OTLP, json.dumps(export), JSON).json
    assert reply["partialSuccess"]["errorMessage"].endswith("maps or nested arrays: 1")
    assert total(server) == 7035


def test_otlp_counts_and_times_of_one_recording_are_cpu_once(server):
    Path("cpu").write_bytes(cpu_profile({"main;a": 3, "main;b": 4}, NOON))
    subprocess.run([SMOLDER, "export", "cpu", "-o", "cpu.otlp"], check=True)
    curl(server, OTLP, "-H", "Content-Type: application/x-protobuf", "--data-binary", "@cpu.otlp")
    assert total(server, '{service="unknown_service"}') == 7 * PERIOD
    assert total(server, type="samples") == 7


@pytest.mark.parametrize("order", [1, -1])
def test_otlp_times_without_a_period_join_their_counts(server, order):
    export = {**EXPORT, "resourceProfiles": [resource({}, (NOON, 1, 512), (NOON, 3, 1000))]}
    scope = export["resourceProfiles"][0]["scopeProfiles"][0]
    other, counts = scope["profiles"]
    other["sampleType"] = other["periodType"] = {"typeStrindex": 5, "unitStrindex": 2}
    times = {"sampleType": counts["periodType"], "timeUnixNano": counts["timeUnixNano"],
             "samples": [{"stackIndex": 1, "values": [2990]}]}
    scope["profiles"] = [other, counts, times][::order]
    server.request("POST", OTLP, json.dumps(export), JSON)
    assert (total(server), total(server, type="samples")) == (2990, 3)


@pytest.mark.parametrize("depth, name_length", [(10_000, 4), (1, 640_000)])
def test_otlp_limits_the_copying_of_what_profiles_share(server, depth, name_length):
    dictionary = copy.deepcopy(EXPORT["dictionary"])
    dictionary["stackTable"][1]["locationIndices"] *= depth
    dictionary["stringTable"][5] = "f" * name_length

    def send(profiles, status):
        export = {"resourceProfiles": [resource({}, *[(NOON, 1, 7)] * profiles)],
                  "dictionary": dictionary}
        return server.request("POST", OTLP, json.dumps(export), JSON, status).json

    assert "16000000 frames" in send(1700, 413)["message"]
    send(10, 200)
    assert total(server) == 70


def test_json_with_the_wrong_key_is_refused(server):
    labels = [{"name": "service_name", "value": "web"}]
    for route, message, key in [
        (OTLP, {"resourceSpans": [{}]}, "resourceSpans"),
        (PUSH, {"serie": [{}]}, "serie"),
        (PUSH, {"series": [{"labels": labels, "sample": [{}]}]}, "sample"),
        (PUSH, {"series": [{"labels": labels, "samples": [{"profile": "AA=="}]}]}, "profile"),
    ]:
        reply = server.request("POST", route, json.dumps(message), JSON, 400)
        assert f'found "{key}"' in reply.json["message"]
    for route, message in [(OTLP, {}), (OTLP, {"resourceProfiles": []}), (PUSH, {}),
                           (PUSH, {"series": [], "later": 1}),
                           (PUSH, {"series": [{"labels": labels, "samples": []}]})]:
        assert server.request("POST", route, json.dumps(message), JSON).json == {}
    assert is_empty(server)


def test_otlp_refuses_older_layouts_and_stores_nothing_in_part(server):
    old = copy.deepcopy(EXPORT)
    old["resourceProfiles"][1]["scopeProfiles"][0]["profiles"][0]["sample"] = [{}]
    reply = server.request("POST", OTLP, json.dumps(old), JSON, status=400)
    assert "only 1.10 and later" in reply.json["message"]

    def message(sample):
        profile = _message((1, _message((1, 1), (2, 1))), (2, sample))
        return (1, _message((2, _message((2, profile)))))

    dictionary = (2, _message((5, b""), (5, b"cpu")))
    new, of_1_9 = message(_message((4, b"\5"))), message(_message((2, b"\5")))
    for body in _message(new, of_1_9, dictionary), _message(new):
        reply = server.request("POST", OTLP, body, {"Content-Type": "application/x-protobuf"},
                               status=400)
        assert reply.body[0] == 2 << 3 | 2 and b"only 1.10 and later" in reply.body
    assert is_empty(server)


def test_each_protocol_needs_its_role():
    Path("keys").write_text("ingest sender\nread reader\n")
    types = "/querier.v1.QuerierService/ProfileTypes"
    with Server("--keys-file", "keys") as server:
        def post(route, key, status):
            headers = {**JSON, "Authorization": f"Bearer {key}"}
            return server.request("POST", route, b"{}", headers, status).json

        curl(server, "/ingest?name=cart", "-u", "anyone:sender", "-d", "main 1")
        assert post(PUSH, "wrong", 401)["code"] == "unauthenticated"
        assert post(PUSH, "reader", 403)["code"] == "permission_denied"
        assert "ingest" in post(OTLP, "reader", 403)["message"]
        assert post(types, "sender", 403)["code"] == "permission_denied"
        assert len(post(types, "reader", 200)["profileTypes"]) == 1
