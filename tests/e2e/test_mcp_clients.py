"""The protocol's official clients, and its conformance suite, against the real program."""

import functools
import json
import os
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest

from harness import ROOT, SMOLDER, need_program
from releases import install
from serving import PERIOD, TIMEOUT, Server, clients_folder, pprof, run_client, view

OLD = {"main;price": 1000, "main;pack;copy": 1000}
NEW = {"main;price": 3000, "main;pack;copy": 1000}
# Each tool, the arguments that it cannot do without, and a word of its answer.
TOOLS = {
    "list_services": ({}, "cpu"),
    "list_labels": ({}, "service"),
    "query_profile_flamegraph": ({}, "copy"),
    "sandwich": ({"function": "copy"}, "pack"),
    "top": ({}, "price"),
    "lines": ({"function": "price"}, "price"),
    "spans": ({}, "span_id"),
    "series": ({}, "cpu"),
    "diff": ({}, "price"),
    "find_regressions": ({}, "price"),
}
REVISIONS = {"sdk": None, "handshake": "2025-11-25", "auto": "2026-07-28", "pinned": "2026-07-28"}


@functools.cache
def node(least):
    """The one on the PATH, unless its major version is less than that."""
    own = need_program("node")
    if int(subprocess.check_output([own, "--version"]).split(b".")[0][1:]) >= least:
        return own
    return install("nodejs-26", "nodejs=26") / "bin" / "node"


def profile(counts):
    return pprof([(stack, [count * PERIOD], {}) for stack, count in counts.items()],
                 [("cpu", "nanoseconds")], period=PERIOD, duration=60)


def write_files():
    Path("old.pb.gz").write_bytes(profile(OLD))
    Path("new.pb.gz").write_bytes(profile(NEW))
    return ["old.pb.gz", "new.pb.gz"]


def start_server(has_keys):
    Path("keys").write_text("read read-key\ningest ingest-key\n")
    return Server(*["--keys-file", "keys"] * has_keys)


def fill(server):
    for version, counts in enumerate([OLD, NEW], 1):
        server.upload(profile(counts), version=version, time=f"now-{30 - 10 * version}m",
                      headers={"Authorization": "Bearer ingest-key"})


def run_clients(settings, calls):
    return json.loads(run_client("mcp.js", json.dumps(settings), json.dumps(calls), node=node(20)))


def check_every_tool(settings, of_files=False):
    """Returns the text of each tool's answer, as the last client got it."""
    scope = {} if of_files else {"query": '{service="cart"}'}
    sides = {} if of_files else {"base": '{version="1"}', "query": '{version="2"}'}
    calls = [[name, {**(sides if name == "diff" else scope), **arguments}]
             for name, (arguments, _) in TOOLS.items()]
    seen = run_clients(settings, [*calls, ["top", {"colour": "red"}]])
    assert seen.keys() == REVISIONS.keys()
    for client, found in seen.items():
        assert found.get("failure") is None and found["faults"] == [], client
        assert (found["revision"], found["name"]) == (REVISIONS[client], "smolder")
        assert "find_regressions" in found["instructions"]
        assert [tool["name"] for tool in found["tools"]] == list(TOOLS)
        *results, wrong = found["results"]
        assert wrong["isError"] and "colour" in wrong["content"][0]["text"]
        texts = {}
        for tool, (name, arguments), result in zip(found["tools"], calls, results, strict=True):
            jsonschema.validate(arguments, tool["inputSchema"])
            texts[name] = result["content"][0]["text"]
            assert not result["isError"] and TOOLS[name][1] in texts[name], (client, name, result)
    return texts


def test_on_standard_input_over_files():
    texts = check_every_tool({"command": str(SMOLDER), "args": ["mcp", *write_files()]}, True)
    assert not any("http://" in text for text in texts.values())


def test_over_http_on_a_view_of_files():
    with view("--no-open", *write_files()) as server:
        assert f"{server.url}/#" in check_every_tool({"url": f"{server.url}/mcp"}, True)["top"]


@pytest.mark.parametrize("has_keys", [False, True], ids=["open", "keyed"])
def test_over_http(has_keys):
    headers = {"Authorization": "Bearer read-key"} if has_keys else {}
    with start_server(has_keys) as server:
        fill(server)
        texts = check_every_tool({"url": f"{server.url}/mcp", "headers": headers})
        assert f"{server.url}/#" in texts["top"]


def test_over_http_without_the_key_each_client_fails():
    with start_server(has_keys=True) as server:
        for found in run_clients({"url": f"{server.url}/mcp"}, []).values():
            assert re.search("a key is needed|401", found["failure"])


def set_up_snippets(url, has_keys):
    """What the page's set-up tab shows for assistants."""
    script = subprocess.check_output([ROOT / "build/web/node_modules/.bin/esbuild", "--format=esm",
                                      ROOT / "web/src/views/recipes.ts"], text=True)
    script += f"console.log(JSON.stringify(recipesFor(...{json.dumps([url, has_keys])})));"
    recipes = json.loads(subprocess.check_output([need_program("node"), "--input-type=module"],
                                                 input=script, text=True))
    return [step["code"] for recipe in recipes if recipe["id"] == "mcp" for step in recipe["steps"]]


@pytest.mark.parametrize("has_keys", [False, True], ids=["open", "keyed"])
def test_on_standard_input_to_a_server_with_the_settings_that_the_page_shows(has_keys, monkeypatch):
    monkeypatch.setenv("PATH", f"{SMOLDER.parent}{os.pathsep}{os.environ['PATH']}")
    with start_server(has_keys) as server:
        fill(server)
        _, snippet = set_up_snippets(server.url, has_keys)
        settings = json.loads(snippet.replace("A READ KEY", "read-key"))["mcpServers"]["smolder"]
        assert settings["args"] == ["mcp", "--server", server.url]
        assert f"{server.url}/#" in check_every_tool(settings)["top"]


# The suite's cases that apply, and how many of the checks of each pass.
APPLICABLE = {
    "2025-11-25": {"server-initialize": 2, "ping": 2, "tools-list": 3,
                   "dns-rebinding-protection": 2},
    "2026-07-28": {"server-stateless": 21, "http-header-validation": 14, "tools-list": 4,
                   "caching": 4, "dns-rebinding-protection": 2, "server-sse-multiple-streams": 1,
                   "input-required-result-unsupported-methods": 2},
}
# Of those cases, the checks that need prompts, resources, or a tool made for the suite.
INAPPLICABLE_CHECKS = {
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
}
INAPPLICABLE_CASES = [
    # They call tools made for the suite, by name.
    "tools-call-.*", "json-schema-2020-12", "http-custom-header-server-validation",
    # They need what a server may leave out, and ours does not declare.
    "(sep-2164-)?resources?-.*", "prompts-.*", "completion-complete", "logging-set-level",
    "tasks-.*",
    # We ask nothing of a client.
    "elicitation-.*", "input-required-result-.*",
    # We keep no sessions, and open no streams.
    "server-session-lifecycle", "server-sse-.*",
]


@pytest.mark.parametrize("revision", APPLICABLE)
def test_conformance(revision):
    suite = clients_folder() / "node_modules/@modelcontextprotocol/conformance/dist/index.js"
    with start_server(has_keys=False) as server:
        # Its status counts the cases that do not apply, so the checks are judged here.
        done = subprocess.run([node(22), suite, "server", "--url", f"{server.url}/mcp",
                               "--requirements", revision, "--output-dir", "results"],
                              capture_output=True, text=True, timeout=TIMEOUT)
    passed = {}
    for path in Path("results").glob("*/checks.json"):
        case = re.fullmatch(r"server-(.*)-\d{4}-\d\d-\d\dT.*", path.parent.name)[1]
        checks = json.loads(path.read_text())
        faults = [check for check in checks if check["status"] in ("FAILURE", "WARNING")]
        if case in APPLICABLE[revision]:
            assert [check for check in faults if check["id"] not in INAPPLICABLE_CHECKS] == []
            passed[case] = sum(check["status"] == "SUCCESS" for check in checks)
        else:
            assert re.fullmatch("|".join(INAPPLICABLE_CASES), case)
            # Even a refusal must be as the revision's schema says.
            assert [check for check in faults if check["id"] == "wire-schema-valid"] == []
    assert passed == APPLICABLE[revision], done.stderr[-2000:]
