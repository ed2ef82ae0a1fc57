"""The agent's budget, memory, capabilities and metrics."""

import fcntl
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import SMOLDER, need_bpf, need_program, smolder
from placing import Cgroups, Shell
from prometheus_client.parser import text_string_to_metric_families
from recording import PROGRAMS, build, started
from serving import Client, Server, environment
from spooling import wait_until
from test_python import patched

# It spins until its first line of input, says what that took, and sleeps until the input ends.
SPINNER = [sys.executable, "-IS", "-c", """
import select, sys, time
def spin(depth):
    if depth:
        return spin(depth - 1)
    while not select.select([0], [], [], 0)[0]:
        sum(range(20000))
spin(40)
input()
print(time.process_time(), flush=True)
sys.stdin.read()
"""]


def read_metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").body.decode())
    return {sample.name.removeprefix("smolder_agent_"): sample.value
            for family in families for sample in family.samples}


class Agent(Client):
    def __init__(self, process):
        self.process = process
        wait_until(lambda: "/metrics" in self.log or process.poll() is not None)
        super().__init__(re.search(r"(http://\S+)/metrics", self.log)[1])

    @property
    def log(self):
        return Path("agent.log").read_text()

    def metric(self, name):
        time.sleep(0.05)
        return read_metrics(self)[name]

    def ask(self):
        print(file=self.process.stdin, flush=True)
        return self.process.stdout.readline()

    def finish(self):
        self.process.communicate(timeout=30)
        assert self.process.returncode == 0, self.log


@contextmanager
def agent_of(server, *arguments, launcher=()):
    need_bpf()
    with open("agent.log", "w") as log, started(
            *launcher, SMOLDER, "agent", "--server", server.url, "--metrics-listen=127.0.0.1:0",
            *arguments, env=environment(), text=True, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, stderr=log) as process:
        yield Agent(process)


def folded(server):
    lines = server.get("/api/v1/export", query="{}", format="folded").body.decode().splitlines()
    return {stack: int(value) for stack, value in (line.rsplit(" ", 1) for line in lines)}


def share(stacks, pattern):
    return sum(value for stack, value in stacks.items() if re.search(pattern, stack)) / sum(
        stacks.values())


def bpf_descriptors(pid):
    return [fd for fd in Path(f"/proc/{pid}/fd").iterdir()
            if re.search("bpf|perf_event", os.path.realpath(fd))]


def test_over_its_budget_it_slows_with_true_totals_and_then_stops():
    with Server() as server, agent_of(server, "-F", "4999", "--max-overhead=0.0001%",
                                      "--upload-interval=1s", "--", *SPINNER) as agent:
        assert bpf_descriptors(agent.process.pid)
        rates = [4999]
        while rates[-1] > 30:
            rates.append(round(agent.metric("frequency_hertz")))
        spent = float(agent.ask())
        assert sorted(set(rates)) == [20, 78, 312, 1250, 4999]
        wait_until(lambda: agent.metric("frequency_hertz") == 0)

        assert server.total() / 1e9 == pytest.approx(spent, rel=0.05)
        assert server.total(type="samples") < 0.8 * 4999 * spent
        assert not bpf_descriptors(agent.process.pid)
        time.sleep(1.1)
        agent.finish()
        assert agent.log.count("so it samples less often") == 1
        assert len(re.findall(r"sampling has stopped: even at 1 Hz the agent takes \S+% of \S+ "
                              r"CPUs, and --max-overhead is 0.0001%", agent.log)) == 1


def test_it_recovers_once_it_can():
    one_cpu = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    with Server() as server, agent_of(server, "-F", "9999", "--max-overhead=3%",
                                      "--upload-interval=1s", "--", *SPINNER,
                                      launcher=one_cpu) as agent:
        assert agent.metric("watched_cpus") <= 1
        wait_until(lambda: agent.metric("frequency_hertz") < 9000)
        spent = float(agent.ask())
        wait_until(lambda: round(agent.metric("frequency_hertz")) == 9999)
        agent.finish()
        assert "within --max-overhead again, and samples at 9999 Hz" in agent.log
        assert server.total() / 1e9 == pytest.approx(spent, rel=0.05)


def test_the_budget_is_a_share_of_a_containers_quota():
    is_v1 = "cpu" in re.split("[ ,]", Path("/proc/self/mounts").read_text())
    with Server() as server, Cgroups("cpu" if is_v1 else "v2") as cgroups:
        (cgroups.top / ("cpu.cfs_quota_us" if is_v1 else "cpu.max")).write_text("75000")
        inside = ["sh", "-c", cgroups.enter("inner") + ' "$@"', "sh"]
        with agent_of(server, "--", "cat", launcher=inside) as agent:
            assert agent.metric("watched_cpus") == 0.75
            agent.finish()
        with agent_of(server, "--cgroup", cgroups.make("inner")) as agent:
            assert agent.metric("watched_cpus") == 0.75


def test_metrics_agree_with_what_was_stored():
    script = '"$0" burn 0.3; "$0" deep 0.2 40x100000; echo; read -r _ || true'
    with Server() as server, agent_of(server, "-F", "499", "--upload-interval=100ms", "--", "sh",
                                      "-c", script, build("shapes.c")) as agent:
        agent.process.stdout.readline()
        wait_until(lambda: 0 < agent.metric("samples_total") == server.total(type="samples"))
        metrics = read_metrics(agent)
        assert metrics["samples_truncated_total"] == server.total(
            type="samples", focus=r"^\[truncated\]$") > 0
        assert metrics["whole_stacks_ratio"] < 1
        assert metrics["samples_lost_total"] == metrics["samples_dropped_total"] == 0
        assert metrics["overhead_limit_ratio"] == 0.01
        assert metrics["memory_limit_bytes"] == 256 << 20
        assert metrics["memory_bytes"] > metrics["process_resident_memory_bytes"] > 8 << 20
        assert min(metrics["bpf_seconds_total"], metrics["profiles_delivered_total"]) > 0

        documented = re.findall(r"`(\w+)`", (PROGRAMS.parents[1] / "docs/agent.md").read_text())
        assert {name for name in metrics if not name.startswith("process_")} <= set(documented)
        assert agent.get("/healthz").body == b"ok\n"
        assert "only /metrics" in agent.get("/api/v1/top", status=404).error
        assert agent.request("POST", "/metrics", status=405).headers["Allow"] == "GET, HEAD"
        agent.finish()


def test_up_serves_the_agents_metrics_and_leaves_its_server_out_of_the_cost():
    need_bpf()
    with Server("--", "cat", command="up", env=environment(), stdin=subprocess.PIPE) as server:
        before = read_metrics(server)
        for _ in range(200):
            server.api("services")
        after = read_metrics(server)
        own, whole = (after[name] - before[name]
                      for name in ["cpu_seconds_total", "process_cpu_seconds_total"])
        assert 0 <= own < whole / 2
        assert after["memory_limit_bytes"] == 1 << 30
        server.process.stdin.close()
        assert server.process.wait() == 0
        server.stop()


@pytest.mark.parametrize("flag, complaint", [
    ("--max-overhead=0", "above 0%, and at most 100%"),
    ("--max-overhead=101%", "above 0%, and at most 100%"),
    ("--max-overhead=0.5", "could mean 0.5% or 50%"),
    ("--max-overhead=low", '"low" is not a percentage'),
    ("--max-memory=1MiB", "at least 64"),
    ("--metrics-listen=9100", "--metrics-listen: cannot listen"),
])
def test_a_wrong_limit_is_refused_before_the_command_runs(flag, complaint):
    done = smolder("agent", "--server=http://127.0.0.1:1", flag, "--", "echo", "ran", status=2)
    assert complaint in done.stderr
    assert not done.stdout


def status_of(pid):
    return dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().split("\n")
                if ":\t" in line)


def peak_memory(pid):
    return int(status_of(pid)["VmHWM"].split()[0]) << 10


HUGE = {
    "debug information": ('.section .debug_ranges,"",@progbits\n.zero 90000000\n',
                          "-Wl,--compress-debug-sections=zstd", "^leaf$"),
    "symbols": (".text\n" + "".join(f"f{i}: nop\n" for i in range(300000)), "-g0", r"^shapes\+0x"),
}


@pytest.mark.parametrize("part", HUGE)
def test_one_huge_binary_loses_detail_and_breaks_nothing(part):
    source, flag, leaf = HUGE[part]
    Path("huge.s").write_text(source + '.section .note.GNU-stack,"",@progbits\n')
    huge = build("shapes.c", flag, str(Path("huge.s").resolve()))
    script = '"$0" burn 0.3; "$1" 0.2 1; echo; read -r _ || true'
    with Server() as server, agent_of(server, "-F", "499", "--upload-interval=100ms",
                                      "--max-memory=80MiB", "--", "sh", "-c", script, huge,
                                      build("split.c")) as agent:
        agent.process.stdout.readline()
        wait_until(lambda: 0 < agent.metric("samples_total") == server.total(type="samples"))
        assert peak_memory(agent.process.pid) < 80 << 20
        agent.finish()
        assert agent.log.count(f"{huge} is too large to read whole within --max-memory") == 1
        assert agent.log.count("too large") == 1
        assert server.total('{service="shapes"}', focus=leaf) / 1e9 == pytest.approx(0.3, abs=0.06)
        assert share(folded(server), "^_start;") > 0.9


def test_the_source_maps_of_many_workers_do_not_break_the_cap():
    Path("app.js").write_text("function work(){while(process.cpuUsage().user<2e5);}work()")
    Path("app.js.map").write_text(json.dumps(
        {"version": 3, "sources": ["app.ts"], "mappings": "AAIA" + ",CAAA" * 1_000_000}))
    script = '"$0" app.js & ' * 7 + "wait; echo; read -r _ || true"
    with Server() as server, agent_of(server, "--max-memory=128MiB", "--", "sh", "-c", script,
                                      need_program("node")) as agent:
        agent.process.stdout.readline()
        assert peak_memory(agent.process.pid) < 128 << 20
        agent.finish()
        assert agent.log.count("source maps take over a quarter of --max-memory") == 1
        assert server.total(focus="^work$") > 0.2 * server.total()


def test_code_that_was_replaced_during_a_wait_does_not_get_the_new_name():
    script = 'read -r _; "$0" jit 0.3 replaced; read -r _ || true'
    with Server() as server, agent_of(server, "-F", "499", "--", "sh", "-c", script,
                                      build("shapes.c")) as agent:
        agent.process.send_signal(signal.SIGSTOP)
        path = agent.ask().strip()
        agent.process.send_signal(signal.SIGCONT)
        agent.finish()
        Path(path).unlink()
        stacks = folded(server)
        assert share(stacks, ";recompiled") == pytest.approx(0.45, abs=0.15)
        assert share(stacks, r";\[jit\]") == pytest.approx(0.5, abs=0.15)


def unknown_python():
    return patched(lambda version: version & ~0xff0000 | 42 << 16)


def test_programs_that_cannot_be_read_make_no_flood():
    program = unknown_python()
    for i in range(15):
        os.link(program, f"copy{i}")
    with Server() as server, agent_of(server, "--", "sh", "-c",
                                      'for copy in ./copy*; do "$copy" -IS -c ""; done') as agent:
        agent.finish()
        assert agent.log.count("CPython 3.42 is not among") == 10
        assert agent.log.count("(no more of this kind for up to an hour)") == 1


def ballast():
    return str(build("ballast.c", "-shared", "-fPIC"))


def test_stacks_stay_true_while_caches_are_emptied():
    commands = [[sys.executable, PROGRAMS / "python" / "cases.py", "split", 1],
                [need_program("node"), PROGRAMS / "node" / "cases.js", "split", 1],
                [build("split.c"), 1, 1]]
    script = " & ".join(shlex.join(map(str, command)) for command in commands)
    # The ballast leaves it short of memory at every flush, and `up` never stops for that.
    with Shell("-F", "999", "--max-memory=64MiB", "--upload-interval=400ms",
               LD_PRELOAD=ballast()) as shell:
        shell.run(f"(unset LD_PRELOAD; {script}; wait)")
        wait_until(lambda: read_metrics(shell)["evictions_total"] > 2)
        # Tables are loaded again for each interval, not for each name.
        metrics = read_metrics(shell)
        assert metrics["evictions_total"] < 20 * (metrics["profiles_delivered_total"] + 5)
    with Server() as server:
        for language in "python", "javascript", "native":
            query = f'{{language="{language}"}}'
            sixty, thirty, ten = (server.total(query, focus=f"^{name}$")
                                  for name in ["sixty", "thirty", "ten"])
            assert sixty / (sixty + thirty + ten) == pytest.approx(0.6, abs=0.05)
            assert server.total(query, focus=r"^\[truncated\]$") < 0.02 * server.total(query)


def test_it_stops_if_no_cache_can_bring_it_within_its_memory():
    heavy = ["env", f"LD_PRELOAD={ballast()}"]
    with Server() as server, agent_of(server, "--max-memory=64MiB", "--upload-interval=1s", "--",
                                      "cat", launcher=heavy) as agent:
        wait_until(lambda: agent.metric("frequency_hertz") == 0)
        agent.finish()
        assert len(re.findall(r"sampling has stopped: .* --max-memory is 64", agent.log)) == 1


def capabilities(*numbers):
    return sum(1 << number for number in numbers)


CHOWN, DAC_OVERRIDE, DAC_READ_SEARCH, KILL, SYS_PTRACE, PERFMON, BPF, CHECKPOINT_RESTORE = (
    0, 1, 2, 5, 19, 38, 39, 40)
KEPT = capabilities(DAC_READ_SEARCH, KILL, SYS_PTRACE, PERFMON, BPF, CHECKPOINT_RESTORE)
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def test_every_thread_drops_its_capabilities_and_the_command_keeps_its_own():
    ours = status_of("self")
    script = 'grep -E "CapEff|NoNewPrivs" /proc/self/status | xargs; read -r _; exec "$@"'
    # An interpreter that starts later, as another user, still gets its walker and its signals.
    program = "import time\ndef spin():\n while time.process_time() < 0.4: pass\nspin()\n" \
              "print(flush=True)\ntime.sleep(60)"
    with Server() as server, agent_of(server, "-F", "499", "--", "sh", "-c", script, "sh", *NOBODY,
                                      "/usr/bin/python3", "-IS", "-c", program) as agent:
        assert agent.process.stdout.readline().split() == [
            "CapEff:", ours["CapEff"], "NoNewPrivs:", ours["NoNewPrivs"]]
        agent.ask()
        threads = [status_of(thread) for thread in os.listdir(f"/proc/{agent.process.pid}/task")]
        assert len(threads) >= 4
        assert {(int(thread["CapPrm"], 16), int(thread["CapInh"], 16), thread["NoNewPrivs"])
                for thread in threads} == {(KEPT & int(ours["CapEff"], 16), 0, "1")}
        agent.process.terminate()
        assert agent.process.wait(30) in (-signal.SIGTERM, 128 + signal.SIGTERM)
        assert share(folded(server), ";spin") > 0.8


def test_capabilities_are_dropped_before_a_running_programs_binary_is_read():
    need_bpf()
    # With its standard error full, the agent stays where it finds that it cannot read the runtime.
    said, saying = os.pipe()
    filling = os.write(saying, bytes(fcntl.fcntl(saying, fcntl.F_SETPIPE_SZ, 1)))
    script = ('mkfifo up; "$0" -IS -c "print(flush=True); import time; time.sleep(60)" >up & '
              'read -r _ <up; exec "$1" agent --server=http://127.0.0.1:1 --max-spool-size=0')
    with open(said, "rb") as log, started("unshare", "--pid", "--kill-child", "--mount-proc", "sh",
                                          "-c", script, unknown_python(), SMOLDER,
                                          env=environment(), stderr=saying) as outer:
        os.close(saying)
        children = Path(f"/proc/{outer.pid}/task/{outer.pid}/children")
        wait_until(children.read_text)
        pid = int(children.read_text())
        wait_until(lambda: status_of(pid)["Name"] == "smolder" and
                   Path(f"/proc/{pid}/syscall").read_text().split()[1:2] == ["0x2"])
        assert int(status_of(pid)["CapPrm"], 16) & ~KEPT == 0
        assert b"CPython 3.42 is not among" in log.readline()[filling:]


def test_a_spool_in_another_users_folder_is_still_written():
    need_bpf()
    Path("theirs").mkdir(0o700)
    os.chown("theirs", 65534, 65534)
    with Server() as server:
        pass
    with agent_of(server, "--spool=theirs/spool", "--upload-interval=100ms", "--",
                  *SPINNER) as agent:
        wait_until(lambda: any(Path("theirs/spool").glob("*.spool")))
        assert int(status_of(agent.process.pid)["CapPrm"], 16) == (
            KEPT | capabilities(CHOWN, DAC_OVERRIDE)) & int(status_of("self")["CapEff"], 16)


def test_four_capabilities_are_enough_for_every_process_of_a_namespace():
    need_bpf()
    few = "+bpf,+perfmon,+sys_ptrace,+dac_read_search"
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        few += ",+sys_admin"
    agent = [*NOBODY, f"--inh-caps={few}", f"--ambient-caps={few}", SMOLDER, "agent", "-F", "499",
             "--sampler=bpf", "--max-spool-size=0", "--metrics-listen=127.0.0.1:0"]
    work = ["env", "SMOLDER_SERVICE=roots", sys.executable, PROGRAMS / "python" / "cases.py",
            "split", 0.5]
    script = (f'{shlex.join(map(str, agent))} 2>log & until grep -q . log; do sleep 0.05; done; '
              f'{shlex.join(map(str, work))}; kill $!; wait $!')
    with Server() as server:
        subprocess.run(["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", script],
                       env=environment(SMOLDER_SERVER=server.url), check=True, timeout=60)
        query = '{service="roots",language="python"}'
        assert server.total(query, focus="^spin$") / 1e9 == pytest.approx(0.5, abs=0.1)
