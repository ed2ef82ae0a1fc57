// What a whole profile waited for, and what it spent collecting garbage.

import { useTheme } from "../common/theme";
import { formatShare, formatValue } from "../common/units";
import { FAMILIES, swatchColor, type Family } from "./colors";
import type { Tree } from "./tree";

export function Pauses({ tree }: { tree: Tree }) {
  const theme = useTheme();
  const { waits = {}, idle, gc, total, unit } = tree;
  const reasons = Object.entries(waits);
  if (tree.comparison || (reasons.length === 0 && !gc)) return null;
  const heading = (family: Family) => (
    <li>
      <i style={{ background: swatchColor(family, theme) }} />
      {family.label}
    </li>
  );
  const part = (label: string, value: number, end = "") => (
    <li key={label} title={`${formatValue(value, unit)} in the whole graph`}>
      {label} <strong>{formatShare(value, total)}</strong>
      {end}
    </li>
  );
  return (
    <ul class="pauses" aria-label="Pauses">
      {reasons.length > 0 && heading(FAMILIES.waiting)}
      {reasons.map(([reason, value]) => part(reason, value))}
      {idle !== undefined && part("(idle threads", idle, ")")}
      {gc !== undefined && heading(FAMILIES.collector)}
      {gc !== undefined && part("", gc)}
    </ul>
  );
}
