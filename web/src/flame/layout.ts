// Places a view's nodes in rows, root first. Horizontal measures are CSS pixels.

import type { Hits } from "./search";
import type { Change, Path, TreeNode } from "./tree";
import type { View } from "./view";

export const ROW_HEIGHT = 20;
/** Narrower frames are gathered into their caller's "rest". */
const NARROWEST = 1.5;

export type Box = {
  row: number;
  left: number;
  width: number;
  total: number;
} & (
  | { role: "root"; name: string; self: number; change: Change | undefined }
  /** `at` is its place among the tree's nodes. */
  | { role: "frame"; node: TreeNode; at: number; parent: Box }
  /** Callees that were pruned or are too narrow. Left blank, they would read as self time. */
  | { role: "rest"; parent: Box; hidesMatch: boolean }
);

/** Each row is ordered from left to right. */
export type Rows = [[Box], ...Box[][]];

/** It reads the frames that are wide enough and their callees, and nothing beneath those. */
export function layOut(view: View, width: number, name: string, hits?: Hits): Rows {
  const { ends, totals } = view.index;
  const { value: total, self, change } = view;
  const scale = width / total;
  const rows: Rows = [[{ role: "root", row: 0, left: 0, width, total, name, self, change }]];

  const placeCallees = (parent: Box, first: number, end: number, rest: number, boxes: Box[]) => {
    const row = parent.row + 1;
    let left = parent.left;
    let hidesMatch = false;
    for (let at = first; at < end; at = ends[at] ?? end) {
      const total = totals[at] ?? 0;
      const width = total * scale;
      const node = width >= NARROWEST ? view.tree.nodes[at] : undefined;
      if (node) {
        boxes.push({ role: "frame", row, left, width, total, node, at, parent });
        left += width;
      } else {
        rest += total;
        hidesMatch ||= hits?.within(at, ends[at] ?? end) ?? false;
      }
    }
    if (hidesMatch || rest * scale >= NARROWEST)
      boxes.push({ role: "rest", row, left, width: rest * scale, total: rest, parent, hidesMatch });
  };

  for (let callers: Box[] = rows[0]; ; rows.push(callers)) {
    const callees: Box[] = [];
    for (const box of callers) {
      if (box.role === "root") placeCallees(box, view.first, view.end, view.pruned, callees);
      else if (box.role === "frame")
        placeCallees(box, box.at + 1, ends[box.at] ?? 0, box.node.pruned, callees);
    }
    if (callees.length === 0) return rows;
    callers = callees;
  }
}

export function changeOf(box: Box): Change | undefined {
  return box.role === "frame" ? box.node.change : box.role === "root" ? box.change : undefined;
}

/** How many of the row's boxes begin at or before `x`. */
function countUpTo(row: Box[], x: number): number {
  let [low, high] = [0, row.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((row[middle]?.left ?? 0) <= x) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** `y` is the distance from the root's edge of the graph. */
export function boxAt(rows: Rows, x: number, y: number): Box | undefined {
  const row = rows[Math.floor(y / ROW_HEIGHT)] ?? [];
  const box = row[countUpTo(row, x) - 1];
  // A rest that hides a match may have no width to speak of, and still has a pixel.
  return box && x < box.left + Math.max(1, box.width) ? box : undefined;
}

/** The boxes that stand on `box`, with its rest last. */
export function calleesOf(rows: Rows, box: Box): Box[] {
  return rows[box.row + 1]?.filter((it) => it.role !== "root" && it.parent === box) ?? [];
}

/** A rest has the path of its caller. */
export function pathOf(view: View, box: Box): Path {
  const names = [];
  for (let step = box; step.role !== "root"; step = step.parent) {
    if (step.role === "frame") names.push(step.node.name);
  }
  return [...view.path, ...names.reverse()];
}
