"""Programs of known shape. Usage: cases.py CASE [SECONDS [LIBRARY]]"""

import os
import sys
import time
import zlib

SECONDS = float(sys.argv[2]) if len(sys.argv) > 2 else 1


def is_running():
    return time.thread_time() < SECONDS


def spin(count):
    total = 0
    for i in range(count):
        total += i * i % 7
    return total


def rounds():
    """Uneven, so that they cannot keep step with the sampler."""
    size = 1
    while is_running():
        size = size * 48271 % 2147483647
        yield 1000 + size % 2000


def sixty(size):
    spin(6 * size)


def thirty(size):
    spin(3 * size)


def ten(size):
    spin(size)


def split():
    for size in rounds():
        sixty(size)
        thirty(size)
        ten(size)


def compress():
    data = os.urandom(1 << 16).hex().encode()
    while is_running():
        zlib.compress(data, 9)


def inner():
    spin(5000)


def callback():
    import ctypes
    function = ctypes.CFUNCTYPE(None)(inner)
    library = ctypes.CDLL(sys.argv[3])
    while is_running():
        library.c_outer(function)


def lines():
    for size in rounds():
        spin(6 * size)  # three quarters

        spin(2 * size)  # a quarter


def recurse(depth):
    if depth > 1:
        return recurse(depth - 1) + 1
    while is_running():
        spin(5000)
    return 0


def recursion():
    recurse(900)


def make(name, number):
    scope = {"spin": spin}
    exec(compile(f"def {name}_{number}():\n    spin(3000)", f"{name}.py", "exec"), scope)
    return scope.pop(f"{name}_{number}")


def call_red(number):
    make("red", number)()


def call_tan(number):
    make("tan", number)()


def churn():
    number = 100000
    while is_running():
        call_red(number)
        call_tan(number)
        number += 1


def main():
    globals()[sys.argv[1]]()


if __name__ == "__main__":
    main()
