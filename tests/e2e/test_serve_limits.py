"""The server's limits and guards."""

import gzip
import socket
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from serving import PERIOD, TIMEOUT, Server, cpu_profile

ONE = cpu_profile({"main": 1})
MIB = 1 << 20


def folded_of_size(size):
    return b"f" * (size - 3) + b" 1\n"


@pytest.mark.parametrize("chunked", [False, True])
def test_the_size_limit_is_exact_and_comes_before_the_format(chunked):
    def body(data):
        return iter([data[:600], data[600:]]) if chunked else data

    with Server("--max-upload-size", "1KiB") as server:
        server.upload(body(folded_of_size(1024)))
        for data in [folded_of_size(1025), bytes(8 * MIB)]:
            assert "--max-upload-size" in server.upload(body(data), status=413).error
        assert server.total(type="samples") == 1


@pytest.mark.parametrize("headers", [
    {"Content-Length": str(32 * MIB + 1), "Expect": "100-continue"},
    {"Content-Length": str(1 << 40)},
])
def test_a_declared_size_is_refused_before_the_body_is_sent(headers):
    with Server() as server:
        assert "32" in server.upload(None, headers=headers, status=413).error


def test_the_inflated_size_is_limited():
    bomb = gzip.compress(bytes(MIB)) * 257
    with Server() as server:
        for headers in [{}, {"Content-Encoding": "gzip"}]:
            assert "limit" in server.upload(bomb, headers=headers, status=413).error


def test_the_rate_limit_refuses_uploads_but_not_queries():
    with Server("--max-uploads-per-minute", 2) as server:
        server.upload(ONE)
        server.upload(ONE)
        refusal = server.upload(ONE, status=429)
        assert "--max-uploads-per-minute" in refusal.error
        assert 1 <= int(refusal.headers["Retry-After"]) <= 30
        assert server.total() == 2 * PERIOD


@pytest.mark.parametrize("sent", [
    b"", b"GET /healthz HT",
    b"POST /api/v1/profiles?service=a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n",
])
def test_a_silent_connection_is_closed(sent):
    with Server("--idle-timeout", "1s") as server:
        address = urlsplit(server.url)
        with socket.create_connection((address.hostname, address.port), TIMEOUT / 3) as connection:
            connection.sendall(sent)
            assert connection.recv(1) == b""


@pytest.mark.parametrize("flags, limit", [([], 256), (["--max-connections", 3], 3)])
def test_connections_are_limited(flags, limit):
    with Server(*flags) as server, ExitStack() as connections:
        for _ in range(limit):
            connection = connections.enter_context(closing(server.connect()))
            connection.request("GET", "/healthz")
            assert connection.getresponse().read() == b"ok\n"
        with pytest.raises(ConnectionError):
            server.get("/healthz")
        connection.request("GET", "/api/v1/top")
        assert connection.getresponse().status == 200


def test_uploaders_may_keep_only_half_of_the_connections():
    with Server("--max-connections=64", "--idle-timeout=1h") as server, ExitStack() as stack:
        def upload(connection):
            connection.request("POST", "/api/v1/profiles?service=cart", ONE)
            response = connection.getresponse()
            assert response.status == 200 and response.read()
            return "closed" if response.will_close else "kept"

        def connect():
            connection = stack.enter_context(closing(server.connect()))
            connection.connect()
            return connection

        half = [connect() for _ in range(32)]
        assert {upload(connection) for connection in half} == {"kept"}
        brief = connect()
        assert upload(brief) == "kept"
        assert brief.sock.recv(1) == b""
        for _ in range(16):
            connect()
        assert upload(connect()) == "closed"
        half[0].request("GET", "/healthz")
        assert half[0].getresponse().status == 200


def test_other_hosts_and_origins_are_refused():
    with Server() as server:
        for headers in [{"Host": "localhost:8000"}, {"Host": "[::1]"}, {"Origin": server.url}]:
            server.get("/api/v1/top", headers=headers)
        for name, value in [("Host", "site.example"), ("Origin", "http://site.example"),
                            ("Origin", "null"), ("Origin", "http://127.0.0.1:1")]:
            assert name in server.get("/api/v1/top", headers={name: value}, status=403).error
            server.get("/", headers={name: value}, status=403)
            server.upload(ONE, headers={name: value}, status=403)
        server.get("/healthz", headers={"Host": "site.example"})
        assert server.total() == 0


def test_an_abandoned_upload_stores_nothing_and_disturbs_nobody():
    with Server() as server:
        address = urlsplit(server.url)
        for request in [
            b"POST /api/v1/profiles?service=a HTTP/1.1\r\nHost: localhost\r\n"
            b"Content-Length: 100\r\n\r\nmain 1\n",
            b"POST /api/v1/profiles?service=a HTTP/1.1\r\nHost: localhost\r\n"
            b"Transfer-Encoding: chunked\r\n\r\n7\r\nmain 1\n\r\n",
            b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
            b"\x16\x03\x01 not HTTP\r\n\r\n",
        ]:
            with socket.create_connection((address.hostname, address.port)) as connection:
                connection.sendall(request)
                server.get("/healthz")
    with Server() as server:
        assert server.api("services") == {"services": []}
