"""The Helm chart, rendered; and its containers' commands, run. tests/matrix applies it."""

import base64
import json
import re
import ssl
import subprocess
import urllib.request
from pathlib import Path

import pytest
import yaml
from deploying import (CHART, DEPLOY, EVERY_VALUE, container_of, flags_of, free_port, helm, pod_of,
                       render, values_file, variables_of)
from harness import SMOLDER, need_bpf, need_program, smolder
from recording import build, started
from serving import Server, environment


@pytest.mark.parametrize("values", [{}, EVERY_VALUE], ids=["defaults", "every value"])
def test_lint_passes_and_the_program_knows_each_flag_and_variable(values):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values_file(values)).stdout
    manifests = render(values)
    for kind in "DaemonSet", "StatefulSet":
        container = container_of(manifests[kind])
        command, *flags = container["args"]
        assert flags and {re.match(r"--([\w-]+)", flag)[1] for flag in flags} <= flags_of(command)
        assert {entry["name"] for entry in container.get("env", [])} <= variables_of(command)
        claims = manifests[kind]["spec"].get("volumeClaimTemplates", [])
        volumes = pod_of(manifests[kind])["volumes"] + [claim["metadata"] for claim in claims]
        assert (sorted(mount["name"] for mount in container["volumeMounts"]) ==
                sorted(volume["name"] for volume in volumes))


def test_it_has_the_programs_version():
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert smolder("--version").stdout == f"smolder {version}\n"
    assert container_of(render()["DaemonSet"])["image"] == f"smolder:{version}"


def test_the_agent_sees_the_node_and_has_the_rights_of_its_unit():
    manifests = render()
    pod = pod_of(manifests["DaemonSet"])
    assert pod["hostPID"] and "hostNetwork" not in pod
    assert manifests["ClusterRole"]["rules"] == [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch"]}]
    assert manifests["ClusterRoleBinding"]["subjects"] == [
        {"kind": "ServiceAccount", "name": pod["serviceAccountName"], "namespace": "watch"}]
    assert pod["volumes"][0]["hostPath"]["path"] == "/var/lib/smolder-agent/watch/prof"

    context = container_of(manifests["DaemonSet"])["securityContext"]
    assert "privileged" not in context and context["capabilities"]["drop"] == ["ALL"]
    unit = set(re.findall(r"\bCAP_(\w+)", " ".join(re.findall(
        r"^AmbientCapabilities=.*", (DEPLOY / "systemd/smolder-agent.service").read_text(), re.M))))
    # The unit sets the limit on locked memory, which a pod cannot.
    assert set(context["capabilities"]["add"]) - {"IPC_LOCK"} == unit - {"SYS_ADMIN"}


def test_apparmor_is_set_as_each_release_of_kubernetes_wants():
    old = render({}, "--kube-version=1.29.3")["DaemonSet"]
    assert list(old["spec"]["template"]["metadata"]["annotations"].values()) == ["unconfined"]
    assert "appArmorProfile" not in container_of(old)["securityContext"]
    new = render({}, "--kube-version=1.30.1-gke.7")["DaemonSet"]
    assert container_of(new)["securityContext"]["appArmorProfile"] == {"type": "Unconfined"}


def test_the_agent_is_pointed_at_the_service_of_the_server():
    manifests = render(release="a-long-name" * 4)
    service, server = manifests["Service"], manifests["StatefulSet"]
    assert len(server["metadata"]["name"]) <= 52
    assert (f"--server=http://{service['metadata']['name']}.watch.svc:4747"
            in container_of(manifests["DaemonSet"])["args"])
    for kind, is_selected in ("StatefulSet", True), ("DaemonSet", False):
        labels = manifests[kind]["spec"]["template"]["metadata"]["labels"]
        assert (service["spec"]["selector"].items() <= labels.items()) == is_selected


def test_either_half_can_be_left_out():
    agents = render({"server": {"enabled": False}, "keys": {"existingSecret": "mine"},
                     "agent": {"server": "https://profiles.example.com"}})
    assert set(agents) == {"DaemonSet", "ServiceAccount", "ClusterRole", "ClusterRoleBinding"}
    assert '"name": "mine"' in json.dumps(container_of(agents["DaemonSet"])["env"])
    server = render({"agent": {"enabled": False},
                     "server": {"persistence": {"existingClaim": "old"}}})
    assert set(server) == {"StatefulSet", "Service", "Secret"}
    assert "volumeClaimTemplates" not in server["StatefulSet"]["spec"]


@pytest.mark.parametrize("values, cause", [
    ({"agent": {"maxOverhed": "1%"}}, "maxOverhed"),
    ({"agent": {"maxMemory": "256Mi"}}, "maxMemory"),
    ({"server": {"metricsPort": 4747}}, "metricsPort"),
    ({"server": {"enabled": False}, "keys": {"existingSecret": "mine"}}, "agent.server must"),
    ({"server": {"enabled": False}, "agent": {"server": "http://a"}}, "keys.existingSecret must"),
])
def test_a_wrong_value_is_named(values, cause):
    assert cause in helm("template", CHART, values_file(values), status=1).stderr


class Container:
    """A container's command on this machine: its volumes are folders, and its ports loopback's."""

    def __init__(self, workload, secrets):
        self.spec = container_of(workload)
        self.ports = {port["name"]: free_port() for port in self.spec["ports"]}
        self.arguments = self.spec["args"]
        for port in self.spec["ports"]:
            self.replace(f"0.0.0.0:{port['containerPort']}",
                         f"127.0.0.1:{self.ports[port['name']]}")
        volumes = {volume["name"]: volume for volume in pod_of(workload)["volumes"]}
        for mount in self.spec["volumeMounts"]:
            folder = Path(f"{self.spec['name']}-{mount['name']}")
            folder.mkdir()
            self.replace(f"={mount['mountPath']}", f"={folder}")
            secret = volumes.get(mount["name"], {}).get("secret", {}).get("secretName")
            for name, text in secrets.get(secret, {}).items():
                (folder / name).write_text(text)
        assert not [word for word in self.arguments if "=/" in word or "0.0.0.0" in word]
        self.variables = environment()
        for entry in self.spec["env"]:
            if source := entry.get("valueFrom", {}).get("secretKeyRef"):
                self.variables[entry["name"]] = secrets[source["name"]][source["key"]]
            elif "value" in entry:
                self.variables[entry["name"]] = entry["value"]

    def replace(self, old, new):
        self.arguments = [word.replace(old, new) for word in self.arguments]

    def pass_probes(self):
        probes = [value["httpGet"] for key, value in self.spec.items() if key.endswith("Probe")]
        assert len(probes) >= 2
        for probe in probes:
            url = f"{probe.get('scheme', 'HTTP')}://127.0.0.1:{self.ports[probe['port']]}"
            trust = ssl.create_default_context(cafile="cert.pem")
            assert urllib.request.urlopen(url + probe["path"], context=trust).status == 200


def test_the_containers_commands_run_and_talk_to_each_other():
    need_bpf()
    subprocess.run([need_program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes",
                    "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-keyout", "key.pem", "-out", "cert.pem"], check=True, capture_output=True)
    manifests = render(EVERY_VALUE)
    keys = {name: base64.b64decode(text).decode()
            for name, text in manifests["Secret"]["data"].items()}
    certificate = Path("cert.pem").read_text()
    secrets = {manifests["Secret"]["metadata"]["name"]: keys, "authority": {"ca.crt": certificate},
               "certificate": {"tls.crt": certificate, "tls.key": Path("key.pem").read_text()}}
    server = Container(manifests["StatefulSet"], secrets)
    agent = Container(manifests["DaemonSet"], secrets)
    agent.replace("prof-smolder-server.watch.svc:443", f"127.0.0.1:{server.ports['api']}")
    rights = agent.spec["securityContext"]["capabilities"]["add"]
    confined = ["setpriv", "--no-new-privs",
                "--bounding-set=-all," + ",".join(f"+{name.lower()}" for name in rights)]

    with Server(*server.arguments[1:], data=None, listen=None, retention=None,
                env=server.variables) as running:
        server.pass_probes()
        with started(*confined, SMOLDER, *agent.arguments, "--sampler=bpf", "--", "sh", "-c",
                     '"$0" 0.5 3 >&2; echo; read _', build("split.c"), env=agent.variables,
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            agent.pass_probes()
            process.communicate(b"\n", timeout=60)
            assert process.returncode == 0
        reader = environment(SMOLDER_SERVER=running.url, SMOLDER_SERVER_CA="cert.pem",
                             SMOLDER_API_KEY=keys["read"])
        assert "main" in smolder("top", '{service="worker"}', "--limit=0", env=reader).stdout
        assert EVERY_VALUE["agent"]["labels"]["env"] in smolder("labels", "env", env=reader).stdout
