"""Runs a server for a test, and talks to it.

    with Server("--max-upload-size", "1KiB") as server:
        server.upload(cpu_profile({"main;work": 3}), service="cart")
        assert server.total('{service="cart"}') == 3 * PERIOD
"""

import gzip
import http.client
import json
import os
import re
import select
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from harness import SMOLDER, need_program, skip_outside_ci

TIMEOUT = 60
PERIOD = 10_000_000


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.body)

    @property
    def error(self):
        return self.json["error"]


class Client:
    """Every method checks the status, which is 200 unless told; None takes any."""

    def __init__(self, url):
        self.url = url

    def connect(self):
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=TIMEOUT)

    def request(self, method, route, body=None, headers=None, status=200, **parameters):
        """A parameter's trailing underscore is dropped, so `from_` is `from`."""
        query = urlencode({name.rstrip("_"): value for name, value in parameters.items()})
        connection = self.connect()
        try:
            connection.request(method, f"{route}?{query}" if query else route, body, headers or {})
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        finally:
            connection.close()
        assert status in (None, reply.status), f"{reply.status}: {reply.body[:500]}"
        return reply

    def get(self, route, **options):
        return self.request("GET", route, **options)

    def api(self, name, **options):
        return self.get(f"/api/v1/{name}", **options).json

    def upload(self, body, service="cart", **options):
        return self.request("POST", "/api/v1/profiles", body, service=service, **options)

    def total(self, query="{}", **options):
        return self.api("top", query=query, **options)["total"]


class Server(Client):
    """`smolder serve`, or `up`, on a free port, with its store in ./data unless told.

    It keeps profiles of any age, since fixtures have fixed dates; `retention=None` is the default.

    Leaving the `with` block stops it, and checks that it ended cleanly.
    """

    def __init__(self, *arguments, command="serve", data="data", listen="127.0.0.1:0",
                 retention="0", launcher=(), **options):
        settings = {"data": data, "listen": listen, "retention": retention}
        flags = [f"--{name}={value}" for name, value in settings.items() if value]
        self.process = subprocess.Popen(
            [*launcher, SMOLDER, command, *flags, *map(str, arguments)], stdout=subprocess.PIPE,
            bufsize=0, **options)
        ready, _, _ = select.select([self.process.stdout], [], [], TIMEOUT)
        line = self.process.stdout.readline().decode() if ready else ""
        listening = re.fullmatch(r"listening on (https?://\S+)\n", line)
        if not listening:
            self.stop(signal.SIGKILL)
            raise AssertionError(f"the server did not start; it printed {line!r}")
        super().__init__(listening[1])

    def stop(self, number=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(number)
        try:
            return self.process.wait(TIMEOUT)
        finally:
            self.process.kill()
            self.process.stdout.close()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if self.process.returncode is None:
            status = self.stop()
            assert failure or status == 0


def view(*arguments, listen="127.0.0.1:0", **options):
    """`smolder view`, as a Server."""
    return Server(*arguments, command="view", data=None, retention=None, listen=listen, **options)


def environment(**variables):
    """Ours, with the given variables in place of any that configure Smolder, but for its spool."""
    kept = {name: value for name, value in os.environ.items()
            if not name.startswith("SMOLDER_") or name == "SMOLDER_SPOOL"}
    return {**kept, **variables}


def clients_folder():
    folder = Path(__file__).parents[1] / "clients"
    if not (folder / "node_modules").exists():
        skip_outside_ci("the clients are not installed: run `npm --prefix tests/clients ci`")
    return folder


def run_client(script, *arguments, node=None):
    """Runs one of the programs in tests/clients, and returns what it printed."""
    command = [node or need_program("node"), clients_folder() / script, *arguments]
    return subprocess.check_output(command, timeout=TIMEOUT)


def _varint(number):
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(out) + bytes([number])


def _message(*fields):
    """Protobuf, from (field number, integer or bytes) pairs."""
    return b"".join(
        _varint(number << 3) + _varint(value) if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, value in fields)


def pprof(samples, types, start=0, period=None, duration=0):
    """A gzipped pprof file.

    `samples` holds ("root;leaf", values, labels); `types` holds (name, unit); `start` and
    `duration` are in seconds; and `period` is in nanoseconds of CPU.
    """
    strings, functions = {"": 0}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    def pair(first, second):
        return _message((1, string(first)), (2, string(second)))

    def label(key, value):
        is_text = isinstance(value, str)
        return pair(key, value) if is_text else _message((1, string(key)), (3, value))

    fields = [(1, pair(*kind)) for kind in types] + [(9, int(start) * 10**9)]
    if duration:
        fields.append((10, round(duration * 10**9)))
    if period:
        fields += [(11, pair("cpu", "nanoseconds")), (12, period)]
    for stack, values, labels in samples:
        ids = [functions.setdefault(name, len(functions) + 1) for name in stack.split(";")]
        fields.append((2, _message(*[(1, number) for number in reversed(ids)],
                                   *[(2, value) for value in values],
                                   *[(3, label(*each)) for each in labels.items()])))
    for name, number in functions.items():
        fields.append((4, _message((1, number), (4, _message((1, number))))))
        fields.append((5, _message((1, number), (2, string(name)))))
    return gzip.compress(_message(*fields, *[(6, text.encode()) for text in strings]))


def cpu_profile(counts, start=0):
    """A CPU profile as Go writes one, from {"root;leaf": samples}."""
    return pprof([(stack, [count, count * PERIOD], {}) for stack, count in counts.items()],
                 [("samples", "count"), ("cpu", "nanoseconds")], start, PERIOD)
