"""A php-fpm pool of our own, on a Unix socket, recorded through its master."""

import os
import signal
import socket
import struct
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import need_program
from recording import PROGRAMS, Stacks, recorder, started
from test_record_processes import wait_for_attach

SITE = PROGRAMS / "php" / "site"
BEGIN_REQUEST, PARAMS, STDIN, STDOUT = 1, 4, 5, 6


def request(path, script, **parameters):
    """The body of the answer, by FastCGI."""
    def packet(kind, content=b""):
        return struct.pack(">BBHHH", 1, kind, 1, len(content), 0) + content

    pairs = {"REQUEST_METHOD": "GET", "SCRIPT_FILENAME": script, **parameters}
    encoded = b"".join(struct.pack(">II", len(name) | 1 << 31, len(value) | 1 << 31) + name + value
                       for name, value in (map(os.fsencode, pair) for pair in pairs.items()))
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(60)
        connection.connect(path)
        connection.sendall(packet(BEGIN_REQUEST, struct.pack(">H6x", 1)) + packet(PARAMS, encoded) +
                           packet(PARAMS) + packet(STDIN))
        answer, output = connection.makefile("rb"), b""
        while header := answer.read(8):
            kind, length, padding = struct.unpack(">xB2xHBx", header)
            output += answer.read(length + padding)[:length if kind == STDOUT else 0]
    return output.split(b"\r\n\r\n", 1)[1].decode()


@contextmanager
def recorded_pool(*flags, max_requests=0):
    """Yields the socket's path. Workers are replaced after `max_requests`."""
    version = subprocess.check_output([need_program("php-config"), "--version"], text=True)
    program = need_program(f"/usr/sbin/php-fpm{version.rsplit('.', 1)[0]}")
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        os.chmod(folder, 0o777)
        path = f"{folder}/socket"
        Path("pool.conf").write_text(
            f"[global]\nerror_log = {folder}/log\n[pool]\nlisten = {path}\npm = static\n"
            f"pm.max_children = 2\npm.max_requests = {max_requests}\n")
        Path("ready.php").write_text("<?php echo 'ready';")
        with started(program, "-n", "-F", "-R", "-y", Path("pool.conf").resolve(), *flags,
                     "-dopcache.file_update_protection=0") as master:
            try:
                while not os.path.exists(path) or "ready to" not in Path(folder, "log").read_text():
                    assert master.poll() is None
                    time.sleep(0.01)
                assert request(path, Path("ready.php").resolve()) == "ready"
                with recorder("-F", "1999", "-p", master.pid) as recording:
                    wait_for_attach(recording)
                    yield path
                    recording.send_signal(signal.SIGINT)
                    assert recording.wait() == 0
            finally:
                master.terminate()  # which ends its workers, as killing it would not
                master.wait()


def serve(path, count, **parameters):
    with ThreadPoolExecutor(2) as clients:
        pages = clients.map(lambda _: request(path, SITE / "index.php", **parameters), range(count))
        assert min(map(int, "".join(pages).split())) > 5000


def shares(counts):
    """Of the stacks within the shop, the share that has each of its functions."""
    totals = Counter()
    for stack, count in counts.items():
        totals.update({name: count for name in stack if name.startswith("Shop\\")})
    return {name: total / totals["Shop\\handle"] for name, total in totals.items()}


def test_a_pool_agrees_with_excimer():
    with recorded_pool("-dzend_extension=opcache", "-dextension=excimer") as path:
        # Excimer's timer waits for the kernel's tick, so it would miss the start of short requests.
        serve(path, 16, PAGES="20", PEER=Path("excimer.txt").resolve())
    stacks = Stacks("--focus", r"^(\{main:index.php\}|\[truncated\])$")
    assert stacks.whole() >= 0.99, stacks
    page = ["{main:index.php}", "Shop\\handle", "Shop\\Page::render"]
    assert stacks.through(*page, "Shop\\Page::pack", "gzdeflate", "deflate") > 0.05, stacks
    assert stacks.through("Shop\\Catalogue::rank", "usort", "Shop\\Catalogue::compare") > 0, stacks

    peer = Counter()
    for line in Path("excimer.txt").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        peer[tuple(stack.split(";"))] += int(count)
    ours, theirs = shares(stacks.counts), shares(peer)
    assert sorted(ours, key=ours.get)[-4:] == sorted(theirs, key=theirs.get)[-4:]
    # Excimer samples only at the next call or loop, which moves a few points into `instalments`.
    for name in ["Page::render", "Pricing::instalments", "Page::row", "Page::pack",
                 "Catalogue::rank", "Catalogue::load"]:
        assert ours[f"Shop\\{name}"] == pytest.approx(theirs[f"Shop\\{name}"], abs=0.1), name


@pytest.mark.parametrize("jit", ["disable", "tracing"])
def test_new_workers_have_names_for_code_that_others_compiled(jit):
    """Opcache's shared pages are not mapped into a worker until it touches them."""
    with recorded_pool("-dzend_extension=opcache", "-dopcache.jit_buffer_size=16M",
                       f"-dopcache.jit={jit}", max_requests=2) as path:
        serve(path, 60)
    stacks = Stacks("--focus", r"^(\{main:index.php\}|\[php\]|\[truncated\])$")
    assert stacks.share(lambda stack: "[php]" in stack) < 0.01, stacks
    assert stacks.whole() >= 0.99, stacks


def test_one_request_lends_no_name_to_the_next():
    """These are laid out alike, and PHP's own hash is the same for "Ez" and "FY"."""
    lengths = {"Ez": 300000, "FY": 100000}
    for name, length in lengths.items():
        Path(f"{name}.php").write_text(
            f"<?php function {name}() {{ for ($i = mt_rand({length}, 2 * {length}); $i; $i--); }} "
            f"{name}(); echo '{name}';")
    with recorded_pool() as path:
        for name in [*lengths] * 150:
            assert request(path, Path(f"{name}.php").resolve()) == name
    stacks = Stacks("--focus", "^(Ez|FY)$")
    longer, shorter = (stacks.through(f"{{main:{name}.php}}", name) for name in lengths)
    assert longer + shorter > 0.99 and shorter == pytest.approx(0.25, abs=0.06), stacks
