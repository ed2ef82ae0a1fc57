"""The store's bounds on age, size and series; backups; full disks; damage; and kills."""

import itertools
import os
import random
import signal
import sqlite3
import stat
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPException
from pathlib import Path

import pytest

from harness import need_program, skip_outside_ci, smolder
from serving import TIMEOUT, Server

HOUR = 3600
DAY = 24 * HOUR
MIB = 1 << 20


def noise(seed, stacks=1000):
    """A profile of names that neither repeat nor compress: about 20 bytes a stack in the store."""
    generator = random.Random(seed)
    return "".join(f"main;f{generator.getrandbits(128):x} 1\n" for _ in range(stacks)).encode()


def stored(server, query="{}"):
    lines = server.get("/api/v1/export", format="folded", type="samples", query=query,
                       from_=1).body.decode().splitlines()
    return {stack: int(count) for stack, count in (line.split() for line in lines)}


def upload_named(server, name, **options):
    return server.upload(f"{name} 1\n".encode(), headers={"Idempotency-Key": name}, **options)


def sql(statement, folder="data"):
    with closing(sqlite3.connect(f"{folder}/smolder.db", isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def folder_size(folder="data"):
    return sum(path.stat().st_size for path in Path(folder).iterdir())


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_retention_drops_old_profiles_with_all_that_is_theirs_and_frees_the_space():
    now = int(time.time())
    with Server() as server:
        for number in range(40):
            server.upload(noise(number), service=f"old{number % 2}", time=now - 50 * DAY + number,
                          headers={"Idempotency-Key": f"key{number}"})
        for number in range(40):
            server.upload(b"early 1\n", time=now - 30 * DAY - HOUR + number)
            server.upload(b"late 1\n", time=now - 30 * DAY + HOUR + number)
        upload_named(server, "new")
    assert folder_size() > 800_000
    expired_rollups = f"SELECT 1 FROM rollups WHERE first_seen < {(now - 30 * DAY) * 10**9}"
    assert sql(expired_rollups)
    with Server(retention=None) as server:
        wait_until(lambda: folder_size() < 300_000)
        wait_until(lambda: stored(server) == {"late": 40, "new": 1})
        assert not sql(expired_rollups)
        assert sql("SELECT count(*) FROM series") == [(1,)]
        assert sql("SELECT count(*) FROM vectors") == [(41,)]
        assert sql("SELECT key FROM receipts") == [("new",)]
        assert sql("SELECT DISTINCT service FROM dictionaries") == [("cart",)]
        server.upload(b"late 1\n", time=now - 30 * DAY + HOUR)
        assert stored(server) == {"late": 41, "new": 1}


def test_a_profile_expires_while_the_server_runs():
    with Server(retention="1h") as server:
        upload_named(server, "stays")
        upload_named(server, "goes", time=time.time() - HOUR + 2)
        wait_until(lambda: stored(server) == {"stays": 1})


def test_an_upload_older_than_the_retention_is_refused():
    with Server(retention=None) as server:
        error = upload_named(server, "old", time="2020-02-03T04:05:06Z", status=400).error
        assert "2020-02-03T04:05:06Z" in error and "--retention" in error
        upload_named(server, "old", time="now")
        assert stored(server) == {"old": 1}


def test_max_disk_keeps_the_newest_even_when_dictionaries_are_all_that_grows():
    now = int(time.time())
    with Server("--max-disk=2MiB") as server:
        for number in range(150):
            server.upload(noise(number) + f"n{number} 1\n".encode(), time=now - 1000 + number)
            assert folder_size() <= 2 * MIB
        kept = sorted(int(stack[1:]) for stack in stored(server) if stack.startswith("n"))
        assert kept == list(range(kept[0], 150)) and 30 < len(kept) < 100

        error = upload_named(server, "old", time=now - 2000, status=400).error
        assert "no room" in error and "--max-disk" in error
        assert "--max-disk" in server.upload(noise(-1, 30_000), status=413).error
        assert "n149" in stored(server)
    with Server("--max-disk=1MiB") as server:
        wait_until(lambda: folder_size() <= MIB)
        assert "n149" in stored(server)
    assert "at least 1MB" in smolder("serve", "--data=data", "--max-disk=1k", status=2).stderr


def test_the_log_shrinks_once_a_long_reader_has_left():
    log = Path("data/smolder.db-wal")
    with Server("--max-disk=8MiB") as server:
        with closing(sqlite3.connect("data/smolder.db", isolation_level=None)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM series").fetchall()
            while log.stat().st_size <= MIB:
                server.upload(b"main 1\n")
        wait_until(lambda: log.stat().st_size <= MIB)


def test_the_log_restarts_among_queries_that_never_leave_a_gap():
    log = Path("data/smolder.db-wal")
    done = threading.Event()
    sizes = []

    def ask(server):
        while not done.is_set():
            assert server.total('{service="large"}', type="samples") == 20_000

    def has_shrunk():
        server.upload(b"main 1\n")
        sizes.append(log.stat().st_size)
        return sizes[-1] < max(sizes) or len(sizes) > 100 and max(sizes) <= MIB

    with Server("--max-disk=8MiB") as server, ThreadPoolExecutor() as pool:
        server.upload(noise(1, 20_000), service="large")
        askers = [pool.submit(ask, server) for _ in range(6)]
        try:
            wait_until(has_shrunk)
        finally:
            done.set()
        for asker in askers:
            asker.result()


def test_series_are_limited_and_the_known_ones_go_on():
    with Server("--max-series=2") as server:
        for host in "ab":
            upload_named(server, host, host=host)
        error = upload_named(server, "c", host="c", status=413).error
        assert "the limit is 2" in error and "--max-series" in error
        upload_named(server, "c", host="a")
        assert stored(server) == {"a": 1, "b": 1, "c": 1}


def test_uploads_go_on_past_a_damaged_dictionary():
    with Server() as server:
        upload_named(server, "before", host="a")
    sql("UPDATE blocks SET data = x'00'")
    with open("log", "w") as log, Server(stderr=log) as server:
        upload_named(server, "after", host="b")
        upload_named(server, "again", host="b")
        assert stored(server, '{host="b"}') == {"after": 1, "again": 1}
        assert "damaged" in server.get("/api/v1/top", type="samples", status=503).error
    assert Path("log").read_text().count('new dictionary for the service "cart"') == 1


class Senders:
    """Clients that upload without pause, and retry with the same key what got no answer."""

    def __init__(self):
        self.numbers = itertools.count()
        self.unanswered = [None] * 4
        self.acknowledged = set()
        self.progress = None

    def send(self, server, index):
        name = self.unanswered[index] = self.unanswered[index] or f"f{next(self.numbers)}"
        upload_named(server, name, service=f"service{index % 2}")
        self.acknowledged.add(name)
        self.unanswered[index] = None
        self.progress.release()

    def send_until_gone(self, server, index):
        with pytest.raises((OSError, HTTPException)):
            while True:
                self.send(server, index)

    @contextmanager
    def until_killed(self, server):
        self.progress = threading.Semaphore(0)
        with ThreadPoolExecutor(len(self.unanswered)) as pool:
            workers = [pool.submit(self.send_until_gone, server, index)
                       for index in range(len(self.unanswered))]
            try:
                yield
            finally:
                server.stop(signal.SIGKILL)
        for worker in workers:
            worker.result()

    def wait_for(self, uploads):
        assert all(self.progress.acquire(timeout=TIMEOUT) for _ in range(uploads))


def test_over_a_hundred_kills_lose_and_double_no_upload():
    senders = Senders()
    generator = random.Random(1)
    for _ in range(105):
        with Server() as server, senders.until_killed(server):
            senders.wait_for(generator.randrange(1, 8))
            time.sleep(generator.random() * 0.003)
    with Server() as server:
        assert senders.acknowledged <= stored(server).keys()
        for index in range(len(senders.unanswered)):
            senders.send(server, index)
        assert stored(server) == dict.fromkeys(senders.acknowledged, 1)
    assert sql("PRAGMA integrity_check") == [("ok",)]


def test_a_backup_taken_among_uploads_is_a_store_with_all_that_was_acknowledged():
    senders = Senders()
    with Server("--max-uploads-per-minute=0") as server, senders.until_killed(server):
        senders.wait_for(20)
        before = set(senders.acknowledged)
        smolder("backup", "--data=data", "copies/first")
    assert stat.S_IMODE(os.stat("copies/first/smolder.db").st_mode) == 0o600
    assert sql("PRAGMA auto_vacuum", "copies/first") == [(2,)]
    with Server(data="copies/first") as copy:
        contents = stored(copy)
        assert all(contents[name] == 1 for name in before)
        for service in ("service0", "service1"):
            for name in list(stored(copy, f'{{service="{service}"}}'))[:3]:
                upload_named(copy, name, service=service)
        assert stored(copy) == contents

    smolder("backup", "--data=data", "copies/after the kill")
    with Server(data="copies/after the kill") as copy:
        assert senders.acknowledged <= stored(copy).keys()


def test_a_backup_overwrites_nothing_and_needs_a_store():
    with Server() as server:
        upload_named(server, "main")
        assert "holds a store" in smolder("backup", "--data=data", "data", status=2).stderr
        assert stored(server) == {"main": 1}
    assert "No such file" in smolder("backup", "--data=missing", "copy", status=1).stderr
    sql("PRAGMA user_version = 99")
    assert "format version 99" in smolder("backup", "--data=data", "copy", status=1).stderr
    assert not os.path.exists("copy") and not os.path.exists("missing")


@contextmanager
def server_on_small_disk(*arguments):
    """Yields it, and the path from here to a tmpfs that only its mount namespace has."""
    os.mkdir("disk")
    script = 'mount -t tmpfs -o size=8m tmpfs disk && exec "$@"'
    launcher = [need_program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*launcher, "true"], capture_output=True).returncode:
        skip_outside_ci("a mount namespace cannot be made here")
    with Server(*arguments, data="disk/data", launcher=launcher) as server:
        yield server, Path(f"/proc/{server.process.pid}/cwd/disk")


def test_a_disk_that_another_program_fills_refuses_uploads_until_there_is_room():
    with server_on_small_disk() as (server, disk):
        upload_named(server, "before")
        with pytest.raises(OSError):
            (disk / "filler").write_bytes(bytes(8 * MIB))
        reply = upload_named(server, "during", status=503)
        assert "disk is full" in reply.error and int(reply.headers["Retry-After"]) > 0
        assert stored(server) == {"before": 1}
        (disk / "filler").unlink()
        upload_named(server, "during")
        assert stored(server) == {"before": 1, "during": 1}


def test_a_disk_that_the_store_fills_refuses_uploads_and_keeps_the_others():
    with server_on_small_disk() as (server, _):
        for count in itertools.count():
            reply = server.upload(noise(count, 5000), status=None)
            if reply.status != 200:
                break
        assert reply.status == 503 and "full" in reply.error and reply.headers["Retry-After"]
        assert server.total(type="samples") == count * 5000 > 0
