"""All that Smolder read from a file, seen through its pprof export."""

import gzip
from collections import defaultdict

from harness import smolder

KINDS = ["unknown", "native", "kernel", "jit", "marker", "python", "ruby", "php", "javascript",
         "java", "dotnet"]


def take_varint(data, at):
    value = shift = 0
    while data[at] > 127:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def fields(data):
    found, at = defaultdict(list), 0
    while at < len(data):
        tag, at = take_varint(data, at)
        value, at = take_varint(data, at)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        found[tag >> 3].append(value)
    return found


def packed(data):
    at = 0
    while at < len(data):
        value, at = take_varint(data, at)
        yield value - (value >> 63 << 64)


def read_samples(path):
    """Rows of (frames from the root, labels, values by type). A frame is "name:line kind ..."."""
    profile = fields(gzip.decompress(smolder("export", path, "--format", "pprof", "-o", "-",
                                             text=False).stdout))
    strings = [text.decode(errors="surrogateescape") for text in profile[6]]

    def text(message, number):
        return strings[sum(message[number])]

    mappings, locations, functions = (
        {each[1][0]: each for each in map(fields, profile[number])} for number in (3, 4, 5))

    def frames(location):
        mapping = mappings.get(sum(location[2]), fields(b""))
        for index, line in enumerate(map(fields, reversed(location[4]))):
            function = functions[line[1][0]]
            parts = [f"{text(function, 2)}:{sum(line[2])}", KINDS[location[1001][0] - 1],
                     "inlined" if index or location[1002] else "", text(function, 4),
                     text(mapping, 5), text(mapping, 6)]
            yield " ".join(filter(None, parts))

    types = [text(fields(each), 1) for each in profile[1]]
    return [([frame for each in reversed([*packed(sample[1][0])])
              for frame in frames(locations[each])],
             {text(label, 1): text(label, 2) or sum(label[3]) for label in map(fields, sample[3])},
             {name: value for name, value in zip(types, packed(sample[2][0])) if value})
            for sample in map(fields, profile[2])]
