"""`agent`: the sampler, for a server elsewhere."""

import subprocess
import time

import pytest
from harness import SMOLDER, need_bpf, smolder
from recording import build
from serving import Server, environment

AGENT = ["agent", "-F", "499", "--upload-interval=200ms", "--service=cart", "--label=version=2"]


def test_a_commands_cpu_reaches_the_server_with_its_labels():
    need_bpf()
    with Server() as server:
        smolder(*AGENT, "--server", server.url, "--", "sh", "-c", '"$0" burn 0.5; exit 5',
                build("shapes.c"), status=5, env=environment())
        assert server.total('{service="cart",version="2"}') / 1e9 == pytest.approx(0.5, abs=0.08)


def test_profiles_wait_for_a_server_that_is_away_and_count_once():
    need_bpf()
    with Server() as server:
        url = server.url
    script = '"$0" burn 0.5; echo; read -r go'
    with subprocess.Popen([SMOLDER, *AGENT, "--server", url, "--", "sh", "-c", script,
                           build("shapes.c")], env=environment(), text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as agent:
        agent.stdout.readline()
        assert "profiles wait, and are tried again" in agent.stderr.readline()
        time.sleep(0.3)
        with Server(listen=url.removeprefix("http://")) as server:
            assert " 0 lost" in agent.communicate("\n", timeout=30)[1]
            assert server.total() / 1e9 == pytest.approx(0.5, abs=0.08)


def test_a_wrong_url_is_refused_before_the_command_runs():
    need_bpf()
    result = smolder(*AGENT, "--server=ftp://127.0.0.1", "--", "echo", "ran", status=2)
    assert "the server's URL" in result.stderr
    assert result.stdout == ""
