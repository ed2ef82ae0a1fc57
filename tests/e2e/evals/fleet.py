"""Services that run made-up programs, and the profiles that their hosts send."""

import functools
import math
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from random import Random

from evals.programs import Program
from serving import _message, _varint

INTERVAL = 1800  # seconds that one profile covers
DAY = range(-47, 1)  # the profiles that are there at the start; number 0 is the latest
HERTZ = 19
PERIOD = 10**9 // HERTZ
HEAP_SAMPLE = 512 << 10


@dataclass
class Moment:
    """What a profile depends on. Time counts from the start, never from the time of day."""

    hour: float  # negative before the start
    host: str
    version: str

    @property
    def rush(self):
        """From 0 in the quiet hours to 1 at the daily peak, 14 hours before the start."""
        return math.exp(-(((self.hour + 14 + 12) % 24 - 12) / 3) ** 2)


@dataclass
class Part:
    """Stacks whose weights rise and fall together, by `scale(moment)`."""

    weights: dict
    scale: object
    labels: dict


class Recording:
    """Writes pprof files of the same parts again and again; only the values are encoded anew."""

    def __init__(self, program, parts, heap=False):
        strings, locations, functions = {"": 0}, {}, {}

        def number(table, key, first=1):
            return table.setdefault(key, len(table) + first)

        def pair(*texts):
            return _message(*[(at + 1, number(strings, text, 0)) for at, text in enumerate(texts)])

        def sample(stack, labels):
            ids = b"".join(_varint(number(locations, frame)) for frame in reversed(stack))
            return _message((1, ids), *[(3, pair(*label)) for label in labels.items()])

        self.samples = [(part.scale, [(sample(stack, part.labels), weight)
                                      for stack, weight in part.weights.items()]) for part in parts]
        self.unit = HEAP_SAMPLE if heap else PERIOD
        counts, amounts = ((("inuse_objects", "count"), ("inuse_space", "bytes")) if heap
                           else (("samples", "count"), ("cpu", "nanoseconds")))
        fields = [(1, pair(*counts)), (1, pair(*amounts)), (12, self.unit),
                  (11, pair("space", "bytes") if heap else pair(*amounts))]
        for (name, line), at in locations.items():
            place = _message((1, number(functions, name)), (2, line))
            fields.append((4, _message((1, at), (4, place))))
        for name, at in functions.items():
            function = program.functions[name]
            fields.append((5, _message((1, at), (2, number(strings, name, 0)),
                                       (4, number(strings, function.file, 0)),
                                       (5, function.start))))
        self.tables = _message(*fields, *[(6, text.encode()) for text in strings])

    def write(self, moment, size, random, seconds=0):
        """`size` is the number of samples that a weight of 1 gets, but for sampling noise."""
        out = [self.tables, _message((10, seconds * 10**9))]
        for scale, samples in self.samples:
            factor = size * scale(moment)
            for head, weight in samples:
                count = draw(weight * factor, random)
                if count > 0:
                    values = encoded_values(count, self.unit)
                    out += (encoded_start(len(head) + len(values)), head, values)
        return b"".join(out)


def draw(mean, random):
    """A count with the spread of a Poisson variable."""
    return round(random.gauss(mean, mean ** 0.5))


@functools.cache
def encoded_values(count, unit):
    return _message((2, _varint(count) + _varint(count * unit)))


@functools.cache
def encoded_start(length):
    return b"\x12" + _varint(length)


class Service:
    """`swing` is how much more traffic the daily peak has than the quiet hours."""

    def __init__(self, name, language, seed, hosts=2, swing=0.5):
        self.name, self.seed, self.swing = name, seed, swing
        self.random = random = Random(f"{seed} {name}")
        self.program = Program(name, language, random)
        self.cores = random.uniform(1.3, 2.5)
        self.hosts = {f"node-{number}": -math.inf for number in random.sample(range(10, 99), hosts)}
        self.series = f"{random.randint(1, 6)}.{{}}.0"
        self.minor = random.randint(3, 30)
        self.versions = {self.series.format(self.minor): -math.inf}  # like `hosts`: since when
        self.traffic = lambda moment: 1
        self.parts, self.heap_parts = [], []
        self.add(self.program.shares)

    def release(self, hour):
        version = self.series.format(self.minor + len(self.versions))
        self.versions[version] = hour
        return version

    def add(self, weights, scale=lambda moment: 1, **labels):
        """Adds CPU time that follows the traffic, as shares of the program's own."""
        def with_traffic(moment):
            return scale(moment) * self.traffic(moment) * (1 + self.swing * moment.rush)
        self.parts.append(Part(weights, with_traffic, labels))

    def under(self, function, library=(), **options):
        return self.program.stack(self.program.routes[function] + library, **options)

    @functools.cached_property
    def recordings(self):
        return (Recording(self.program, self.parts),
                self.heap_parts and Recording(self.program, self.heap_parts, heap=True))

    def profiles(self, number):
        """Yields the bodies and labels that the hosts send at that time."""
        hour, random = number * INTERVAL / 3600, Random(f"{self.seed} {self.name} {number}")
        version = [name for name, since in self.versions.items() if since <= hour][-1]
        cpu, heap = self.recordings
        for host in (name for name, since in self.hosts.items() if since <= hour):
            moment = Moment(hour, host, version)
            labels = {"service": self.name, "host": host, "version": version, "env": "prod",
                      "language": self.program.language.name}
            size = self.cores * HERTZ * INTERVAL * random.gauss(1, 0.012)
            yield cpu.write(moment, size, random, INTERVAL), labels
            if heap:
                yield heap.write(moment, (1 << 20) / HEAP_SAMPLE, random), labels


def upload(client, services, start, numbers=DAY):
    """Sends each service's profiles in order. Profile 0 is stamped `start`, in Unix seconds."""
    def send(service):
        for number in numbers:
            for body, labels in service.profiles(number):
                client.upload(body, time=start + number * INTERVAL, **labels)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send, services))


def folded(weights, size, random):
    counts = defaultdict(int)
    for stack, weight in weights.items():
        counts[";".join(name for name, _ in stack)] += max(0, draw(weight * size, random))
    return "".join(f"{stack} {count}\n" for stack, count in counts.items() if count).encode()
