"""`check` on real recordings of waits. test_serve_waits.py has the cases, on made ones."""

import json
from pathlib import Path

from harness import need_bpf, smolder, smolder_json
from recording import build
from serving import Server


def test_a_slower_query_is_named_among_idle_threads_that_thin_the_samples():
    need_bpf()
    for name, delay in ("base", 1000), ("new", 200_000):
        smolder("record", "-F", 99, "--type=wall", "-o", f"{name}.pb.gz", "--", build("pool.c"),
                64, 60, delay)
    info = smolder_json("info", "base.pb.gz")
    assert info["idle"] > 0.5 * (info["total"] - info["waits"]["run queue"])
    answer = json.loads(smolder("check", "base.pb.gz", "new.pb.gz", "--json", status=3).stdout)
    assert answer["regressions"][0]["name"] == "query"
    assert next(iter(answer["regressions"][0]["waits"])) == "sleep"

    # So many wakings are sampled far less often than once a period, and noise must allow for that.
    counted = smolder_json("diff", "base.pb.gz", "base.pb.gz")["samples"]["base"]
    assert counted < info["total"] / info["period"]["value"] / 2
    with Server() as server:
        server.upload(Path("base.pb.gz").read_bytes())
        assert server.api("diff", base="{}", type="wall")["samples"]["base"] == counted
