// The parts that tables of functions share.

import type { Frame } from "../api/answers";
import type { Navigate } from "../common/location";
import { useTheme } from "../common/theme";
import { colorOfFrame } from "../flame/colors";
import { exactly } from "../flame/search";
import type { Waits } from "../flame/tree";
import { Icon } from "./icon";

interface HeadingProps {
  label: string;
  hint?: string;
  column: string;
  sort: string;
  onSort: (column: string) => void;
}

/** Names sort from A, and amounts from the largest. */
export function SortHeading({ label, hint, column, sort, onSort }: HeadingProps) {
  const order = column === "name" ? "ascending" : "descending";
  return (
    <th aria-sort={sort === column ? order : undefined}>
      <button title={hint} onClick={() => onSort(column)}>
        {label}
      </button>
    </th>
  );
}

/** What something mostly waited for. */
export function WaitTag({ waits = {} }: { waits: Waits | undefined }) {
  const reasons = Object.keys(waits);
  if (reasons.length === 0) return null;
  return (
    <span class="wait-tag" title={`Waiting, the most first: ${reasons.join(", ")}`}>
      {reasons[0]}
    </span>
  );
}

interface CellProps {
  frame: Frame;
  href: string;
  /** The length of the bar behind the name, from 0 to 1. */
  bar?: number;
  /** That of the flame graph beside the table, if there is one. */
  search?: string | undefined;
  navigate?: Navigate;
}

export function FunctionCell({ frame, href, bar = 0, search, navigate }: CellProps) {
  const theme = useTheme();
  const { name, module } = frame;
  const found = search === exactly(name);
  return (
    <td>
      <div class="function" style={{ "--share": `${100 * Math.min(1, Math.max(0, bar))}%` }}>
        <i class="dot" style={{ background: colorOfFrame(frame, theme) }} />
        <a class="cut" href={href} title={module ? `${name}\n${module}` : name}>
          {name}
        </a>
        <WaitTag waits={frame.waits} />
        {search !== undefined && (
          <button
            class="quiet square"
            aria-label="Highlight in the graph"
            title="Highlight in the graph"
            aria-pressed={found}
            onClick={() => navigate?.({ search: found ? "" : exactly(name) }, "replace")}
          >
            <Icon name="search" />
          </button>
        )}
      </div>
    </td>
  );
}
