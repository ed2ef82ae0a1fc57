"""Generates CPU profiles as one large service would send them, laid out as Go writes them."""

import functools
import gzip
import itertools
import random
from collections import Counter

STACKS = 40_000
DEPTH = 30
FUNCTIONS = 4_000
SAMPLES = 1_000
PERIOD = 10_000_000

# A function, and a line in it.
Location = tuple[int, int]


@functools.cache
def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def number(field: int, value: int) -> bytes:
    return varint(field << 3) + varint(value)


def nested(field: int, body: bytes) -> bytes:
    return varint(field << 3 | 2) + varint(len(body)) + body


class Service:
    """Its stacks branch off one another, and the Nth is sampled in proportion to 1/N."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.stacks: list[tuple[Location, ...]] = [()]
        while len(self.stacks) <= STACKS:
            stem = self.random.choice(self.stacks)[:self.random.randrange(DEPTH // 2, DEPTH)]
            self.stacks.append(stem + tuple(self.location() for _ in range(DEPTH - len(stem))))
        del self.stacks[0]
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, STACKS + 1)))

    def location(self) -> Location:
        return int(FUNCTIONS * self.random.random() ** 2), 10 + self.random.randrange(4)

    def profile(self) -> bytes:
        """A gzipped pprof file with SAMPLES distinct samples."""
        counts: Counter[int] = Counter()
        while len(counts) < SAMPLES:
            counts.update(self.random.choices(range(STACKS), cum_weights=self.weights,
                                              k=SAMPLES - len(counts)))
        strings = {text: index for index, text in
                   enumerate(["", "samples", "count", "cpu", "nanoseconds", "/srv/shop"])}
        functions: dict[int, int] = {}
        locations: dict[Location, bytes] = {}
        cpu = number(1, 3) + number(2, 4)
        parts = [nested(1, number(1, 1) + number(2, 2)), nested(1, cpu), nested(11, cpu),
                 number(12, PERIOD), number(10, 10**10),
                 nested(3, number(1, 1) + number(2, 0x400000) + number(3, 0x2000000) +
                        number(5, 5) + number(7, 1))]

        def add_location(location: Location) -> bytes:
            function, line = location
            if function not in functions:
                functions[function] = len(functions) + 1
                package = f"shop/internal/part{function % 200}"
                name = strings.setdefault(f"{package}.(*Handler).Step{function}", len(strings))
                file = strings.setdefault(f"{package}/file{function % 7}.go", len(strings))
                parts.append(nested(5, number(1, functions[function]) + number(2, name) +
                                    number(3, name) + number(4, file)))
            identity = len(locations) + 1
            parts.append(nested(4, number(1, identity) + number(2, 1) +
                                number(3, 0x400000 + function * 256 + line) +
                                nested(4, number(1, functions[function]) + number(2, line))))
            return locations.setdefault(location, varint(identity))

        for stack, count in counts.items():
            ids = b"".join([locations.get(location) or add_location(location)
                            for location in reversed(self.stacks[stack])])
            parts.append(nested(2, nested(1, ids) + number(2, count) + number(2, count * PERIOD)))
        parts += [nested(6, text.encode()) for text in strings]
        return gzip.compress(b"".join(parts), compresslevel=1)
