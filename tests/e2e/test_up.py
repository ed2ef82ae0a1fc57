"""`up`: the sampler, the store and the server in one."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import SMOLDER, need_bpf, need_program, smolder
from recording import BUILT, build, started
from serving import Server, environment

UP = ["up", "--listen=127.0.0.1:0", "--data=data", "-F", "499", "--upload-interval=200ms"]


def stored_cpu():
    """Seconds by service, as a new server finds them."""
    with Server() as server:
        return {entry["name"]: entry["cpu"] / 1e9 for entry in server.api("services")["services"]}


def test_services_are_named_by_their_environment_or_their_program():
    need_bpf()
    script = ('OTEL_SERVICE_NAME=cart "$0" burn 0.4; "$0" burn 0.3; '
              'OTEL_SERVICE_NAME=cart SMOLDER_SERVICE="<till>" "$0" forked 0.2; exit 5')
    smolder(*UP, "--", "sh", "-c", script, build("shapes.c"), status=5, env=environment())
    cpu = stored_cpu()
    assert ({name: cpu[name] for name in ("cart", "shapes", "<till>")} ==
            pytest.approx({"cart": 0.4, "shapes": 0.3, "<till>": 0.2}, abs=0.08))


def values(server, key, query="{}"):
    return server.api("labels", key=key, query=query)["values"]


def duration(server, query):
    """The seconds that a rate is divided by."""
    Path("side.pb.gz").write_bytes(server.get("/api/v1/export", query=query, comparable="").body)
    return json.loads(smolder("info", "side.pb.gz", "--json").stdout)["duration"] / 1e9


TWO_VERSIONS = ('SMOLDER_SERVICE=cart SMOLDER_VERSION=1 SMOLDER_ENV=prod "$0" burn 0.2 & '
                'OTEL_RESOURCE_ATTRIBUTES=service.name=cart,service.version=2,token=hush '
                'SENTINEL_ENV=test "$0" burn 0.4; wait')


def test_two_versions_side_by_side_are_separate_series():
    need_bpf()
    smolder(*UP, "sh", "-c", TWO_VERSIONS, build("shapes.c"), env=environment())
    with Server() as server:
        assert server.api("labels")["labels"] == ["env", "host", "language", "service", "version"]
        for labels, seconds in ('version="1",env="prod"', 0.2), ('version="2",env="test"', 0.4):
            total = server.total('{service="cart",language="native",%s}' % labels)
            assert total / 1e9 == pytest.approx(seconds, abs=0.08)
    assert not [path for path in Path("data").iterdir() if b"hush" in path.read_bytes()]


def test_given_labels_override_those_of_a_process():
    need_bpf()
    smolder(*UP, "--service=shop", "--label=version=9", "--label=language=c", "--label=env=",
            "sh", "-c", TWO_VERSIONS, build("shapes.c"), env=environment())
    with Server() as server:
        assert ([values(server, key) for key in ("service", "version", "language", "env")] ==
                [["shop"], ["9"], ["c"], []])


def test_a_service_has_one_language_from_its_first_sample():
    need_bpf()
    # A shell starts each, and Ruby's runtime is a library: both are sampled before it is there.
    programs = {"python": [sys.executable, "-c", "sum(range(10**6))"],
                "ruby": [need_program("ruby"), "-e", "10**6"],
                "go": [build("split.go"), "0.1", "1"],
                "native": [build("shapes.c"), "burn", "0.05"]}
    launcher = 'i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; "$@"'
    if b"rustc version" in build("split.rs").read_bytes():  # older compilers leave no mark
        programs["rust"] = [build("split.rs"), "0.1", "1"]
    script = "; ".join(f"SMOLDER_SERVICE={name} sh -c '{launcher}' sh {shlex.join(map(str, words))}"
                       for name, words in programs.items())
    smolder(*UP, "-F", "2999", "--upload-interval=100ms", "sh", "-c", script, env=environment())
    with Server() as server:
        for name in programs:
            assert values(server, "language", '{service="%s"}' % name) == [name]


@pytest.mark.parametrize("interval", ["100ms", "1h"])
def test_a_duration_is_the_life_of_the_process_busy_or_idle(interval):
    need_bpf()
    program = ("import time; start = time.monotonic(); sum(range(10**6)); time.sleep(0.6); "
               "print(time.monotonic() - start)")
    script = ('sleep 0.4; date +%s.%N; SMOLDER_SERVICE=brief "$0" -c "$1"; date +%s.%N; sleep 0.4')
    printed = smolder(*UP, "--upload-interval", interval, "sh", "-c", script, sys.executable,
                      program, env=environment()).stdout
    before, inside, after = map(float, printed.split()[-3:])
    with Server() as server:
        assert inside - 0.01 < duration(server, '{service="brief"}') < after - before + 0.01


def test_processes_that_are_gone_take_their_parents_service():
    need_bpf()
    script = 'for i in $(seq 100); do "$0" burn 0.003; done'
    smolder(*UP, "sh", "-c", script, build("shapes.c"), env=environment(OTEL_SERVICE_NAME="jobs"))
    cpu = stored_cpu()
    assert cpu["jobs"] >= 0.97 * sum(cpu.values()) > 0.25


def test_a_server_that_writes_its_title_over_its_environment_keeps_its_service():
    need_bpf()
    script = '$0 = "worker"; sleep 1; fork or do { 1 while (times)[0] < 0.3; exit }; wait'
    smolder(*UP, "perl", "-e", script, env=environment(OTEL_SERVICE_NAME="mail"))
    assert list(stored_cpu()) == ["mail"]


def test_signals_for_the_command_reach_it():
    need_bpf()
    script = 'trap "exit 6" USR1; echo; while :; do sleep 0.05; done'
    with Server("sh", "-c", script, command="up") as server:
        server.process.stdout.readline()
        assert server.stop(signal.SIGUSR1) == 6


def test_as_a_containers_first_process_it_reaps_orphans():
    need_bpf()
    script = 'orphan=$(sleep 0.1 >/dev/null & echo $!); while test -e /proc/$orphan; do :; done'
    subprocess.run(["unshare", "--pid", "--kill-child", "--mount-proc", SMOLDER, *UP, "sh", "-c",
                    script], check=True, timeout=60)


def test_profiles_can_be_queried_while_it_runs_and_after_a_restart():
    need_bpf()
    query = {"query": '{service="shop",env="test",host="%s"}' % socket.gethostname(), "limit": 0}
    with Server("--service=shop", "--label", "env=test", "--", build("split.c"), 60, 3,
                command="up", env=environment(SMOLDER_UPLOAD_INTERVAL="200ms")) as server:
        deadline = time.monotonic() + 30
        while (live := server.total(**query)) < 0.5e9:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        assert server.stop() == 128 + signal.SIGTERM
    with Server() as server:
        top = server.api("top", **query)
    assert top["total"] >= live
    assert {"main", "descend", "sixty"} <= {row["name"] for row in top["functions"]}


def test_without_a_command_it_profiles_its_pid_namespace_and_nothing_else():
    need_bpf()
    script = ('OTEL_SERVICE_NAME=early "$0" burn 60 & mkfifo ready; "$@" >ready & up=$!; '
              'read -r line <ready; OTEL_SERVICE_NAME=late "$0" burn 0.4; kill $up; wait $up')
    with started(build("split.c"), 60, 1):
        subprocess.run(["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script,
                        build("shapes.c"), SMOLDER, *UP], check=True, env=environment())
    cpu = stored_cpu()
    assert cpu["early"] > 0.05 and cpu["late"] == pytest.approx(0.4, abs=0.1)
    assert "split" not in cpu
    with Server() as server:
        for service in ("early", "late"):
            top = server.api("top", query='{service="%s"}' % service)
            assert top["functions"][0]["name"] == "leaf"


def test_the_command_runs_even_if_it_cannot_be_profiled():
    program, options = SMOLDER, {}
    data = os.path.join(BUILT.name, "unprivileged")
    os.mkdir(data)
    if os.geteuid() == 0:
        program = shutil.copy(SMOLDER, BUILT.name)
        options = {"user": 65534, "group": 65534, "extra_groups": []}
        os.chown(data, 65534, 65534)
    done = subprocess.run([program, *UP, "--sampler=bpf", "--data", data, "sh", "-c", "exit 4"],
                          cwd="/", capture_output=True, text=True, **options)
    assert done.returncode == 4
    assert "sh runs without being profiled: no permission" in done.stderr


@pytest.mark.parametrize("flag, status, message", [
    ("--upload-interval=0", 2, "--upload-interval must be"),
    ("--label=a b=c", 2, "is not a label key"),
    ("--data=/proc/data", 125, "/proc/data"),
])
def test_a_fault_is_found_before_the_command_runs(flag, status, message):
    assert message in smolder(*UP, flag, "--", "touch", "ran", status=status).stderr
    assert not os.path.exists("ran")
