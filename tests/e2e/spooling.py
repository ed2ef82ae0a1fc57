"""Spool files as docs/spool.md lays them out, and a proxy that fails as a network does."""

import http.server
import struct
import threading
import time
import zlib
from collections import namedtuple
from pathlib import Path

from serving import TIMEOUT, cpu_profile

Parcel = namedtuple("Parcel", "time samples key labels profile")


def _checked(data):
    return data + struct.pack("<I", zlib.crc32(data))


def _sized(data):
    return struct.pack("<I", len(data)) + data


def write_spool_file(number, times, version=1):
    """Leaves ./spool a profile of 3 samples of the service "old" for each time, in seconds."""
    body = b"".join(
        struct.pack("<qQ", when * 10**9, 3) + f"old-{number}-{index}\0".encode()
        + _sized(b"service=old\0") + _sized(cpu_profile({"main": 3}, when))
        for index, when in enumerate(times))
    header = struct.pack("<IQQI", len(times), 3 * len(times), 44 + len(body), zlib.crc32(body))
    path = Path("spool", f"{number:016x}-00000001.spool")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(_checked(b"SMOLSPL\n" + struct.pack("<I", version)) + _checked(header) + body)
    return path


def spool_files():
    return sorted(Path("spool").glob("*.spool"))


def spooled():
    """Every Parcel in ./spool, the oldest first."""
    parcels = []
    for path in spool_files():
        rest = path.read_bytes()[44:]
        while rest:
            fields = list(struct.unpack_from("<qQ", rest))
            key, rest = rest[16:].split(b"\0", 1)
            for _ in range(2):
                end = 4 + struct.unpack_from("<I", rest)[0]
                fields.append(rest[4:end])
                rest = rest[end:]
            parcels.append(Parcel(*fields[:2], key.decode(), *fields[2:]))
    return parcels


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class _Forwarder(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        key = self.headers["Idempotency-Key"]
        proxy.ports.add(self.client_address[1])
        if proxy.answer:
            status, text = proxy.answer
        else:
            reply = proxy.target.request("POST", self.path, body, {"Idempotency-Key": key})
            status, text = reply.status, reply.body
        hangs = proxy.hangs
        (proxy.swallowed if hangs else proxy.answered).append(key)
        if hangs:
            self.close_connection = True
            proxy.ended.wait()
            return
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


class Proxy(http.server.ThreadingHTTPServer):
    """Passes uploads to `target`, or gives `answer`: (status, body); unless it `hangs`."""

    def __init__(self, target=None, answer=None, hangs=False):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.target, self.answer, self.hangs = target, answer, hangs
        self.ports, self.answered, self.swallowed = set(), [], []
        self.ended = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.ended.set()
        self.shutdown()
        self.server_close()
