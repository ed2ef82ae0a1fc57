"""A real API server, with its access rules, and the real controllers that make and name pods.

No kubelet runs: the test puts each pod on the node, makes its cgroup and reports its container.
"""

import json
import socket
import ssl
import subprocess
from contextlib import ExitStack, suppress
from http.client import HTTPSConnection
from pathlib import Path

import pytest
from cluster import NODE, cgroup_of, container_id, make_certificate
from placing import Cgroups, Shell, Stored, about, isolated, stored, wait_for
from recording import build
from releases import install

PODS = "/api/v1/namespaces/default/pods"
RBAC = "/apis/rbac.authorization.k8s.io/v1"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Cluster(ExitStack):
    def start(self, name, *flags):
        process = subprocess.Popen([self.programs / name, *flags], env=isolated(),
                                   stderr=self.enter_context(open(f"{name}.log", "a")))
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def call(self, path, body=None, method=None):
        connection = HTTPSConnection("127.0.0.1", self.port, timeout=30,
                                     context=ssl.create_default_context(cafile="account/ca.crt"))
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection.request(method or ("POST" if body else "GET"), path, body and json.dumps(body),
                           {"Authorization": "Bearer admin", "Content-Type": kind})
        with connection.getresponse() as reply:
            text = reply.read()
            assert reply.status < 300, text
            return json.loads(text)

    def is_ready(self):
        with suppress(OSError, AssertionError):
            return self.call("/api/v1/namespaces/default")

    def start_server(self):
        self.server = self.start(
            "kube-apiserver", f"--etcd-servers={self.etcd}", "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}", "--tls-cert-file=account/ca.crt",
            "--tls-private-key-file=account/key", "--token-auth-file=users",
            "--authorization-mode=RBAC", "--service-account-issuer=test",
            "--service-account-key-file=account/ca.crt", "--service-cluster-ip-range=10.0.0.0/24",
            "--service-account-signing-key-file=account/key",
            "--disable-admission-plugins=ServiceAccount")
        wait_for(self.is_ready)

    def boot(self):
        self.programs = install("kubernetes-1.34", "kubernetes-server=1.34", "etcd") / "bin"
        self.port, self.etcd = free_port(), f"http://127.0.0.1:{free_port()}"
        self.url = f"https://127.0.0.1:{self.port}"
        make_certificate("account")
        Path("users").write_text("admin,admin,1,system:masters\n")
        self.start("etcd", f"--listen-client-urls={self.etcd}",
                   f"--advertise-client-urls={self.etcd}",
                   f"--listen-peer-urls=http://127.0.0.1:{free_port()}")
        self.start_server()
        Path("config").write_text(json.dumps({
            "clusters": [{"name": "a", "cluster": {"server": self.url,
                                                   "certificate-authority": "account/ca.crt"}}],
            "users": [{"name": "a", "user": {"token": "admin"}}], "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}]}))
        self.start("kube-controller-manager", "--kubeconfig=config", "--secure-port=0",
                   "--leader-elect=false",
                   "--controllers=deployment,replicaset,statefulset,daemonset,job,cronjob")

    def make_account(self):
        accounts = "/api/v1/namespaces/default/serviceaccounts"
        self.call(accounts, {"metadata": {"name": "agent"}})
        token = self.call(f"{accounts}/agent/token", {"spec": {}})["status"]["token"]
        Path("account/token").write_text(token)

    def grant(self):
        self.call(f"{RBAC}/clusterroles", {"metadata": {"name": "agent"}, "rules": [
            {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch"]}]})
        self.call(f"{RBAC}/clusterrolebindings", {
            "metadata": {"name": "agent"}, "roleRef": {"kind": "ClusterRole", "name": "agent"},
            "subjects": [{"kind": "ServiceAccount", "name": "agent", "namespace": "default"}]})

    def report_running(self, pod):
        name = pod["metadata"]["name"]
        status = {"name": "app", "containerID": f"containerd://{container_id(name)}"}
        self.call(f"{PODS}/{name}/status", {"status": {"containerStatuses": [status]}}, "PATCH")


def template(name, **spec):
    return {"metadata": {"name": name, "labels": {"app": name}}, "spec": {
        "nodeName": NODE, "containers": [{"name": "app", "image": "shop/app:7"}], **spec}}


def make_workloads(cluster):
    cluster.call("/api/v1/nodes", {"metadata": {"name": NODE}})
    for kind, name in ("deployments", "cart"), ("statefulsets", "db"), ("daemonsets", "logs"):
        cluster.call(f"/apis/apps/v1/namespaces/default/{kind}", {
            "metadata": {"name": name},
            "spec": {"selector": {"matchLabels": {"app": name}},
                     "template": template(name, tolerations=[{"operator": "Exists"}])}})
    batch = "/apis/batch/v1/namespaces/default"
    job = {"template": template("job", restartPolicy="Never")}
    cluster.call(f"{batch}/jobs", {"metadata": {"name": "migrate-20240131"}, "spec": job})
    cluster.call(f"{batch}/cronjobs", {"metadata": {"name": "report"}, "spec": {
        "schedule": "* * * * *", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": job}}})
    cluster.call(PODS, template("debug"))
    cluster.call(PODS, template("secret"))
    # The CronJob is due within a minute.
    wait_for(lambda: len(cluster.call(PODS)["items"]) >= 6)
    wait_for(lambda: len(cluster.call(PODS)["items"]) == 7)


@pytest.fixture
def cluster():
    with Cluster() as started:
        started.boot()
        yield started


def test_the_controllers_pods_are_named_with_rights_to_pods_alone(cluster):
    def burn(pod):
        return f"{cgroups.enter(cgroup_of(pod))} {build('shapes.c')} burn 0.2"

    cluster.make_account()
    make_workloads(cluster)
    with Cgroups() as cgroups, Shell(
            f"--node-name={NODE}", f"--kubernetes-api={cluster.url}",
            "--kubernetes-credentials=account", "--exclude=app=secret") as shell:
        wait_for(lambda: "it forbids this (403)" in shell.log)
        cluster.grant()
        pods = cluster.call(PODS)["items"]
        shell.run(*map(burn, pods))
        for pod in pods:
            if not pod["spec"].get("nodeName"):
                cluster.call(f"{PODS}/{pod['metadata']['name']}/binding",
                             {"metadata": {"name": pod["metadata"]["name"]},
                              "target": {"name": NODE}})
            cluster.report_running(pod)
        wait_for(lambda: len(Stored(shell).values("pod")) == 6)

        cluster.server.kill()
        wait_for(lambda: "cannot connect" in shell.log or shell.log.count("cannot follow") > 1)
        cluster.start_server()
        after = cluster.call(PODS, template("after"))
        cluster.report_running(after)
        shell.run(burn(after))
        wait_for(lambda: "after" in Stored(shell).values("pod"))
    print(shell.log)
    assert shell.log.count("cannot follow") <= 4
    with stored() as store:
        services = ["after", "cart", "db", "debug", "logs", "migrate-20240131", "report"]
        assert store.values("service", '{container!=""}') == services
        for service in services:
            assert store.seconds(f'{{service="{service}",version="7"}}') == about(0.2)
