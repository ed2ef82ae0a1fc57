"""What a call of the marker library costs, beside one reading of the clock."""

import json
from collections import defaultdict
from statistics import median

from measure import ROOT, SMOLDER, Run, heading, judge, run, show

LIBRARIES = ROOT / "build" / "shims"
CALLS = {"marker": "a marker", "region": "a region, begun and ended",
         "span": "a span, set and cleared"}


def batches(done: Run) -> dict[str, list[tuple[int, float]]]:
    found = defaultdict(list)
    for name, count, nanoseconds in map(str.split, done.output.splitlines()):
        found[name].append((int(count), float(nanoseconds)))
    return found


def show_costs(done: Run, condition: str) -> dict[str, float]:
    """Returns each call's cost in readings of the clock."""
    costs = {name: median(cost for _, cost in each) for name, each in batches(done).items()}
    for name, words in CALLS.items():
        show(f"{words}, {condition}",
             f"{costs[name]:.1f} ns, or {costs[name] / costs['clock']:.2f} clock readings")
    return {name: cost / costs["clock"] for name, cost in costs.items()}


def benchmark() -> bool:
    heading("Cost of the marker library, through its shared library (medians of 9 batches)")
    run("gcc", "-O2", f"-I{ROOT}/shims/markers", "-o", "calls", ROOT / "bench" / "marker_calls.c",
        f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-lsmolder-markers")
    unheard = show_costs(run("./calls"), "unheard")
    recorded = run(SMOLDER, "record", "--", "./calls")
    show_costs(recorded, "recorded")
    made = {name: sum(count for count, _ in each) for name, each in batches(recorded).items()}
    show("all the recorder's CPU, for each call that it read",
         f"{recorded.cpu * 1e9 / (made['marker'] + 2 * made['region']):.0f} ns")
    top = json.loads(run(SMOLDER, "top", "--json", "--type=markers", "smolder.pb.gz").output)
    assert top["total"] == made["marker"], "markers went uncounted"
    return judge("a marker that nobody hears", f"{unheard['marker']:.2f}",
                 "less than a quarter of a clock reading", unheard["marker"] < 0.25)
