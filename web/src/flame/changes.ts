// A differential flame graph. Its tree's values are only widths, both sides together; the amounts
// are in each node's `change`.

import { formatValue } from "../common/units";
import type { Change, Tree } from "./tree";

type Amounts = [baseTotal: number, newTotal: number, baseSelf: number, newSelf: number, boolean];

/** What src/profile/diff_tree.c writes. */
export interface Diff {
  normalize: "none" | "rate" | "share";
  per?: string;
  total: { base: number; new: number; noise: boolean };
  notes: string[];
  /** Of the node at the widths' path, where `total` is of the whole. */
  root?: Amounts;
  changes: Amounts[];
  widths: Tree;
}

function changeFrom(amounts: Amounts = [0, 0, 0, 0, true]): Change {
  const [baseTotal, newTotal, baseSelf, newSelf, noise] = amounts;
  return { total: [baseTotal, newTotal], self: [baseSelf, newSelf], noise };
}

function scaleOf(normalize: Diff["normalize"], per = "second"): string {
  return { none: "", rate: ` per ${per}`, share: ", with NEW scaled to BASE's total" }[normalize];
}

export function treeOfDiff({ normalize, per, total, notes, root, changes, widths }: Diff): Tree {
  return {
    ...widths,
    nodes: widths.nodes.map((node, i) => ({ ...node, change: changeFrom(changes[i]) })),
    change: changeFrom(root ?? [total.base, total.new, 0, 0, total.noise]),
    comparison: { scale: scaleOf(normalize, per), notes, baseTotal: total.base },
  };
}

export function formatGrowth([base, next]: Change["total"], unit: string): string {
  return (next > base ? "+" : "") + formatValue(next - base, unit);
}

/** The growth as a share of `whole`, with its sign; "" if there is no whole. */
export function formatGrowthShare([base, next]: Change["total"], whole: number): string {
  if (whole === 0) return "";
  const percent = (100 * (next - base)) / whole;
  return Math.abs(percent) < 0.05 ? "0.0%" : `${percent > 0 ? "+" : ""}${percent.toFixed(1)}%`;
}

/** Says in the label what the colour says, for those who cannot tell the colours apart. */
export function markOf(change: Change | undefined): string {
  return !change || change.noise ? "" : change.total[1] > change.total[0] ? "▲ " : "▼ ";
}
