"""Timelines: the analysis, ranges, the two formats, and the times of imported files."""

import json
from collections import Counter
from pathlib import Path

import jsonschema
import pytest
import yaml

import firefox_definition
from harness import ROOT, folded_stacks, smolder, smolder_json
from serving import Server, pprof, view

MS = 10**6
START = 1_700_000_000
TYPES = [("samples", "count"), ("cpu", "nanoseconds"), ("offcpu", "nanoseconds"),
         ("wall", "nanoseconds"), ("regions", "nanoseconds"), ("markers", "count"),
         ("page-faults", "count")]
MAIN = {"pid": 7, "tid": 7, "process": "shop", "thread": "shop"}
WORKER = {"pid": 7, "tid": 9, "process": "shop", "thread": "<b>\x1b[31m\"w\""}
FIXTURES = sorted((ROOT / "tests/fixtures").glob("*/*"))
TIMED = ["trace-event/*", "firefox/*", "cpuprofile/current*", "perf-script/call-graphs*"]


def at(end, stack, thread, **values):
    """A sample that ends after so many milliseconds."""
    values = {"wall": values.get("cpu", 0) + values.get("offcpu", 0), **values}
    row = [values.get(name.replace("-", "_"), 0) * (MS if unit == "nanoseconds" else 1)
           for name, unit in TYPES]
    return stack, row, {**thread, "smolder::time": START * 10**9 + end * MS}


def ticks(begin, end, stack, thread):
    return [at(time, stack, thread, samples=1, cpu=10) for time in range(begin + 10, end + 1, 10)]


def save(samples, name="shop.pb.gz"):
    Path(name).write_bytes(pprof(samples, TYPES, START, 10 * MS, duration=1))
    return name


@pytest.fixture
def shop():
    return save([
        *ticks(0, 200, "main;parse", MAIN),
        at(600, "main;fetch;[wait: network]", MAIN, offcpu=400),
        *ticks(600, 700, "main;render;[garbage collection];sweep", MAIN),
        *ticks(700, 1000, "main;render", MAIN),
        at(755, "main;render;touch", MAIN, page_faults=3),
        at(200, "request", MAIN, regions=100), at(600, "request;query", MAIN, regions=400),
        at(900, "request", MAIN, regions=300), at(650, "request;miss", MAIN, markers=1),
        at(200, "run;[wait: GIL]", WORKER, offcpu=200), *ticks(200, 500, "run;hash", WORKER),
    ])


def totals(path, *flags):
    return {kind["type"]: kind["total"] for kind in smolder_json("info", path, *flags)["types"]}


def exported(path, format, *flags):
    smolder("export", path, "--format", format, "-o", "out", *flags)
    return json.loads(Path("out").read_text())


def test_lanes_say_what_each_thread_did_and_when(shop):
    answer = smolder_json("timeline", shop, "--width", 10)
    main, worker = answer["lanes"]
    assert {each["name"]: each["percents"] for each in main["activities"]} == {
        "unknown": [100, 100, 0, 0, 0, 0, 0, 100, 100, 100], "gc": [0] * 6 + [100, 0, 0, 0],
        "network": [0, 0, 100, 100, 100, 100, 0, 0, 0, 0]}
    names = answer["names"]
    assert [names[i] for i in worker["functions"]] == ["run"] * 2 + ["hash"] * 3 + [""] * 5
    assert [[(names[each["name"]], each["from"] // MS, each["to"] // MS) for each in row]
            for row in [*main["regions"], main["markers"]]] == [
        [("request", 100, 900)], [("query", 200, 600)], [("miss", 650, 650)]]
    for lane in answer["lanes"]:
        own = totals(shop, "--where", lane["where"])
        assert (lane["running"], lane["waiting"]) == (own["cpu"], own["offcpu"])

    text = smolder("timeline", shop, "--width", 10).stdout
    assert "|##nnnnG###|  shop tid=7" in text and "|gg###     |" in text
    assert "| [reques] |" in text and "|      ^   |" in text and "\x1b" not in text
    assert "400 ms  0.2s..0.6s            shop tid=7: network in fetch" in text


def test_a_name_in_a_strip_has_a_column_for_each_character():
    file = save([at(1000, "größe\x1b", MAIN, regions=1000)])
    assert "|[gr??e?--]|" in smolder("timeline", file, "--width", 10).stdout


def test_a_wait_is_in_the_function_that_top_names():
    file = save([at(300, "main;reserve;pthread_mutex_lock;futex_wait_[k];[wait: lock]", MAIN,
                    offcpu=300), *ticks(300, 600, "main;copy;__memcpy", MAIN)])
    answer = smolder_json("timeline", file, "--width", 2)
    waiter = smolder_json("top", file, "--type=offcpu")["functions"][0]["name"]
    assert answer["longest"]["waits"][0]["function"] == waiter == "reserve"
    assert [answer["names"][i] for i in answer["lanes"][0]["functions"]] == ["reserve", "copy"]


def test_libraries_and_collections_are_those_of_the_flame_graph():
    Path("input").write_text("".join(
        f"shop 1 5.00{i}000: 1000000 cpu-clock:\n\t1 {frame}\n\n" for i, frame in enumerate([
            "main (/shop)", "deflate (/lib/libz.so.1)", "deflate (/lib/libz.so.1)"])))
    assert {each["name"]: each["total"] for each in smolder_json("timeline", "input")["activities"]
            } == {"native": MS, "library": 2 * MS}
    file = save(ticks(0, 50, "(garbage collection);(marking)", MAIN))
    assert smolder_json("timeline", file)["activities"] == [
        {"name": "gc", "waits": False, "total": smolder_json("info", file, "--type=cpu")["gc"]}]


@pytest.mark.parametrize("extension", [".pb.gz", ".firefox.json", ".trace.json"])
def test_an_exit_is_counted_but_is_no_thread(extension):
    """From perf's text, which says what is the kernel's. Only one thread has an id."""
    exiting = "ffffffff81000000 do_exit ([kernel.kallsyms])"
    Path("input").write_text("".join(
        f"{name} 7/{tid} 5.00{i}000: 1000000 cpu-clock:\n\t{frame}\n\n" for i, (name, tid, frame)
        in enumerate([("shop", 7, exiting), ("shop", -1, exiting), ("odd", 0, "1 f (/shop)")])))
    file = f"copy{extension}"
    smolder("export", "input", "--timeline", "-o", file)
    answer = smolder_json("timeline", file)
    assert sorted(lane["thread"] for lane in answer["lanes"]) == ["odd", "shop"]
    assert (answer["running"], answer["exiting"]["running"]) == (3 * MS, MS)
    text = smolder("timeline", file).stdout
    assert "; 2 threads;" in text and "1.00 ms        0  (threads as they exited" in text
    assert len(exported(file, "firefox")["meta"]["initialVisibleThreads"]) == 2


def test_its_size_does_not_depend_on_the_file():
    busy = [at(1 + i % 1000, f"region {i}", MAIN, markers=1) for i in range(5000)]
    crowd = [at(500, "f", {"tid": 100 + i}, cpu=1 + i) for i in range(300)]
    answer = smolder_json("timeline", save([*busy, *ticks(0, 1000, "f", MAIN), *crowd]),
                          "--width", 20, "--limit", 3)
    assert sorted(lane["tid"] for lane in answer["lanes"]) == [7, 398, 399]
    assert answer["omitted"] == {"lanes": 298, "running": sum(range(299)) * MS, "waiting": 0}
    markers = answer["lanes"][-1]["markers"]
    assert len(markers) == 20 and sum(each["count"] for each in markers) == 5000
    assert len(json.dumps(answer)) < 5000
    assert len(smolder_json("timeline", "shop.pb.gz", "--width=4096", "--limit=0")["lanes"]) == 32


def test_a_range_has_its_share_of_each_sample(shop):
    assert folded_stacks(shop, "--type=wall", "--during", "150ms..0.3s", "--where", "tid=7") == {
        "main;parse": 50 * MS, "main;fetch;[wait: network]": 100 * MS}
    parts = [Counter(totals(shop, "--during", each))
             for each in ["..123456789ns", "123456789ns..650ms", "650ms.."]]
    assert sum(parts, Counter()) == totals(shop)


def test_other_filters_do_not_move_samples_into_a_range():
    """The tick gives way to the wait, and so lies from 100 to 110 ms."""
    file = save([at(100, "main;nap;[wait: sleep]", MAIN, offcpu=100),
                 at(101, "main;work", MAIN, cpu=10)])
    for flags in [], ["--focus=work"], ["--ignore=nap"]:
        assert folded_stacks(file, "--type=cpu", "--during=100ms..", *flags) == {
            "main;work": 10 * MS}
    assert "ends after 1.00 s, before the range" in smolder("top", file, "--during=5s..").stderr


@pytest.mark.parametrize("arguments, words", [
    (["series", "--during", "1s..2s"], "a series takes --from and --to"),
    (["top", "--during", "2s"], "is not a range from the profile's start"),
    (["top", "--during", "2s..1s"], "must end after it begins"),
    (["top", "--during", "a..b"], '"a" is not a duration'),
    (["top", "--from", "now-1h"], "--during chooses a part of a file"),
    (["timeline", "--during", "5s.."], "the profile ends after 1.00 s"),
    (["timeline", "--width", "4097"], "width"),
])
def test_bad_arguments(shop, arguments, words):
    assert words in smolder(*arguments, shop, status=2).stderr


def test_a_profile_without_times():
    Path("flat").write_text("a;b 3\nc 1\na;d 2\n")
    assert "record --timeline" in smolder("top", "flat", "--during", "1s..", status=2).stderr
    assert "record --timeline" in smolder("timeline", "flat").stdout
    assert smolder("timeline", "flat", "--focus=absent").stdout == "timeline: no samples\n"
    assert "end to end" in smolder("export", "flat", "-o", "flat.trace.json").stderr
    slices = [(event["name"], event["ts"], event["dur"]) for event in
              json.loads(Path("flat.trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert slices == [("a", 0, 5), ("b", 0, 3), ("d", 3, 2), ("c", 5, 1)]
    assert smolder_json("timeline", "flat.trace.json")["untimed"] == 3


def test_the_firefox_export(shop):
    profile = exported(shop, "firefox", "--type", "wall")
    firefox_definition.check(profile)
    tracks = {thread["name"]: thread for thread in profile["threads"]}
    assert list(tracks) == ["shop", "shop: regions", "shop: markers", WORKER["thread"]]
    assert profile["meta"]["initialVisibleThreads"] == [0, 3]
    samples = tracks["shop"]["samples"]
    assert (samples["weightType"], sum(samples["weight"])) == ("tracing-ms", 1000)
    used = Counter()
    for time, delta in zip(samples["time"], samples["threadCPUDelta"]):
        used[time <= 200, time <= 600] += delta // MS
    assert used == {(True, True): 200, (False, True): 0, (False, False): 400}

    def markers(thread):
        table, strings = thread["markers"], profile["shared"]["stringArray"]
        return [(data["type"], data.get("name", strings[name]), start, end) for data, name, start,
                end in zip(table["data"], table["name"], table["startTime"], table["endTime"])]

    assert markers(tracks["shop"]) == [
        ("Wait", "Wait: network", 200, 600), ("GarbageCollection", "Garbage collection", 600, 700),
        ("Region", "request", 100, 900), ("Region", "query", 200, 600),
        ("Marker", "miss", 650, None)]
    assert markers(tracks[WORKER["thread"]]) == [("InterpreterLock", "GIL", 0, 200)]


def test_the_check_finds_faults(shop):
    for damage in [lambda p: p["shared"]["frameTable"].pop("lib"),
                   lambda p: p["shared"]["funcTable"]["name"].append(0),
                   lambda p: p["threads"][0].update(pid=7),
                   lambda p: p["threads"][0]["markers"]["data"][0].update(reason=1)]:
        profile = exported(shop, "firefox")
        damage(profile)
        with pytest.raises(AssertionError):
            firefox_definition.check(profile)


def test_the_trace_event_export(shop):
    events = exported(shop, "trace-event")["traceEvents"]
    names = {event["tid"]: event["args"]["name"] for event in events
             if event["name"] == "thread_name"}
    tracks = {name: [(event["name"], event["ts"] // 1000, event.get("dur", 0) // 1000)
                     for event in events if event["tid"] == tid and event["ph"] != "M"]
              for tid, name in names.items()}
    assert tracks["shop"] == [
        ("main", 0, 1000), ("parse", 0, 200), ("fetch", 200, 400), ("[wait: network]", 200, 400),
        ("render", 600, 400), ("[garbage collection]", 600, 100), ("sweep", 600, 100)]
    assert tracks["shop: waits and GC"] == [("Wait: network", 200, 400),
                                            ("Garbage collection", 600, 100)]
    assert tracks["shop: regions"] == [("request", 100, 800), ("query", 200, 400), ("miss", 650, 0)]
    assert [event["args"] for event in events if event["name"] == "process_name"] == [
        {"name": "shop"}]


@pytest.mark.parametrize("extension", [".firefox.json", ".trace.json", ".pb.gz", ".otlp"])
def test_every_type_and_the_timeline_read_back(shop, extension):
    copy = f"copy{extension}"
    smolder("export", shop, "-o", copy)
    for name, _ in TYPES:
        assert folded_stacks(copy, "--type", name) == folded_stacks(shop, "--type", name)
    assert smolder_json("timeline", copy) == smolder_json("timeline", shop)


def test_what_viewers_read_has_the_same_stacks(shop):
    """Without our own members, as after the viewer has saved a part of the file."""
    for name in ["cpu", "wall"]:
        profile = exported(shop, "firefox", "--type", name)
        del profile["threads"][0]["samples"]["smolder"]
        Path("saved").write_text(json.dumps(profile))
        assert {stack: ms * MS for stack, ms in folded_stacks("saved").items()} == folded_stacks(
            shop, "--type", name)
        assert (totals("saved")["regions"], totals("saved")["markers"]) == (800, 1)
    Path("slices").write_text(json.dumps(exported(shop, "trace-event")["traceEvents"]))
    slices = folded_stacks("slices", "--where", 'tid=~"7|9"')
    assert {stack: us * 1000 for stack, us in slices.items()} == folded_stacks(shop, "--type=wall")


@pytest.mark.parametrize("format, damage, words", [
    ("firefox", ('"version":1,', '"version":2,'), "is of version 2, and we read 1"),
    ("trace-event", (",0,0,0]", ",0,0]"), "a sample has 6 values, and there are 7 types"),
])
def test_damage_to_our_members_is_named(shop, format, damage, words):
    Path("bad").write_text(smolder("export", shop, "--format", format).stdout.replace(*damage))
    assert words in smolder("top", "bad", status=1).stderr


def test_every_fixture_exports():
    for path in FIXTURES:
        firefox_definition.check(exported(path, "firefox"))
        assert totals("out").items() >= totals(path).items(), path
        exported(path, "trace-event")
        assert totals("out").items() >= totals(path).items(), path


def test_imported_files_keep_their_times_only_when_asked():
    for path in [path for path in FIXTURES if any(map(path.match, TIMED))]:
        answer = smolder_json("timeline", path)
        assert answer["lanes"] and not answer["untimed"], path
        middle = f"{answer['duration'] // 2}ns"
        halves = [Counter(totals(path, "--during", each))
                  for each in [f"..{middle}", f"{middle}.."]]
        whole = totals(path)
        assert {name: halves[0][name] + halves[1][name] for name in whole} == pytest.approx(whole)
        for flags, is_timed in [([], False), (["--timeline"], True)]:
            smolder("export", path, "-o", "copy.pb.gz", *flags)
            assert bool(smolder_json("timeline", "copy.pb.gz")["lanes"]) == is_timed


TRACE = [{"ph": "X", "name": "a", "ts": 5000, "dur": 4000, "tid": 1},
         {"ph": "X", "name": "b", "ts": 6000, "dur": 1000, "tid": 1},
         {"ph": "i", "name": "go", "ts": 8000, "tid": 1}]
IMPORTS = {
    "trace": TRACE,
    "cpuprofile": {
        "nodes": [{"id": i, "callFrame": {"functionName": name}} for i, name in enumerate("ab", 1)],
        "startTime": 5000, "endTime": 9000, "samples": [1, 2, 1], "timeDeltas": [0, 1000, 1000]},
    "speedscope": {"shared": {"frames": [{"name": "a"}, {"name": "b"}]}, "profiles": [{
        "type": "evented", "unit": "milliseconds", "startValue": 5, "endValue": 9,
        "events": [{"type": kind, "frame": frame, "at": time} for kind, frame, time in
                   [("O", 0, 5), ("O", 1, 6), ("C", 1, 7), ("C", 0, 9)]]}]},
    "gecko": {"meta": {"version": 27, "interval": 1, "startTime": 1.7e12}, "threads": [{
        "stringTable": ["a", "b"], "frameTable": {"schema": {"location": 0}, "data": [[0], [1]]},
        "stackTable": {"schema": {"prefix": 0, "frame": 1}, "data": [[None, 0], [None, 1]]},
        "samples": {"schema": {"stack": 0, "time": 1}, "data": [[0, 5], [1, 6], [0, 7], [0, 8]]}}]},
    "perf": "".join(f"shop 1 5.00{i}000: 1000000 cpu-clock:\n\t1 {name} (/shop)\n\n"
                    for i, name in enumerate("xabaa")),
}


@pytest.mark.parametrize("name", IMPORTS)
def test_imported_samples_lie_where_the_file_says(name):
    content = IMPORTS[name]
    Path("input").write_text(content if name == "perf" else json.dumps(content))
    answer = smolder_json("timeline", "input", "--width", 4)
    assert answer["duration"] == 4 * MS
    assert [answer["names"][i] for i in answer["lanes"][0]["functions"]] == list("abaa")
    assert [each["from"] for each in answer["lanes"][0]["markers"]] == [3 * MS] * (name == "trace")


def test_slices_nest_when_their_times_are_added_as_doubles():
    odd = [(f"main;f{i}", [0, 333_337, 0, 333_337, 0, 0, 0],
            {"smolder::time": START * 10**9 + (i + 1) * 333_337}) for i in range(200)]
    events = exported(save(odd), "trace-event")["traceEvents"]
    calls = [event for event in events if event["name"].startswith("f")]
    assert [call["ts"] + call["dur"] for call in calls[:-1]] == [call["ts"] for call in calls[1:]]
    assert len(calls) == 200


def ask(server, method, **parameters):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}
    return server.request("POST", "/mcp", json.dumps(message).encode(),
                          {"Content-Type": "application/json"}).json["result"]


def call(server, tool, **arguments):
    return ask(server, "tools/call", name=tool, arguments=arguments)["content"][0]["text"]


def test_the_api_and_mcp_answer_as_the_terminal_does(shop):
    Path("trace.json").write_text(json.dumps(TRACE))
    Path("flat").write_text("a 1\n")
    with view(shop, "flat") as server:
        server.upload(Path("trace.json").read_bytes(), service="dropped")
        assert server.api("about")["timelines"] == [shop, "dropped"]
        answer = server.api("timeline", during="0.1s..0.7s", width=7)
        assert answer == smolder_json("timeline", shop, "--during=0.1s..0.7s", "--width=7")
        api = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())
        jsonschema.validate(answer, {**api, "$ref": "#/components/schemas/Timeline"})
        assert server.api("tree", type="wall", during="..333ms", where="tid=9") == smolder_json(
            "tree", shop, "--type=wall", "--during=..333ms", "--where=tid=9")
        assert server.api("top", type="time", during="1ms..3ms")["total"] == 2 * MS
        Path("got").write_bytes(server.get("/api/v1/export", format="firefox").body)
        assert totals("got") == totals(shop)
        assert "choose one" in server.get("/api/v1/top", type="samples", during="1s..",
                                          status=400).error

        assert "timeline" in [tool["name"] for tool in ask(server, "tools/list")["tools"]]
        query = f'service="{shop}"'
        assert "shop tid=7: network in fetch" in call(server, "timeline", query=query)
        lines = call(server, "sandwich", query=query, type="offcpu", function="fetch",
                     during="0.5s..")
        assert "offcpu: 100 ms in total" in lines and "during=0.5s.." in lines
        assert "have no times" in call(server, "timeline", query="service=flat")


def test_a_server_keeps_sums_and_says_so(shop):
    with Server() as server:
        server.upload(Path(shop).read_bytes(), time="now")
        assert server.total() == totals(shop)["cpu"]
        assert "a server keeps none" in server.get("/api/v1/top", during="1s..", status=400).error
