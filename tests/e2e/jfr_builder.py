"""Writes JFR chunks, for what no JDK at hand writes. Run it to remake tests/fixtures/jfr."""

import struct
from pathlib import Path

# A field is NAME:CLASS, with * for a reference to a constant and [] for an array.
SAMPLED = "eventThread:*Thread stackTrace:*StackTrace"
CLASSES = {
    "boolean": "", "int": "", "long": "", "double": "", "java.lang.String": "",
    "Symbol": "string:java.lang.String",
    "Class": "name:*Symbol",
    "Method": "type:*Class name:*Symbol descriptor:*Symbol",
    "FrameType": "description:java.lang.String",
    "StackFrame": "method:*Method lineNumber:int type:*FrameType",
    "StackTrace": "truncated:boolean frames:StackFrame[]",
    "Thread": "osName:java.lang.String osThreadId:long javaName:java.lang.String",
    "jdk.ActiveSetting": "id:long name:java.lang.String value:java.lang.String",
    "jdk.ExecutionSample": "novel:double stackTrace:*StackTrace sampledThread:*Thread",
    "jdk.CPUTimeSample": f"{SAMPLED} samplingPeriod:long",
    "jdk.CPUTimeSamplesLost": "lostSamples:int",
    "profiler.WallClockSample": f"{SAMPLED} samples:int",
    "jdk.ObjectAllocationSample": f"{SAMPLED} objectClass:*Class weight:long",
    "jdk.ObjectAllocationInNewTLAB": f"{SAMPLED} allocationSize:long tlabSize:long",
    "jdk.ObjectAllocationOutsideTLAB": f"{SAMPLED} allocationSize:long",
    "jdk.ThreadPark": f"duration:long {SAMPLED}",
    "Endless": "inner:Endless",
}
IDS = {name: number for number, name in enumerate(CLASSES, 2)}
BIG = 2**64 - 2

# Two checkpoints, which refer to each other. A string is null, empty, UTF-8, a constant's id, or
# a pair of an encoding and the text.
CHECKPOINTS = [
    {"StackTrace": {1: (0, [(2, 20, 2), (1, 10, 1)]), BIG: (1, [(4, -1, 4), (3, -1, 3)])},
     "Thread": {1: ("os", 7, (4, "main \U0001f525")), 2: ((5, "caf\xe9"), 8, None)},
     "java.lang.String": {BIG: "price"}},
    {"Symbol": {1: ("shop/Cart",), 2: ("total",), 3: (BIG,), 4: ("()V",), 5: ("libc.so.6",),
                6: ("write",), 7: ("()L;",), 8: ("",), 9: ("vfs_write",), 10: ("(Lk;)L;",)},
     "Class": {1: (1,), 2: (5,), 3: (8,)},
     "Method": {1: (1, 2, 4), 2: (1, 3, 4), 3: (2, 6, 7), 4: (3, 9, 10)},
     "FrameType": {1: ("Interpreted",), 2: ("Inlined",), 3: ("Native",), 4: ("Kernel",)}},
]
EVENTS = [
    ("jdk.ExecutionSample", 0.5, 1, 1), ("jdk.ExecutionSample", 0.5, 1, 1),
    ("jdk.ExecutionSample", 0.5, BIG, 2),
    ("jdk.ActiveSetting", IDS["jdk.ExecutionSample"], "period", "20 ms"),
    ("jdk.ObjectAllocationSample", 1, 1, 1, 4096), ("jdk.ThreadPark", 3000, 1, 1),
]


class Encoder:
    def __init__(self, compressed):
        self.compressed = compressed

    def number(self, value, size=8):
        value %= 1 << 8 * size
        if size == 1 or not self.compressed:
            return value.to_bytes(size, "big")
        out = b""
        while value > 127 and len(out) < 8:
            out += bytes([value & 127 | 128])
            value >>= 7
        return out + bytes([value])

    def list(self, items):
        return self.number(len(items), 4) + b"".join(items)

    def string(self, value):
        if not value:
            return b"\0" if value is None else b"\1"
        if isinstance(value, int):
            return b"\2" + self.number(value)
        encoding, text = (3, value) if isinstance(value, str) else value
        data = text.encode({3: "utf-8", 4: "utf-16-be", 5: "latin-1"}[encoding])
        size = 2 if encoding == 4 else 1
        return bytes([encoding]) + self.list([
            self.number(int.from_bytes(data[i:i + size], "big"), size)
            for i in range(0, len(data), size)])

    def value(self, kind, value):
        if kind.endswith("[]"):
            return self.list([self.value(kind[:-2], item) for item in value])
        if kind[0] == "*" or kind in ("long", "int", "boolean"):
            return self.number(value, {"int": 4, "boolean": 1}.get(kind, 8))
        if kind == "double":
            return struct.pack(">d", value)
        if kind == "java.lang.String":
            return self.string(value)
        return b"".join(self.value(field.split(":")[1], item)
                        for field, item in zip(CLASSES[kind].split(), value))

    def event(self, kind, body):
        body = self.number(kind) + body
        size = len(body) + 4
        if not self.compressed:
            return self.number(size, 4) + body
        return bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14 & 127 | 128,
                      size >> 21]) + body

    def metadata(self):
        strings = {}

        def index(text):
            return self.number(strings.setdefault(str(text), len(strings)), 4)

        def element(tag, attributes, children=()):
            pairs = [index(key) + index(value) for key, value in attributes.items()]
            return index(tag) + self.list(pairs) + self.list(children)

        def field(name, kind):
            return element("field", {"name": name, "class": IDS[kind.strip("*[]")],
                                     "constantPool": str(kind[0] == "*").lower(),
                                     "dimension": kind.count("[")})

        classes = [element("class", {"name": name, "id": IDS[name]},
                           [field(*each.split(":")) for each in fields.split()])
                   for name, fields in CLASSES.items()]
        root = element("root", {}, [element("metadata", {}, classes)])
        return self.event(0, self.number(0) * 3 + self.list([*map(self.string, strings)]) + root)

    def checkpoint(self, pools, delta):
        encoded = [self.number(IDS[kind]) + self.list([self.number(key) + self.value(kind, value)
                                                       for key, value in pool.items()])
                   for kind, pool in pools.items()]
        return self.event(1, self.number(0) * 2 + self.number(delta) + b"\0" + self.list(encoded))


def chunk(events=EVENTS, checkpoints=CHECKPOINTS, compressed=True, state=0):
    """A chunk that lasts a second, on a clock that ticks in microseconds."""
    encoder = Encoder(compressed)
    body = bytes(68) + b"".join(encoder.event(IDS[kind], encoder.value(kind, values))
                                for kind, *values in events)
    last = 0
    for pools in checkpoints:
        delta, last = last and last - len(body), len(body)
        body += encoder.checkpoint(pools, delta)
    metadata = len(body)
    body += encoder.metadata()
    return struct.pack(">4sHH7QBxH", b"FLR", 2, 1, len(body), last, metadata, 1700000000 * 10**9,
                       10**9, 0, 10**6, state, compressed) + body[68:]


if __name__ == "__main__":
    folder = Path(__file__).resolve().parents[1] / "fixtures" / "jfr"
    (folder / "compressed.jfr").write_bytes(chunk())
    (folder / "uncompressed.jfr").write_bytes(chunk(compressed=False))
