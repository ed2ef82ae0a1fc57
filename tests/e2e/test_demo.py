"""`make demo`: the example shop, and the script that profiles it."""

import contextlib
import gzip
import json
import os
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from harness import ROOT, SMOLDER, Runner, smolder
from serving import Client

OLD, NEW = '{service="checkout",version="1.4.0"}', '{service="checkout",version="1.5.0"}'
SHOP = {"checkout": ("native", ["1.4.0", "1.5.0"], "handle_checkout"),
        "search": ("python", ["2.3.0", "2.3.1"], "Index.rank"),
        "storefront": ("ruby", ["5.1.2"], "DepartmentPage#render_card"),
        "cart": ("javascript", ["0.9.4"], "quoteCart")}
http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def running(*command, **settings):
    """Runs a command as a terminal would, in a process group of its own."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("SMOLDER_")}
    with subprocess.Popen([*Runner.prefix, *command], env=inherited | settings, text=True,
                          start_new_session=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          **Runner.options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def address_of(server):
    line = server.stdout.readline()
    assert line.startswith("listening on http://127.0.0.1:"), line or server.stderr.read()
    return line.split()[-1]


def demo(**settings):
    return running(ROOT / "scripts/demo", SMOLDER_DATA=Path("data").resolve(),
                   SMOLDER_LISTEN="127.0.0.1:0", HOME=Path.cwd(), **settings)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def members_of(group):
    """The user of each living process in a process group, by its command line and id."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getpgid(int(folder.name)) == group and (line := (folder / "cmdline").read_text()):
                user = (folder / "status").read_text().split("\nUid:")[1].split()[1]
                found[line, folder.name] = int(user)
    return found


def wait_for_services(process):
    """Returns those that run, and what else was said."""
    services, said = set(), ""
    while "Open the address" not in said:
        line = process.stderr.readline()
        assert line, said
        said += line
    for _ in range(5 if "cart is left out" in said else 6):
        line = process.stderr.readline()
        if "sampling with ptrace" in line:
            line = process.stderr.readline()
        assert " on port " in line, line
        services.add(line.split(":")[0])
    return services, said


@pytest.mark.parametrize("version, ending", [("1.4.0", signal.SIGINT), ("1.5.0", signal.SIGTERM)])
def test_the_example_prices_an_order_and_ends_cleanly(version, ending):
    with running(ROOT / f"build/examples/checkout/checkout-{version}") as example:
        url = f"http://127.0.0.1:{example.stderr.readline().split()[-1]}/checkout"
        with http.open(url, b"SKU-0000000 2\n", timeout=30) as response:
            assert " 2 x Oak lamp no. 0 " in gzip.decompress(response.read()).decode()
        with pytest.raises(urllib.error.HTTPError, match="400") as refusal:
            http.open(url, b"SKU-0000001 2\n", timeout=30)
        with refusal.value:
            assert refusal.value.read() == b"no such product\n"

        example.send_signal(ending)
        assert example.wait(30) == 0


def test_the_demo_labels_its_services_and_keeps_their_regression_after_ctrl_c(unprivileged):
    with demo() as process:
        live = Client(address_of(process))
        services, _ = wait_for_services(process)
        assert 0 not in members_of(process.pid).values()
        wait_until(lambda: live.total(OLD) > 0.7e9)
        lines = live.api("lines", query=NEW, function="find_bin")["lines"]
        hottest = max(lines, key=lambda line: line["self"])
        assert hottest["source"].strip() == "for (bin = bins; bin->product != product; bin++)"
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(30) == 0, process.stderr.read()
        assert not members_of(process.pid)

    with running(SMOLDER, "serve", "--data=data", "--listen=127.0.0.1:0") as process:
        server = Client(address_of(process))
        assert {service["name"] for service in server.api("services")["services"]} == services
        for name in services:
            language, versions, function = SHOP[name]
            query = '{service="%s"}' % name
            assert ([server.api("labels", key=key, query=query)["values"]
                     for key in ("language", "version", "env")] == [[language], versions, ["demo"]])
            top = server.api("top", query=query, limit=0)
            assert function in {row["name"] for row in top["functions"]}

        # The machine may run one process a little slower than the other, so allow for more.
        check = smolder("check", OLD, NEW, "--threshold=15%", "--json", "--server", server.url,
                        status=3)
        assert [row["name"] for row in json.loads(check.stdout)["regressions"]] == ["find_bin"]


@pytest.mark.parametrize("ending, status", [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_the_shop_ends_with_up_and_leaves_out_a_node_that_cannot_be_read(ending, status):
    Path("node").write_text("#!/bin/sh\necho v18.20.4\n")
    Path("node").chmod(0o755)
    with demo(PATH=f"{Path.cwd()}:{os.environ['PATH']}") as process:
        services, said = wait_for_services(process)
        assert services == SHOP.keys() - {"cart"}
        assert "Node.js v18.20.4, so cart is left out" in said
        process.send_signal(ending)
        assert process.wait(30) == status
        wait_until(lambda: not members_of(process.pid))


def test_the_demo_picks_another_port_when_its_own_is_taken():
    with socket.socket() as squatter:
        with contextlib.suppress(OSError):  # taken already, which serves as well
            squatter.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            squatter.bind(("127.0.0.1", 4747))
            squatter.listen()
        with running(ROOT / "scripts/demo", SMOLDER_DATA=Path("data").resolve()) as process:
            assert not address_of(process).endswith(":4747")
