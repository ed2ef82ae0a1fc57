"""A view of a profile, zoomed, inverted or filtered: as a difference, over time, and as a file."""

import json
import random
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import folded_stacks, smolder, smolder_json
from serving import Server, pprof

START = 1_767_225_600
HOUR = {"from_": START, "to": START + 3600}
BASE = {"main;price;hash": 2000, "main;tax;hash": 1000, "main;price": 500, "main;render": 3000}
NEW = {"main;price;hash": 4000, "main;tax;hash": 1010, "main;price": 500, "main;tax;log": 700}
SIDES = {"base": "version=1", "query": "version=2", "type": "samples", "normalize": "none"}
# `mix` is inlined into `hash`, and `round` into `mix`; `mix` is also called for real.
INLINED = """\
shop 1 1.0: 3 cpu-clock:
\t1010 round (inlined)
\t1010 mix (inlined)
\t1010 hash (/bin/shop)
\t2000 main (/bin/shop)

shop 1 2.0: 4 cpu-clock:
\t3000 copy (/bin/shop)
\t1020 mix (inlined)
\t1020 hash (/bin/shop)
\t2000 main (/bin/shop)

shop 1 3.0: 5 cpu-clock:
\t4000 mix (/bin/shop)
\t2000 main (/bin/shop)

"""


def folded(stacks):
    return "".join(f"{stack} {value}\n" for stack, value in stacks.items())


@pytest.fixture
def server(monkeypatch):
    with Server() as started:
        monkeypatch.setenv("SMOLDER_SERVER", started.url)
        monkeypatch.delenv("SMOLDER_API_KEY", raising=False)
        yield started


def upload_sides(server, base=BASE, new=NEW):
    for version, stacks in enumerate([base, new], 1):
        server.upload(folded(stacks), version=version)


def by_path(tree, rows):
    trail, found = [], {}
    for node, row in zip(tree["nodes"], rows, strict=True):
        trail[node["depth"]:] = [node["name"]]
        found[";".join(trail)] = row
    return found


def changes(diff):
    return by_path(diff["widths"], diff["changes"])


def exported(server, **options):
    text = server.get("/api/v1/export", format="folded", **options).body.decode()
    return {stack: int(value) for stack, value in map(str.split, text.splitlines())}


def svg_frames(text):
    """Each frame's tooltip, as lines, in order."""
    return [each.text.splitlines() for each in ElementTree.fromstring(text).findall(".//{*}title")]


def html_data(text):
    return json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', text, re.S)[1])


def test_a_difference_zooms_prunes_and_inverts(server):
    upload_sides(server)
    whole = server.api("diff", format="tree", **SIDES)
    assert whole["root"][:4] == [6500, 6210, 0, 0]
    assert changes(whole)["main;render"] == [3000, 0, 3000, 0, False]
    assert changes(whole)["main;tax;hash"] == [1000, 1010, 1000, 1010, True]

    zoomed = server.api("diff", format="tree", path="main;price", **SIDES)
    assert zoomed["root"] == [2500, 4500, 500, 500, False]
    assert changes(zoomed) == {"hash": [2000, 4000, 2000, 4000, False]}
    assert zoomed["total"] == whole["total"] and zoomed["widths"]["path"] == ["main", "price"]

    pruned = server.api("diff", format="tree", limit=2, **SIDES)
    assert changes(pruned) == {path: changes(whole)[path] for path in ["main", "main;price"]}
    assert all(node["pruned"] for node in pruned["widths"]["nodes"])

    callers = server.api("diff", format="tree", invert="", path="hash", **SIDES)
    assert callers["root"] == [3000, 5010, 0, 0, False]
    assert changes(callers)["tax;main"] == [1000, 1010, 1000, 1010, True]
    assert callers == json.loads(smolder(
        "diff", "{version=1}", "{version=2}", "--type=samples", "--normalize=none", "--format=tree",
        "--invert", "--path=hash").stdout)


def test_a_differences_tree_has_4096_nodes_unless_told(server):
    upload_sides(server, new={f"f{number}": 1 for number in range(5000)})
    assert len(server.api("diff", format="tree", **SIDES)["changes"]) == 4096
    assert len(server.api("diff", format="tree", limit=0, **SIDES)["changes"]) == 5006


@pytest.mark.parametrize("invert", ["false", "true"])
def test_every_zoom_agrees_with_the_tree(server, invert):
    """With recursion, and with paths that begin at neither a root nor a leaf."""
    chance = random.Random(1)
    stacks = sorted({";".join(["main", *chance.choices("abc", k=chance.randint(0, 5)), "leaf"])
                     for _ in range(400)})
    sides = [{stack: chance.randint(1, 99) for stack in stacks} for _ in range(2)]
    upload_sides(server, *sides)
    own = {"true": ["leaf;a", "leaf;b;b", "a;main"], "false": ["main;b;b", "a;a", "a;leaf"]}
    for path in ["", "a", "b;c", "c;a;b", *own[invert]]:
        diff = server.api("diff", format="tree", path=path, invert=invert, **SIDES)
        for side, stacks in enumerate(sides):
            view = {"query": f"version={side + 1}", "type": "samples", "path": path,
                    "invert": invert}
            tree = server.api("tree", **view)
            assert diff["root"][side:4:2] == [tree["value"], tree["self"]]
            assert {name: row[side:4:2] for name, row in changes(diff).items()} == by_path(
                tree, [[node["total"], node["self"]] for node in tree["nodes"]])
            kept = exported(server, **view)
            assert kept.items() <= stacks.items() and sum(kept.values()) == tree["value"]


def test_a_differences_pictures_zoom_and_invert(server):
    upload_sides(server)
    view = {"path": "hash", "invert": "true", **SIDES}
    frames = svg_frames(server.get("/api/v1/diff", format="svg", **view).body)
    assert [lines[0] for lines in frames] == ["hash", "price", "main", "tax", "main"]
    assert frames[0][1].startswith("total 3,000 → 5,010")
    page = html_data(server.get("/api/v1/diff", format="html", **view).body.decode())
    assert page == {"title": "Inverted", "diff": server.api("diff", format="tree", **view)}


def test_an_export_keeps_what_the_view_shows(server):
    server.upload(folded({**BASE, "main;rehash": 7}))

    def kept(**view):
        ours = exported(server, type="samples", **view)
        flags = [f"--{name}={value}" if value else f"--{name}" for name, value in view.items()]
        assert folded_stacks("{}", "--type=samples", *flags) == ours
        return ours

    assert kept(path="main;price") == {"main;price;hash": 2000, "main;price": 500}
    assert kept(path="price", invert="") == {"main;price": 500}
    assert kept(path="hash;tax", invert="") == {"main;tax;hash": 1000}
    assert kept(invert="") == kept()
    assert kept(function="hash") == {"main;price;hash": 2000, "main;tax;hash": 1000}
    assert kept(function="hash", path="main;price") == {"main;price;hash": 2000}
    assert kept(hide="price|tax", path="main;hash") == {"main;hash": 3000}

    def picture(format, **view):
        return server.get("/api/v1/export", type="samples", format=format, **view).body.decode()

    zoomed = picture("svg", path="main;price")
    assert [lines[:2] for lines in svg_frames(zoomed)] == [
        ["price", "total 2,500 (38.4%)"], ["hash", "total 2,000 (30.7%)"]]
    assert "2,500 of 6,507 in total" in zoomed and "Zoomed to main &#62; price" in zoomed
    inverted = picture("svg", function="tax", invert="")
    assert [lines[0] for lines in svg_frames(inverted)] == ["all", "hash", "tax", "main"]
    assert "Inverted" in inverted
    view = {"path": "hash", "invert": ""}
    assert html_data(picture("html", **view))["tree"] == server.api("tree", type="samples", **view)


def test_an_exported_path_keeps_every_type_and_label():
    samples = [("main;a", [1, 10], {"thread": "io"}), ("main;a;b", [2, 0], {}),
               ("main;c", [4, 40], {})]
    Path("in.pb.gz").write_bytes(pprof(samples, [("samples", "count"), ("cpu", "nanoseconds")]))
    smolder("export", "in.pb.gz", "--path", "main;a", "-o", "out.pb.gz")
    assert folded_stacks("out.pb.gz", "--type", "samples") == {"main;a": 1, "main;a;b": 2}
    assert folded_stacks("out.pb.gz", "--where", "thread=io") == {"main;a": 10}


def test_inlined_frames_give_their_self_to_their_host(server):
    Path("shop.txt").write_text(INLINED)
    server.upload(INLINED, time=START)
    kind = smolder_json("top", "shop.txt")["type"]
    expected = {"main;hash": 3, "main;hash;copy": 4, "main;mix": 5}
    assert folded_stacks("shop.txt")["main;hash;mix;round"] == 3
    assert folded_stacks("shop.txt", "--hide-inlined") == expected
    assert exported(server, type=kind, hide_inlined="", **HOUR) == expected
    for top in [smolder_json("top", "shop.txt", "--hide-inlined"),
                server.api("top", type=kind, hide_inlined="true", **HOUR)]:
        assert {row["name"]: row["self"] for row in top["functions"]} == {
            "main": 0, "hash": 3, "copy": 4, "mix": 5}
    [point] = smolder_json("series", "{}", "--type", kind, "--function=hash", "--hide-inlined",
                           "--from", START, "--to", START + 60)["series"][0]["points"]
    assert (point["value"], point["self"]) == (7, 3)


def test_a_series_takes_the_filters(server):
    for host, offset, duration, samples in [
        ("a", 0, 10, [("main;price;hash", [1], {"thread": "io", "span_id": "s1"}),
                      ("main;price", [2], {})]),
        ("b", 30, 2.5, [("main;price;hash", [4], {}), ("main;tax", [8], {"thread": "io"})]),
        ("a", 60, 0, [("main;tax", [16], {})]),
    ]:
        server.upload(pprof(samples, [("cpu", "nanoseconds")], START + offset, None, duration),
                      host=host)

    def points(member="value", **options):
        answer = server.api("series", step=60, **HOUR, **options)
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        assert answer == smolder_json("series", "{}", "--step=60", "--from", START,
                                      "--to", START + 3600, *flags)
        assert answer["is_level"] is False
        return [point[member] for series in answer["series"] for point in series["points"]]

    assert points() == points(hide="main", hide_native="true", hide_kernel="true") == [15, 16]
    assert points("duration") == points("duration", focus="hash") == [12.5, 0]
    assert points("duration", group_by="host") == [10, 0, 2.5]
    assert points(focus="hash") == [5, 0]
    assert points(ignore="hash") == [10, 16]
    assert points(where="thread=io", group_by="host") == [1, 0, 8]
    assert points(where="span_id=s1") == [1, 0]
    assert points(function="price", where="thread=io") == [1, 0]
    assert points("self", function="price") == [2, 0]
    assert points("self", function="price", hide="hash") == [7, 0]
    server.get("/api/v1/series", function="hash", hide="hash", status=404, **HOUR)


def test_a_filtered_level_is_averaged(server):
    for offset, size in [(0, 100), (10, 300)]:
        server.upload(pprof([("main;cache", [size], {}), ("main", [7], {})],
                            [("inuse_space", "bytes")], START + offset))
    answer = server.api("series", type="inuse_space", focus="cache", **HOUR)
    assert answer["is_level"] and answer["series"][0]["points"] == [
        {"time": START, "value": 200, "duration": 0}]


def test_faults_name_their_cause(server):
    upload_sides(server)
    samples = {"type": "samples"}
    for route, parameters, status, cause in [
        ("diff", {"format": "tree", "path": "main;prize", **SIDES}, 404, '"price"'),
        ("diff", {"format": "svg", "path": "pri", **SIDES}, 404, '"pri"'),
        ("diff", {"format": "tree", "limit": -1, **SIDES}, 400, "limit"),
        ("diff", {"format": "bush", **SIDES}, 400, "svg, html or tree"),
        ("diff", {"path": "main", **SIDES}, 400, "for a graph"),
        ("export", {"path": "main;hash", **samples}, 404, 'after "main"'),
        ("export", {"path": "main;hash", "format": "html", **samples}, 404, 'after "main"'),
        ("export", {"function": "has", **samples}, 404, '"hash"'),
        ("export", {"invert": "maybe"}, 400, "invert"),
        ("export", {"hide_inlined": "maybe"}, 400, "hide_inlined"),
        ("series", {"hide": "("}, 400, "hide"),
        ("series", {"where": "{a="}, 400, "where"),
    ]:
        assert cause in server.get(f"/api/v1/{route}", status=status, **parameters).error


def test_aligned_steps_hold_whole_profiles_and_nothing_outside_the_range(server):
    for i in range(40):
        profile = pprof([("main", [100], {})], [("cpu", "nanoseconds")], duration=15)
        server.upload(profile, service="steady", time=START + 15 * i)
    asked = {"query": "service=steady", "from_": START + 20, "to": START + 600}
    assert server.api("series", **asked)["step"] == 10
    for more in ({}, {"function": "main"}):
        answer = server.api("series", align="", **asked, **more)
        assert (answer["step"], answer["from"]) == (15, START + 15)
        assert ([(point["time"], point["value"]) for point in answer["series"][0]["points"]] ==
                [(START + 15 * i, 100) for i in range(2, 40)])
    [group] = server.api("series", align="", step=60, function="main", **asked)["series"]
    assert ([(point["time"] - START, point["value"]) for point in group["points"][:2]] ==
            [(0, 200), (60, 400)])


def test_top_sorts_before_its_limit_and_matching_changes_no_share():
    Path("base.folded").write_text(folded(BASE))

    def rows(*flags):
        answer = smolder_json("top", "base.folded", "--limit=2", *flags)
        return [(row["name"], row["total"]) for row in answer["functions"]], answer["total"]

    assert rows("--sort=total") == ([("main", 6500), ("hash", 3000)], 6500)
    assert rows("--sort=name") == ([("hash", 3000), ("main", 6500)], 6500)
    assert rows("--match=^(tax|price)$") == ([("price", 2500), ("tax", 1000)], 6500)
    assert "not self, total or name" in smolder("top", "--sort=size", status=2).stderr
    assert "match: " in smolder("top", "--match=(", status=2).stderr


def test_groups_beyond_the_limit_share_a_series_and_are_ranked_by_what_is_asked(server):
    for host, (work, idle) in {"a": (1, 90), "b": (5, 1), "c": (3, 9), "d": (0, 50)}.items():
        for time in (START, START + 60):
            server.upload(f"work {work}\nidle {idle}\n", service="fleet", host=host, time=time)

    def series(**more):
        answer = server.api("series", query="service=fleet", type="samples", group_by="host",
                            **HOUR, **more)
        return [(group["name"], group.get("others"), [point["value"] for point in group["points"]])
                for group in answer["series"]]

    assert series(limit=2) == [("a", None, [91, 91]), ("d", None, [50, 50]), ("", 2, [18, 18])]
    assert series(limit=1, function="work") == [("b", None, [5, 5]), ("", 2, [4, 4])]
    assert [name for name, _, _ in series(limit=9, focus="work")] == ["a", "b", "c"]


def test_a_functions_level_is_shared_between_the_versions_within_one_step(server):
    for i in range(12):
        profile = pprof([("cache", [600], {}), ("rest", [200], {})], [("inuse_space", "bytes")])
        server.upload(profile, service="heap", version=i // 6, time=START + 10 * i)
    answer = server.api("series", query="service=heap", type="inuse_space", group_by="version",
                        function="cache", step=120, **HOUR)
    assert [group["points"][0]["value"] for group in answer["series"]] == [300, 300]
