"""Splits its time 60:30:10, on a second thread and on the first. It needs no library."""

import _thread
import sys
import time


def spin(rounds):
    for _ in range(rounds * 300):
        pass


def sixty():
    spin(6)


def thirty():
    spin(3)


def ten():
    spin(1)


def work(_):
    sixty()
    thirty()
    ten()
    return 0


def through_c(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        sorted(range(5), key=work)


def in_thread(seconds, done):
    through_c(seconds)
    done.release()


half = float(sys.argv[1]) / 2
through_c(half)
lock = _thread.allocate_lock()
lock.acquire()
_thread.start_new_thread(in_thread, (half, lock))
lock.acquire()
