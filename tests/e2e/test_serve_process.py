"""Starting and stopping the server, and what its store keeps meanwhile."""

import os
import resource
import shutil
import signal
import socket
import sqlite3
import stat
import tempfile
from contextlib import closing
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import ROOT, SMOLDER, smolder
from serving import PERIOD, TIMEOUT, Server, cpu_profile, environment

ONE = cpu_profile({"main": 1})


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_uploads_outlive_the_server(number):
    with Server() as server:
        server.upload(ONE)
        assert server.stop(number) == (-number if number == signal.SIGKILL else 0)
    with Server(listen=urlsplit(server.url).netloc) as server:
        assert server.total() == PERIOD


def test_an_upload_in_progress_finishes_before_the_server_stops():
    with Server() as server:
        address = urlsplit(server.url)
        with socket.create_connection((address.hostname, address.port), TIMEOUT) as connection:
            connection.sendall(b"POST /api/v1/profiles?service=a HTTP/1.1\r\nHost: localhost\r\n"
                               b"Expect: 100-continue\r\nContent-Length: 7\r\n\r\n")
            replies = connection.makefile("rb")
            assert b" 100 " in replies.readline() + replies.readline()
            server.process.terminate()
            with pytest.raises((ConnectionError, HTTPException)):
                while True:
                    server.get("/healthz")
            connection.sendall(b"main 1\n")
            assert b" 200 " in replies.readline()
        assert server.process.wait(TIMEOUT) == 0


def test_a_store_that_cannot_grow_refuses_uploads_for_now_and_still_answers():
    def limit_files(server, size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with open(os.devnull, "w") as log, Server(stderr=log) as server:
        server.upload(ONE)
        limit_files(server, os.path.getsize("data/smolder.db-wal"))
        new = cpu_profile({"main;new": 10})
        refusal = server.upload(new, status=503)
        assert "cannot store" in refusal.error and refusal.headers["Retry-After"]
        assert server.total() == PERIOD
        limit_files(server, resource.RLIM_INFINITY)
        server.upload(new)
        assert server.total(focus="new") == 10 * PERIOD


def test_a_second_server_is_refused_the_folder_and_the_port():
    with Server() as server:
        same_folder = smolder("serve", "--data", "data", "--listen", "127.0.0.1:0", status=1)
        assert "another server is using it" in same_folder.stderr
        address = urlsplit(server.url).netloc
        same_port = smolder("serve", "--data", "other", "--listen", address, status=1)
        assert f"cannot listen on {address}: Address already in use" in same_port.stderr
        server.upload(ONE)


def test_flags_are_also_variables():
    variables = environment(SMOLDER_LISTEN="localhost:0", SMOLDER_DATA="a/b",
                            SMOLDER_MAX_UPLOAD_SIZE="10", SMOLDER_MAX_UPLOADS_PER_MINUTE="1")
    with Server(data=None, listen=None, env=variables) as server:
        assert server.url.startswith("http://localhost:")
        server.upload(ONE, status=413)
        server.upload(b"main 1\n")
        server.upload(b"main 1\n", status=429)
    assert Path("a/b/smolder.db").exists()


@pytest.mark.parametrize("variable, folder", [
    ("XDG_DATA_HOME", "smolder"),
    ("HOME", ".local/share/smolder"),
])
def test_a_user_s_store_is_in_their_data_folder(variable, folder):
    nobody = {"user": 65534} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        variables = environment(**{"XDG_DATA_HOME": "", variable: home})
        program = shutil.copy(SMOLDER, Path(home, "program"))  # the checkout may be private
        with Server(data=None, env=variables, executable=program, **nobody):
            assert Path(home, folder, "smolder.db").exists()


@pytest.mark.parametrize("flags, status, cause", [
    (["--listen", "4747"], 2, "HOST:PORT"),
    (["--listen", "127.0.0.1:65536"], 2, "port"),
    (["--max-upload-size", "0"], 2, "--max-upload-size"),
    (["--data", ""], 2, "empty"),
    (["--data", "/dev/null/data"], 1, "Not a directory"),
    (["extra"], 2, "extra"),
])
def test_wrong_flags(flags, status, cause):
    done = smolder("serve", "--data", "data", "--listen", "127.0.0.1:0", *flags, status=status)
    assert cause in done.stderr and not done.stdout


def test_the_store_is_private_and_no_descriptor_would_reach_a_child():
    with Server() as server, closing(server.connect()) as connection:
        server.upload(ONE)
        connection.request("GET", "/api/v1/top")
        connection.getresponse().read()
        for path in [Path("data"), *Path("data").iterdir()]:
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
        server.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, server.process.pid, os.WSTOPPED)
        flags = [int(path.read_text().split("flags:")[1].split()[0], 8)
                 for path in Path(f"/proc/{server.process.pid}/fdinfo").iterdir()
                 if int(path.name) > 2]
        server.process.send_signal(signal.SIGCONT)
        assert flags and all(flag & os.O_CLOEXEC for flag in flags)


def test_a_store_of_format_1_opens():
    """The dump stands for what a release wrote, so it never changes."""
    os.mkdir("data")
    with closing(sqlite3.connect("data/smolder.db")) as database:
        database.executescript((ROOT / "tests/e2e/data/store-format-1.sql").read_text())
    with Server() as server:
        day = {"from_": "2026-01-01T00:00:00Z", "to": "2026-01-02T00:00:00Z"}
        folded = server.get("/api/v1/export", format="folded", type="samples", **day).body
        assert sorted(folded.splitlines()) == [b"main;price 8", b"main;tax 3", b"main;tax;round 1"]
        assert server.total('{env="prod"}', where='{thread="io"}', **day) == 3 * PERIOD
        assert server.total(type="inuse_space", **day) == 200
        server.upload(ONE, time=day["from_"], headers={"Idempotency-Key": "first"})
        server.upload(cpu_profile({"main;price": 100}), time=day["from_"])
        assert server.total(**day) == 112 * PERIOD
