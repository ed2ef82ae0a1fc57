"""Static flame graphs, read back with an XML parser."""

from pathlib import Path
from xml.etree import ElementTree

from harness import smolder

SVG = "{http://www.w3.org/2000/svg}"


def drawn(*arguments):
    """The document's text, and each frame's tooltip lines and rectangle by its name."""
    smolder(*arguments, "-o", "out.svg")
    root = ElementTree.parse("out.svg").getroot()
    assert {element.tag.removeprefix(SVG) for element in root.iter()} <= {
        "svg", "style", "g", "title", "rect", "text"}
    frames = {}
    for group in root.iter(f"{SVG}g"):
        name, *facts = group.find(f"{SVG}title").text.split("\n")
        frames[name] = {"facts": facts, **group.find(f"{SVG}rect").attrib}
    return "".join(root.itertext()), frames


def test_frames_are_as_wide_as_their_totals():
    Path("in").write_text("main;a 25\nmain;b;c 50\nmain 25\n")
    _, frames = drawn("export", "in")
    assert frames["b"]["facts"] == ["total 50 (50.0%)", "self 0 (0.0%)"]
    assert {name: (float(f["x"]), float(f["width"])) for name, f in frames.items()} == {
        "all": (12, 1175), "main": (12, 1175), "a": (12, 293), "b": (306, 587), "c": (306, 587)}


def test_names_stay_text_whatever_their_bytes():
    Path("<&>").write_bytes(b"main;</text><script>&]]> 1\nmain;a\x01\xff\xef\xbf\xbf 1\n"
                            b"main;" + "語".encode() * 5000 + b" 1\n")
    for arguments in [("export", "<&>"), ("diff", "<&>", "<&>")]:
        _, frames = drawn(*arguments)
        assert {"</text><script>&]]>", "a\\x01\ufffd\ufffd", "語" * 199 + "…"} < set(frames)


def test_huge_profiles_give_small_files_that_say_what_is_left_out():
    deep = ";".join(f"f{i}" for i in range(100_000))
    Path("in").write_text(f"{deep} 50000\n" + "".join(f"wide;g{i} 1\n" for i in range(50_000)))
    for arguments in [("export", "in"), ("diff", "in", "in")]:
        text, frames = drawn(*arguments)
        assert "frames below row 256, beneath 50.0%" in text
        assert "the smallest frames, beneath 50.0%" in text
        assert {"f254", "deeper frames", "wide", "smaller frames"} < set(frames)
        assert Path("out.svg").stat().st_size < 200_000


def test_deep_stacks_do_not_crowd_out_narrower_ones():
    deep = ";".join(f"f{i}" for i in range(20_000))
    Path("in").write_text(f"{deep} 90\nshallow;leaf 10\n")
    assert "leaf" in drawn("export", "in")[1]


def test_a_difference_shows_what_grew_shrank_came_and_went():
    Path("base").write_text("main;grew 100\nmain;shrank 300\nmain;went 200\nmain;same 200\n")
    Path("new").write_text("main;grew 300\nmain;shrank 100\nmain;came 200\nmain;same 202\n")
    text, frames = drawn("diff", "base", "new")
    assert {name: frames[name]["fill"] for name in ["grew", "shrank", "came", "went"]} == {
        "grew": "#f4735c", "shrank": "#5fa4e0", "came": "#a5141f", "went": "#1b5398"}
    assert frames["went"]["width"] == frames["came"]["width"]
    assert frames["grew"]["facts"][0] == "total 100 → 300: +200 (+25.0% of all)"
    assert frames["same"]["facts"][-1] == "within noise"
    assert "▼ went -200" in text and "Only in BASE" in text


def test_nothing_to_draw():
    Path("in").write_text("main 1\n")
    for arguments in [("export", "in"), ("diff", "in", "in")]:
        text, frames = drawn(*arguments, "--focus", "other")
        assert "No samples" in text and not frames
