// The figures around a graph: what a search matched, and the footer with its legend.

import { useMemo } from "preact/hooks";
import { useTheme } from "../common/theme";
import { formatShare, formatValue } from "../common/units";
import { formatGrowthShare } from "./changes";
import type { Coloring } from "./coloring";
import type { ColorBy } from "./colors";
import type { Reading } from "./facts";
import { Pauses } from "./pauses";
import { measureMatches, type Hits } from "./search";
import type { Change, Tree } from "./tree";
import type { View } from "./view";

function Amounts({
  tree,
  amounts,
  exact = true,
}: {
  tree: Tree;
  amounts: Change["total"];
  exact?: boolean;
}) {
  // The difference of two lower bounds is no bound.
  const share = exact && formatGrowthShare(amounts, tree.comparison?.baseTotal ?? 0);
  return (
    <>
      <strong>{amounts.map((amount) => formatValue(amount, tree.unit)).join(" → ")}</strong>
      {share && ` (${share} of all)`}
    </>
  );
}

export function Matched({ view, hits }: { view: View; hits: Hits }) {
  const { value, sides, exact } = useMemo(() => measureMatches(view, hits), [view, hits]);
  return (
    <output
      class="matched"
      title={exact ? undefined : "The smallest frames are not loaded. Zoom in to search them too."}
    >
      {value === 0 ? (
        `No match${exact ? "" : " in the loaded frames"}`
      ) : (
        <>
          {!exact && "At least "}
          {view.tree.comparison ? (
            <Amounts tree={view.tree} amounts={sides} exact={exact} />
          ) : (
            <>
              <strong>{formatShare(value, view.value)}</strong>
              {view.path.length > 0 && " of this view"}
            </>
          )}{" "}
          matched
        </>
      )}
    </output>
  );
}

function Summary({ view, reading }: { view: View; reading: Reading }) {
  const { tree, value, change } = view;
  const { unit, total, comparison } = tree;
  const inversion =
    reading === "leaves" && "Inverted: each function by its self, then its callers.";
  return (
    <span class="summary">
      {comparison && change ? (
        <>
          <Amounts tree={tree} amounts={change.total} /> <bdi>{tree.type}</bdi>
          {comparison.scale}. A frame is as wide as both sides together
          {!inversion && "."}
        </>
      ) : (
        <>
          <strong>{formatValue(value, unit)}</strong> <bdi>{tree.type}</bdi>
          {view.path.length > 0 && `, ${formatShare(value, total)} of ${formatValue(total, unit)}`}
        </>
      )}
      {inversion && `. ${inversion}`}
    </span>
  );
}

interface FooterProps {
  view: View;
  reading: Reading;
  coloring: Coloring;
  compact: boolean;
  colorBy: ColorBy;
  onColorBy: (colorBy: ColorBy) => void;
}

export function Footer({ view, reading, coloring, compact, colorBy, onColorBy }: FooterProps) {
  const theme = useTheme();
  const { comparison } = view.tree;
  return (
    <footer>
      <Summary view={view} reading={reading} />
      {!compact && (
        <div class="flame-key">
          <ul class="legend" aria-label="Colours">
            {coloring.legend(theme).map(([label, background, title]) => (
              <li key={background} title={title}>
                <i style={{ background }} />
                <bdi>{label}</bdi>
              </li>
            ))}
          </ul>
          {!comparison && (
            <select
              aria-label="Colour by"
              value={colorBy}
              onChange={(event) => onColorBy(event.currentTarget.value as ColorBy)}
            >
              <option value="language">By language</option>
              <option value="module">By module</option>
            </select>
          )}
        </div>
      )}
      {!compact && <Pauses tree={view.tree} />}
      {comparison?.notes.map((note) => (
        <span class="note" key={note}>
          {note}
        </span>
      ))}
    </footer>
  );
}
