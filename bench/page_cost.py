"""How quickly the page draws a million nodes, beside speedscope, and how much it loads."""

import json
import random
from pathlib import Path
from statistics import median

from measure import ROOT, SMOLDER, heading, judge, run, show

NODES = 1_000_000
FUNCTIONS = 20_000
FRAME_MS = 1000 / 60
WEB = ROOT / "web"

THINGS = ["Order", "Cart", "Price", "Stock", "User", "Index", "Query", "Row", "Cache", "Route"]
ROLES = ["Service", "Handler", "Reader", "Writer", "Builder", "Resolver", "Codec", "Pool"]
VERBS = ["parse", "find", "load", "merge", "encode", "check", "visit", "flush", "apply", "read"]


def function_name(chance: random.Random, number: int) -> str:
    """As long as demangled C++, Java, Rust or Go makes it."""
    thing, other = chance.sample(THINGS, 2)
    kind, package = thing + chance.choice(ROLES), other.lower()
    verb = f"{chance.choice(VERBS)}{other}{number}"
    return chance.choice([
        f"shop::{package}::{kind}<std::vector<shop::{thing}, std::allocator<shop::{thing}> > >::"
        f"{verb}(std::basic_string_view<char, std::char_traits<char> >, unsigned long) const",
        f"com.example.shop.{package}.internal.Default{kind}.{verb}",
        f"<shop::{package}::{kind}<T> as shop::core::{chance.choice(ROLES)}>::{verb}",
        f"example.com/shop/internal/{package}.(*{kind}).{verb}",
    ])


def write_profile(file: Path) -> float:
    """
    Writes a tree of exactly NODES in speedscope's own format, and returns its mean depth. Most
    functions have one callee and a few have dozens; sizes and weights have heavy tails.
    """
    chance = random.Random(1)
    names = ["main"] + [function_name(chance, number) for number in range(1, FUNCTIONS)]
    samples, weights = [], []
    pending = [([0], NODES - 1)]
    while pending:
        stack, beneath = pending.pop()
        if beneath == 0 or chance.random() < 0.05:
            samples.append(stack)
            weights.append(min(20_000, int(chance.paretovariate(1.1))))
        count = min(beneath, 40, int(chance.paretovariate(1.6)))
        callees: set[int] = set()
        while len(callees) < count:
            callees.add(1 + int((FUNCTIONS - 1) * chance.random() ** 2))
        shares = [chance.paretovariate(0.9) for _ in callees]
        sizes = [int((beneath - count) * share / sum(shares)) for share in shares]
        if sizes:
            sizes[0] += beneath - count - sum(sizes)
        pending += [([*stack, callee], size) for callee, size in zip(callees, sizes)]
    profile = {"type": "sampled", "name": "shop", "unit": "milliseconds", "startValue": 0,
               "endValue": sum(weights), "samples": samples, "weights": weights}
    file.write_text(json.dumps({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": [{"name": name} for name in names]}, "profiles": [profile],
    }, separators=(",", ":")))
    return sum(map(len, samples)) / len(samples)


def judge_redraws(name: str, times: list[float]) -> bool:
    late = sum(time > FRAME_MS for time in times)
    return judge(f"{name} (median and worst; {late} of {len(times)} late)",
                 f"{median(times):.1f}, {max(times):.1f} ms", f"at most {FRAME_MS:.1f} ms",
                 late == 0)


def benchmark() -> bool:
    profile, export = Path("shop.speedscope.json").resolve(), Path("shop.html").resolve()
    depth = write_profile(profile)
    heading(f"The page: {NODES:,} nodes, {depth:.0f} deep on average, "
            f"in {profile.stat().st_size / 1e6:.0f} MB of speedscope's format")
    run(SMOLDER, "export", profile, "-o", export)
    assert export.read_bytes().count(b'"depth":') == NODES, "the export lacks some nodes"
    script = WEB / "node_modules/.cache/bench/page.mjs"
    run(WEB / "node_modules/.bin/esbuild", WEB / "bench/page.ts", "--bundle", "--platform=node",
        "--format=esm", "--packages=external", f"--outfile={script}")
    found = json.loads(run("node", script, SMOLDER, WEB / "node_modules/speedscope/dist/release",
                           profile, export).output)

    ours, peer = median(found["first"]) / 1000, median(found["peerFirst"]) / 1000
    show(f"smolder view, to its first graph (median of {len(found['first'])})", f"{ours:.2f} s")
    show("speedscope, to its first graph", f"{peer:.2f} s")
    show(f"the exported file of {export.stat().st_size / 1e6:.0f} MB, to its first graph",
         f"{found['exportFirst'] / 1000:.2f} s")
    show("served: from a zoom to the server's detail (median)",
         f"{median(found['served']['refine']):.0f} ms")
    return all([
        judge("first graph", f"1/{peer / ours:.1f}", "under 1", ours < peer),
        *(judge_redraws(f"{page}: {action}", found[page][action])
          for page in ["served", "exported"] for action in ["hover", "zoom"]),
        judge("all that the page loads, gzipped", f"{found['bytes'] / 1000:.1f} KB", "under 200 KB",
              found["bytes"] < 200_000),
    ])
