"""Real Python applications read sensibly. tests/matrix compares them with py-spy."""

import socket
import urllib.request
from contextlib import contextmanager

from harness import smolder_json
from interpreters import in_order
from recording import PROGRAMS, Stacks, record, recorder, started

PYTHON = "/usr/bin/python3"
ARRAYS = [PYTHON, PROGRAMS / "python" / "arrays.py"]


@contextmanager
def gunicorn():
    """The master of two workers, and a function that makes a request."""
    with socket.create_server(("127.0.0.1", 0)) as listener, started(
            PYTHON, "-B", "-m", "gunicorn", "--bind", f"fd://{listener.fileno()}", "--workers=2",
            "--log-level=error", "--chdir", PROGRAMS / "python", "shop:app",
            pass_fds=[listener.fileno()]) as master:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def request():
            with opener.open(f"http://127.0.0.1:{listener.getsockname()[1]}/", timeout=30) as reply:
                assert b"signature" in reply.read()

        try:
            for _ in range(20):
                request()
            yield master, request
        finally:
            master.terminate()
            master.wait()


def test_attaching_to_gunicorn_covers_its_workers():
    with gunicorn() as (master, request), recorder("-p", master.pid, "-d", 2) as recording:
        while recording.poll() is None:
            request()
        assert recording.returncode == 0
    stacks = Stacks()
    assert stacks.whole() >= 0.99, stacks
    path = ["Arbiter.spawn_worker", "SyncWorker.handle_request", "Flask.wsgi_app", "checkout"]
    for leaf, least in [("price", 0.1), ("render", 0.1), ("PKCS5_PBKDF2_HMAC", 0.01)]:
        assert stacks.share(lambda stack: in_order(stack, *path, leaf)) > least, stacks
    busiest = smolder_json("top", "--limit=2")["functions"]
    assert {function["name"] for function in busiest} == {"price", "render"}


def test_numpy_shows_beneath_the_functions_that_call_it():
    record(*ARRAYS, 1.2)
    stacks = Stacks("--focus", "^main$")
    assert Stacks().whole() >= 0.99, stacks
    assert stacks.share(lambda stack: "multiply" in stack and any(
        "gemm" in name for name in stack[stack.index("multiply"):])) > 0.01, stacks
    assert stacks.share(lambda stack: "order" in stack[:-1]) > 0.05, stacks
