"""Long ranges, which the server answers from roll-ups."""

import gzip
import sqlite3
import time
from contextlib import closing

from serving import TIMEOUT, Server, pprof

HOUR = 3600
UPLOADS = 100


def traced(number, start):
    labels = {"thread": "io" if number % 4 else "main", "span_id": f"span-{number}"}
    return pprof([("main;work", [number], labels)], [("cpu", "nanoseconds")], start)


def fill(server):
    """Upload N has the value N, and is N hours old. The oldest comes first."""
    now = time.time()
    for number in range(UPLOADS, 0, -1):
        server.upload(traced(number, now - number * HOUR))


def stored(sql):
    with closing(sqlite3.connect("data/smolder.db")) as database:
        return database.execute(sql).fetchone()[0]


def test_sample_labels_filter_a_rolled_up_range():
    week = {"from_": "now-7d"}
    with Server() as server:
        fill(server)
        assert stored("SELECT sum(profiles) FROM rollups WHERE lacks_ids") > UPLOADS / 2
        assert server.total(**week) == sum(range(UPLOADS + 1))
        assert server.total(where='{thread="main"}', **week) == sum(range(0, UPLOADS + 1, 4))
        assert server.total(where='{span_id="span-70"}', **week) == 70
        exported = server.get("/api/v1/export", format="pprof", **week).body
    assert gzip.decompress(exported).count(b"span-") == UPLOADS


def test_retention_leaves_nothing_in_roll_ups():
    with Server() as server:
        fill(server)
    with Server(retention="3030m") as server:
        deadline = time.monotonic() + TIMEOUT
        while stored("SELECT count(*) FROM profiles") > 50:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert server.total(from_="now-7d") == sum(range(51))
