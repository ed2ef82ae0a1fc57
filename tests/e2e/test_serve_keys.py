"""Keys, their roles, and listening beyond loopback."""

import base64
import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import need_program, skip_outside_ci, smolder, smolder_json
from serving import PERIOD, Server, cpu_profile

ONE = cpu_profile({"main": 1})


def keys(*arguments, **options):
    return smolder("keys", *arguments, "--data", "data", **options)


def create(role, *flags):
    printed = keys("create", "--role", role, *flags).stdout
    assert re.fullmatch(r"smolder_[0-9a-f]{48}\n", printed)
    return printed.strip()


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def basic(key):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{key}".encode()).decode()}


def test_keys_are_listed_and_only_their_hashes_kept():
    secret = create("read", "--name", "the dashboard")
    create("ingest")
    listed = smolder_json("keys", "list", "--data", "data")["keys"]
    assert [key["role"] for key in listed] == ["read", "ingest"]
    assert listed[0]["name"] == "the dashboard"
    table = keys("list").stdout
    assert listed[1]["name"] in table and secret not in table
    stored = b"".join(path.read_bytes() for path in Path("data").iterdir())
    assert hashlib.sha256(secret.encode()).digest() in stored and secret.encode() not in stored
    keys("revoke", "the dashboard")
    assert "dashboard" not in keys("list").stdout


@pytest.mark.parametrize("arguments, status, cause", [
    (["create"], 2, "--role"),
    (["create", "--role", "none"], 2, "ingest, read or admin"),
    (["create", "--role", "read", "--name", "a\x1b[2J"], 2, "printable"),
    (["create", "--role", "read", "--name", "n" * 65], 2, "64 bytes"),
    (["create", "--role", "read", "--name", "taken"], 1, "already"),
    (["revoke", "other"], 1, 'no key named "other"'),
    (["revoke"], 2, "revoke NAME"),
    (["list", "--role", "read"], 2, "only for keys create"),
])
def test_wrong_calls_change_nothing(arguments, status, cause):
    create("admin", "--name", "taken")
    before = keys("list").stdout
    done = keys(*arguments, status=status)
    assert cause in done.stderr and not done.stdout
    assert keys("list").stdout == before


def test_each_role_allows_only_its_routes():
    ingest, read, admin = (bearer(create(role)) for role in ["ingest", "read", "admin"])
    with Server() as server:
        for headers, upload, ask in [({}, 401, 401), (bearer("wrong"), 401, 401),
                                     (ingest, 200, 403), (read, 403, 200), (admin, 200, 200)]:
            server.upload(ONE, headers=headers, status=upload)
            for route in ["/api/v1/top", "/api/v1/export", "/api/v1/labels", "/metrics"]:
                server.get(route, headers=headers, status=ask)
        assert server.total(headers=read) == 2 * PERIOD
        assert "needs ingest or admin" in server.upload(ONE, headers=read, status=403).error
        assert server.get("/none", status=401).headers["WWW-Authenticate"].startswith("Basic ")
        for sent in [{}, {"x-smolder-api-key": "wrong"}]:
            for maker, scheme in [("fetch", "Bearer"), ("org.example.webview", "Basic")]:
                refusal = server.get("/api/v1/top", headers={"X-Requested-With": maker, **sent},
                                     status=401)
                [challenge] = refusal.headers.get_all("WWW-Authenticate")
                assert challenge.split()[0] == scheme
        server.get("/none", headers=ingest, status=404)
        for route in ["/healthz", "/readyz", "/", "/page.js"]:
            server.get(route, headers={"Host": "profiles.example"})


@pytest.mark.parametrize("send", [
    bearer, basic, lambda key: {"Authorization": f"bearer  {key}"},
    lambda key: {"x-smolder-api-key": key, **basic("for a proxy")},
    lambda key: {"x-sentinel-api-key": key},
])
def test_the_ways_to_send_a_key(send):
    key = create("read")
    with Server() as server:
        server.api("top", headers={**send(key), "Host": "profiles.example"})
        for wrong in ["", key[:-1], key + "0"]:
            server.get("/api/v1/top", headers=send(wrong), status=401)
        for broken in ["Basic", "Basic !", "Basic Og==", "Basic YQ==", key]:
            server.get("/api/v1/top", headers={"Authorization": broken}, status=401)


def test_other_sites_cannot_use_the_key_that_a_browser_remembers():
    key = basic(create("admin"))
    with Server() as server:
        for headers in [{"Origin": "http://site.example"}, {"Origin": "null"},
                        {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}]:
            server.upload(ONE, headers={**key, **headers}, status=403)
            server.get("/api/v1/top", headers=headers, status=403)
        for headers in [{"Origin": server.url}, {"Sec-Fetch-Site": "same-origin"},
                        {"Host": "profiles.example", "Origin": "https://profiles.example"}]:
            server.upload(ONE, headers={**key, **headers})
        assert server.total(headers=key) == 3 * PERIOD


def test_keys_come_and_go_while_it_serves():
    with Server() as server:
        server.upload(ONE)
        key = bearer(create("ingest", "--name", "fleet"))
        server.upload(ONE, status=401)
        server.upload(ONE, headers=key)
        keys("revoke", "fleet")
        assert "revoked" in server.upload(ONE, headers=key, status=401).error
        server.upload(ONE, status=401)


def test_a_backup_is_guarded_by_the_same_keys():
    key = bearer(create("admin"))
    with Server() as server:
        server.upload(ONE, headers=key)
        smolder("backup", "--data", "data", "copy")
    with Server(data="copy") as server:
        server.get("/api/v1/top", status=401)
        assert server.total(headers=key) == PERIOD


def test_keys_that_cannot_be_read_let_nobody_in():
    key = bearer(create("read"))
    with Server(stderr=subprocess.DEVNULL) as server:
        Path("data/keys.db").write_text("damaged" * 100)
        for headers in [{}, key]:
            server.get("/api/v1/top", headers=headers, status=503)
    assert "keys.db" in smolder("serve", "--data=data", "--listen=127.0.0.1:0", status=1).stderr


def test_the_key_is_checked_before_the_body_is_sent():
    create("ingest")
    with Server() as server:
        server.upload(None, headers={"Content-Length": "9", "Expect": "100-continue"}, status=401)
        server.upload(None, headers={"Content-Length": str(1 << 40)}, status=401)


def test_each_key_has_its_own_rate():
    first, second = bearer(create("ingest")), bearer(create("ingest"))
    with Server("--max-uploads-per-minute", 1) as server:
        server.upload(ONE, status=401)
        for key in [first, second]:
            server.upload(ONE, headers=key)
            server.upload(ONE, headers=key, status=429)


def test_a_keys_file_is_followed_as_it_changes():
    file = Path("keys.txt")
    file.write_text("# the fleet\r\n\r\n ingest\tone \r\nread one\nread two")
    stored = bearer(create("read"))
    with open("log", "w") as log, Server("--keys-file", file, stderr=log) as server:
        def allowed():
            return [key for key in ["one", "two", "six"]
                    if server.get("/api/v1/top", headers=bearer(key), status=None).status == 200]

        server.upload(ONE, headers=bearer("one"))
        server.upload(ONE, headers=bearer("two"), status=403)
        assert allowed() == ["one", "two"]
        file.write_text("raed two\nread six\n")
        assert allowed() == ["six"]
        file.unlink()
        assert allowed() == []
        assert server.total(headers=stored) == PERIOD
    slip, missing = Path("log").read_text().splitlines()
    assert "line 1" in slip and "two" not in slip and "No such file" in missing


@pytest.mark.parametrize("text, cause", [
    (None, "No such file"), ("# none\n", "holds no key"), ("read a\nsecret\n", "line 2"),
    ("secret read\n", "the role is not"), ("read secret more\n", "ROLE KEY"),
])
def test_a_bad_keys_file_stops_the_start(text, cause):
    if text:
        Path("keys.txt").write_text(text)
    done = smolder("serve", "--data=data", "--listen=127.0.0.1:0", "--keys-file=keys.txt", status=1)
    assert cause in done.stderr and "secret" not in done.stderr


def listen_beyond_loopback():
    for address in ["0.0.0.0:0", ":0", "[::]:0", "site.example:0"]:
        refusal = smolder("serve", "--listen", address, "--data", "data", status=1)
        assert "only on loopback" in refusal.stderr and not os.path.exists("data")
    flags = ["serve", "--data=data", "--listen=127.0.0.1:0", "--metrics-listen=0.0.0.0:0"]
    assert "only on loopback" in smolder(*flags, status=1).stderr

    key = bearer(create("admin", "--name", "last"))
    with Server(listen="0.0.0.0:0") as server:
        server.url = server.url.replace("0.0.0.0", "127.0.0.1")
        server.upload(ONE, headers=key)
        keys("revoke", "last")
        for headers in [{}, key]:
            server.get("/api/v1/top", headers=headers, status=401)
    smolder("serve", "--listen", "0.0.0.0:0", "--data", "data", status=1)


def test_it_listens_beyond_loopback_only_with_a_key():
    """In a network namespace, which nothing else can reach."""
    isolated = [need_program("unshare"), "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*isolated, "true"]).returncode:
        skip_outside_ci("cannot make a network namespace")
    script = f'{need_program("ip")} link set lo up && exec "$0" "$1"'
    subprocess.run([*isolated, "sh", "-c", script, sys.executable, __file__], check=True)


if __name__ == "__main__":
    listen_beyond_loopback()
