"""What is particular to Python. Usage: shapes.py CASE [SECONDS]"""

import asyncio
import gc
import os
import sys
import threading
import time
import zlib

from cases import SECONDS, is_running, spin


def work(share=1.0):
    while time.thread_time() < SECONDS * share:
        spin(2000)


def holds_the_lock():
    work(0.5)


def releases_the_lock():
    data = os.urandom(1 << 18).hex().encode()
    while is_running():
        zlib.compress(data, 9)


def sleeps():
    time.sleep(SECONDS)


def threads():
    started = [threading.Thread(target=target)
               for target in [holds_the_lock, releases_the_lock, *[sleeps] * 50]]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def produce():
    while is_running():
        yield spin(2000)


def relay():
    yield from produce()


def generators():
    sum(relay())


async def fetch():
    await asyncio.sleep(0)
    spin(20000)


async def handle():
    while is_running():
        await fetch()


def coroutines():
    asyncio.run(handle())


def worker():
    work()
    os._exit(0)


def forks():
    for _ in range(2):
        if not os.fork():
            worker()
    os.wait()
    os.wait()


class Cart:
    def __init__(self):
        spin(2000)

    def total(self):
        spin(2000)

    @classmethod
    def build(cls):
        spin(2000)
        return cls()


def größe():
    spin(2000)


def 価格():
    größe()


def names():
    while is_running():
        Cart.build().total()
        価格()


def key(number):
    return spin(200) - number


def builtin():
    while is_running():
        sorted(range(50), key=key)


def fails(depth):
    if not depth:
        raise ValueError
    try:
        yield from fails(depth - 1)
    finally:
        spin(1)


def brief():
    sorted([1], key=lambda number: number)


def short_lived():
    pass


def turmoil():
    """Frames and threads come and go as quickly as they can."""
    while time.process_time() < SECONDS:
        thread = threading.Thread(target=short_lived)
        thread.start()
        for _ in range(20):
            brief()
            try:
                list(fails(3))
            except ValueError:
                pass
        thread.join()
        gc.collect(0)


def descend(depth):
    return descend(depth - 1) + 1 if depth else work() or 0


def abyss():
    sys.setrecursionlimit(10000)
    descend(6000)


def coroutine_in_c():
    import ctypes
    ctypes.CDLL(sys.argv[3]).run_coroutine()


def edited():
    """Two functions that differ only in a late line."""
    for gap in 5, 25:
        scope = {"spin": spin}
        exec("def job():\n" + "    a = 1\n" * 80 + "\n" * gap + "    spin(1500000)", scope)
        scope["job"]()


def crowd():
    threading.stack_size(1 << 17)
    for _ in range(100):
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()
    work()


def subinterpreter():
    import _interpreters
    source = (f"import sys; sys.path.append({sys.path[0]!r}); import cases\n"
              "def inside():\n    cases.spin(3000000)\ninside()")
    interpreter = _interpreters.create()
    failure = _interpreters.exec(interpreter, source)
    _interpreters.destroy(interpreter)
    assert not failure, failure


def main():
    globals()[sys.argv[1]]()


main()
if os.environ.get("PYTHONPERFSUPPORT"):
    os.remove(f"/tmp/perf-{os.getpid()}.map")
