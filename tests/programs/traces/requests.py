"""requests.py LIBRARY SECONDS: requests.c in Python, through the marker library."""

import ctypes
import itertools
import sys
import threading
import time

markers = ctypes.CDLL(sys.argv[1])
numbers = itertools.count(1)
spent = {"aa": [], "bb": []}


def search(unit):
    for _ in range(6 * unit):
        pass


def checkout(unit):
    for _ in range(3 * unit):
        pass


def tidy(unit):
    for _ in range(unit):
        pass


def handle(kind, work):
    number = next(numbers)
    markers.smolder_span_set(f"00-{kind}{number:030x}-{kind}{number:014x}-01".encode(),
                             work.__name__.encode())
    start = time.thread_time_ns()
    work(10000 + number * 7919 % 10007)
    spent[kind].append(time.thread_time_ns() - start)
    markers.smolder_span_clear()


def serve():
    while time.process_time() < float(sys.argv[2]):
        handle("aa", search)
        handle("bb", checkout)
        tidy(15000)


second = threading.Thread(target=serve)
second.start()
serve()
second.join()
print(*map(sum, spent.values()))
