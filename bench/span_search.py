"""What it costs to find a trace by its id alone, and what ids and waits cost to keep.

SMOLDER_BENCH_TRACED sets the number of uploads, from 3,000.
"""

import hashlib
import http.client
import json
import os
import sqlite3
import time
from contextlib import closing
from datetime import timedelta
from random import Random
from statistics import median
from urllib.parse import urlencode

from measure import heading, judge, show
from server_cost import START, Server, read_answer, serving, size_of, spell

UPLOADS = int(os.environ.get("SMOLDER_BENCH_TRACED", 3000))
SERVICES = 5
SPANS = 500  # in each upload, with a trace each
FUNCTIONS = 400
PERIOD = 10_000_000
ROUNDS = 5
STRINGS = ["", "trace_id", "span_id", "samples", "count", "cpu", "offcpu", "wall", "nanoseconds",
           *(f"function_{number}" for number in range(FUNCTIONS))]
FIRST_NAME = STRINGS.index("function_0")


def varint(number: int) -> bytes:
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(out) + bytes([number])


def message(*fields: tuple[int, int | bytes]) -> bytes:
    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int)
                    else varint(number << 3 | 2) + varint(len(value)) + value
                    for number, value in fields)


def header(types: list[str]) -> bytes:
    units = [STRINGS.index("count" if name == "samples" else "nanoseconds") for name in types]
    numbers = range(1, FUNCTIONS + 1)
    return message(
        *((1, message((1, STRINGS.index(name)), (2, unit))) for name, unit in zip(types, units)),
        *((4, message((1, number), (4, message((1, number))))) for number in numbers),
        *((5, message((1, number), (2, FIRST_NAME + number - 1))) for number in numbers),
        *((6, text.encode()) for text in STRINGS))


def trace_of(upload: int, span: int) -> str:
    return hashlib.sha256(b"%d" % (upload * SPANS + span)).hexdigest()[:32]


def traced(upload: int, head: bytes) -> bytes:
    parts = [head]
    for span in range(SPANS):
        trace, at = trace_of(upload, span).encode(), len(STRINGS) + 2 * span
        labels = [(3, message((1, key), (2, at + key - 1))) for key in (1, 2)]
        leaf = 2 + int(trace[:4], 16) % (FUNCTIONS - 1)
        sample = message((1, leaf), (1, 1), (2, PERIOD), *labels)
        parts.append(message((2, sample), (6, trace), (6, trace[::-2])))
    return b"".join(parts)


def ask(server: Server, status: int = 200, **parameters: str) -> float:
    with closing(http.client.HTTPConnection(server.address)) as connection:
        before = time.perf_counter()
        connection.request("GET", f"/api/v1/tree?{urlencode(parameters)}")
        response = connection.getresponse()
        answer = json.loads(response.read())
        assert response.status == status and answer.get("total", PERIOD) == PERIOD, answer
        return time.perf_counter() - before


def measure_search() -> bool:
    heading(f"Finding a trace among {UPLOADS * SPANS:,}, in {UPLOADS:,} uploads of {SERVICES} "
            f"services over 20 days (median of {ROUNDS})")
    head = header(["cpu"])
    with serving("traced") as server:
        with closing(http.client.HTTPConnection(server.address)) as connection:
            for upload in range(UPLOADS):
                scope = urlencode({"service": f"service-{upload % SERVICES}",
                                   "time": spell(START + timedelta(days=20) * upload / UPLOADS)})
                connection.request("POST", f"/api/v1/profiles?{scope}", traced(upload, head))
                read_answer(connection)
    ids = [trace_of(UPLOADS * each // ROUNDS, 7) for each in range(ROUNDS)]
    firsts, seconds = [], []
    for trace in ids:
        with serving("traced") as server:
            firsts.append(ask(server, trace=trace))
            seconds.append(ask(server, trace=trace))
    with serving("traced") as server:
        missing = median(ask(server, 404, trace=trace[::-1]) for trace in ids)
        scan = median(ask(server, 200, where=f"trace_id={trace}", **{"from": "0"})
                      for trace in ids)
    with closing(sqlite3.connect("traced/smolder.db")) as database:
        (index,), = database.execute("SELECT sum(pgsize) FROM dbstat WHERE name LIKE 'id_%'")
    show("by its id, on a server just started", f"{median(firsts) * 1e3:.0f} ms")
    show("  again", f"{median(seconds) * 1e3:.0f} ms")
    show("an id that is not there", f"{missing * 1e3:.1f} ms")
    show("by --where, which reads every profile", f"{scan * 1e3:.0f} ms")
    show("the store, for each span", f"{size_of('traced') / UPLOADS / SPANS:.0f} bytes")
    show("  of which the index", f"{index / UPLOADS / SPANS:.0f} bytes")
    ratio = median(firsts) / scan
    return judge("by its id, beside --where", f"{ratio:.2f} times", "under 1", ratio < 1)


def waiting(random: Random, types: list[str], head: bytes) -> bytes:
    """Half of its stacks run and half wait, for lengths that are never round."""
    rows = []
    for leaf in range(2, FUNCTIONS):
        ticks = random.randint(1, 8) * (leaf % 2)
        wait = 0 if ticks else random.randint(PERIOD, 100 * PERIOD)
        values = {"samples": ticks, "cpu": ticks * PERIOD, "offcpu": wait,
                  "wall": ticks * PERIOD + wait}
        rows.append((2, message((1, leaf), (1, 1), *((2, values[name]) for name in types))))
    return head + message(*rows)


def measure_waits() -> None:
    heading(f"Keeping waits: 500 uploads of {FUNCTIONS} stacks, of which half wait")
    for types in ["cpu"], ["cpu", "offcpu"], ["cpu", "offcpu", "wall"]:
        random, head = Random(1), header(["samples", *types])
        with serving(types[-1]) as server:
            server.upload([waiting(random, ["samples", *types], head) for _ in range(500)], 500,
                          timedelta(seconds=1))
        show(f"--type {types[-1]}, an upload", f"{size_of(types[-1]) / 500:,.0f} bytes")


def benchmark() -> bool:
    met = measure_search()
    measure_waits()
    return met
