// The parts of the flame graph that need no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { formatShare, formatValue } from "../src/common/units";
import { layOut } from "../src/flame/layout";
import { matcherFor, measureMatches } from "../src/flame/search";
import { decodePath, encodePath, subtree, type Tree } from "../src/flame/tree";

function treeOf(...rows: [name: string, depth: number, total: number, pruned?: number][]): Tree {
  const nodes = rows.map(([name, depth, total, pruned = 0]) => {
    return { name, depth, total, pruned, self: 0, kind: "native", module: "", inlined: false };
  });
  const total = nodes.reduce((sum, node) => sum + (node.depth === 0 ? node.total : 0), 0);
  return { type: "cpu", unit: "count", total, path: [], value: total, self: 0, pruned: 0, nodes };
}

test("values and shares are rounded without misleading", () => {
  const times = [0, 999, 1500, 12_345_678, 9.996e9, 90e9].map((n) => formatValue(n, "nanoseconds"));
  assert.deepEqual(times, ["0", "999 ns", "1.50 µs", "12.3 ms", "10.0 s", "1.50 min"]);
  assert.equal(formatValue(3 * 2 ** 20, "bytes"), "3.00 MiB");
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

test("a subtree is found only along its own path", () => {
  const tree = treeOf(["a", 0, 5], ["x", 1, 5], ["y", 2, 5], ["b", 0, 3], ["y", 1, 3], ["z", 2, 1]);
  assert.equal(subtree(tree, ["a", "y"]), undefined);
  const found = subtree(tree, ["b", "y"]);
  assert.equal(found?.value, 3);
  assert.deepEqual(
    found.nodes.map(({ name, depth }) => [name, depth]),
    [["z", 0]],
  );
});

test("pruned and narrow callees are drawn as one rest, and their own callees not at all", () => {
  const tree = treeOf(["a", 0, 1000, 95], ["thin", 1, 5], ["under", 2, 5], ["wide", 1, 500]);
  const rows = layOut(tree, 100).map((row) =>
    row.map((box) => [box.role === "frame" ? box.node.name : box.role, box.left, box.width].join()),
  );
  assert.deepEqual(rows, [["root,0,100"], ["a,0,100"], ["wide,0,50", "rest,50,10"]]);
});

test("a rest that hides a match is drawn, however narrow", () => {
  const tree = treeOf(
    ["a", 0, 1000],
    ["thin", 1, 5],
    ["needle", 2, 5],
    ["b", 0, 1000],
    ["c", 1, 5],
  );
  const rests = layOut(tree, 100, matcherFor("needle"))[2];
  assert.deepEqual(
    rests?.map((box) => [box.total, box.role === "rest" && box.hidesMatch]),
    [[5, true]],
  );
});

test("a search counts recursion once, and admits what pruning hides", () => {
  const tree = treeOf(["fib", 0, 6, 1], ["fib", 1, 4], ["io", 0, 4, 1], ["Fib_2", 1, 2]);
  const measure = (search: string) => measureMatches(tree, matcherFor(search) ?? assert.fail());
  assert.deepEqual(measure("FIB"), { value: 8, exact: false });
  assert.deepEqual(measure('"fib"'), { value: 6, exact: false });
  assert.deepEqual(measure("i"), { value: 10, exact: true });
});
