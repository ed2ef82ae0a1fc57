// Places a tree's nodes in rows, root first. Horizontal measures are CSS pixels.

import type { Matcher } from "./search";
import type { Change, Path, Tree, TreeNode } from "./tree";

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
  | { role: "frame"; node: TreeNode; parent: Box }
  /** Callees that were pruned or are too narrow. Left blank, they would read as self time. */
  | { role: "rest"; parent: Box; hidesMatch: boolean }
);

/** Each row is ordered from left to right. */
export type Rows = Box[][];

/** A box whose callees are still being placed. */
interface Caller {
  box: Box;
  next: number;
  rest: number;
  hidesMatch?: boolean;
}

export function layOut(tree: Tree, width: number, matches?: Matcher): Rows {
  const scale = width / tree.value;
  const name = tree.path.at(-1) ?? "all";
  const root: Box = {
    role: "root",
    row: 0,
    left: 0,
    width,
    total: tree.value,
    name,
    self: tree.self,
    change: tree.change,
  };
  const rows: Rows = [[root]];
  const top: Caller = { box: root, next: 0, rest: tree.pruned };
  const callers = [top];

  const place = (caller: Caller, total: number) => {
    const [row, left] = [caller.box.row + 1, caller.next];
    caller.next += total * scale;
    return { row, left, width: total * scale, total, parent: caller.box };
  };
  const add = (box: Box) => (rows[box.row] ??= []).push(box);
  const closeDownTo = (depth: number) => {
    for (const caller of callers.splice(depth)) {
      const { rest, hidesMatch = false } = caller;
      if (hidesMatch || rest * scale >= NARROWEST)
        add({ role: "rest", hidesMatch, ...place(caller, rest) });
    }
  };

  for (const node of tree.nodes) {
    closeDownTo(node.depth + 1);
    const caller = callers.at(-1) ?? top; // the nearest that is wide enough to draw
    if (node.total * scale < NARROWEST) {
      if (caller.box.row === node.depth) caller.rest += node.total;
      caller.hidesMatch ||= matches?.(node.name);
    } else {
      const box: Box = { role: "frame", node, ...place(caller, node.total) };
      add(box);
      callers.push({ box, next: box.left, rest: node.pruned });
    }
  }
  closeDownTo(0);
  return rows;
}

export function changeOf(box: Box): Change | undefined {
  return box.role === "frame" ? box.node.change : box.role === "root" ? box.change : undefined;
}

export function boxAt(rows: Rows, x: number, y: number): Box | undefined {
  return rows[Math.floor(y / ROW_HEIGHT)]?.find((box) => x >= box.left && x < box.left + box.width);
}

/** Where a click on `box` leads: into a frame, into the caller of a rest, or out of the root. */
export function zoomTarget(tree: Tree, box: Box): Path {
  if (box.role === "root") return tree.path.slice(0, -1);
  const names = [];
  for (let step: Box = box; step.role !== "root"; step = step.parent) {
    if (step.role === "frame") names.push(step.node.name);
  }
  return [...tree.path, ...names.reverse()];
}
