"""Pods, from a stand-in for the API server. tests/matrix has the real one."""

import time
from pathlib import Path

import pytest
from cluster import NODE, Api, cgroup_of, container_id, make_certificate, pod
from placing import Cgroups, Shell, Stored, about, stored, wait_for
from recording import build


def burn(cgroups, pod, seconds=0.1, driver="systemd"):
    return f"{cgroups.enter(cgroup_of(pod, driver))} {build('shapes.c')} burn {seconds}"


@pytest.mark.parametrize("hierarchy, driver", [("v2", "systemd"), ("pids", "cgroupfs")])
def test_a_pod_is_named_after_its_workload(hierarchy, driver):
    minute = int(time.time() / 60)
    pods = {
        ("cart", "1.5"): pod("cart-5d8f7b9c6-x2x7k", "ReplicaSet/cart-5d8f7b9c6", {
            "pod-template-hash": "5d8f7b9c6", "app.kubernetes.io/version": "1.5", "team": "hush"}),
        ("db", "v2"): pod("db-0", "StatefulSet/db", {"version": "v2"}),
        ("logs", "7"): pod("logs-q9z4m", "DaemonSet/logs"),
        ("report", "7"): pod(f"report-{minute}-b6c4d", f"Job/report-{minute}"),
        ("debug", "7"): pod("debug"),
    }
    with Api(*pods.values()) as api, Cgroups(hierarchy) as cgroups:
        # As in a pod, where all of this comes from the environment.
        with Shell(SMOLDER_NODE_NAME=NODE, SMOLDER_KUBERNETES_CREDENTIALS="account",
                   KUBERNETES_SERVICE_HOST="127.0.0.1",
                   KUBERNETES_SERVICE_PORT=str(api.server_port)) as shell:
            wait_for(api.watches)
            shell.run(*[burn(cgroups, each, driver=driver) for each in pods.values()])
    assert "Kubernetes" not in shell.log
    with stored() as store:
        assert store.values("host") == [NODE]
        for (service, version), each in pods.items():
            assert store.labels(f'{{service="{service}"}}') == {
                "service": service, "version": version, "namespace": "shop", "container": "app",
                "pod": each["metadata"]["name"], "language": "native"}
            assert store.seconds(f'{{service="{service}"}}') == about(0.1)
    assert not [path for path in Path("data").iterdir() if b"hush" in path.read_bytes()]


def test_samples_wait_for_a_pod_that_is_not_yet_known():
    starting, late, unknown = pod("starting", running=False), pod("late"), pod("unknown")
    secret = pod("secret", labels={"profile": "no"})
    with Api(starting) as api, Cgroups() as cgroups:
        api.open.clear()
        with Shell(*api.flags, "--exclude=profile=no") as shell:
            shell.run(*[burn(cgroups, each) for each in (starting, late, unknown, secret)])
            api.open.set()
            wait_for(api.watches)
            shell.run(burn(cgroups, starting), "sleep 0.3")
            for each in pod("starting"), secret, late:
                api.put(each)
            api.put(late, "DELETED")
            wait_for(lambda: "late" in Stored(shell).values("service"))
            shell.run(burn(cgroups, starting))
    with stored() as store:
        assert store.values("container") == sorted(["app", container_id("unknown")[:12]])
        assert store.values("pod") == ["late", "starting"]
        assert store.seconds('{service="starting",container="app"}') == about(0.3)
        assert store.seconds('{service="late"}') == about(0.1)
        assert store.seconds('{container!="",pod=""}') == about(0.1)


def test_rules_follow_a_pods_labels_as_they_change():
    def labelled(value):
        return pod("cart", labels={"example.com/profile": value, "version": value})

    with Api(labelled("no"), pod("other")) as api, Cgroups() as cgroups:
        with Shell(*api.flags, '--include=example.com/profile=~"yes.*"') as shell:
            wait_for(api.watches)
            shell.run(burn(cgroups, pod("cart"), 60) + " &", burn(cgroups, pod("other"), 0.3))
            store = Stored(shell)
            assert store.values("service") == []
            api.put(labelled("yes-1"))
            wait_for(lambda: store.values("version") == ["yes-1"])
            api.put(labelled("yes-2"))
            wait_for(lambda: store.values("version") == ["yes-1", "yes-2"])
            assert store.values("service") == ["cart"]
            assert store.server.api("top", query="{}")["functions"][0]["name"] == "leaf"


def test_it_outlasts_a_new_token_and_a_version_that_has_expired():
    with Api() as api, Cgroups() as cgroups, Shell(*api.flags) as shell:
        wait_for(api.watches)
        with api.changed:
            api.rotate_token("second")
            api.put(pod("missed"))
            api.end_watches(expire=True)
        shell.run(burn(cgroups, pod("missed")))
        wait_for(lambda: "missed" in Stored(shell).values("pod"))
        assert sum("watch" not in query for query in api.requests) == 2
    assert "Kubernetes" not in shell.log


@pytest.mark.parametrize("fault, message", [
    ((403, {"message": "pods is forbidden"}), "let the service account list and watch pods"),
    ((200, b"<html>"), "its answer is not a list of pods"),
    ("token", "it refused the token in account (401)"),
])
def test_a_fault_is_said_once_and_so_is_its_end(fault, message):
    with Api() as api:
        api.token, api.fault = ("other", None) if fault == "token" else (api.token, fault)
        with Shell(*api.flags) as shell:
            wait_for(lambda: len(api.requests) >= 2)
            api.token, api.fault = "first", None
            api.put(pod("cart"))
            wait_for(api.watches)
            api.put(pod("cart"))
            wait_for(lambda: "pods are followed again" in shell.log)
    assert shell.log.count("cannot follow pods") == shell.log.count(message) == 1


def test_the_token_goes_only_to_a_server_that_is_trusted():
    with Api() as api:
        make_certificate("account")
        with Shell(*api.flags) as shell:
            wait_for(lambda: "its certificate is not trusted" in shell.log)
        Path("account/token").unlink()
        with Shell(*api.flags) as shell:
            wait_for(lambda: "account/token" in shell.log)
        assert not api.requests
