// What is said of a frame, in its tooltip and to a screen reader.

import { formatShare, formatValue } from "../common/units";
import { formatGrowth } from "./changes";
import { FAMILIES, familyOf, type Frame } from "./colors";
import { functionAt, type Spot } from "./cursor";
import { changeOf } from "./layout";
import { readable } from "./names";
import type { Tree } from "./tree";
import type { View } from "./view";

/**
 * What the rows after the first are: the callees of the row before; the callers of the functions
 * that samples end in; or the callers of one function.
 */
export type Reading = "callees" | "leaves" | "callers";

export interface Facts {
  name: string;
  notes: string[];
  /** What to call the box's total, and its self. A value that has no label is not shown. */
  totalLabel: string;
  selfLabel: string | undefined;
  self: number;
}

const MARKERS = new Map([
  ["[truncated]", "frames are missing here, where the stack was cut"],
  ["[lost]", "these samples were due, but could not be kept"],
  ["[unknown]", "this code has no name, and is in no known module"],
  ["[hidden]", "a filter hid every frame of these samples"],
  ["[no stack]", "these samples came without a stack"],
]);
const LONGEST_NAME = 400;

function originOf(frame: Frame & { inlined: boolean }): string {
  const family = familyOf(frame);
  if (family === FAMILIES.marker)
    return `Not a function: ${MARKERS.get(frame.name) ?? "it marks what was cut, lost or unnamed"}`;
  if (family === FAMILIES.collector) return "The runtime at work, collecting garbage";
  const isManaged = !["native", "unknown", "kernel"].includes(frame.kind);
  const language = isManaged || (family === FAMILIES.kernel && !frame.module);
  return [language && family.label, readable(frame.module, 200), frame.inlined && "inlined"]
    .filter(Boolean)
    .join(" · ");
}

export function factsOf(view: View, spot: Spot, reading: Reading): Facts {
  const { box, path } = spot;
  const node = box.role === "frame" ? box.node : box.role === "root" ? view.node : undefined;
  const self = box.role === "root" ? box.self : (node?.self ?? 0);
  const name =
    box.role === "rest"
      ? `Smaller frames${box.hidesMatch ? ", with a match" : ""}`
      : box.role === "root"
        ? box.name
        : box.node.name;

  const notes = [node ? originOf(node) : ""];
  if (name.length > LONGEST_NAME) notes.push("The middle of this long name is left out");
  if (box.role === "rest" || spot.hidden) notes.push("Too narrow to draw at this zoom");

  let [totalLabel, selfLabel]: [string, string | undefined] = ["Total", "Self"];
  if (reading !== "callees") {
    // A width is a part of the first function's value, and a self is where the stacks begin.
    const depth = path.length + (box.role === "rest" ? 1 : 0);
    const [own, first] = [reading === "leaves" ? "Self" : "Total", readable(path[0] ?? "", 80)];
    totalLabel = depth === 0 ? "Total" : depth === 1 ? own : "Through here";
    if (depth > 1) notes.push(`Part of the ${own.toLowerCase()} of ${first}, which this leads to`);
    const begins = changeOf(box)?.self.some(Boolean) ?? self !== 0;
    selfLabel = begins && functionAt(spot) !== undefined ? "No caller" : undefined;
  }
  if (box.role === "rest") selfLabel = undefined;
  const shown = readable(name, LONGEST_NAME);
  return { name: shown, notes: notes.filter(Boolean), totalLabel, selfLabel, self };
}

export function sentenceOf({ unit, total }: Tree, { box }: Spot, facts: Facts): string {
  const change = changeOf(box);
  const amount = (value: number) => `${formatValue(value, unit)}, ${formatShare(value, total)}`;
  const values = change
    ? [
        `From ${change.total.map((side) => formatValue(side, unit)).join(" to ")}`,
        change.noise ? "Within noise" : formatGrowth(change.total, unit),
      ]
    : [
        `${facts.totalLabel} ${amount(box.total)}`,
        facts.selfLabel && `${facts.selfLabel} ${amount(facts.self)}`,
      ];
  return [facts.name, ...values, ...facts.notes].filter(Boolean).join(". ");
}
