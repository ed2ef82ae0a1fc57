// The keyboard's place in the graph. It is kept as a path, which outlives a refresh or a zoom.

import { calleesOf, pathOf, type Box, type Rows } from "./layout";
import { startsWith, type Path } from "./tree";
import { viewOf, type View } from "./view";

/** A box that the pointer or the cursor is on. */
export interface Spot {
  box: Box;
  path: Path;
  /** The frame is too narrow to draw, so its box lies over the rest that holds it. */
  hidden?: boolean;
}

export type Move = "inward" | "outward" | "left" | "right";

export function spotOf(view: View, box: Box): Spot {
  return { box, path: pathOf(view, box) };
}

/** The function there: none for a rest, nor for the root of the whole. */
export function functionAt({ box, path }: Spot): string | undefined {
  return box.role === "rest" ? undefined : path.at(-1);
}

/** Where `path` is drawn. If the view lacks it, its nearest caller that is drawn. */
export function findSpot(view: View, rows: Rows, path: Path): Spot {
  let box = rows[0][0];
  if (!startsWith(path, view.path)) return spotOf(view, box);
  for (const name of path.slice(view.path.length)) {
    const callees = calleesOf(rows, box);
    const next = callees.find((it) => it.role === "frame" && it.node.name === name);
    if (!next) {
      const [rest, beneath] = [callees.at(-1), viewOf(view.tree, path)];
      if (rest?.role !== "rest" || !beneath?.node) break;
      const { node, value: total, first } = beneath;
      return { box: { ...rest, role: "frame", node, total, at: first - 1 }, path, hidden: true };
    }
    box = next;
  }
  return spotOf(view, box);
}

/** Outward is to the widest frame of the next row. Undefined if there is no frame that way. */
export function step(rows: Rows, { box, hidden }: Spot, move: Move): Box | undefined {
  const isFrame = (it: Box) => it.role === "frame";
  const row = rows[box.row]?.filter(isFrame) ?? [];
  switch (move) {
    case "inward":
      return box.role === "root" ? undefined : box.parent;
    case "outward": {
      const callees = hidden ? [] : calleesOf(rows, box).filter(isFrame);
      return callees.sort((a, b) => b.total - a.total)[0];
    }
    case "left":
      return row.filter((it) => it.left < box.left).at(-1);
    case "right":
      return row.find((it) => it !== box && it.left >= box.left);
  }
}
