"""What `agent` does with profiles that it cannot deliver at once."""

import os
import re
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import SMOLDER, need_bpf, need_program, smolder
from recording import build, started
from serving import TIMEOUT, Server, environment
from spooling import Proxy, spool_files, spooled, wait_until, write_spool_file

# With language and version given, a new service's first profiles are not held back to learn them.
AGENT = ["agent", "-F", "999", "--upload-interval=100ms", "--service=cart", "--label=language=c",
         "--label=version=1"]
NOW = int(time.time())


@pytest.fixture(autouse=True)
def sampler():
    need_bpf()


@pytest.fixture
def nowhere():
    """The URL of a server that has stopped."""
    with Server() as server:
        return server.url


def run_agent(url, *flags, command=("true",), **variables):
    """Its log."""
    return smolder(*AGENT, "--server", url, *flags, "--", *command,
                   env=environment(**variables)).stderr


@contextmanager
def running_agent(url, *flags, command=("cat",)):
    with open("log", "w") as log:
        with started(SMOLDER, *AGENT, "--server", url, *flags, "--", *command, env=environment(),
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log) as agent:
            yield agent


def finish(agent):
    agent.communicate(timeout=TIMEOUT)
    return Path("log").read_text()


def burn(seconds):
    return [build("shapes.c"), "burn", seconds]


def samples(server, service="cart", **options):
    return server.total(f'{{service="{service}"}}', type="samples", **options)


def taken_and_lost(log):
    counts = re.findall(r"([\d,]+) samples?: ([\d,]+) lost", log)[-1]
    return [int(count.replace(",", "")) for count in counts]


def make_certificate():
    subprocess.run(
        [need_program("openssl"), "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
         "ec_paramgen_curve:prime256v1", "-subj", "/CN=test", "-addext",
         "subjectAltName=IP:127.0.0.1", "-keyout", "own.key", "-out", "own.crt"],
        check=True, capture_output=True)


def exactly(milliseconds):
    seconds, rest = divmod(milliseconds, 1000)
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{rest:03}Z", time.gmtime(seconds))


def cpu_time(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def test_an_outage_with_a_kill_in_mid_upload_loses_only_the_open_interval_and_repeats_nothing():
    command = ["sh", "-c", 'echo $$; exec "$@"', "sh", *burn(60)]
    with Server() as server, Proxy(server) as proxy:
        with running_agent(proxy.url, command=command) as agent:
            pid = int(agent.stdout.readline())
            try:
                wait_until(lambda: len(proxy.answered) >= 3)
                assert len(proxy.ports) == 1, "the connection was not kept"
                proxy.hangs = True
                wait_until(lambda: proxy.swallowed)
                server.stop(signal.SIGKILL)
                wait_until(lambda: cpu_time(pid) > 10**9)
                # An interval that began after this reading shows that the one around it closed.
                least, read_at = cpu_time(pid), time.time_ns()
                wait_until(lambda: spooled()[-1].time > read_at)
                agent.kill()
                agent.wait()
                most = cpu_time(pid)
            finally:
                os.kill(pid, signal.SIGKILL)
    waiting = spooled()
    assert proxy.swallowed[0] in [parcel.key for parcel in waiting]

    with running_agent(server.url, "--service=restarted") as agent:
        wait_until(lambda: "cannot connect" in Path("log").read_text())
        with Server(listen=server.url.removeprefix("http://")) as server:
            wait_until(lambda: not spool_files())
            log = finish(agent)
            assert least * 0.95 < server.total('{service="cart"}') < most * 1.05
            # Each is there once, the one that was stored unbeknown too, and at its own time.
            by_millisecond = Counter()
            for parcel in waiting:
                by_millisecond[parcel.time // 10**6] += parcel.samples
            for start, count in by_millisecond.items():
                assert samples(server, from_=exactly(start), to=exactly(start + 1)) == count
    assert log.count("cannot connect") == log.count("profiles are delivered again") == 1


def test_sigterm_sends_the_open_interval():
    script = '"$@"; echo; exec cat'
    with Server() as server:
        with running_agent(server.url, "--upload-interval=1d",
                           command=["sh", "-c", script, "sh", *burn(0.1)]) as agent:
            agent.stdout.readline()
            agent.terminate()
            agent.wait(TIMEOUT)
            taken, lost = taken_and_lost(finish(agent))
        assert samples(server) == taken > 50
    assert not lost and not spool_files()


def test_a_hanging_server_holds_up_neither_signals_nor_the_end():
    script = 'trap "echo told" USR1; echo; while :; do sleep 0.05; done'
    with Proxy(answer=(200, b""), hangs=True) as proxy:
        with running_agent(proxy.url, command=["sh", "-c", script]) as agent:
            agent.stdout.readline()
            wait_until(lambda: proxy.swallowed and len(spool_files()) > 1)
            agent.send_signal(signal.SIGUSR1)
            assert agent.stdout.readline() == b"told\n"
            agent.terminate()
            log = finish(agent)
    # All this was before the upload's own time ran out, or that would have been said.
    assert len(proxy.swallowed) == 1 and "tried again" not in log
    assert "for the next start" in log
    assert taken_and_lost(log) == [sum(parcel.samples for parcel in spooled()), 0]


def test_wrong_settings_are_said_once_and_their_correction_loses_nothing():
    make_certificate()
    key = smolder("keys", "create", "--role=ingest", "--data=data").stdout.strip()
    right = {"SMOLDER_API_KEY": key, "SMOLDER_SERVER_CA": "own.crt"}
    taken = 0
    with (Server("--tls-cert=own.crt", "--tls-key=own.key") as server,
          Proxy(answer=(200, b"<h1>Welcome</h1>")) as site, Proxy(answer=(400, b"What?")) as other):
        for url, wrong, advice in [
            (server.url, {"SMOLDER_API_KEY": key[:-4] + "zzzz"}, "is a key that may upload"),
            (server.url, {"SMOLDER_SERVER_CA": ""}, "give its authority with --server-ca"),
            (server.url, {"SMOLDER_SERVER_CA": "missing"}, "check --server and --server-ca"),
            (server.url + "/smolder", {}, "check --server"),
            (server.url.replace("https", "http"), {}, "check --server"),
            (site.url, {}, "not as Smolder does (check --server"),
            (other.url, {}, "not as Smolder does (check --server"),
        ]:
            log = run_agent(url, command=burn(0.12), **{**right, **wrong})
            assert log.count(advice) == 1 and len(log.splitlines()) == 3, log
            assert key[:-4] not in log
            taken += taken_and_lost(log)[0]
        assert not any(key[:-4].encode() in path.read_bytes() for path in Path("spool").iterdir())
        run_agent(server.url, "--service=corrected", **right)
    assert not spool_files()
    reader = smolder("keys", "create", "--role=read", "--data=data").stdout.strip()
    with Server() as server:
        assert samples(server, headers={"Authorization": f"Bearer {reader}"}) == taken > 500


def test_rejected_damaged_and_later_files_do_not_block_the_rest():
    write_spool_file(1, [NOW - 7200, NOW, NOW - 7300])
    damaged = write_spool_file(2, [NOW])
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"?")
    later = write_spool_file(3, [NOW], version=2)
    write_spool_file(4, [NOW])
    with Server(retention="1h") as server:
        log = run_agent(server.url)
        assert samples(server, "old") == 6
    assert sorted(Path("spool").iterdir()) == [damaged.with_suffix(".damaged"), later]
    assert taken_and_lost(log)[1] == 9
    for said in ["a profile is rejected", "its checksum is wrong", "of a later release (1)"]:
        assert log.count(said) == 1, log


def test_a_backlog_over_the_rate_limit_drains():
    for number in range(61):
        write_spool_file(number, [NOW, NOW])
    with Server("--max-uploads-per-minute=120") as server:
        log = run_agent(server.url)
        assert samples(server, "old") == 122 * 3
        refused = re.search(r'"rate_limited"} (\d+)', server.get("/metrics").body.decode())
    assert 1 <= int(refused[1]) <= 3
    assert log.count("profiles are sent more slowly") == 1


def test_a_full_spool_drops_the_oldest_and_counts_them(nowhere):
    log = run_agent(nowhere, command=burn(0.5), SMOLDER_MAX_SPOOL_SIZE="8KiB")
    taken, lost = taken_and_lost(log)
    assert 0 < sum(path.stat().st_size for path in spool_files()) <= 8192
    assert sum(parcel.samples for parcel in spooled()) == taken - lost and lost > 100
    assert not spooled()[0].key.endswith("-1")
    assert log.count("the spool is full") == 1


def with_own_var_lib(script, *arguments):
    """Runs a shell script that sees an empty /var/lib of 64 KiB, and no SMOLDER_SPOOL."""
    script = f"mount -t tmpfs -o size=64k none /var/lib || exit; unset SMOLDER_SPOOL; {script}"
    return subprocess.run(
        [need_program("unshare"), "--mount", "sh", "-c", script, "sh", *map(str, arguments)],
        env=environment(), capture_output=True, text=True, timeout=TIMEOUT, check=True)


def test_the_default_spool_is_private_and_follows_a_corrected_url(nowhere):
    script = """SMOLDER_SERVER=$1 && export SMOLDER_SERVER && right=$2 && shift 2 && "$@"
                find /var/lib/smolder -printf '%m %y\n'
                SMOLDER_SERVER=$right "$@"
             """
    with Server() as server:
        done = with_own_var_lib(script, nowhere, server.url, SMOLDER, *AGENT, "--", *burn(0.1))
        taken = re.findall(r"(\d+) samples: 0 lost", done.stderr)
        assert len(taken) == 2 and samples(server) == sum(map(int, taken))
    assert set(done.stdout.splitlines()) == {"700 d", "600 f"}
    assert "/var/lib/smolder/spool/to-127.0.0.1_" in done.stderr


def test_a_full_disk_is_said_once_and_profiles_still_arrive():
    with Server() as server:
        log = with_own_var_lib('head -c 60k /dev/zero >/var/lib/filler && "$@"', SMOLDER, *AGENT,
                               "--server", server.url, "--", *burn(0.25)).stderr
        assert [samples(server), 0] == taken_and_lost(log)
    assert log.count("is full") == log.count("wait in memory") == 1 and log.count("\n") == 2


@pytest.mark.parametrize("name", ["ca-certificates.crt", "$(openssl x509 -hash -noout <own.crt).0"])
def test_the_systems_authorities_may_be_in_its_bundle_or_its_folder(name):
    make_certificate()
    write_spool_file(1, [NOW])
    script = f"""mount -t tmpfs none /etc/ssl/certs && cp own.crt /etc/ssl/certs/{name} &&
                 "$@" --spool=spool -- true"""
    with Server("--tls-cert=own.crt", "--tls-key=own.key") as server:
        log = with_own_var_lib(script, SMOLDER, *AGENT, "--server", server.url).stderr
    assert "wait" not in log and not spool_files()


def test_an_empty_path_is_refused():
    done = smolder(*AGENT, "--spool=", "--", "echo", "ran", status=2, env=environment())
    assert "--max-spool-size 0" in done.stderr and not done.stdout
