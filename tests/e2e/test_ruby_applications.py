"""A Rack application under Puma reads sensibly. tests/matrix compares it with rbspy."""

import gzip
import re
import subprocess
import urllib.request
from contextlib import contextmanager

from harness import need_program
from interpreters import in_order
from recording import PROGRAMS, Stacks, recorder, started


@contextmanager
def puma():
    """The master of two workers, and a function that makes a request."""
    with started(need_program("puma"), "--workers=2", "--threads=2:2", "--environment=production",
                 "--bind=tcp://127.0.0.1:0", PROGRAMS / "ruby" / "shop.ru",
                 stdout=subprocess.PIPE, text=True) as master:
        try:
            said = ""
            while said.count("booted") < 2:
                line = master.stdout.readline()
                assert line, said
                said += line
            url = re.search(r"http://127.0.0.1:\d+", said)[0]
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def request():
                with opener.open(url, timeout=30) as reply:
                    assert b"total: " in gzip.decompress(reply.read())

            for _ in range(10):
                request()
            yield master, request
        finally:
            master.terminate()
            master.wait()


def test_attaching_to_puma_covers_its_workers():
    with puma() as (master, request), recorder("-p", master.pid, "-d", 2) as recording:
        while recording.poll() is None:
            request()
        assert recording.returncode == 0
    stacks = Stacks()
    assert stacks.whole() >= 0.99, stacks
    assert stacks.share(lambda stack: "[ruby]" in stack) < 0.02, stacks
    path = ["block in Puma::ThreadPool#spawn_thread", "Puma::Server#process_client",
            "Puma::Request#handle_request", "Shop#call"]
    for leaf, least in [(["Shop#price", "Array#sum"], 0.1), (["Shop#render", "Shop#page"], 0.05),
                        (["Shop#render", "Enumerable#sort_by"], 0.01),
                        (["Shop#compress", "Zlib.gzip", "deflate"], 0.02),
                        (["[garbage collection]"], 0.01)]:
        assert stacks.share(lambda stack: in_order(stack, *path, *leaf)) > least, (leaf, stacks)
