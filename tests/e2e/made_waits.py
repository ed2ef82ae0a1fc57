"""Profiles with waits and spans, shaped as the recorder shapes them."""

from serving import PERIOD, pprof

TYPES = [("samples", "count"), ("cpu", "nanoseconds"), ("offcpu", "nanoseconds"),
         ("wall", "nanoseconds")]
LOCK = "pthread_mutex_lock;futex_wait_[k];[wait: lock]"
NETWORK = "recv;sk_wait_data_[k];[wait: network]"
IDLE = "worker;take;pthread_cond_wait;futex_wait_[k];[wait: lock]"

TRACE, OTHER_TRACE = "7d3e91b05c2f48a6b1e4d07a9c63f852", "0000000000000000c4a1f09b7e52d368"
ROOT_SPAN, CHILD_SPAN, WAITING_SPAN = "b7e02c5d19f4a683", "0e6f3a8c41d7b259", "92d5c70b3e8f164a"
OTHER_SPAN = "5a18e4f6c0937bd2"


def within(trace, span, name):
    return {"trace_id": trace, "span_id": span, "span_name": name}


def recording(rows, start=0, duration=10):
    """A row is a stack, a number of periods, and perhaps labels. A wait's length is not round."""
    samples = []
    for stack, periods, *labels in rows:
        time = round(periods * PERIOD)
        values = [0, 0, time, time] if "[wait" in stack else [round(periods), time, 0, time]
        samples.append((stack, values, labels[0] if labels else {}))
    return pprof(samples, TYPES, start, PERIOD, duration)


def checkout(start=0):
    pay = within(TRACE, ROOT_SPAN, "POST /pay")
    return recording([
        ("worker;pay;price", 30, pay),
        (f"worker;pay;reserve;{LOCK}", 50.3, pay),
        (f"worker;pay;charge;{NETWORK}", 20.1, within(TRACE, WAITING_SPAN, "charge")),
        ("worker;browse", 12, within(OTHER_TRACE, OTHER_SPAN, "GET /")),
        ("worker;tidy", 7),
        (IDLE, 880.6),
    ], start)


def ledger(start=0):
    return recording([("main;post", 9, within(TRACE, CHILD_SPAN, "post")), ("main;audit", 40)],
                     start)
