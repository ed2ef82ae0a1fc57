"""What version 70 of the Firefox Profiler's processed format allows, field by field.

The facts are those of src/types/profile.ts and markers.ts in firefox-devtools/profiler. Optional
fields that Smolder never writes are left out, so writing one fails here until it is looked up.
"""

import math
import re

COLORS = ["transparent", "purple", "green", "orange", "yellow", "lightblue", "blue", "brown",
          "magenta", "red", "lightred", "darkgrey", "grey"]
PLACES = ["marker-chart", "marker-table", "timeline-overview", "timeline-memory", "timeline-ipc",
          "timeline-fileio", "timeline-network", "stack-chart"]
INSTANT, INTERVAL = 0, 1


def rule(words, holds):
    def check(value, path):
        assert holds(value), f"{path} is {value!r:.80}, not {words}"
    return check


TEXT = rule("text", lambda value: type(value) is str)
SWITCH = rule("true or false", lambda value: type(value) is bool)
WHOLE = rule("a whole number", lambda value: type(value) is int)
NUMBER = rule("a number", lambda value: type(value) in (int, float) and math.isfinite(value))
ANYTHING = rule("anything", lambda _: True)
FIELD_FORMATS = {"string": TEXT, "integer": WHOLE}


def one_of(*choices):
    return rule(f"one of {choices}", lambda value: any(
        value == choice and type(value) is type(choice) for choice in choices))


def index(count, least=0):
    return rule(f"an index below {count}", lambda v: type(v) is int and least <= v < count)


def or_null(check):
    return lambda value, path: value is None or check(value, path)


def array(check):
    def check_all(values, path):
        assert type(values) is list, f"{path} is not an array"
        for place, value in enumerate(values):
            check(value, f"{path}[{place}]")
    return check_all


def record(required, optional=None):
    known = required | (optional or {})

    def check(value, path):
        assert type(value) is dict, f"{path} is not an object"
        assert not required.keys() - value.keys(), f"{path} lacks {required.keys() - value.keys()}"
        assert not value.keys() - known.keys(), f"{path} has {value.keys() - known.keys()}"
        for key, member in value.items():
            known[key](member, f"{path}.{key}")
    return check


def table(columns, optional=None, **others):
    """Columns of cells, each as long as `length` says."""
    def arrays(cells):
        return {key: array(cell) for key, cell in (cells or {}).items()}

    def check(value, path):
        record(arrays(columns) | {"length": WHOLE} | others, arrays(optional))(value, path)
        for key in value.keys() - others.keys() - {"length"}:
            assert len(value[key]) == value["length"], f"{path}.{key} has another length"
    return check


def meta_rule(threads):
    return record({
        "interval": rule("above 0", lambda value: value > 0), "startTime": NUMBER,
        "processType": WHOLE, "product": TEXT, "stackwalk": one_of(0, 1), "version": WHOLE,
        "preprocessedProfileVersion": one_of(70),
        "markerSchema": array(record({
            "name": TEXT, "display": array(one_of(*PLACES)),
            "fields": array(record({"key": TEXT, "format": one_of(*FIELD_FORMATS)},
                                   {"label": TEXT})),
        }, dict.fromkeys(["tooltipLabel", "tableLabel", "chartLabel", "description"], TEXT))),
    }, {
        "profilingStartTime": NUMBER, "profilingEndTime": NUMBER, "importedFrom": TEXT,
        "categories": array(record({"name": TEXT, "color": one_of(*COLORS),
                                    "subcategories": array(TEXT)})),
        "sampleUnits": record({"time": one_of("ms", "bytes"), "eventDelay": one_of("ms"),
                               "threadCPUDelta": one_of("ns", "µs", "variable CPU cycles")}),
        "initialVisibleThreads": array(index(threads)),
        "initialSelectedThreads": array(index(threads)),
        **dict.fromkeys(["symbolicated", "symbolicationNotSupported", "sourceCodeIsNotOnSearchfox",
                         "keepProfileThreadOrder"], SWITCH),
        "smolder": ANYTHING,  # ours
    })


def profile_rule(profile):
    shared = profile["shared"]
    string = index(len(shared["stringArray"]))
    category = index(len(profile["meta"]["categories"]))
    line = or_null(rule("a line", lambda value: type(value) is int and value > 0))

    def row_of(name, least=0):
        return index(shared[name]["length"], least)

    thread = record({
        "processType": TEXT, "processStartupTime": NUMBER, "processShutdownTime": or_null(NUMBER),
        "registerTime": NUMBER, "unregisterTime": or_null(NUMBER), "pausedRanges": one_of([]),
        "name": TEXT, "isMainThread": SWITCH, "pid": TEXT,
        "tid": rule("a number or text", lambda value: type(value) in (int, str)),
        "samples": table({"stack": or_null(row_of("stackTable")), "time": NUMBER, "weight": NUMBER},
                         {"threadCPUDelta": or_null(NUMBER), "smolder": ANYTHING},
                         weightType=one_of("samples", "tracing-ms", "bytes")),
        "markers": table({"data": ANYTHING, "name": string, "startTime": or_null(NUMBER),
                          "endTime": or_null(NUMBER), "phase": one_of(0, 1, 2, 3),
                          "category": category}),
    }, {"processName": TEXT, "showMarkersInTimeline": SWITCH})
    return record({
        "meta": meta_rule(len(profile["threads"])),
        "threads": array(thread),
        "libs": array(record({
            **dict.fromkeys(["arch", "name", "path", "debugName", "debugPath"], TEXT),
            "breakpadId": rule("a Breakpad id", lambda value: re.fullmatch("[0-9A-F]{33}", value)),
            "codeId": or_null(TEXT)})),
        "shared": record({
            "stringArray": array(TEXT),
            "stackTable": table({"frame": row_of("frameTable"), "prefixOffset": WHOLE}),
            "frameTable": table({
                "address": index(2**31, -1), "lib": index(len(profile["libs"]), -1),
                "inlineDepth": index(256), "category": or_null(category),
                "subcategory": or_null(index(1)), "func": row_of("funcTable"),
                "nativeSymbol": or_null(row_of("nativeSymbols")), "innerWindowID": or_null(NUMBER),
                "line": line, "column": line,
                "originalLocation": or_null(row_of("sourceLocationTable"))}),
            "funcTable": table({
                "name": string, "isJS": SWITCH, "relevantForJS": SWITCH,
                "resource": row_of("resourceTable", -1), "source": or_null(row_of("sources")),
                "lineNumber": line, "columnNumber": line,
                "originalLocation": or_null(row_of("sourceLocationTable"))}),
            "resourceTable": table({"name": string, "host": or_null(string), "type": index(6)}),
            "nativeSymbols": table({"libIndex": index(len(profile["libs"])), "address": WHOLE,
                                    "name": string, "functionSize": or_null(WHOLE)}),
            "sources": table({"id": or_null(TEXT), "filename": string, "startLine": WHOLE,
                              "startColumn": WHOLE, "sourceMapURL": or_null(string),
                              "content": or_null(TEXT)}),
            "sourceLocationTable": table({"source": row_of("sources"), "line": WHOLE,
                                          "column": WHOLE}),
        }),
    })


def check_markers(profile, markers, path):
    schemas = {schema["name"]: schema for schema in profile["meta"]["markerSchema"]}
    cause = record({"stack": or_null(index(profile["shared"]["stackTable"]["length"]))},
                   {"time": NUMBER})
    for row, data in enumerate(markers["data"]):
        fields = {field["key"]: FIELD_FORMATS[field["format"]]
                  for field in schemas[data["type"]]["fields"]}
        record({"type": TEXT, **fields}, {"cause": cause})(data, f"{path}.data[{row}]")
        start, end, phase = (markers[key][row] for key in ["startTime", "endTime", "phase"])
        assert start is not None and (phase == INSTANT or phase == INTERVAL and end >= start)


def check(profile):
    """The types, and then the rules that the definition gives in words."""
    profile_rule(profile)(profile, "profile")
    meta, shared, threads = profile["meta"], profile["shared"], profile["threads"]
    assert any(category["color"] == "grey" for category in meta["categories"])
    assert all(category["subcategories"] for category in meta["categories"])
    assert all(0 <= offset <= row
               for row, offset in enumerate(shared["stackTable"]["prefixOffset"]))
    for schema in meta["markerSchema"]:
        labels = " ".join(text for key, text in schema.items() if key.endswith("Label"))
        assert set(re.findall(r"{marker\.data\.(\w+)}", labels)) <= {
            field["key"] for field in schema["fields"]}
    assert len({str(thread["tid"]) for thread in threads}) == len(threads)
    mains = [thread["pid"] for thread in threads if thread["isMainThread"]]
    assert len(set(mains)) == len(mains)
    for place, thread in enumerate(threads):
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
        assert all(delta >= 0 for delta in thread["samples"].get("threadCPUDelta", []))
        check_markers(profile, thread["markers"], f"threads[{place}].markers")
