"""What a whole-host agent costs, and how true its totals are, in a PID namespace of its own."""

import http.client
import json
import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlencode

from csharp import compile_csharp
from measure import ROOT, SMOLDER, Command, Running, cpu_of, heading, judge, run, show
from namespace import Namespace, accounted_cpu, pid_namespace
from server_cost import read_answer, serving

SERVICES = ROOT / "bench" / "services"
EXAMPLES = ROOT / "examples"
CHECKOUT = ROOT / "build" / "examples" / "checkout" / "checkout-1.4.0"
# In seconds, and whole upload intervals.
START_UP = 60
PHASE = 120
SOAK = 1200
PEER_TIME = 30

Services = list[tuple[str, Command]]


def native_services() -> Services:
    return [("c", [CHECKOUT]) for _ in range(4 * len(os.sched_getaffinity(0)))]


def all_services() -> Services:
    run("javac", "-d", ".", SERVICES / "Ledger.java")
    demo: Services = [("c", [CHECKOUT]),
                      ("python", [sys.executable, EXAMPLES / "search" / "search.py"]),
                      ("ruby", ["ruby", EXAMPLES / "storefront" / "storefront.rb"]),
                      ("node", ["node", EXAMPLES / "cart" / "cart.mjs"])]
    return [*demo * 2, ("php", ["php", SERVICES / "catalogue.php"]), ("java", ["java", "Ledger"]),
            ("dotnet", compile_csharp(SERVICES / "billing.cs", "AspNetCore"))]


def get(address: str, target: str) -> str:
    with closing(http.client.HTTPConnection(address)) as connection:
        connection.request("GET", target)
        return read_answer(connection).decode()


def number_after(key: str, text: str) -> float:
    found = re.search(rf"^{key}:?\s+(\S+)", text, re.M)
    assert found, key
    return float(found[1])


class Host:
    """An agent, and the services that it watches."""

    def __init__(self, namespace: Namespace, server: str) -> None:
        self.namespace = namespace
        self.server = server
        self.services: dict[int, str] = {}
        flags = [f"--server=http://{server}", "--spool=spool", "--metrics-listen=127.0.0.1:0"]
        self.agent = namespace.start([SMOLDER, "agent", *flags], log="agent.log")
        time.sleep(2)
        self.metrics = re.findall(r"http://(\S+)/metrics", Path("agent.log").read_text())[0]

    def start(self, services: Services) -> None:
        for name, command in services:
            self.services[self.namespace.start(command, name)] = name

    def start_churn(self) -> None:
        run("gcc", "-O2", "-D_GNU_SOURCE", "-o", "churn", SERVICES / "churn.c")
        self.start([("churn", ["./churn"])])

    def metric(self, name: str) -> float:
        return number_after(f"smolder_agent_{name}", get(self.metrics, "/metrics"))

    def busy(self) -> float:
        return sum(map(accounted_cpu, self.services))

    def memory(self, measure: str) -> float:
        """MB: VmRSS or VmHWM, and what BPF holds. A map that is mapped counts once."""
        proc = Path(f"/proc/{self.agent}")
        held = {}
        for file in (proc / "fdinfo").iterdir():
            try:
                text = file.read_text()
            except FileNotFoundError:
                continue
            if found := re.search(r"^(map|prog)_id:.*", text, re.M):
                held[found[0]] = number_after("memlock", text) if "memlock" in text else 0
        mapped = re.findall(r"anon_inode:bpf-map\n(?:.*\n)*?Rss: +(\d+)",
                            (proc / "smaps").read_text())
        resident = number_after(measure, (proc / "status").read_text()) - sum(map(int, mapped))
        return (1024 * resident + sum(held.values())) / 1e6

    def judge_cost(self, name: str, seconds: int, limit: float) -> tuple[bool, float]:
        def read() -> tuple[float, float, float]:
            return self.metric("bpf_seconds_total"), cpu_of(self.agent), self.busy()

        before = read()
        time.sleep(seconds)
        bpf, own, busy = (after - first for after, first in zip(read(), before))
        share = (bpf + own) / busy
        show(name, f"{1e3 * own / seconds:.2f} ms/s, and {1e3 * bpf / seconds:.2f} in BPF; "
             f"{busy / seconds:.2f} cores busy")
        at_full_rate = self.metric("frequency_hertz") > 98
        return judge("of the busy cores", f"{share:.2%}", f"at most {limit:.1%}, at 99 Hz",
                     share <= limit and at_full_rate), share

    def judge_memory(self, limit: int) -> bool:
        peak = self.memory("VmHWM")
        return judge("peak memory", f"{peak:.0f} MB", f"at most {limit} MB", peak <= limit)

    def judge_totals(self) -> bool:
        """Ends the services and the agent."""
        whole = 1 - self.metric("samples_truncated_total") / self.metric("samples_total")
        show("whole stacks", f"{whole:.2%}, and {self.metric('samples_lost_total'):.0f} lost")
        accounted = dict.fromkeys(self.services.values(), 0.0)
        for pid, name in self.services.items():
            accounted[name] += accounted_cpu(pid)
            os.kill(pid, signal.SIGKILL)
        os.kill(self.agent, signal.SIGTERM)
        self.namespace.tell("wait")
        met = True
        for name, seconds in accounted.items():
            query = urlencode({"query": f'{{service="{name}"}}'})
            stored = json.loads(get(self.server, f"/api/v1/top?{query}"))["total"] / 1e9
            met &= judge(f"{name}: {stored:.1f} s stored, {seconds:.1f} s accounted",
                         f"{stored / seconds - 1:+.1%}", "within 5%",
                         abs(stored / seconds - 1) <= 0.05)
        return met

    def peer_share(self) -> float:
        """What perf takes to record the same services and unwind their stacks."""
        before = self.busy()
        recorded = Running(["perf", "record", "-e", "cpu-clock", "-F", "99", "--call-graph=dwarf",
                            "--no-buildid", "-p", ",".join(map(str, self.services)),
                            "--", "sleep", str(PEER_TIME)]).finish()
        busy = self.busy() - before
        return (recorded.cpu + run("perf", "script", "--no-inline", keep_output=False).cpu) / busy


@contextmanager
def running(services: Services, data: str) -> Iterator[Host]:
    with serving(data) as server, pid_namespace() as namespace:
        host = Host(namespace, server.address)
        host.start(services)
        time.sleep(START_UP)
        yield host


def measure(name: str, services: Services, memory_limit: int) -> bool:
    heading(f"The agent, with {name} services")
    with running(services, name) as host:
        met, share = host.judge_cost("CPU", PHASE, 0.003)
        peer = host.peer_share()
        show("perf record --call-graph dwarf, then perf script",
             f"{peer:.2%}, which is {peer / share:.0f} times as much")
        host.start_churn()
        time.sleep(20)
        met &= host.judge_cost("CPU with 200 short processes a second", PHASE, 0.01)[0]
        return all([met, host.judge_memory(memory_limit), host.judge_totals()])


def benchmark() -> bool:
    return all([measure("native", native_services(), 64), measure("all", all_services(), 128)])


def soak() -> bool:
    heading(f"The agent for {SOAK // 60} minutes, with all services and the short processes")
    with running(all_services(), "soak") as host:
        host.start_churn()
        sizes = []
        for _ in range(SOAK // 60):
            time.sleep(60)
            sizes.append(host.memory("VmRSS"))
        show("MB, each minute", " ".join(f"{size:.0f}" for size in sizes))
        quarter = len(sizes) // 4
        growth = max(sizes[-quarter:]) / max(sizes[quarter:2 * quarter]) - 1
        flat = judge("the last quarter's most, over the second's", f"{growth:+.1%}", "at most +5%",
                     growth <= 0.05)
        return all([flat, host.judge_memory(128), host.judge_totals()])
