import { useLayoutEffect, useRef } from "preact/hooks";
import { formatShare, formatValue } from "../common/units";
import { formatGrowth, formatGrowthShare } from "./changes";
import { changeOf, type Box } from "./layout";
import type { Change, Tree } from "./tree";

/** In the window's coordinates. */
export interface Point {
  x: number;
  y: number;
}

const OFFSET = 14;
const MARGIN = 8;

function describe(tree: Tree, box: Box): { name: string; self?: number; note: string } {
  switch (box.role) {
    case "root":
      return { ...box, note: tree.path.length > 0 ? "Click to zoom out" : "" };
    case "rest":
      return {
        name: `Smaller frames${box.hidesMatch ? ", with a match" : ""}`,
        note: `Too narrow to draw${box.parent.role === "root" ? "" : " until you zoom in"}`,
      };
    case "frame": {
      const { name, self, kind, module, inlined } = box.node;
      const origin = module || (kind === "native" || kind === "unknown" ? "" : kind);
      const facts = [
        kind === "marker" ? "Not a function: it marks what was cut, lost or left unnamed" : origin,
      ];
      if (inlined) facts.push("inlined");
      return { name, self, note: facts.filter(Boolean).join(" · ") };
    }
  }
}

function ChangeTable({ tree, change }: { tree: Tree; change: Change }) {
  const row = (label: string, amounts: Change["total"]) => (
    <tr>
      <th>{label}</th>
      <td>{formatValue(amounts[0], tree.unit)}</td>
      <td>{formatValue(amounts[1], tree.unit)}</td>
      <td>{formatGrowth(amounts, tree.unit)}</td>
      <td>{formatGrowthShare(amounts, tree.comparison?.baseTotal ?? 0)}</td>
    </tr>
  );
  return (
    <>
      <table>
        <thead>
          <tr>
            <th />
            <td>BASE</td>
            <td>NEW</td>
            <td>Change</td>
            <td>Of all</td>
          </tr>
        </thead>
        <tbody>
          {row("Total", change.total)}
          {row("Self", change.self)}
        </tbody>
      </table>
      {change.noise && change.total[0] !== change.total[1] && <p>Within noise</p>}
    </>
  );
}

export function Tooltip({ tree, box, pointer }: { tree: Tree; box: Box; pointer: Point }) {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!element.current) return;
    const { offsetWidth, offsetHeight, style } = element.current;
    const left = Math.min(pointer.x + OFFSET, innerWidth - offsetWidth - MARGIN);
    const below = pointer.y + OFFSET;
    const fits = below + offsetHeight + MARGIN <= innerHeight;
    style.left = `${Math.max(0, left)}px`;
    style.top = `${fits ? below : Math.max(0, pointer.y - OFFSET - offsetHeight)}px`;
  });

  const { name, self, note } = describe(tree, box);
  const change = changeOf(box);
  const row = (label: string, value: number) => (
    <tr>
      <th>{label}</th>
      <td>{formatValue(value, tree.unit)}</td>
      <td>{formatShare(value, tree.total)}</td>
    </tr>
  );
  return (
    <div class="tooltip" role="tooltip" ref={element}>
      <strong>{name}</strong>
      {note && <p>{note}</p>}
      {change && <ChangeTable tree={tree} change={change} />}
      {!tree.comparison && (
        <table>
          <tbody>
            {row("Total", box.total)}
            {self !== undefined && row("Self", self)}
          </tbody>
        </table>
      )}
    </div>
  );
}
