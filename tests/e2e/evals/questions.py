"""The questions, each beside the code that plants its answer and its decoys."""

import gzip
import re
import time
from dataclasses import dataclass, field
from datetime import datetime, timezone
from random import Random

from evals import fleet
from evals.fleet import Part, Recording, Service
from evals.languages import CPP, GO, JAVA, NODE, PYTHON, RUBY, RUST
from evals.programs import WORK_LINES, Program, calls

FORMS = {
    "function": "a function's name",
    "caller": "a function's name",
    "line": "a line number",
    "host": "a host's name",
    "endpoint": "an endpoint",
    "began": "a time, as YYYY-MM-DDTHH:MM:SSZ",
    "cause": '"code" (a function got slower), "traffic" (each replica does more of the same work), '
             '"replicas" (there are more, each as busy as before) or "nothing" (no real change)',
}


@dataclass
class Question:
    kind: str  # which scripted path answers it; never shown
    subject: str  # a service, or the last of the files
    text: str
    planted: dict  # a tuple holds answers that are equally right
    files: dict = field(default_factory=dict)

    @property
    def form(self):
        form = {key: FORMS[key] for key in self.planted}
        if "cause" in form:
            form["function"] = "the function that got slower, or null"
        return form

    def accepted(self, key):
        planted = self.planted[key]
        return planted if isinstance(planted, tuple) else (planted,)

    def mistakes(self, answer):
        """The members that are wrong or missing."""
        return [key for key in self.planted
                if not any(agrees(key, answer.get(key), right) for right in self.accepted(key))]


def agrees(key, given, planted):
    if given is None or planted is None:
        return given is planted
    given = str(given).strip()
    if key == "began":
        try:
            moment = datetime.fromisoformat(given)
        except ValueError:
            return False
        moment = moment.replace(tzinfo=moment.tzinfo or timezone.utc)
        return abs(moment.timestamp() - planted) <= 3600
    if key in ("function", "caller"):
        # A name may lack its package or class, since the last word is unique in a program.
        return bool(re.search(rf"(^|\W){re.escape(given.removesuffix('()'))}$", planted))
    return given == str(planted)


class Evaluation:
    """A fleet and the questions about it. The seed chooses every name, host and hour."""

    def __init__(self, seed, start=None):
        self.seed, self.start = seed, start or int(time.time()) - 30
        self.services, self.sources = [], {}
        asked = [question for plant in PLANTS for question in plant(self)]
        self.questions = {f"q{number}": each for number, each in enumerate(asked, 1)}

    def service(self, name, language, **options):
        self.services.append(Service(name, language, self.seed, **options))
        return self.services[-1]

    def write_sources(self, folder):
        for path, text in self.sources.items():
            file = folder / path.removeprefix("/build/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)

    def write_files(self, folder):
        for question in self.questions.values():
            for name, body in question.files.items():
                (folder / name).write_bytes(body)


def verdict(service, cause, function=None):
    """All of these read alike, whatever the answer."""
    return Question("verdict", service.name,
                    f"We released {service.name} a few hours ago, and someone says that it has "
                    "cost more CPU since. Is that so, and if it is, why?",
                    {"cause": cause, "function": function})


def regression(evaluation):
    """Decoys: a hotter line in the same function, a renamed function, and an earlier release."""
    service = evaluation.service("checkout", GO, hosts=3)
    service.release(-19)
    new = service.release(-service.random.randint(3, 6))
    slower, faster, caller = service.program.pick(3)
    line, hotter = service.random.sample(WORK_LINES, 2)
    service.add({service.under(slower, line=hotter): 0.09})
    service.add({service.under(slower, line=line): 0.08}, lambda at: at.version == new)
    service.add({service.under(faster): 0.015}, lambda at: at.version != new)
    before, after = (service.program.new_function(service.program.routes[caller]) for _ in "ab")
    service.add({service.under(before): 0.035}, lambda at: at.version != new)
    service.add({service.under(after): 0.035}, lambda at: at.version == new)
    evaluation.sources |= service.program.go_sources()
    yield Question("regression", "checkout",
                   "Why is checkout slower since its latest release? I need the function, and the "
                   "line in it that got more expensive.",
                   {"function": slower, "line": service.program.functions[slower].start + line})


def slow_host(evaluation):
    """Decoy: a healthy host that gets the most traffic, and so uses the most CPU."""
    service = evaluation.service("search", JAVA, hosts=5)
    slow, busy = service.random.sample(list(service.hosts), 2)
    service.traffic = lambda at: 1.5 if at.host == busy else 1
    cause = calls(service.random.choice((
        "clock_gettime > __x64_sys_clock_gettime > ktime_get_ts64 > read_hpet",
        "asm_exc_page_fault > do_huge_pmd_anonymous_page > compact_zone > isolate_freepages_block",
        "asm_exc_page_fault > do_numa_page > migrate_misplaced_page > copy_page_rep")))
    service.add({service.under(name, cause): 0.015 for name in service.program.pick(10)},
                lambda at: 1 if at.host == slow else 0.02)
    yield Question("slow_host", "search",
                   "One host of search takes more CPU for each request than the others. The load "
                   "balancer does not spread requests evenly, so the totals may mislead. Which "
                   "host is it, and in which function does the extra time go?",
                   {"host": slow, "function": cause})


def costly_caller(evaluation):
    """Decoy: the widest single call. The costliest caller is reached by five narrower routes."""
    service = evaluation.service("catalog", PYTHON)
    program = service.program
    widest, *others = program.pick(14)
    caller = program.new_function(program.routes[others[0]])
    routes = {program.routes[widest]: 0.04}
    routes |= {(*program.routes[name], caller): 0.013 for name in others[:5]}
    routes |= {program.routes[name]: 0.006 for name in others[5:]}
    copy = calls("deepcopy > _deepcopy_dict")
    service.add({program.stack(route + copy * depth + end): share / 6
                 for route, share in routes.items()
                 for depth in (1, 2, 4) for end in (("deepcopy",), ("deepcopy", "_keep_alive"))})
    yield Question("costly_caller", "catalog",
                   "catalog spends a lot of time in deepcopy, which is called from all over. If we "
                   "can change only one function that calls it directly, which saves the most?",
                   {"function": caller})


def under_load(evaluation):
    """Decoy: the same lock's main caller in the quiet hours, which include the last one."""
    service = evaluation.service("gateway", RUST, swing=1.5)
    contended, steady = service.program.pick(2)
    lock = calls("std::sync::Mutex::lock > std::sys::sync::mutex::Mutex::lock_contended")
    service.add({service.under(contended, lock): 0.14}, lambda at: at.rush ** 4)
    service.add({service.under(steady, lock): 0.04})
    yield Question("under_load", "gateway",
                   "At the busiest time of the last 24h, gateway's CPU rose by more than its "
                   "traffic did. It looks fine now. Which of gateway's own functions is behind the "
                   "cost that appears only under load?", {"function": contended})


def onset(evaluation):
    """Decoys: a release that changed nothing, and the daily peak."""
    service = evaluation.service("notifier", NODE)
    service.release(-20)
    hour = -service.random.randint(8, 18) / 2
    slower, = service.program.pick(1)
    service.add({service.under(slower): 0.11}, lambda at: at.hour >= hour)
    yield Question("onset", "notifier",
                   "notifier uses more CPU than it did 24h ago, and the team says that its release "
                   "is not to blame. Which function got more expensive, and when did that begin?",
                   {"function": slower, "began": evaluation.start + int(hour * 3600)})


def leak(evaluation):
    """Decoys: a large table, a cache that grew more but is now full, and the peak's buffers."""
    service = evaluation.service("sessions", GO)
    leaking, table, cache, buffers, *others = service.program.pick(24)
    for weights, megabytes in (
            ({service.under(leaking): 1}, lambda at: 20 + 9 * (at.hour + 24)),
            ({service.under(table): 1}, lambda at: 700),
            ({service.under(cache): 1}, lambda at: min(420, 60 * (at.hour + 24))),
            ({service.under(buffers): 1}, lambda at: 40 + 250 * at.rush),
            ({service.under(name): service.random.uniform(2, 20) for name in others},
             lambda at: 1)):
        service.heap_parts.append(Part(weights, megabytes, {}))
    yield Question("leak", "sessions",
                   "The memory of sessions has crept up over the last 24h and has not stopped. "
                   "Which function allocates what is leaking?", {"function": leaking})


def endpoint(evaluation):
    """Decoy: the busiest endpoint. The stacks are the same for all, so only the label tells."""
    service = evaluation.service("ledger", JAVA, swing=0)
    service.release(-4)
    busiest, costly, *others = service.random.sample(
        ["/v1/balances", "/v1/invoices", "/v1/payouts", "/v1/refunds"], 4)
    divide = calls("java.math.BigDecimal.divide > java.math.MutableBigInteger.divideKnuth")
    dividing = {service.under(name, divide): 0.025 for name in service.program.pick(4)}
    service.parts.clear()
    for name, traffic, part in zip((busiest, costly, *others), (0.5, 0.12, 0.2, 0.18),
                                   (0.25, 0.55, 0.1, 0.1)):
        service.add(service.program.shares, lambda at, share=traffic: share, endpoint=name)
        service.add(dividing, lambda at, share=part: share, endpoint=name)
    yield Question("endpoint", "ledger",
                   "ledger labels its samples with the endpoint that they serve. Which endpoint "
                   "accounts for most of the time in BigDecimal.divide?", {"endpoint": costly})
    yield verdict(service, "nothing")


def long_name(evaluation):
    """Decoy: the main caller of all the instantiations together. They differ only in the middle."""
    service = evaluation.service("ranker", CPP, swing=0.3)
    caller, common, other, slower = service.program.pick(4)
    text = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char>>"
    finds = [f"absl::container_internal::raw_hash_set<absl::container_internal::FlatHashMapPolicy<"
             f"{text}, ranker::{value}>, absl::container_internal::StringHash, "
             f"absl::container_internal::StringEq, std::allocator<{text}>>::find"
             for value in service.random.sample(["Weights", "Posting", "Feature"], 3)]
    for find, shares in zip(finds, ((0.045, 0.02, 0.01), (0.004, 0.04, 0.01), (0.002, 0.03, 0.01))):
        service.add({service.under(name, (find,)): share
                     for name, share in zip((caller, common, other), shares)})
    yield Question("long_name", "ranker",
                   "ranker has several instantiations of absl's raw_hash_set find. Take the one "
                   "that costs the most: which function calls it the most, by CPU time?",
                   {"function": caller})

    # Too small for `check`'s default threshold, and far beyond noise.
    new = service.release(-5)
    service.add({service.under(slower): 0.045}, lambda at: at.version == new)
    yield verdict(service, "code", slower)


def more_replicas(evaluation):
    service = evaluation.service("thumbnails", RUST, hosts=4, swing=0.3)
    service.release(-4)
    service.hosts |= dict.fromkeys(list(service.hosts)[2:], -4)
    yield verdict(service, "replicas")


def more_traffic(evaluation):
    """Decoy: `check` fails, and names the top function."""
    service = evaluation.service("storefront", RUBY)
    service.release(-3)
    service.traffic = lambda at: 1.4 if at.hour >= -3 else 1
    yield verdict(service, "traffic")


def two_files(evaluation):
    """Decoy: the helper's largest caller, under which it did not change."""
    random = Random(f"{evaluation.seed} indexer")
    program = Program("indexer", RUST, random, "_start > __libc_start_main > main > indexer::main")
    grew, largest, *others = program.pick(6)
    helper = program.new_function(program.routes[largest])

    def under(name):
        return program.stack((*program.routes[name], helper))

    steady = {under(largest): 0.09} | {under(name): 0.005 for name in (grew, *others)}
    recording = Recording(program, [Part(program.shares | steady, lambda is_new: 1, {}),
                                    Part({under(grew): 0.07}, lambda is_new: is_new, {})])
    files = {name: gzip.compress(recording.write(is_new, 40_000, random, 600))
             for is_new, name in enumerate(("before.pb.gz", "after.pb.gz"))}
    yield Question("two_files", "after.pb.gz",
                   "before.pb.gz and after.pb.gz are the same benchmark before and after my "
                   "branch. Which function takes more time now, and under which direct caller did "
                   "it grow?", {"function": helper, "caller": grew}, files)


def one_file(evaluation):
    """Decoy: the step with the hottest function. The costliest one is spread over sixty."""
    random = Random(f"{evaluation.seed} export")
    program = Program("export", PYTHON, random, "<module> > main > Command.invoke > run_export")
    parent, = program.pick(1)
    spread, hot, *others = (program.new_function(program.routes[parent]) for _ in range(6))
    program.grow(spread, 0.09, 60)
    program.grow(hot, 0.06, 0)
    for name in others:
        program.grow(name, 0.015, 4)
    yield Question("one_file", "export.folded",
                   f"export.folded is a profile of our nightly export. {parent} runs several "
                   "steps. Which of the functions that it calls directly costs the most, counting "
                   "all that is beneath it?", {"function": spread},
                   {"export.folded": fleet.folded(program.shares, 60_000, random)})


PLANTS = (regression, slow_host, more_traffic, costly_caller, under_load, endpoint, onset, leak,
          long_name, more_replicas, two_files, one_file)
