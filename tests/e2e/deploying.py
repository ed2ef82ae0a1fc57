"""Builds the Debian package, and renders the Helm chart."""

import functools
import os
import re
import socket
import subprocess
from pathlib import Path

import releases
import yaml
from harness import ROOT, folded_stacks, need_program, smolder

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm" / "smolder"


def share_through(path, *names):
    """The share of a profile's CPU time that is in whole stacks with these frames in a row."""
    stacks = folded_stacks(path)
    wanted = f";{';'.join(names)};"
    return sum(value for stack, value in stacks.items()
               if wanted in f";{stack};" and "[truncated]" not in stack) / sum(stacks.values())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def build_package(folder):
    need_program("dh")
    done = subprocess.run([DEPLOY / "make-deb", folder], capture_output=True, text=True,
                          env={**os.environ, "DEB_BUILD_OPTIONS": "noautodbgsym"})
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip())


@functools.cache
def helm_program():
    return releases.install("helm", "kubernetes-helm") / "bin" / "helm"


def helm(*arguments, status=0, **variables):
    """It has no settings, and so no cluster, but what `variables` give it."""
    done = subprocess.run([helm_program(), *map(str, arguments)], capture_output=True, text=True,
                          env={"HOME": str(Path.cwd()), **variables}, timeout=120)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def values_file(values):
    Path("values.yaml").write_text(yaml.safe_dump(values))
    return "--values=values.yaml"


def render(values=None, *flags, release="prof"):
    """The manifests by kind, of each of which the chart has one at most."""
    text = helm("template", release, CHART, "--namespace=watch", values_file(values or {}),
                *flags).stdout
    manifests = list(filter(None, yaml.safe_load_all(text)))
    by_kind = {manifest["kind"]: manifest for manifest in manifests}
    assert len(by_kind) == len(manifests)
    return by_kind


def pod_of(workload):
    return workload["spec"]["template"]["spec"]


def container_of(workload):
    [container] = pod_of(workload)["containers"]
    return container


@functools.cache
def flags_of(command):
    return set(re.findall(r"^ +(?:-\w, )?--([\w-]+)", smolder(command, "--help").stdout, re.M))


def variables_of(command):
    """All that the command reads its settings from."""
    named = {"SMOLDER_" + flag.upper().replace("-", "_") for flag in flags_of(command)}
    return named | ({"SMOLDER_API_KEY"} if command == "agent" else set())


# Every value that adds a flag, a variable or a volume.
EVERY_VALUE = {
    "image": {"repository": "registry.example.com:5000/smolder", "pullSecrets": ["pull"]},
    "agent": {
        "caSecret": "authority", "labels": {"env": 'a "b": {{c}} #d'}, "sysAdmin": True,
        "include": ['{language=~"native|python"}'], "exclude": ['{service="other"}'],
        "extraArgs": ["--interpreter-frames"], "podAnnotations": {"a.example.com/b": "true"},
        "extraEnv": [{"name": "SMOLDER_SERVICE", "value": "worker"}],
        "priorityClassName": "system-node-critical", "spool": {"hostPath": "/srv/spool"},
    },
    "server": {
        "tlsSecret": "certificate", "publicUrl": "https://profiles.example.com",
        "extraArgs": ["--max-series=10"], "service": {"port": 443},
        "extraEnv": [{"name": "SMOLDER_MAX_UPLOAD_SIZE", "value": "1MiB"}],
        "persistence": {"storageClass": "fast"},
    },
}
