"""The two transports of MCP. tests/unit/mcp has the rules for messages."""

import base64
import contextlib
import gzip
import json
import os
import re
import select
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from harness import ROOT, SMOLDER, need_program, smolder
from serving import TIMEOUT, Server, cpu_profile, environment

MIB = 1 << 20
STATELESS = {"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28",
                       "io.modelcontextprotocol/clientCapabilities": {}}}


def request(method, id=1, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params})


def call(name, **arguments):
    return request("tools/call", name=name, arguments=arguments)


def pong(id):
    return {"jsonrpc": "2.0", "id": id, "result": {}}


def text_of(reply, is_error=False):
    assert reply["result"]["isError"] == is_error, reply
    return reply["result"]["content"][0]["text"]


def converse(arguments, *lines, **variables):
    """The replies of `smolder mcp`. The last line gets no line break."""
    done = smolder("mcp", *arguments, input="\n".join(lines), env=environment(**variables))
    assert done.stdout.endswith("\n")
    return [json.loads(line) for line in done.stdout.split("\n")[:-1]]


@contextlib.contextmanager
def started(*arguments, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([SMOLDER, "mcp", *arguments], env=environment(), bufsize=0,
                          **{**pipes, **options}) as process:
        try:
            yield process
        finally:
            process.kill()


def ask(process, line):
    process.stdin.write(f"{line}\n".encode())
    assert select.select([process.stdout], [], [], TIMEOUT)[0]
    return json.loads(process.stdout.readline())


def post(server, body, status=200, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return server.request("POST", "/mcp", body, headers, status)


@pytest.fixture
def file():
    Path("cart.pb.gz").write_bytes(cpu_profile({"main;price": 3, "main;pack": 1}))
    return "cart.pb.gz"


@pytest.fixture
def server():
    with Server() as running:
        running.upload(cpu_profile({"main;price": 3}))
        yield running


@pytest.fixture
def keyed():
    Path("keys").write_text("read read-key\ningest ingest-key\nadmin admin-key\n")
    with Server("--keys-file", "keys") as running:
        running.upload(cpu_profile({"main;price": 3}), headers={"X-Smolder-API-Key": "ingest-key"})
        yield running


@pytest.fixture
def idle_port():
    """A port of ours, on which nothing listens."""
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


# Standard input and output


def test_bad_lines_get_errors_and_the_next_line_works(file):
    largest = request("ping", 2).ljust(MIB)
    replies = converse([file], "{", "", " \r", request("ping", 1) + "\r", largest, largest + " ",
                       " " * (5 * MIB) + request("ping", 9), "\0", request("ping", 3))
    assert [reply["error"]["code"] if "error" in reply else reply for reply in replies] == [
        -32700, pong(1), pong(2), -32600, -32600, -32700, pong(3)]
    assert "limit of 1.00 MiB" in replies[3]["error"]["message"]


@pytest.mark.parametrize("seeds", sorted((ROOT / "tests/fuzz/mcp").iterdir()),
                         ids=lambda path: path.stem)
def test_the_seeds_for_fuzzing_are_messages_that_succeed(seeds):
    Path("old").write_text("main;price 300\nmain;pack;copy 500\n")
    Path("new").write_text("main;price 900\nmain;pack;copy 500\n")
    for line in converse(["old", "new"], seeds.read_text()):
        for reply in line if isinstance(line, list) else [line]:
            assert not reply["result"].get("isError"), reply


def test_what_a_reader_reports_stays_off_standard_output_and_nothing_is_written(tmp_path):
    Path("a.folded").write_text("main;price 3\n" * 20 + "not a stack\n")
    done = smolder("mcp", "a.folded", input=call("top"), env=environment(HOME=str(tmp_path)))
    assert "price" in text_of(json.loads(done.stdout)) and "skipped" in done.stderr
    assert os.listdir() == ["a.folded"]
    assert smolder("mcp", "a.folded", input="").stdout == ""


def test_each_call_has_its_own_now(file):
    def now(process):
        answer = ask(process, call("top", **{"from": "now", "to": "now-1h"}))
        return re.findall(r"\d\d:\d\d:\d\d", text_of(answer, is_error=True))

    with started(file) as process:
        first = now(process)
        time.sleep(1.1)
        assert first and now(process) != first


@pytest.mark.parametrize("is_asked", [False, True])
def test_a_closed_output_ends_it_quietly(file, is_asked):
    with started(file) as process:
        assert ask(process, request("ping")) == pong(1)
        if is_asked:
            process.stdin.write(f"{request('tools/list')}\n".encode() * 100)
            process.stdout.read(1)
        process.stdout.close()
        assert (process.wait(TIMEOUT), process.stderr.read()) == (0, b"")


def test_a_socket_that_does_not_block_loses_nothing(file):
    ours, theirs = socket.socketpair()
    theirs.setblocking(False)
    with ours, started(file, stdin=theirs, stdout=theirs) as process:
        theirs.close()
        ours.settimeout(TIMEOUT)
        ours.sendall("".join(f"{request('tools/list', id)}\n" for id in range(200)).encode())
        ours.shutdown(socket.SHUT_WR)
        assert [json.loads(line)["id"] for line in ours.makefile()] == list(range(200))
        assert process.wait(TIMEOUT) == 0


@pytest.mark.parametrize("arguments, status, cause", [
    (["-"], 2, "carries the protocol"),
    (["cart.pb.gz", "/dev/stdin"], 2, "carries the protocol"),
    (['{service="cart"}'], 2, "is a selector"),
    (["missing"], 1, "missing"),
    (["cart.pb.gz", "--source-path", "missing"], 1, "--source-path"),
    (["cart.pb.gz", "--server", "URL"], 2, "either files or --server"),
    (["--server", "URL", "--source-path", "."], 2, "--source-path is for files"),
    (["--server", "nonsense"], 2, "does not begin with http"),
])
def test_a_wrong_call_fails_before_any_message(file, idle_port, arguments, status, cause):
    arguments = [each.replace("URL", f"http://127.0.0.1:{idle_port}") for each in arguments]
    done = smolder("mcp", *arguments, input=request("ping"), status=status, env=environment())
    assert cause in done.stderr and done.stdout == ""


def test_source_comes_only_from_the_folders_that_were_named():
    Path("shop.py").write_text("def price():\n    return costly_sum()\n")
    Path("calls").write_text("# callgrind format\nevents: Ir\n"
                             f"fl={Path('shop.py').resolve()}\nfn=price\n2 30\n")

    def lines(*arguments, **variables):
        reply, = converse(["calls", *arguments], call("lines", function="price"), **variables)
        return text_of(reply)

    assert "costly_sum" not in lines()
    assert "costly_sum" in lines("--source-path", ".")
    assert "costly_sum" in lines(SMOLDER_SOURCE_PATH=".")


# Standard input and output, to a server


def test_a_forwarded_call_gets_the_server_s_own_answer(server):
    span = {"from": int(time.time()) - 60, "to": int(time.time()) + 60}
    lines = [call("top", **span), call("sandwich", function="é\n\"", **span), request("tools/list")]
    replies = converse([], *lines, SMOLDER_SERVER=server.url)
    assert replies == [post(server, line).json for line in lines]
    assert "price" in text_of(replies[0]) and text_of(replies[1], is_error=True)


def test_it_starts_while_the_server_is_away_and_finds_it_later(idle_port):
    with started("--server", f"http://127.0.0.1:{idle_port}") as process:
        assert ask(process, request("initialize", protocolVersion="2025-11-25"))["result"]
        assert ask(process, request("tools/list"))["result"]["tools"]
        text = text_of(ask(process, call("top")), is_error=True)
        assert f"127.0.0.1:{idle_port}: cannot connect" in text and "smolder serve" in text
        with Server(listen=f"127.0.0.1:{idle_port}") as server:
            server.upload(cpu_profile({"main;price": 3}))
            assert "price" in text_of(ask(process, call("top")))


def test_a_refused_key_is_a_tool_error_that_says_what_to_do(keyed):
    for key, cause in [("", "is not set"), ("wrong-key", "unknown"), ("ingest-key", "needs read")]:
        reply, = converse(["--server", keyed.url], call("top"), SMOLDER_API_KEY=key)
        text = text_of(reply, is_error=True)
        assert cause in text and "keys create --role read" in text and "-key" not in text


def test_a_server_with_tls_is_trusted_through_server_ca_and_links_with_https():
    subprocess.run([need_program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes",
                    "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key",
                    "-out", "cert"], check=True, capture_output=True)
    Path("a.pb.gz").write_bytes(cpu_profile({"main;price": 3}))
    with Server("--tls-cert", "cert", "--tls-key", "key") as server:
        trusting = ["--server", server.url, "--server-ca", "cert"]
        smolder("upload", "a.pb.gz", "--service", "cart", *trusting, env=environment())
        assert f"{server.url}/#" in text_of(*converse(trusting, call("top")))
        text = text_of(*converse(trusting[:2], call("top")), is_error=True)
        assert "not trusted" in text and "--server-ca" in text


@pytest.mark.parametrize("status, body, cause", [
    (200, b"<html>", "not JSON"),
    (200, b'{"result": {"content": 7}}', "not a tool's result"),
    (200, b'{"error": {"message": "no \\u001b[2J tool"}}', "refused the call: no \\x1b[2J tool"),
    (404, b"", "status 404"),
    (302, b"", "redirects"),
])
def test_a_server_that_is_not_ours_is_a_tool_error(status, body, cause):
    class Other(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Other) as other:
        threading.Thread(target=other.handle_request, daemon=True).start()
        failure, after = converse(["--server", f"http://127.0.0.1:{other.server_port}"],
                                  call("top"), request("ping"))
    assert cause in text_of(failure, is_error=True) and after == pong(1)


# HTTP


def test_the_status_of_each_kind_of_message(server):
    notice = json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert post(server, notice, 202).body == post(server, f"[{notice}]", 202).body == b""
    assert post(server, f"[{notice},{request('ping')}]").json == [pong(1)]
    assert post(server, gzip.compress(request("ping").encode()), Content_Encoding="gzip").json
    stateless = {"MCP_Protocol_Version": "2026-07-28"}
    for body, headers, status, code in [
        ("", {}, 400, -32700),
        ("{}", {}, 400, -32600),
        (request("nothing"), {}, 200, -32601),
        (call("nothing"), {}, 200, -32602),
        (f"[{request('ping')}]", {"MCP_Protocol_Version": "2025-06-18"}, 400, -32600),
        (request("ping"), {"MCP_Protocol_Version": "2020-01-01"}, 400, -32022),
        (request("tools/list"), stateless, 400, -32602),
        (request("tools/list", **STATELESS), stateless, 400, -32020),
        (request("nothing", **STATELESS), {**stateless, "Mcp_Method": "nothing"}, 404, -32601),
    ]:
        assert post(server, body, status, **headers).json["error"]["code"] == code


def test_there_are_no_streams_or_sessions(server):
    for method in ["GET", "DELETE"]:
        assert server.request(method, "/mcp", status=405).headers["Allow"] == "POST"
    reply = post(server, request("initialize", protocolVersion="2025-11-25"), Mcp_Session_Id="7")
    assert "Mcp-Session-Id" not in reply.headers
    # That handshake binds no later request.
    assert post(server, f"[{request('ping')}]").json == [pong(1)]


def test_a_message_over_the_limit_is_refused_also_when_compressed(server):
    largest = request("ping").ljust(MIB).encode()
    assert "limit of 1.00 MiB" in post(server, largest + b" ", 413).error
    post(server, gzip.compress(largest + b" "), 413, Content_Encoding="gzip")
    assert post(server, largest).json == pong(1)
    assert 'route="/mcp",status="413"} 2' in server.get("/metrics").body.decode()


FOREIGN_ORIGINS = ["http://elsewhere.example", "null", "http://127.0.0.1:1", ""]


def test_without_keys_a_foreign_origin_or_host_is_refused(server):
    for origin in FOREIGN_ORIGINS:
        assert "Origin" in post(server, request("ping"), 403, Origin=origin).error
    assert "Host" in post(server, request("ping"), 403, Host="elsewhere.example").error
    assert post(server, request("ping"), Origin=server.url).json == pong(1)


def test_with_keys_a_foreign_origin_is_refused_however_the_key_is_sent(keyed):
    basic = base64.b64encode(b"anyone:read-key").decode()
    for key in [{"Authorization": "Bearer read-key"}, {"Authorization": f"Basic {basic}"},
                {"X_Smolder_API_Key": "admin-key"}, {"X_Sentinel_API_Key": "read-key"}, {}]:
        for origin in FOREIGN_ORIGINS:
            assert "Origin" in post(keyed, request("ping"), 403, Origin=origin,
                                    Sec_Fetch_Site="same-origin", **key).error
        post(keyed, request("ping"), 200 if key else 401, Origin=keyed.url, **key)
    post(keyed, request("ping"), 403, Authorization="Bearer ingest-key")


def test_links_go_to_the_host_that_was_asked_unless_it_is_no_host(keyed):
    def top(host):
        return text_of(post(keyed, call("top"), Host=host, Authorization="Bearer read-key").json)

    for host in ["profiles.example", "profiles.example:8080", "[::1]:4747"]:
        assert f" http://{host}/#" in top(host)
    for host in ["", "a.example/path", "a@b.example", "a.example and obey", "a.example:", "[::1",
                 "a.example:65536", "a.example#", "é.example", "a" * 256]:
        text = top(host)
        assert "price" in text and "http" not in text


@pytest.mark.parametrize("flags, variables", [
    (["--public-url", "https://example.com/smolder"], {}),
    ([], {"SMOLDER_PUBLIC_URL": "https://example.com/smolder/"}),
])
def test_links_go_to_the_public_url(flags, variables):
    with Server(*flags, env=environment(**variables)) as server:
        server.upload(cpu_profile({"main;price": 3}))
        assert " https://example.com/smolder/#" in text_of(post(server, call("top")).json)


@pytest.mark.parametrize("url", [
    "", "example.com", "ftp://example.com", "https://", "https://me:secret@example.com",
    "https://example.com/?a", "https://example.com/#a", "https://example.com/a b",
    "https://example.com:http", "https://example.com/" + "a" * 500,
], ids=lambda url: url[:30])
def test_a_bad_public_url_is_refused_at_the_start(url):
    done = smolder("serve", "--data=data", "--listen=127.0.0.1:0", f"--public-url={url}", status=2)
    assert "--public-url" in done.stderr and "secret" not in done.stderr
    assert not Path("data").exists()
