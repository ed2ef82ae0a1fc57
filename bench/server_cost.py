"""What the server costs: to take uploads, to keep them, and to answer for a month of them.

SMOLDER_BENCH_PROFILES shrinks the month, from 100,000 profiles.
"""

import http.client
import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime, timedelta, timezone
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

import fleet
from measure import SMOLDER, cpu_of, heading, judge, run, show

PROFILES = int(os.environ.get("SMOLDER_BENCH_PROFILES", 100_000))
DISTINCT = min(500, max(20, PROFILES // 20))
HOSTS = 10
CONNECTIONS = 4
ROUNDS = 7
PPROF_FILES = 20
MONTH = timedelta(days=30)
# On the edge of no roll-up's span, nor of a dictionary's period.
START = datetime(2025, 3, 3, 7, 11, 13, tzinfo=timezone.utc)


def spell(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


class Server:
    def __init__(self, pid: int, address: str) -> None:
        self.pid = pid
        self.address = address

    def upload(self, bodies: list[bytes], count: int, gap: timedelta) -> float:
        """Sends the bodies in turn, and from each host in turn. Returns the server's CPU time."""
        numbers = iter(range(count))

        def send(_: int) -> None:
            with closing(http.client.HTTPConnection(self.address)) as connection:
                for number in numbers:
                    labels = {"service": "shop", "host": f"host-{number % HOSTS}",
                              "time": spell(START + number * gap)}
                    connection.request("POST", f"/api/v1/profiles?{urlencode(labels)}",
                                       bodies[number % len(bodies)])
                    read_answer(connection)

        before = cpu_of(self.pid)
        with ThreadPoolExecutor(CONNECTIONS) as senders:
            list(senders.map(send, range(CONNECTIONS)))
        return cpu_of(self.pid) - before

    def ask(self, analysis: str, start: datetime, end: datetime) -> tuple[float, bytes]:
        """Returns the seconds that the answer took, and the answer."""
        scope = urlencode({"query": '{service="shop"}', "from": spell(start), "to": spell(end)})
        with closing(http.client.HTTPConnection(self.address)) as connection:
            before = time.perf_counter()
            connection.request("GET", f"/api/v1/{analysis}?{scope}")
            answer = read_answer(connection)
            return time.perf_counter() - before, answer

    def peak_memory(self) -> float:
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())
        assert peak
        return int(peak[1]) * 1024 / 1e6


def read_answer(connection: http.client.HTTPConnection) -> bytes:
    response = connection.getresponse()
    body = response.read()
    if response.status != 200:
        raise SystemExit(f"the server answered {response.status}: {body[:500]!r}")
    return body


@contextmanager
def serving(folder: str) -> Iterator[Server]:
    command = [str(SMOLDER), "serve", f"--data={folder}", "--listen=127.0.0.1:0",
               "--max-uploads-per-minute=0", "--retention=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            listening = re.fullmatch(r"listening on http://(\S+)\n", process.stdout.readline())
            if not listening:
                raise SystemExit("the server did not start")
            yield Server(process.pid, listening[1])
        finally:
            process.terminate()


def size_of(folder: str) -> int:
    return sum(file.stat().st_size for file in Path(folder).iterdir())


def measure_ingest(bodies: list[bytes], gzip_cpu: float) -> bool:
    heading(f"Cost of ingest: {len(bodies)} distinct pprof files of {fleet.SAMPLES:,} samples, "
            f"{fleet.DEPTH} deep, from {HOSTS} hosts, into an empty store")
    with serving("distinct") as server:
        cpu = server.upload(bodies, len(bodies), timedelta(seconds=10) / HOSTS) / len(bodies)
    uploaded, stored = sum(map(len, bodies)), size_of("distinct")
    show("the server's CPU, an upload", f"{cpu * 1e3:.2f} ms")
    show("gzip -t, a file", f"{gzip_cpu * 1e3:.2f} ms")
    show("uploaded, gzipped", f"{uploaded / 1e6:.1f} MB")
    show("the folder, roll-ups included", f"{stored / 1e6:.1f} MB")
    return all([
        judge("CPU", f"{cpu / gzip_cpu:.1f} times", "at most 5", cpu <= 5 * gzip_cpu),
        judge("size", f"1/{uploaded / stored:.1f}", "at most 1/5", stored * 5 <= uploaded),
    ])


def time_pprof(pprof: str, files: list[Path]) -> float:
    before = time.perf_counter()
    run(pprof, "-top", "-symbolize=none", *files, keep_output=False)
    return time.perf_counter() - before


def total_of(files: list[Path]) -> int:
    return int(json.loads(run(SMOLDER, "top", "--json", *files).output)["total"]) if files else 0


def measure_month(files: list[Path], bodies: list[bytes], gzip_cpu: float) -> bool:
    heading(f"Cost of a month: {PROFILES:,} uploads over 30 days, which repeat those "
            f"{len(files)} files (median of {ROUNDS} rounds)")
    pprof = run("go", "tool", "-n", "pprof").output.strip()
    end = START + MONTH
    with serving("month") as server:
        cpu = server.upload(bodies, PROFILES, MONTH / PROFILES) / PROFILES
        rounds = [(server.ask("tree", START, end)[0],
                   server.ask("tree", end - timedelta(hours=1), end)[0],
                   time_pprof(pprof, files[:PPROF_FILES])) for _ in range(ROUNDS)]
        total = json.loads(server.ask("top", START, end)[1])["total"]
        memory = server.peak_memory()
    repeats, rest = divmod(PROFILES, len(files))
    assert total == repeats * total_of(files) + total_of(files[:rest]), "the totals differ"
    month, hour, peer = (float(median(times)) for times in zip(*rounds))

    show("flame graph of 30 days", f"{month * 1e3:.0f} ms")
    show("  the first, with no dictionary in memory", f"{rounds[0][0] * 1e3:.0f} ms")
    show("flame graph of the last hour", f"{hour * 1e3:.0f} ms")
    show(f"pprof -top, {PPROF_FILES} files", f"{peer * 1e3:.0f} ms")
    return all([
        judge("ingest CPU, beside gzip -t", f"{cpu / gzip_cpu:.1f} times", "at most 5",
              cpu <= 5 * gzip_cpu),
        judge("30 days, beside one hour", f"{month / hour:.1f} times", "at most 5",
              month <= 5 * hour),
        judge("30 days, beside pprof", f"{month / peer:.2f} times", "under 1", month < peer),
        judge("the server's peak memory", f"{memory:.0f} MB", "under 512 MB", memory < 512),
    ])


def benchmark() -> bool:
    service = fleet.Service(seed=1)
    bodies = [service.profile() for _ in range(DISTINCT)]
    files = [Path(f"{index}.pb.gz") for index in range(DISTINCT)]
    for file, body in zip(files, bodies):
        file.write_bytes(body)
    gzip_cpu = median(run("gzip", "-t", *files).cpu for _ in range(3)) / len(files)
    return all([measure_ingest(bodies, gzip_cpu), measure_month(files, bodies, gzip_cpu)])
