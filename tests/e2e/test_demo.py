"""`make demo`: the example service, and the script that profiles it."""

import contextlib
import gzip
import json
import os
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

from harness import ROOT, SMOLDER, need_bpf

EXAMPLE = ROOT / "build/examples/checkout/checkout"
http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def running(*command, **settings):
    """Runs a command as a terminal would, in a process group of its own."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("SMOLDER_")}
    with subprocess.Popen(command, env=inherited | settings, text=True, start_new_session=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def address_of(server):
    line = server.stdout.readline()
    assert line.startswith("listening on http://127.0.0.1:"), line or server.stderr.read()
    return line.split()[-1]


def totals(url):
    """The checkout service's CPU time: in all, and under each function."""
    query = urllib.parse.urlencode({"query": '{service="checkout"}', "limit": 0})
    with http.open(f"{url}/api/v1/top?{query}", timeout=30) as response:
        top = json.load(response)
    return top["total"], {function["name"]: function["total"] for function in top["functions"]}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_the_example_prices_an_order_and_ends_cleanly(ending):
    with running(EXAMPLE) as example:
        url = f"http://127.0.0.1:{example.stderr.readline().split()[-1]}/checkout"
        with http.open(url, b"SKU-0000000 2\n", timeout=30) as response:
            assert " 2 x Oak lamp no. 0 " in gzip.decompress(response.read()).decode()
        with pytest.raises(urllib.error.HTTPError, match="400") as refusal:
            http.open(url, b"SKU-0000001 2\n", timeout=30)
        with refusal.value:
            assert refusal.value.read() == b"no such product\n"

        example.send_signal(ending)
        assert example.wait(30) == 0


def test_the_demo_profiles_the_example_and_keeps_it_after_ctrl_c():
    need_bpf()
    data = Path("data").resolve()
    with running(ROOT / "scripts/demo", SMOLDER_DATA=data, SMOLDER_LISTEN="127.0.0.1:0") as demo:
        url = address_of(demo)
        deadline = time.monotonic() + 60
        while (live := totals(url))[0] < 500_000_000:
            assert time.monotonic() < deadline, "half a second of CPU never arrived"
            time.sleep(0.2)
        with http.open(f"{url}/api/v1/services", timeout=30) as response:
            assert [service["name"] for service in json.load(response)["services"]] == ["checkout"]
        os.killpg(demo.pid, signal.SIGINT)
        assert demo.wait(30) == 0, demo.stderr.read()

    # An ordinary user can delete root's files from their own folder, but not from root's folders.
    assert not [path for path in data.iterdir() if path.is_dir()]

    with running(SMOLDER, "serve", "--data", data, "--listen", "127.0.0.1:0") as server:
        total, functions = totals(address_of(server))
    assert total >= live[0]
    assert functions["handle_checkout"] > total / 2
    assert {"parse_order", "price_order", "make_receipt"} <= functions.keys()


def test_the_demo_picks_another_port_when_its_own_is_taken():
    need_bpf()
    with socket.socket() as squatter:
        with contextlib.suppress(OSError):  # taken already, which serves as well
            squatter.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            squatter.bind(("127.0.0.1", 4747))
            squatter.listen()
        with running(ROOT / "scripts/demo", SMOLDER_DATA=Path("data").resolve()) as demo:
            assert not address_of(demo).endswith(":4747")
