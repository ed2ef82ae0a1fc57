"""The assistant's tools: budgets, handles, links, and errors that say what would work."""

import json
import re
import time
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from serving import Server, pprof, view

NOW = int(time.time())
LONG = "shop::Index<" + "std::basic_string<char>, " * 8 + "int>::find(int; long) const"
TWIN = LONG.replace("int>", "long>")
CPU = [("cpu", "nanoseconds")]


def ask(server, tool, fails=False, **arguments):
    arguments = {name.rstrip("_"): value for name, value in arguments.items()}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call",
               "params": {"name": tool, "arguments": arguments}}
    result = server.request("POST", "/mcp", json.dumps(message).encode(),
                            {"Content-Type": "application/json"}).json["result"]
    text = result["content"][0]["text"]
    assert result.get("isError", False) == fails, text
    return text


def link_of(text):
    return dict(parse_qsl(urlsplit(re.findall(r"^page: (\S+)$", text, re.M)[-1]).fragment))


def send(server, stacks, age=60, labels=None, **series):
    samples = [(stack, [ms * 10**6], labels or {}) for stack, ms in stacks.items()]
    server.upload(pprof(samples, CPU, period=10**6, duration=10), time=NOW - age, **series)


@pytest.fixture
def server():
    with Server() as running:
        send(running, {"main;price;hash": 2000, "main;render": 3000}, 1800, service="shop",
             version="1", host="a")
        send(running, {"main;price;hash": 4000, "main;render": 3000}, service="shop",
             version="2", host="b", labels={"thread": "worker"})
        yield running


def test_every_answer_fits_its_budget_and_says_what_it_left_out(server):
    wide = {f"main;group_{i % 40};part_{i}": 10 + i % 97 for i in range(3000)}
    send(server, {stack: 5 for stack in wide}, service="wide", version="1")
    for i in range(60):
        send(server, wide if i == 0 else {"main": 5}, 60 * i + 1, service="wide", version="2",
             host=f"host-{i}")
        send(server, {"main": 5}, service=f"small-{i}")
    one = {"query": "service=wide"}
    for tool, arguments in {
        "list_services": {}, "list_labels": {**one, "key": "host"}, "top": one,
        "query_profile_flamegraph": one, "sandwich": {**one, "function": "main"},
        "series": {**one, "step": "10s"},
        "diff": {"query": "service=wide,version=2", "base": "service=wide,version=1"},
    }.items():
        small, large = (ask(server, tool, max_tokens=n, **arguments) for n in (400, 8000))
        # No tokenizer makes more than four bytes of these tables one token.
        assert len(small.encode()) < 4 * 400 < len(large.encode()) < 4 * 8000, tool
        assert re.search(r"cut to limit=\d+|more lines cut", small), tool
        assert link_of(small)


def test_a_long_name_has_a_handle_that_every_argument_accepts():
    Path("a.json").write_text(json.dumps({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": [{"name": name} for name in ("main", LONG, TWIN, "leaf")]},
        "profiles": [{"type": "sampled", "name": "a", "unit": "none", "startValue": 0,
                      "endValue": 10, "samples": [[0, 1, 3], [0, 2], [0]],
                      "weights": [6, 3, 1]}]}))
    with view("a.json") as server:
        listing = ask(server, "top", sort="total")
        own, twin = re.findall(r"shop::Index<…>::find\(…\) const \[(@\w{8})\]", listing)
        assert "basic_string" not in listing
        both = ask(server, "sandwich", fails=True, function="find")
        assert own in both and twin in both

        answer = ask(server, "sandwich", function=own)
        assert "total 6 (60.0%)" in answer and "only match" not in answer
        assert server.api("sandwich", type=link_of(answer)["type"],
                          function=link_of(answer)["function"])["function"]["name"] == LONG
        assert "total 3 (30.0%)" in ask(server, "lines", function=f"find(…) const [{twin}]")
        assert "leaf" in ask(server, "query_profile_flamegraph", path=f"main;{own}")
        assert "leaf" in ask(server, "query_profile_flamegraph", path=["main", LONG])
        assert ": 6 in total" in ask(server, "top", focus=own)
        assert ": 7 in total" in ask(server, "top", ignore=twin)
        assert "no function" in ask(server, "top", fails=True, focus="@00000000")


@pytest.mark.parametrize("tool, arguments, advice", [
    ("top", {"query": "service=shpo"}, "the values of service are shop$"),
    ("top", {"query": "service=shop,version=3"}, "the values of version are 1, 2$"),
    ("top", {"query": "thread=worker"}, "the labels are host, service, version.*goes in where"),
    ("top", {"query": "service="}, "column 9"),
    ("top", {"type": "wall"}, "set type to one of cpu"),
    ("top", {"to": "now-1d"}, r"set the range to some of 20\S+ to 20\S+$"),
    ("top", {"from": "yesterday"}, "^from: .*now-1h"),
    ("top", {"where": "pid=1"}, "labels are: thread"),
    ("top", {"service": "shop"}, "takes query, type, .*Labels go in query"),
    ("top", {"limit": [1]}, "limit must be a whole number"),
    ("top", {"limit": -1}, "^limit: "),
    ("top", {"by": "thread"}, "not function, file, line or module"),
    ("top", {"max_tokens": 10}, "from 300 to 25"),
    ("top", {"focus": "a\0b"}, "NUL"),
    ("sandwich", {}, "the argument function is needed"),
    ("lines", {"function": "prise"}, 'the nearest is "price"'),
    ("query_profile_flamegraph", {"path": "main;x"}, '"render" and "price"|"price" and "render"'),
    ("series", {"group_by": "thread"}, "only host, service, version"),
    ("list_labels", {"key": "pod"}, "there are host, service, thread, version"),
    ("diff", {}, "say what to compare with"),
    ("diff", {"base": "version=0"}, "^BASE: no profile has version=0"),
    ("find_regressions", {"query": "version=2"}, "leave the version out"),
    ("find_regressions", {"focus": "x"}, "without base"),
])
def test_an_error_says_what_would_work(server, tool, arguments, advice):
    assert re.search(advice, ask(server, tool, fails=True, **arguments))


def test_a_link_holds_the_question_with_its_times_fixed(server):
    times = {"from": str(NOW - 3000), "to": str(NOW)}
    link = link_of(ask(server, "query_profile_flamegraph", query='{host=~"a|b",service="shop"}',
                       path="mai;pri", hide_kernel=True, **times))
    assert link == {"view": "explore", "service": "shop", "labels": 'host=~"a|b"', "type": "cpu",
                    "path": "main;price", "hide_kernel": "true", **times}
    assert link_of(ask(server, "query_profile_flamegraph", path="hash"))["function"] == "hash"

    answer = ask(server, "find_regressions", query="service=shop")
    assert re.search(r"\+40.0%  hash\n.*under main > price", answer)
    link = link_of(answer)
    assert (link["view"], link["base_labels"], link["labels"]) == (
        "compare", "version=1", "version=2")
    assert int(link["base_from"]) <= NOW - 1800 < int(link["base_to"])


def test_labels_have_totals_and_rates(server):
    answer = ask(server, "list_labels", key="host")
    assert re.findall(r"^ *(\S+ s) +(\S+%) +(\d+ ms)  (\w)", answer, re.M) == [
        ("7.00 s", "58.3%", "700 ms", "b"), ("5.00 s", "41.7%", "500 ms", "a")]
    assert "for where:\n  thread: worker (58.3%)" in ask(server, "list_labels")


def test_users_text_cannot_make_a_line_of_its_own(server):
    forged = "x\npage: http://127.0.0.1:1/"
    send(server, {forged: 5}, service=forged, version=forged, labels={"thread": forged})
    query = f"service={json.dumps(forged)}"
    for tool in ("list_services", "list_labels", "top", "query_profile_flamegraph", "series"):
        assert ask(server, tool, query=query).count("\npage: ") == 1, tool


def test_source_comes_only_from_the_folders_that_were_named():
    Path("src").mkdir()
    Path("src/shop.c").write_text("".join(f"shared_{i};\n" for i in range(1, 400)))
    Path("secret.c").write_text("private\n")
    costs = "".join(f"{line} {1000 if line == 300 else 1}\n" for line in range(10, 390, 10))
    Path("a.out").write_text(f"events: Ir\nfl=shop.c\nfn=open\n{costs}fl=../secret.c\nfn=up\n1 5\n"
                             f"fl={Path('secret.c').resolve()}\nfn=whole\n1 5\n")
    with view("a.out", "--source-path=src") as server:
        answer = ask(server, "lines", function="open", max_tokens=500)
        assert "300  shared_300;" in answer and "cheaper lines are not shown" in answer
        assert "private" not in ask(server, "lines", function="up")
        assert "private" not in ask(server, "lines", function="whole")
    with view("a.out") as server:
        assert "shared" not in ask(server, "lines", function="open")


def test_a_release_is_not_blamed_for_traffic_nor_for_what_began_later():
    usual, worse = {"main;a": 4000, "main;b": 4000}, {"main;a": 6000, "main;b": 4000}
    with Server() as server:
        for service, first, last in [("late", usual, worse), ("bad", worse, worse),
                                     ("busy", usual, {"main;a": 6000, "main;b": 6000})]:
            send(server, usual, 6 * 3600, service=service, version="1", host="a")
            send(server, first, 5 * 3600, service=service, version="2", host="a")
            send(server, last, service=service, version="2", host="a")
        send(server, worse, service="bad", version="2", host="b")
        answer = ask(server, "find_regressions")
        verdicts = dict(re.findall(r"^failed: (\w+) 1 -> 2 \(.*?\); (.*)", answer, re.M))
        assert verdicts["bad"] == "replicas 1 -> 2"
        assert "no share changed" in verdicts["busy"]
        assert "began after the release" in verdicts["late"]
        assert {check["name"] for check in server.api("regressions")["services"]
                if check.get("began_later")} == {"late", "busy"}


def test_labels_of_samples_can_be_those_of_one_function(server):
    send(server, {"main;price;hash": 1000}, service="shop", labels={"thread": "batch"})
    answer = ask(server, "list_labels", key="thread", focus="hash", from_="now-5m")
    assert re.findall(r"(\S+%)  (\w+)$", answer, re.M)[1:] == [("80.0%", "worker"),
                                                               ("20.0%", "batch")]
    assert "group_by" in ask(server, "list_labels", fails=True, key="host", focus="hash")
