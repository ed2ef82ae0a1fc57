"""HTTPS, with certificates from OpenSSL and curl as the client."""

import json
import subprocess
from pathlib import Path

import pytest

from harness import need_program, smolder
from serving import Server


@pytest.fixture(autouse=True)
def certificates(tmp_path):
    for name in ["own", "other"]:
        subprocess.run(
            [need_program("openssl"), "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
             "ec_paramgen_curve:prime256v1", "-subj", "/CN=test", "-addext",
             "subjectAltName=IP:127.0.0.1", "-keyout", f"{name}.key", "-out", f"{name}.crt"],
            cwd=tmp_path, check=True, capture_output=True)


def curl(*arguments):
    return subprocess.run([need_program("curl"), "-sSf", "--noproxy", "*", *arguments],
                          capture_output=True, text=True)


def test_a_profile_goes_there_and_back_over_tls_alone():
    Path("profile").write_text("main;work 7\n")
    with Server("--tls-cert", "own.crt", "--tls-key", "own.key") as server:
        assert server.url.startswith("https://")
        upload = ["--data-binary", "@profile", f"{server.url}/api/v1/profiles?service=a"]
        assert not curl("--cacert", "own.crt", "-H", f"Origin: {server.url}", *upload).returncode
        assert curl("--cacert", "other.crt", *upload).returncode
        assert curl(server.url.replace("https", "http")).returncode
        top = curl("--cacert", "own.crt", "--tls-max", "1.2",
                   f"{server.url}/api/v1/top?type=samples")
        assert json.loads(top.stdout)["total"] == 7


@pytest.mark.parametrize("flags, status, cause", [
    (["--tls-cert=own.crt"], 2, "together"),
    (["--tls-key=own.key"], 2, "together"),
    (["--tls-cert=missing", "--tls-key=own.key"], 1, "No such file"),
    (["--tls-cert=own.key", "--tls-key=own.crt"], 1, "own.key holds no certificate"),
    (["--tls-cert=/dev/null", "--tls-key=own.key"], 1, "holds no certificate"),
    (["--tls-cert=own.crt", "--tls-key=own.crt"], 1, "must hold a private key"),
    (["--tls-cert=own.crt", "--tls-key=other.key"], 1, "other.key is not the key of"),
])
def test_wrong_files_are_named(flags, status, cause):
    done = smolder("serve", "--data=data", "--listen=127.0.0.1:0", *flags, status=status)
    assert cause in done.stderr and not done.stdout
