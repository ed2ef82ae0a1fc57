"""What keeping times costs on a large trace, beside `top`, which keeps none, and beside gzip."""

import json
import random
from pathlib import Path

from measure import SMOLDER, heading, judge, show
from top_cost import measured, typical

THREADS = 16
CALLS = 20_000
DEPTH = 3
ROUNDS = 3


def write_trace(path: Path) -> None:
    chance = random.Random(1)
    events = [{"ph": "X", "pid": 1, "tid": tid, "name": f"step_{chance.randrange(20)}",
               "ts": 100 * call + 10 * depth, "dur": 90 - 20 * depth}
              for tid in range(THREADS) for call in range(CALLS) for depth in range(DEPTH)]
    path.write_text(json.dumps(events))


def benchmark() -> bool:
    heading(f"Cost of a timeline: a trace of {THREADS * CALLS * DEPTH:,} events "
            f"(median of {ROUNDS} rounds)")
    trace = Path("trace.json")
    write_trace(trace)
    commands: dict[str, list[str | Path]] = {
        "gzip": ["gzip", "--keep", "--force", trace],
        "top": [SMOLDER, "top", trace],
        "top --during": [SMOLDER, "top", "--during=0.5s..1s", trace],
        "timeline": [SMOLDER, "timeline", "--json", trace],
        "export, firefox": [SMOLDER, "export", "-o", "out.firefox.json", trace],
        "export, trace-event": [SMOLDER, "export", "-o", "out.trace.json", trace],
    }
    costs = {name: typical([measured(*command) for _ in range(ROUNDS)])
             for name, command in commands.items()}
    for name, cost in costs.items():
        show(name, f"{cost.cpu:.2f} s, {cost.memory:.0f} MB; "
                   f"{cost.cpu / costs['gzip'].cpu:.1f} times gzip's CPU")
    ratio = costs["timeline"].cpu / costs["top"].cpu
    return judge("timeline against top", f"{ratio:.1f} times the CPU", "at most 4", ratio <= 4)
