"""`serve --scrape`, against a real Go program."""

import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import need_program, smolder, smolder_json
from serving import TIMEOUT, Client, Server

MIB = 1 << 20
# The collector may allocate a little under the same function.
BLOCKS = {"where": f"bytes={MIB}"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("go") / "scraped"
    source = Path(__file__).parents[1] / "programs" / "scraped.go"
    subprocess.run([need_program("go"), "build", "-o", path, source], check=True)
    return path


@contextmanager
def running(program, address="127.0.0.1:0"):
    with subprocess.Popen([program, address], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, Client(f"http://{process.stdout.readline().strip()}")
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def wait_for_rounds(server, count):
    """A round ends with its CPU profile."""
    def rounds():
        return sum(row["profiles"] for row in server.api("volume", key="env", type="cpu")["values"])

    wanted = rounds() + count
    wait_until(lambda: rounds() >= wanted)


def total(server, kind, function, **options):
    return server.total('{service="shop",team="a b"}', type=kind, focus=f"^main.{function}$",
                        **options)


def test_a_go_program_is_scraped_across_a_restart(program):
    log = Path("log")
    with log.open("w") as messages, running(program) as (process, first):
        first.get("/work", mebibytes=20, waits=1)
        address = first.url.removeprefix("http://")
        server = Server("--scrape", f"{first.url}?service=shop&label.team=a%20b",
                        "--scrape-interval", "1s", stderr=messages)
        with server:
            wait_for_rounds(server, 1)
            first.get("/work", mebibytes=10, milliseconds=400, waits=3)
            wait_for_rounds(server, 2)
            # What it did before the first scrape does not count, and nothing counts twice.
            assert total(server, "alloc_space", "allocate", **BLOCKS) == 10 * MIB
            assert total(server, "alloc_objects", "allocate", **BLOCKS) == 10
            assert total(server, "block_count", "wait") == 3
            assert total(server, "goroutines", "park") == 7
            types = server.request("POST", "/querier.v1.QuerierService/ProfileTypes", b"{}",
                                   {"Content-Type": "application/json"}).json["profileTypes"]
            assert {kind["ID"] for kind in types} >= {
                "block:contentions:count:contentions:count",
                "block:delay:nanoseconds:contentions:count",
                "goroutines:goroutine:count:goroutine:count"}
            sent = smolder_json("top", *Path().glob("cpu-*"), "--focus", "^main.spin$")
            assert total(server, "cpu", "spin") == sent["total"] > 0
            assert server.api("labels", key="instance")["values"] == [address]
            assert "mutex_duration" not in [kind["name"] for kind in server.api("types")["types"]]

            process.kill()
            wait_until(log.read_text)
            time.sleep(2.5)
            with running(program, address) as (_, second):
                second.get("/work", mebibytes=4)
                wait_for_rounds(server, 2)
                assert total(server, "alloc_space", "allocate", **BLOCKS) == 14 * MIB
                server.stop()
    lost, found = log.read_text().splitlines()
    assert f"cannot scrape {address}" in lost and "works again" in found


def test_a_target_without_the_endpoints_is_reported():
    log = Path("log")
    with Server(data="other") as other, log.open("w") as messages:
        with Server("--scrape", other.url, stderr=messages) as server:
            wait_until(log.read_text)
            assert server.api("services") == {"services": []}
    assert "/debug/pprof/heap: status 404" in log.read_text()


def test_a_silent_target_does_not_hold_up_stopping():
    with socket.create_server(("127.0.0.1", 0)) as target:
        target.settimeout(TIMEOUT)
        url = f"http://127.0.0.1:{target.getsockname()[1]}/debug/pprof/"
        with Server("--scrape", url, "--scrape-interval", "1h") as server:
            with target.accept()[0] as connection:
                assert connection.recv(1000).startswith(b"GET /debug/pprof/heap ")
                assert server.stop() == 0


@pytest.mark.parametrize("flags, cause", [
    (["--scrape", "localhost"], "http:// or https://"),
    (["--scrape", "http://?service=a"], "no host"),
    (["--scrape-interval", "1500ms"], "whole seconds"),
])
def test_wrong_flags_are_refused_before_anything_is_made(flags, cause):
    done = smolder("serve", "--listen=127.0.0.1:0", "--data=data", *flags, status=2)
    assert cause in done.stderr and not Path("data").exists()
