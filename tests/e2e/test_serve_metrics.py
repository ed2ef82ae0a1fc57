"""/metrics, as Prometheus's own client library parses it."""

import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from serving import Client, Server, cpu_profile

ONE = cpu_profile({"main": 1})


def metrics(client):
    """{(name, label values in the order of their keys): value}"""
    families = text_string_to_metric_families(client.get("/metrics").body.decode())
    return {(sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
            for family in families for sample in family.samples}


def test_requests_and_uploads_are_counted():
    route = "/api/v1/profiles"
    with Server("--max-upload-size", "1KiB") as server:
        server.upload(ONE)
        server.upload(ONE)
        server.upload(bytes(2000), status=413)
        server.upload(b"", status=400)
        for path in ["/made-up", "/%22%0a"]:
            server.get(path, status=404)
        found = metrics(server)
    requests = {key[1:]: count for key, count in found.items() if "requests_total" in key[0]}
    assert requests == {(route, "200"): 2, (route, "413"): 1, (route, "400"): 1,
                        ("other", "404"): 2}
    assert found["smolder_uploads_total", ] == 2
    assert found["smolder_upload_bytes_total", ] == 2 * len(ONE)
    for reason, count in [("too_large", 1), ("invalid", 1), ("rate_limited", 0)]:
        assert found["smolder_uploads_refused_total", reason] == count
    assert found["smolder_http_request_duration_seconds_bucket", "+Inf", route] == 4
    assert found["smolder_store_size_bytes", ] >= 8192
    assert found["process_resident_memory_bytes", ] > 1 << 20


def test_the_metrics_address_needs_no_key_and_serves_no_profiles():
    Path("keys").write_text("admin secret\n")
    flags = ["--keys-file", "keys", "--metrics-listen", "127.0.0.1:0"]
    with open("log", "w") as log, Server(*flags, stderr=log) as server:
        side = Client(re.search(r"(http://\S+)/metrics", Path("log").read_text())[1])
        server.get("/metrics", status=401)
        assert metrics(side)["smolder_http_requests_total", "/metrics", "401"] == 1
        side.get("/healthz")
        side.get("/api/v1/top", status=404)
        side.upload(ONE, headers={"Authorization": "Bearer secret"}, status=404)
