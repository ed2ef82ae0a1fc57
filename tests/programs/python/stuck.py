"""Gets its threads stuck in known places, prints a line once they are, and stays so.

    stuck.py deadlock|gil|many
"""

import ctypes
import os
import sys
import threading
import time
import zlib


class Account:
    both_hold_one = threading.Barrier(2)

    def __init__(self):
        self.lock = threading.Lock()

    def transfer(self, other):
        with self.lock:
            self.both_hold_one.wait()
            other.lock.acquire()  # the deadlock


def compress():
    noise = os.urandom(1 << 22)
    while True:
        zlib.compress(noise, 9)  # without the GIL


def want_the_gil():
    while True:
        time.sleep(0.001)  # waits for the GIL


def hold_the_gil():
    library = ctypes.PyDLL(None)
    library.write(1, b"stuck\n", 6)
    library.pause()  # with the GIL


def nest(depth):
    return nest(depth - 1) if depth else time.sleep(600)


def start(target, *arguments):
    threading.Thread(target=target, args=arguments, daemon=True).start()


def main(shape):
    if shape == "deadlock":
        one, other = Account(), Account()
        start(one.transfer, other)
        start(other.transfer, one)
        start(compress)
    elif shape == "gil":
        start(want_the_gil)
        time.sleep(0.05)
        hold_the_gil()
    else:
        for depth in range(200):
            start(nest, depth)
    print("stuck", flush=True)
    time.sleep(600)  # the main thread


main(sys.argv[1])
