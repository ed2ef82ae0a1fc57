"""Collects garbage and waits for things. Usage: events.py CASE SECONDS

It prints what it measured itself, as JSON with times in nanoseconds.
"""

import gc
import json
import os
import queue
import sys
import threading
import time

END = time.monotonic() + float(sys.argv[2])


def spin():
    while time.monotonic() < END:
        pass


def together(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def clocks():
    with open("/proc/thread-self/schedstat") as file:
        return time.monotonic_ns(), time.thread_time_ns(), int(file.read().split()[1])


def contender(spent):
    before = clocks()
    spin()
    spent.append([late - early for early, late in zip(before, clocks())])


def contend():
    spent = []
    together(*[lambda: contender(spent)] * 4)
    return dict(zip(["wall", "cpu", "queued"], map(sum, zip(*spent))))


def subinterpreter():
    """Two threads share a GIL that is not the main interpreter's."""
    import _interpreters
    _interpreters.exec(_interpreters.create(), f"""if True:
        import threading, time
        def contender():
            while time.monotonic() < {END}:
                pass
        other = threading.Thread(target=contender)
        other.start()
        contender()
        other.join()""")


LOCK, ITEMS, CONDITION = threading.Lock(), queue.Queue(), threading.Condition()


def on_lock():
    LOCK.acquire()


def on_queue():
    ITEMS.get()


def on_condition():
    with CONDITION:
        CONDITION.wait(END - time.monotonic())


def asleep():
    time.sleep(max(END - time.monotonic(), 0))


def returning():
    """Each call gives up the GIL, and is over at once."""
    while time.monotonic() < END:
        os.stat("/")


def idle():
    """Its wait ends with the process."""
    threading.Event().wait()


def busy():
    spin()
    LOCK.release()
    ITEMS.put(None)


def waits():
    LOCK.acquire()
    threading.Thread(target=idle, daemon=True).start()
    together(on_lock, on_queue, on_condition, asleep, returning, busy)


def litter(kept):
    for _ in range(2000):
        cycle = []
        cycle.append(cycle)
        kept.append([])


def garbage():
    """The seconds are those of collecting."""
    moments = []
    gc.callbacks.append(lambda phase, _: moments.append(time.thread_time_ns()))
    gc.set_threshold(10000, 2, 2)
    while sum(moments[1::2]) - sum(moments[::2]) < float(sys.argv[2]) * 1e9:
        kept = []
        for _ in range(30):
            litter(kept)
    gc.callbacks.clear()
    return {"gc": sum(moments[1::2]) - sum(moments[::2])}


class Slow:
    def __del__(self):
        spin()


def collects():
    slow = Slow()
    slow.itself = slow
    del slow
    gc.collect()


def bystander():
    while time.monotonic() < END:
        [[] for _ in range(1000)]


def finalizer():
    """Another thread runs in the middle of a collection."""
    gc.disable()
    together(collects, bystander)


print(json.dumps(globals()[sys.argv[1]]()))
