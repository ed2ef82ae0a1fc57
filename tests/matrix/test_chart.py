"""The Helm chart, installed into a real Kubernetes API server on loopback. No pod runs there."""

import json
import ssl
import subprocess
import time
import urllib.error
import urllib.request

import pytest
import releases
from deploying import CHART, EVERY_VALUE, free_port, helm, values_file
from harness import need_program
from recording import started


class Cluster:
    def __init__(self, port, folder):
        self.url = f"https://127.0.0.1:{port}"
        self.authority = folder / "apiserver.crt"

    def request(self, path, body=None, token="admin"):
        """The status, and the answer."""
        request = urllib.request.Request(
            self.url + path, body and json.dumps(body).encode(),
            {"Authorization": f"Bearer {token}", "Content-Type": "application/json"})
        try:
            reply = urllib.request.urlopen(
                request, context=ssl.create_default_context(cafile=self.authority), timeout=60)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        return reply.status, reply.read().decode()

    def api(self, path, body=None):
        status, text = self.request(path, body)
        assert status < 300, text
        return json.loads(text)

    def wait_until_ready(self, *processes):
        while all(process.poll() is None for process in processes):
            try:
                if self.request("/readyz")[0] == 200:
                    return
            except OSError:
                pass
            time.sleep(0.2)
        pytest.fail((self.authority.parent / "log").read_text()[-3000:])

    def add_namespace(self, name, level):
        self.api("/api/v1/namespaces", {"metadata": {
            "name": name, "labels": {"pod-security.kubernetes.io/enforce": level}}})
        self.api(f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})

    def helm(self, namespace, *arguments):
        return helm(*arguments, f"--namespace={namespace}", f"--kube-apiserver={self.url}",
                    "--kube-token=admin", f"--kube-ca-file={self.authority}")

    def try_pod(self, namespace, workload):
        """Asks for the pod that the workload's controller would, without keeping it."""
        spec = self.api(f"/apis/apps/v1/namespaces/{namespace}/{workload}")["spec"]
        pod = spec["template"]
        pod["metadata"]["name"] = "trial"
        for claim in spec.get("volumeClaimTemplates", []):
            pod["spec"]["volumes"].append({"name": claim["metadata"]["name"],
                                           "persistentVolumeClaim": {"claimName": "trial"}})
        return self.request(f"/api/v1/namespaces/{namespace}/pods?dryRun=All", pod)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    programs = releases.install("kubernetes", "kubernetes-server", "etcd") / "bin"
    folder = tmp_path_factory.mktemp("cluster")
    store, peers, port = f"http://127.0.0.1:{free_port()}", free_port(), free_port()
    (folder / "tokens").write_text("admin,admin,1,system:masters\n")
    subprocess.run([need_program("openssl"), "genrsa", "-out", folder / "signer"], check=True)
    with open(folder / "log", "w") as log, \
            started(programs / "etcd", f"--listen-client-urls={store}",
                    f"--advertise-client-urls={store}",
                    f"--listen-peer-urls=http://127.0.0.1:{peers}",
                    cwd=folder, stderr=log) as etcd, \
            started(programs / "kube-apiserver", f"--etcd-servers={store}", "--cert-dir=.",
                    "--bind-address=127.0.0.1", f"--secure-port={port}",
                    "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
                    "--token-auth-file=tokens", "--authorization-mode=RBAC",
                    "--service-account-issuer=test", "--service-account-key-file=signer",
                    "--service-account-signing-key-file=signer",
                    "--service-cluster-ip-range=10.0.0.0/24", cwd=folder, stderr=log) as server:
        cluster = Cluster(port, folder)
        cluster.wait_until_ready(etcd, server)
        yield cluster


AGENT = "daemonsets/prof-smolder-agent"
SERVER = "statefulsets/prof-smolder-server"


@pytest.mark.parametrize("namespace, values", [("plain", {}), ("full", EVERY_VALUE)])
def test_it_installs_and_its_pods_are_admitted(cluster, namespace, values):
    cluster.add_namespace(namespace, "privileged")
    done = cluster.helm(namespace, "install", "prof", CHART, values_file(values))
    assert done.stderr == ""  # where the API's warnings would be
    assert f"-n {namespace} port-forward service/prof-smolder-server" in done.stdout
    for workload in AGENT, SERVER:
        status, text = cluster.try_pod(namespace, workload)
        assert status == 201, text


def test_the_server_meets_the_restricted_standard_and_the_agent_cannot(cluster):
    cluster.add_namespace("strict", "restricted")
    cluster.helm("strict", "install", "prof", CHART)
    assert cluster.try_pod("strict", SERVER)[0] == 201
    status, text = cluster.try_pod("strict", AGENT)
    assert status == 403 and "hostPID" in text


def test_an_upgrade_keeps_the_keys_and_uninstalling_leaves_no_role(cluster):
    cluster.add_namespace("upgraded", "privileged")
    secret = "/api/v1/namespaces/upgraded/secrets/prof-smolder-keys"
    role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/upgraded:prof-smolder-agent"
    cluster.helm("upgraded", "install", "prof", CHART)
    keys = cluster.api(secret)["data"]
    cluster.helm("upgraded", "upgrade", "prof", CHART, "--set=agent.frequency=49")
    assert cluster.api(secret)["data"] == keys
    assert "--frequency=49" in str(cluster.api(f"/apis/apps/v1/namespaces/upgraded/{AGENT}"))
    assert cluster.request(role)[0] == 200
    cluster.helm("upgraded", "uninstall", "prof")
    assert cluster.request(role)[0] == 404


def test_the_agents_account_may_read_pods_and_nothing_else(cluster):
    cluster.add_namespace("rights", "privileged")
    cluster.helm("rights", "install", "prof", CHART)
    token = cluster.api("/api/v1/namespaces/rights/serviceaccounts/prof-smolder-agent/token",
                        {"spec": {}})["status"]["token"]
    pods = "/api/v1/pods?fieldSelector=spec.nodeName%3Done"
    for path in pods, f"{pods}&watch=true&timeoutSeconds=1":
        assert cluster.request(path, token=token)[0] == 200
    for path in "/api/v1/namespaces/rights/secrets", "/api/v1/nodes":
        assert cluster.request(path, token=token)[0] == 403
    assert cluster.request("/api/v1/namespaces/rights/pods", {"metadata": {}}, token)[0] == 403
