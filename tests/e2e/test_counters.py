"""`--event`, against the kernel's own counts; and the ratios that `top` makes of several."""

import json
import re
import time
from pathlib import Path

import pytest
from doctoring import Diagnosis
from harness import folded_stacks, need_bpf, need_program, smolder, smolder_json
from recording import build
from serving import Server, environment, pprof, view


def counts_in(text):
    return {name: int(count) for name, count in re.findall(r"^(\w+)=(\d+)$", text, re.M)}


def record(*flags, command):
    need_bpf()
    done = smolder("record", *flags, "--", build("events.c"), *command)
    return counts_in(done.stdout), done.stderr


def totals(*arguments):
    top = smolder_json("top", "--limit=0", *arguments)
    return top["total"], {row["name"]: row["total"] for row in top["functions"]}


def test_a_storm_of_faults_is_thinned_and_keeps_its_total_and_its_split():
    counted, said = record("--event=page-faults", command=["faults", 200000])
    total, found = totals()
    assert smolder_json("top")["type"] == "page-faults"
    assert total == pytest.approx(counted["faults"], rel=0.03)
    for name in "sixty", "thirty", "ten":
        assert found[name] == pytest.approx(counted[name], abs=0.03 * total)
    assert found["rare"] == pytest.approx(counted["rare"], abs=2), "a storm hides nothing later"
    assert found["main"] > 0.99 * total and found.get("[truncated]", 0) < 0.01 * total
    samples = int(re.search(r"([\d,]+) samples", said)[1].replace(",", ""))
    assert samples < 2000 + 2 * 999 * smolder_json("info")["duration"] / 1e9
    assert f"{total:,} page-faults" in said


def test_a_period_is_kept_to_and_is_no_part_of_the_name():
    counted, _ = record("--event=faults/period=100/", "--type=cpu", command=["faults", 20000])
    assert smolder_json("top")["type"] == "cpu"
    stacks = folded_stacks("smolder.pb.gz", "--type=faults")
    assert all(value % 100 == 0 for value in stacks.values())
    assert sum(stacks.values()) == pytest.approx(counted["faults"], rel=0.03)


def test_switches_have_the_kernels_frames_beside_the_waits_and_other_events():
    counted, _ = record("--event=minor-faults,cs", "--event=cpu-clock", "--type=cs,wall",
                        command=["switches", 2000])
    total, found = totals()
    assert total == pytest.approx(counted["switches"], rel=0.03)
    for name in "often", "seldom":
        assert found[name] == pytest.approx(counted[name], abs=0.03 * total)
    assert found["schedule"] > 0.9 * total
    assert totals("--type=minor-faults")[0] > 20
    assert totals("--type=wall")[1]["often"] > 0


def test_migrations_are_where_the_thread_moved():
    counted, _ = record("--event=cpu-migrations", command=["moves", 20])
    assert totals()[1].get("hop", 0) == pytest.approx(counted["hop"], abs=2)


def test_a_clock_is_weighed_by_its_period_as_a_counter_is():
    need_bpf()
    smolder("record", "--event=cpu-clock/period=700000/", "--event=task-clock:u", "--",
            build("shapes.c"), "burn", 0.4)
    cpu = totals("--type=cpu")[0]
    assert totals()[0] == pytest.approx(cpu, rel=0.1) and totals()[0] % 700000 == 0
    assert totals("--type=task-clock:u")[0] > 0.3 * cpu


def test_an_interpreters_frames_are_in_an_events_stacks():
    need_bpf()
    Path("grow.py").write_text(
        "import mmap, time\n"
        "def grow():\n"
        "    memory = mmap.mmap(-1, 4000 * mmap.PAGESIZE)\n"
        "    for at in range(0, len(memory), mmap.PAGESIZE):\n"
        "        memory[at] = 1\n"
        "time.sleep(0.4)\n"
        "grow()\n")
    smolder("record", "--event=page-faults", need_program("/usr/bin/python3"), "-IS", "grow.py")
    assert totals()[1]["grow"] == pytest.approx(4000, rel=0.1)


def test_events_reach_the_store_from_up_with_their_ratio():
    need_bpf()
    done = smolder("up", "--listen=127.0.0.1:0", "--data=data", "--upload-interval=200ms",
                   "--max-overhead=100%", "--", build("events.c"), "faults", 50000,
                   env=environment(SMOLDER_EVENT="page-faults,major-faults"))
    with Server() as server:
        top = server.api("top", query='{service="events"}', type="page-faults")
    assert top["total"] == pytest.approx(counts_in(done.stdout)["faults"], rel=0.06)
    assert [(ratio["name"], ratio["value"]) for ratio in top["ratios"]] == [
        ("major_fault_rate", pytest.approx(0, abs=0.001))]


def test_a_hardware_event_works_or_names_those_that_do():
    need_bpf()
    doctor = Diagnosis(smolder("doctor", "--json").stdout)
    assert doctor.says("events", "ok", "page-faults, minor-faults")
    if not doctor.says("events", "ok", "no hardware counters"):
        smolder("record", "--event=cycles,instructions", "--", build("shapes.c"), "burn", 0.3)
        assert 0.05 < smolder_json("top")["ratios"][0]["value"] < 10
        return
    for name in "cycles", "LLC-load-misses", "r00c0":
        said = smolder("record", "--event", name, "--", "touch", "ran", status=125).stderr
        assert re.search(f"{name}: this machine has no hardware counters.*context-switches", said)
        assert "instructions" not in said and "ptrace" not in said and not Path("ran").exists()


@pytest.mark.parametrize("flags, words", [
    (["--event=cycle"], '"cycle".*page-faults.*cycles.*branch-misses.*L1-dcache'),
    (["--event=sched:sched_switch"], "tracepoints cannot"),
    (["--event=cs, faults", "--type=wall, cs, cycles\r"], '"cycles".*wall.*--event'),
])
def test_a_wrong_event_is_explained(flags, words):
    assert re.search(words, smolder("record", *flags, "--", "true", status=2).stderr)


def test_ptrace_says_that_it_cannot(unprivileged):
    said = smolder("record", "--event=page-faults", "--", "true", status=125).stderr
    assert "only the bpf sampler can sample on perf events" in said


EVENTS = ["cycles", "instructions", "cache-references", "cache-misses", "branch-misses"]
COUNTS = {
    "main;multiply": [4000, 12000, 100, 1, 6],
    "main;chase": [5000, 1000, 400, 200, 50],
    "main": [1000, 2000, 0, 0, 4],
}
RATIOS = {  # of each one's self
    "multiply": [3, 0.01, 0.5],
    "chase": [0.2, 0.5, 50],
    "main": [2, None, 2],
}


def counted_profile(events=EVENTS):
    return pprof([(stack, counts[:len(events)], {}) for stack, counts in COUNTS.items()],
                 [(name, "count") for name in events], start=time.time() - 30)


def ratios_of(top, part="self"):
    return {row["name"]: [ratio[part] for ratio in row["ratios"]] for row in top["functions"]}


def test_top_has_instructions_per_cycle_and_miss_rates():
    Path("counted").write_bytes(counted_profile())
    top = smolder_json("top", "counted", "--type=cycles")
    assert [(ratio["name"], ratio["value"]) for ratio in top["ratios"]] == [
        ("ipc", 1.5), ("cache_miss_rate", 0.402), ("branch_mpki", 4)]
    assert ratios_of(top) == RATIOS
    assert ratios_of(top, "total")["main"] == [1.5, 0.402, 4]
    assert ratios_of(smolder_json("top", "counted", "--focus=chase"), "total")["main"][0] == 0.2

    lines = smolder("top", "counted", "--type=cycles").stdout.splitlines()
    assert [line.split()[-4:] for line in lines[1:5]] == [
        ["IPC", "cache%", "br/k", "function"], ["0.20", "50.0%", "50.0", "chase"],
        ["3.00", "1.00%", "0.50", "multiply"], ["2.00", "-", "2.00", "main"]]
    assert "IPC: instructions over cycles, in the row's self; 1.50 in the whole" in lines
    by_total = smolder("top", "counted", "--type=cycles", "--sort=total").stdout.splitlines()
    assert by_total[2].split()[-4:] == ["1.50", "40.2%", "4.00", "main"]


def perf_script(events, with_periods=True):
    Path("perf.txt").write_text("".join(
        f"shop 7 [000] 1.{i:06}: {counts[i] if with_periods else ''} {event}: \n" +
        "".join(f"\t          401000 {name}+0x1 (/bin/shop)\n" for name in stack.split(";")[::-1]) +
        "\n" for stack, counts in COUNTS.items() for i, event in enumerate(events)))
    return smolder_json("top", "perf.txt")


@pytest.mark.parametrize("events", [
    ("cycles:ppp", "instructions"), ("cpu-cycles:u", "instructions:upp"),
    ("cpu_core/cycles/", "cpu_core/instructions/"), ("cycles/period=9/u", "cpu/instructions/u"),
])
def test_perfs_own_spellings_make_a_ratio(events):
    assert ratios_of(perf_script(events)) == {name: row[:1] for name, row in RATIOS.items()}


def test_counts_that_are_not_alike_make_no_ratio():
    assert "ratios" not in perf_script(["cycles:u", "instructions:k"])
    assert "ratios" not in perf_script(["cpu_core/cycles/", "cpu_atom/instructions/"])
    assert "ratios" not in perf_script(EVENTS[:2], with_periods=False)
    with view("perf.txt") as viewer:
        assert "ratios" not in viewer.api("top", type=EVENTS[0])


def test_every_way_of_asking_has_the_same_ratios():
    Path("counted").write_bytes(counted_profile())
    with view("counted") as viewer:
        assert ratios_of(viewer.api("top", type="cycles")) == RATIOS
    with Server() as server:
        server.upload(counted_profile(), service="cart")
        server.upload(counted_profile(EVENTS[:3]), service="till")
        cart = '{service="cart"}'
        top = server.api("top", query=cart, type="cycles")
        assert ratios_of(top) == RATIOS
        assert smolder_json("top", cart, "--type=cycles", "--server", server.url) == top
        # Only one of the two counted misses.
        assert [ratio["name"] for ratio in server.api("top", type="cycles")["ratios"]] == ["ipc"]

        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call",
                "params": {"name": "top", "arguments": {"query": cart, "type": "cycles"}}}
        answer = server.request("POST", "/mcp", json.dumps(call),
                                {"Content-Type": "application/json"}).json
        assert re.search(r"0\.20 +50\.0% +50\.0 +chase", answer["result"]["content"][0]["text"])
