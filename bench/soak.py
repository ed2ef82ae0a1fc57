"""Mixed uploads and queries from 64 connections, which must end with no error and flat memory.

SMOLDER_SOAK_SECONDS shortens it, from ten minutes.
"""

import http.client
import json
import os
import random
import re
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

import fleet
from measure import SMOLDER, heading, judge, run, show
from server_cost import Server, serving

SECONDS = int(os.environ.get("SMOLDER_SOAK_SECONDS", 600))
CONNECTIONS = 64
DISTINCT = 20
SERVICES = 4
HOSTS = 8
TIMEOUT = 60
QUERIES = ["top", "tree", "export", "info", "services", "labels"]


class Client(threading.Thread):
    """Keeps one connection busy until it is told to stop, or until its first error."""

    def __init__(self, number: int, address: str, bodies: list[bytes],
                 stop: threading.Event) -> None:
        super().__init__(daemon=True)
        self.random = random.Random(number)
        self.connection = http.client.HTTPConnection(address, timeout=TIMEOUT)
        self.bodies = bodies
        self.stop = stop
        self.uploads: Counter[int] = Counter()  # by body
        self.queries = 0
        self.error = ""

    def send(self, route: str, parameters: dict[str, str], body: bytes | None = None) -> None:
        self.connection.request("POST" if body else "GET",
                                f"/api/v1/{route}?{urlencode(parameters)}", body)
        response = self.connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise http.client.HTTPException(f"{route}: {response.status} {answer[:200]!r}")

    def step(self) -> None:
        service = f"service-{self.random.randrange(SERVICES)}"
        if self.random.random() < 0.8:
            index = self.random.randrange(len(self.bodies))
            host = f"host-{self.random.randrange(HOSTS)}"
            self.send("profiles", {"service": service, "host": host}, self.bodies[index])
            self.uploads[index] += 1
        else:
            self.send(self.random.choice(QUERIES), {"query": f'{{service="{service}"}}'})
            self.queries += 1

    def run(self) -> None:
        with closing(self.connection):
            try:
                while not self.stop.is_set():
                    self.step()
            except (OSError, http.client.HTTPException) as error:
                self.error = repr(error)
                self.stop.set()


def memory_of(server: Server) -> float:
    resident = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
    return int(resident[1]) * 1024 / 1e6 if resident else 0


def total_of(body: bytes) -> int:
    Path("body.pb.gz").write_bytes(body)
    return int(json.loads(run(SMOLDER, "top", "--json", "body.pb.gz").output)["total"])


def stored_total(server: Server) -> int:
    with closing(http.client.HTTPConnection(server.address, timeout=TIMEOUT)) as connection:
        connection.request("GET", "/api/v1/top?from=now-1d")
        return int(json.load(connection.getresponse())["total"])


def benchmark() -> bool:
    heading(f"Soak: {SECONDS} s of uploads and queries from {CONNECTIONS} connections")
    service = fleet.Service(seed=1)
    bodies = [service.profile() for _ in range(DISTINCT)]
    stop = threading.Event()
    memory = []
    with serving("soak") as server:
        clients = [Client(number, server.address, bodies, stop) for number in range(CONNECTIONS)]
        for client in clients:
            client.start()
        end = time.monotonic() + SECONDS
        while not stop.wait(SECONDS / 200) and time.monotonic() < end:
            memory.append(memory_of(server))
        stop.set()
        for client in clients:
            client.join()
        errors = [client.error for client in clients if client.error]
        if errors:
            return judge("errors", f"{len(errors)}, such as {errors[0]}", "none", False)
        stored, peak = stored_total(server), server.peak_memory()

    uploads = sum((client.uploads for client in clients), Counter[int]())
    sent = sum(count * total_of(bodies[index]) for index, count in uploads.items())
    quarters = [median(memory[len(memory) * n // 4:len(memory) * (n + 1) // 4]) for n in range(4)]
    # The first quarter fills the caches.
    growth = quarters[3] / quarters[1]
    show("uploads", f"{uploads.total():,}")
    show("queries", f"{sum(client.queries for client in clients):,}")
    show("errors", "none")
    show("median memory in each quarter", ", ".join(f"{size:.0f}" for size in quarters) + " MB")
    return all([
        judge("stored total, beside what was acknowledged", f"{stored - sent:+}", "equal",
              stored == sent),
        judge("memory in the last quarter, beside the second", f"{growth:.2f} times",
              "at most 1.1", growth <= 1.1),
        judge("peak memory", f"{peak:.0f} MB", "under 512 MB", peak < 512),
    ])
