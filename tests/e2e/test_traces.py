"""Trace context at sample time: OpenTelemetry's thread and process context, and Go's labels."""

import json
import subprocess
import sys
import time
from pathlib import Path

import marking
import pytest
from harness import SMOLDER, need_bpf, smolder
from pprof_samples import read_samples
from recording import PROGRAMS, build, started
from serving import Server, environment
from tracing import (ATTRIBUTES, KINDS, MANY, SDK, assert_hung, assert_labelled, count, counted,
                     library_flags, samples_in)

UP = ["up", "--listen=127.0.0.1:0", "--data=data", "-F", "997", "--upload-interval=200ms",
      "--max-overhead=100%"]


@pytest.fixture(params=["bpf", "ptrace"])
def sampler(request):
    if request.param == "bpf":
        need_bpf()
    return f"--sampler={request.param}"


def record(*command, flags=()):
    return smolder("record", "-F", 997, *flags, "--", *command).stderr


def library(model, *flags, compiler=None):
    return build("traces/sdk.c", *library_flags(model), *flags, compiler=compiler)


def whole_program():
    return build("traces/requests.c", SDK, "-DPADDING=40", "-DALIGNMENT=128",
                 "-Wl,--export-dynamic-symbol=otel_thread_ctx_v1")


def loader(compiler=None):
    return build("traces/requests.c", compiler=compiler)


def go_program():
    return build("traces/requests.go", "-ldflags=-s -w")


COMMANDS = {
    "c": lambda: [whole_program(), "serve"],
    "go": lambda: [go_program(), "serve"],
    "python": lambda: [sys.executable, PROGRAMS / "traces" / "requests.py", marking.library()],
}


@pytest.mark.parametrize("language", COMMANDS)
def test_two_kinds_of_request_are_told_apart_in_the_store(language, sampler):
    done = smolder(*UP, sampler, "--", *COMMANDS[language](), 0.8, env=environment())
    spent = dict(zip(KINDS, map(int, done.stdout.splitlines()[-1].split())))
    with Server() as server:
        def top(where):
            answer = server.api("top", query="{}", where=where, limit=0)
            return answer["total"], {row["name"].split(".")[-1] for row in answer["functions"]}

        for name, prefix in KINDS.items():
            total, functions = top('{span_id=~"%s.*"}' % prefix)
            assert total == pytest.approx(spent[name], abs=0.12 * sum(spent.values()))
            assert functions & {*KINDS, "tidy"} == {name}
            assert top('{trace_id=~"%s.*"}' % prefix)[0] == total
            assert top('{span_name="%s"}' % name)[0] == pytest.approx(total, rel=0.02)
        Path("all.pb.gz").write_bytes(server.get("/api/v1/export", query="{}",
                                                 where='{span_id!=""}').body)
        spans = samples_in("search", read_samples("all.pb.gz"))
        one = spans[0][0]["span_id"]
        assert top('{span_id="%s"}' % one)[0] >= spans[0][1]["cpu"]
        assert top('{span_id="%s"}' % one)[1] & {*KINDS, "tidy"} == {"search"}


@pytest.mark.parametrize("model", ["initial-exec", "descriptor", "large-descriptor", "symbolic",
                                   "classic", "protected"])
def test_a_library_that_is_loaded_late(model):
    summary = record(loader(), "serve", 0.3, library(model))
    assert samples_in("bystand", assert_labelled(summary))


@pytest.mark.parametrize("model", ["descriptor", "classic"])
def test_a_library_that_is_linked(model):
    program = build("traces/requests.c", "-Wl,--no-as-needed", str(library(model)))
    summary = record(program, "serve", 0.25)
    assert_labelled(summary)


def test_two_libraries_with_a_variable_each(sampler):
    summary = record(loader(), "serve", 0.4, library("large-descriptor"), library("classic"),
                     flags=[sampler])
    assert_labelled(summary)


def test_a_library_that_has_the_variable_and_another_that_uses_it():
    owner = library("classic", "-DVARIABLE_ONLY")
    user = library("classic", "-DNO_VARIABLE", "-Wl,--no-as-needed", str(owner))
    summary = record(loader(), "serve", 0.3, user)
    assert_labelled(summary)


@pytest.mark.parametrize("model", ["descriptor", "classic"])
def test_musl(model):
    summary = record(loader("musl-gcc"), "serve", 0.3, library(model, compiler="musl-gcc"))
    assert_labelled(summary)


def test_a_static_program():
    program = build("traces/requests.c", SDK, "-static", compiler="musl-gcc")
    summary = record(program, "serve", 0.25)
    assert_labelled(summary)


def test_a_forked_child_goes_by_the_keys_of_its_parent(sampler):
    summary = record(whole_program(), "fork", 0.3, flags=[sampler])
    assert_labelled(summary)


def test_an_exec_leaves_the_context_behind():
    samples = assert_labelled(record(whole_program(), "exec", 0.25))
    after = [labels for _, labels, _ in samples if labels["process"] in ("sh", "dash")]
    assert after and not [labels for labels in after if "span_id" in labels]


@pytest.mark.parametrize("program, user", [(whole_program, "root"), (go_program, "root"),
                                           (whole_program, "unprivileged")])
def test_a_dump_says_which_span_a_blocked_thread_is_in(program, user, request):
    path = program()
    if user == "root":
        need_bpf()
    else:
        request.getfixturevalue(user)
    with started(path, "hang", 1, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert_hung(json.loads(smolder("dump", "-p", process.pid, "--json").stdout))
        assert "  span_name=checkout\n" in smolder("dump", "-p", process.pid).stdout


def test_a_wait_has_its_span():
    need_bpf()
    record(whole_program(), "nap", 0, flags=["--type=offcpu"])
    naps = samples_in("nap", read_samples("smolder.pb.gz"))
    assert {labels.get("span_name") for labels, _ in naps} <= {"checkout", None}
    assert len({labels["span_id"] for labels, _ in naps if labels}) >= 35


def test_a_program_that_waits_straight_after_an_exec_has_its_span(unprivileged):
    """The thread was last seen on a CPU in the shell, whose thread pointer was another."""
    script = f"i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done; exec {whole_program()} hang 1"
    with started(SMOLDER, "record", "--type=offcpu", "-F", 49, "--", "sh", "-c", script,
                 stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.5)
        process.terminate()
        process.wait()
    waits = samples_in("handle", read_samples("smolder.pb.gz"))
    assert any(labels.get("span_name") == "checkout" for labels, _ in waits)


def test_bad_records_are_counted(sampler):
    summary = record(whole_program(), "bad", 0.4, flags=[sampler])
    samples = read_samples("smolder.pb.gz")
    invalid = [samples_in(name, samples) for name in ("half_written", "half_named", "dangling")]
    assert all(invalid) and not [labels for each in invalid for labels, _ in each if labels]
    missed = counted(summary, "before their context was found")
    assert (counted(summary, "with a context that was not valid") ==
            pytest.approx(sum(map(count, invalid)), abs=missed + 5))
    long = samples_in("too_long", samples)
    assert {labels.get("span_name") for labels, _ in long if labels} <= {"search", None}
    assert count([each for each in long if "span_id" in each[0]]) >= max(count(long) - missed, 10)
    assert counted(summary, "with only part of it") == pytest.approx(count(long), abs=missed + 5)


def test_go_with_many_labels():
    summary = record(go_program(), "many", 0.3)
    assert_labelled(summary, attributes=MANY)
    assert counted(summary, "with only part of it") == counted(summary, "with a trace context")


def test_go_with_datadogs_labels():
    record(go_program(), "datadog", 0.2)
    found = [labels for labels, _ in samples_in("search", read_samples("smolder.pb.gz")) if labels]
    assert len(found) > 10
    for labels in found:
        number = labels["span_id"][-4:]
        assert labels == ATTRIBUTES | {"span_name": "search", "span_id": f"aa0000000000{number}",
                                       "profile_id": f"aa0000010000{number}"}


def test_a_dropped_label_never_reaches_the_store():
    smolder(*UP, go_program(), "serve", 0.2,
            env=environment(SMOLDER_DROP_LABEL="http.*, span_name"))
    with Server() as server:
        Path("all.pb.gz").write_bytes(server.get("/api/v1/export", query="{}").body)
    found = [labels for labels, _ in samples_in("search", read_samples("all.pb.gz"))]
    assert {"span_id", "trace_id", "app.thread"} <= set().union(*found)
    assert not {"http.route", "span_name"} & set().union(*found)


def services(**labels):
    with Server() as server:
        for key, value in labels.items():
            assert server.api("labels", key=key, query='{service="shop"}')["values"] == [value]
        return {entry["name"]: entry["cpu"] / 1e9 for entry in server.api("services")["services"]}


def test_a_process_context_names_the_service_even_if_it_comes_late():
    smolder(*UP, whole_program(), "late", 1, env=environment())
    cpu = services(version="4.1", env="staging")
    assert set(cpu) == {"requests", "shop"}
    assert cpu["requests"] >= 0.2 and cpu["shop"] >= 0.3
    assert not [path for path in Path("data").iterdir() if b"hush" in path.read_bytes()]


def test_variables_come_before_the_process_context():
    smolder(*UP, whole_program(), "fork", 0.3, env=environment(SMOLDER_VERSION="9"))
    with Server() as server:
        assert server.total('{service="shop",version="9",env="staging"}') > 0.15e9
        assert server.api("labels", key="version")["values"] == ["9"]


def test_an_excluded_process_is_wanted_once_it_publishes_its_name():
    smolder(*UP, '--include={service="shop"}', whole_program(), "late", 1.5, env=environment())
    assert set(services()) == {"shop"}
