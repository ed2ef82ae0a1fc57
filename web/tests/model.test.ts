// The parts of the flame graph that need no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { formatShare, formatValue } from "../src/common/units";
import { treeOfDiff } from "../src/flame/changes";
import { assignModules } from "../src/flame/coloring";
import { createFitter } from "../src/flame/labels";
import { ROW_HEIGHT, boxAt, layOut } from "../src/flame/layout";
import { readable, shorterForms } from "../src/flame/names";
import { findHits, matcherFor, measureMatches, rankMatches } from "../src/flame/search";
import { decodePath, encodePath, type Tree } from "../src/flame/tree";
import { nearestView, pathTo, viewOf } from "../src/flame/view";

function treeOf(...rows: [name: string, depth: number, total: number, pruned?: number][]): Tree {
  const nodes = rows.map(([name, depth, total, pruned = 0]) => {
    return { name, depth, total, pruned, self: 0, kind: "native", module: "", inlined: false };
  });
  const total = nodes.reduce((sum, node) => sum + (node.depth === 0 ? node.total : 0), 0);
  return { type: "cpu", unit: "count", total, path: [], value: total, self: 0, pruned: 0, nodes };
}

const whole = (tree: Tree) => nearestView(tree, tree.path);
const hitsIn = (tree: Tree, search: string) => findHits(tree, matcherFor(search) ?? assert.fail());

test("values and shares are rounded without misleading", () => {
  const times = [0, 999, 1500, 12_345_678, 9.996e9, 90e9].map((n) => formatValue(n, "nanoseconds"));
  assert.deepEqual(times, ["0", "999 ns", "1.50 µs", "12.3 ms", "10.0 s", "1.50 min"]);
  assert.equal(formatValue(3 * 2 ** 20, "bytes"), "3.00 MiB");
  assert.equal(formatValue(14, "none"), "14");
  assert.equal(formatValue(1234567, "count"), "1,234,567");
  assert.equal(formatValue(9.25, "joules"), "9.25 joules");
  const shares = [0, 1, 12_340, 99_999, 100_000].map((part) => formatShare(part, 100_000));
  assert.deepEqual(shares, ["0%", "<0.1%", "12.3%", ">99.9%", "100%"]);
});

test("a path survives semicolons and backslashes in names", () => {
  const path = ["[u8; 4]", "a\\", ";", "b"];
  assert.equal(encodePath(path), "[u8\\; 4];a\\\\;\\;;b");
  assert.deepEqual(decodePath(encodePath(path)), path);
  assert.deepEqual(decodePath(""), []);
});

test("a view is found only along its own path", () => {
  const tree = treeOf(["a", 0, 5], ["x", 1, 5], ["y", 2, 5], ["b", 0, 3], ["y", 1, 3], ["z", 2, 1]);
  assert.equal(viewOf(tree, ["a", "y"]), undefined);
  const found = viewOf(tree, ["b", "y"]);
  assert.deepEqual([found?.value, found?.first, found?.end], [3, 5, 6]);
  assert.deepEqual(pathTo(whole(tree), 5), ["b", "y", "z"]);
});

test("pruned and narrow callees are drawn as one rest, and their own callees not at all", () => {
  const tree = treeOf(["a", 0, 1000, 95], ["thin", 1, 5], ["under", 2, 5], ["wide", 1, 500]);
  const rows = layOut(whole(tree), 100, "all");
  const placed = rows.map((row) =>
    row.map((box) => [box.role === "frame" ? box.node.name : box.role, box.left, box.width].join()),
  );
  assert.deepEqual(placed, [["root,0,100"], ["a,0,100"], ["wide,0,50", "rest,50,10"]]);
  const under = [-1, 0, 49.9, 50, 59.9, 60].map((x) => boxAt(rows, x, 2 * ROW_HEIGHT)?.role);
  assert.deepEqual(under, [undefined, "frame", "frame", "rest", "rest", undefined]);
});

test("a zoom reads no node that it does not draw, but for the siblings along its path", () => {
  const specks = Array.from({ length: 5000 }, (_, i): [string, number, number] => [`s${i}`, 2, 1]);
  const tree = treeOf(["main", 0, 9000], ["a", 1, 5000], ...specks, ["b", 1, 4000], ["c", 2, 10]);
  const read = new Set<string>();
  tree.nodes = new Proxy(tree.nodes, {
    get: (nodes, key) => (read.add(String(key)), Reflect.get(nodes, key) as unknown),
  });
  const hits = hitsIn(tree, "s49");
  whole(tree);
  read.clear();
  const view = nearestView(tree, ["main"]);
  layOut(view, 1000, "main", hits);
  assert.equal(measureMatches(view, hits).value, 111);
  assert.deepEqual([...read].sort(), ["0", "1", "5002", "length"]);
});

test("a rest that hides a match is drawn, however narrow", () => {
  const tree = treeOf(
    ["a", 0, 1000],
    ["thin", 1, 5],
    ["needle", 2, 5],
    ["b", 0, 1000],
    ["c", 1, 5],
  );
  const rests = layOut(whole(tree), 100, "all", hitsIn(tree, "needle"))[2];
  assert.deepEqual(
    rests?.map((box) => [box.total, box.role === "rest" && box.hidesMatch]),
    [[5, true]],
  );
});

test("a search counts recursion once, and admits what pruning hides", () => {
  const tree = treeOf(["fib", 0, 6, 1], ["fib", 1, 1], ["io", 0, 4, 1], ["Fib_2", 1, 2]);
  const measure = (search: string) => {
    const { value, exact } = measureMatches(whole(tree), hitsIn(tree, search));
    return [value, exact];
  };
  assert.deepEqual(measure("FIB"), [8, false]);
  assert.deepEqual(measure('"fib"'), [6, false]);
  assert.deepEqual(measure("i"), [10, true]);
  assert.deepEqual(rankMatches(whole(tree), hitsIn(tree, "fib")), [0, 3, 1]);
});

test("a pruned difference has its own root, and its matches are a lower bound", () => {
  const tree = treeOfDiff({
    normalize: "none",
    total: { base: 100, new: 200, noise: false },
    notes: [],
    root: [10, 30, 1, 2, false],
    changes: [[4, 20, 4, 20, false]],
    widths: { ...treeOf(["leaf", 0, 24]), path: ["main"], value: 40, pruned: 13 },
  });
  assert.deepEqual(tree.change, { total: [10, 30], self: [1, 2], noise: false });
  assert.equal(tree.comparison?.baseTotal, 100);
  const matched = measureMatches(whole(tree), hitsIn(tree, "leaf"));
  assert.deepEqual(matched, { value: 24, sides: [4, 20], exact: false });
});

test("a module keeps its colour until one of twice its weight needs it", () => {
  const weighing = (weights: Record<string, number>) => {
    const tree = treeOf(
      ...Object.entries(weights).map(([name, weight]): [string, number, number] => [
        name,
        0,
        weight,
      ]),
    );
    for (const node of tree.nodes) node.module = node.name;
    return tree;
  };
  const usual = { g: 10, f: 11, e: 30, d: 40, c: 50, b: 60, a: 70 };
  const first = assignModules([], weighing(usual), true);
  assert.equal(first.join(""), "abcdef");
  assert.equal(assignModules(first, weighing({ ...usual, g: 20, b: 99 }), true), first);
  assert.equal(assignModules(first, weighing({ g: 10 }), false), first, "a zoom changes none");
  assert.equal(assignModules(first, weighing({ ...usual, g: 25 }), true).join(""), "abcdeg");
});

test("a name comes down to the part that tells it from others", () => {
  const ends = {
    "std::__cxx11::basic_string<char, std::allocator<char> >::_M_append(char const*, long)":
      "_M_append",
    "void std::sort<Row*>(Row*, Row*)": "sort",
    "void swap<int>(int&, int&)": "swap",
    "(anonymous namespace)::Lexer::next() const": "next",
    "operator new(unsigned long)": "operator new",
    "std::ostream::operator<<(int)": "operator<<",
    "Pool::run()::{lambda()#1}::operator()() const": "run::{lambda()#1}::operator()",
    "<alloc::vec::Vec<T> as core::ops::drop::Drop>::drop": "drop",
    "tokio::task::poll::{{closure}}::h0123456789abcdef": "poll::{{closure}}::h0123456789abcdef",
    "org.springframework.web.servlet.DispatcherServlet.doDispatch": "doDispatch",
    "java.util.HashMap.<init>": "HashMap.<init>",
    "net/http.(*conn).serve.func1": "serve.func1",
    "Shop::Cart#total": "total",
    "App\\Http\\Kernel::handle": "handle",
    "price (shop/cart.py:12)": "price ",
    "/srv/shop/index.php": "index.php",
    "libfoo.so.1+0x1a2b": "libfoo.so.1+0x1a2b",
    "_json.cpython-311.so+0x4970": "_json.cpython-311.so+0x4970",
    "[libz.so.1]": "[libz.so.1]",
    "inflate.part.0": "inflate.part.0",
  };
  for (const [name, end] of Object.entries(ends)) assert.equal(shorterForms(name).at(-1), end);
});

test("a label gives up arguments, then qualifiers, and never half a character", () => {
  const fit = createFitter((text) => text.length);
  const name = "std::vector<Row>::push_back(Row const&)";
  assert.deepEqual(
    [39, 38, 20, 12, 7, 3].map((room) => fit(name, room)),
    [name, "std::vector<…>::push_back(…)", "…vector::push_back", "…push_back", "push_b…", ""],
  );
  assert.equal(fit("make_encoder.<locals>.encode", 20), "…encode");
  assert.equal(fit("<a::Vec<T> as b::Drop>::drop", 20), "a::Vec<…>::drop");
  assert.equal(fit("👩‍👩‍👧".repeat(5), 20), "👩‍👩‍👧👩‍👩‍👧…");
  assert.equal(fit("e\u0301".repeat(9), 6), "e\u0301e\u0301…");
  assert.equal(fit("a\u202eb\n", 99), "a\\u202eb\\u000a");
  assert.equal(fit(`${"<x".repeat(50_000)}::`, 5), "<x<x…");
  assert.equal(readable(`a${"😀".repeat(50_000)}z`, 12), "a😀😀…😀😀z");
});
