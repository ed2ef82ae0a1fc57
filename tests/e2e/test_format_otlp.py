"""OpenTelemetry profiles in both encodings; and what we write, as protoc sees it."""

import gzip
import json
import re
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, need_program, smolder, smolder_json
from pprof_samples import read_samples

DATA = ROOT / "tests" / "e2e" / "data"
FIXTURES = ROOT / "tests" / "fixtures"
BINARY = FIXTURES / "otlp" / "shop.otlp"
JSON = FIXTURES / "otlp-json" / "shop.json"
RESOURCE = {"service": "shop", "pid": 42}
SHOP = [
    (["main:10 native shop.c /bin/shop c0ffee", "price:20 native inlined /bin/shop c0ffee"],
     {**RESOURCE, "thread": "worker", "trace_id": "0102030405060708090a0b0c0d0e0f10",
      "span_id": "01020304050607ff"}, {"samples": 12}),
    (["shop+0x110:0 native /bin/shop c0ffee", "0xffffffff81000000:0 kernel"], RESOURCE,
     {"samples": 3, "growth": -9007199254740993})]


def save(data):
    Path("in").write_bytes(data if isinstance(data, bytes) else data.encode())
    return "in"


def protoc(data, *arguments):
    return subprocess.run([need_program("protoc"), *arguments], input=data, cwd=DATA, check=True,
                          capture_output=True).stdout


def nest(number, *parts):
    body = b"".join(parts)
    assert len(body) < 128
    return bytes([number << 3 | 2, len(body)]) + body


def with_profile(*parts):
    """Another resource before the fixture's, with a profile of the type samples."""
    return nest(1, nest(2, nest(2, nest(1, b"\x08\x03\x10\x04"), *parts))) + BINARY.read_bytes()


def with_attributes(attributes):
    data = json.loads(JSON.read_text())
    data["resourceProfiles"][0]["resource"]["attributes"] = [
        {"key": key, "value": value} for key, value in attributes.items()]
    return json.dumps(data)


def in_any_order(path):
    return sorted((frames, sorted(labels.items()), sorted(values.items()))
                  for frames, labels, values in read_samples(path))


@pytest.mark.parametrize("path", [BINARY, JSON], ids=["binary", "json"])
def test_frames_labels_and_values(path):
    assert read_samples(path) == SHOP
    assert smolder_json("top", path)["type"] == "samples"


def test_the_fixture_is_what_protoc_encodes():
    source = (DATA / "shop.otlp.txtpb").read_bytes()
    assert protoc(source, "--encode=Otlp", "profiles.proto") == BINARY.read_bytes()


def test_the_dictionary_may_come_first():
    data = BINARY.read_bytes()
    assert data[1] >= 128 > data[2]
    split = 3 + data[1] - 128 + data[2] * 128
    assert read_samples(save(data[split:] + data[:split])) == SHOP
    assert read_samples(save(json.dumps(json.loads(JSON.read_text()), sort_keys=True))) == SHOP


def test_values_need_not_be_packed():
    data = with_profile(nest(2, b"\x08\x01\x20\x64\x20\x64"))
    assert smolder_json("top", save(data))["total"] == 215


def test_json_messages_may_follow_each_other():
    assert smolder_json("top", save(JSON.read_text() * 3))["total"] == 45


def test_every_kind_of_attribute():
    path = save(with_attributes({
        "on": {"boolValue": False}, "zero": {"intValue": 0}, "ratio": {"doubleValue": 0.25},
        "raw": {"bytesValue": "_wA="}, "map": {"kvlistValue": {"values": []}},
        "list": {"arrayValue": {"values": [{"stringValue": "only"}]}}}))
    assert read_samples(path)[1][1] == {"on": "false", "zero": 0, "ratio": "0.25", "raw": "ff00",
                                        "list": "only"}
    assert "maps or nested arrays: 1" in smolder("top", path).stderr


DAMAGED = {
    "cut": (BINARY.read_bytes()[:-9], "cut short or damaged at byte"),
    "joined": (BINARY.read_bytes() * 2, "2 messages joined"),
    "dangling": (with_profile(nest(2, b"\x08\x09", nest(4, b"\1"))),
                 "the sample at byte 14: it refers to stack 9 of only 3"),
    "1.5": (nest(1, nest(2, nest(2, nest(1, b"\x08\x01")))), "1.5 or earlier"),
    "1.6": (nest(1, nest(2, nest(2, nest(1, b"\x08\x01")))) + nest(6), "proto 1.6"),
    "1.7": (with_profile(nest(3, b"\1\2")), "proto 1.7"),
    "1.9 values": (with_profile(nest(2, b"\x08\x01", nest(2, b"\1"))), "1.8 or 1.9"),
    "1.9 attributes": (with_profile(nest(2, nest(2, b"\1"), nest(3, b"\1"))), "1.8 or 1.9"),
    "1.9 link": (with_profile(nest(2, nest(2, b"\1"), b"\x20\x01")), "1.8 or 1.9"),
    "1.9 times": (with_profile(nest(2, nest(2, b"\1\1"), nest(5, bytes(16)))), "1.8 or 1.9"),
    "1.8 json": (JSON.read_text().replace('"samples":', '"sample":'), "1.8 or earlier"),
    "cut json": (JSON.read_text()[:300], "the OTLP JSON: line"),
    "number": (JSON.read_text().replace('"42"', '"4x"'), "expected a whole number"),
    "dangling json": (JSON.read_text().replace("[3, 2]", "[3, 9]"),
                      "stack 2: it refers to location 9 of only 4"),
    "nested": (JSON.read_text().replace('{"intValue": "42"}', '{"arrayValue":{"values":[' * 99),
               "nested more than 32 deep"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_and_older_layouts_are_named(name):
    data, cause = DAMAGED[name]
    assert cause in smolder("top", save(data), status=1).stderr


@pytest.mark.parametrize("source", [
    BINARY.read_bytes(),
    (FIXTURES / "jfr" / "compressed.jfr").read_bytes(),
    with_attributes({"smolder.label.thread.name": {"stringValue": "not thread"},
                     "span_id": {"stringValue": "not hex"}}).replace("linkIndex", "unknown"),
    "a;b 1.5\nnothing 0\n",
    ";".join(["deep"] * 100_000) + " 1\n",
], ids=["otlp", "jfr", "keys", "folded", "deep"])
def test_a_round_trip_keeps_everything(source):
    smolder("export", save(source), "-o", "copy.otlp")
    assert in_any_order("copy.otlp") == in_any_order("in")
    assert smolder_json("top", "copy.otlp") == smolder_json("top", "in")


def test_services_stay_apart():
    smolder("export", BINARY, save(JSON.read_text().replace('"shop"', '"bank"')), "-o", "two.otlp")
    found = [(labels["service"], values["samples"]) for _, labels, values in
             read_samples("two.otlp")]
    assert sorted(found) == [("bank", 3), ("bank", 12), ("shop", 3), ("shop", 12)]


@pytest.mark.parametrize("name", ["otlp", "pprof"])
def test_protoc_accepts_what_we_write(name):
    source = save(JSON.read_bytes().replace(b"price", b"pr\xffce" if name == "otlp" else b"price"))
    smolder("export", source, "--format", name, "-o", "out")
    data = Path("out").read_bytes()
    data = gzip.decompress(data) if name == "pprof" else data
    assert b'"shop.c"' in protoc(data, "--decode_raw")
    decoded = protoc(data, f"--decode={name.title()}", "profiles.proto")
    assert not re.search(rb"^ *\d", decoded, re.MULTILINE), "a field that the schema lacks"
    values = {int(value) for value in re.findall(rb"value: (-?\d+)", decoded)}
    assert values - {0} == {12, 3, -9007199254740993}
    again = protoc(decoded, f"--encode={name.title()}", "profiles.proto")
    assert read_samples(save(again)) == read_samples("out")
