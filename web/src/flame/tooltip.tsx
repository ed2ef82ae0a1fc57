import { useLayoutEffect, useRef } from "preact/hooks";
import { formatShare, formatValue } from "../common/units";
import { formatGrowth, formatGrowthShare } from "./changes";
import type { Facts } from "./facts";
import { placeNear, type Point, type Side } from "./floating";
import { changeOf, type Box } from "./layout";
import type { Change, Tree } from "./tree";

interface Props {
  tree: Tree;
  box: Box;
  facts: Facts;
  /** What can be done here. */
  hints: [key: string, action: string][];
  near: Point;
  side: Side;
}

const DISTANCE = 14;

function ChangeTable({ tree, change, facts }: { tree: Tree; change: Change; facts: Facts }) {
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
          {row(facts.totalLabel, change.total)}
          {facts.selfLabel && row(facts.selfLabel, change.self)}
        </tbody>
      </table>
      {change.noise && change.total[0] !== change.total[1] && <p>Within noise</p>}
    </>
  );
}

export function Tooltip({ tree, box, facts, hints, near, side }: Props) {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => placeNear(element.current, near, DISTANCE, side));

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
      <strong dir="auto">{facts.name}</strong>
      {facts.notes.map((note, i) => (
        <p key={i}>{note}</p>
      ))}
      {change && <ChangeTable tree={tree} change={change} facts={facts} />}
      {!tree.comparison && (
        <table>
          <tbody>
            {row(facts.totalLabel, box.total)}
            {facts.selfLabel && row(facts.selfLabel, facts.self)}
          </tbody>
        </table>
      )}
      {hints.length > 0 && (
        <div class="tooltip-hints">
          {hints.map(([key, action]) => (
            <span key={key}>
              <b>{key}</b> {action}
            </span>
          ))}
        </div>
      )}
    </div>
  );
}
