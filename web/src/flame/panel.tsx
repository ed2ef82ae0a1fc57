// A flame graph with its breadcrumbs, search and legend. It knows nothing of servers or URLs: the
// page and the exported file each give it a tree, and keep its zoom and search.

import type { ComponentChildren, ComponentProps } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { Notice } from "../common/notice";
import { useTheme } from "../common/theme";
import { formatShare, formatValue } from "../common/units";
import { Breadcrumbs } from "./breadcrumbs";
import { formatGrowthShare, measureMatchedChange } from "./changes";
import { FAMILIES, changeLegend, familyColor, familyOf, type ColorBy } from "./colors";
import { Graph } from "./graph";
import { matcherFor, measureMatches, type Matcher } from "./search";
import { startsWith, subtree, type Change, type Path, type Tree } from "./tree";

interface Props {
  /** Rooted at `zoom` or at one of its callers. Any other is shown as it is, while one loads. */
  tree: Tree | undefined;
  /** Shown while there is no tree. */
  placeholder?: ComponentChildren;
  zoom: Path;
  search: string;
  onZoom: (path: Path) => void;
  onSearch: (search: string) => void;
  colorBy: ColorBy;
  onColorBy: (colorBy: ColorBy) => void;
  /** Opens a function's own view. */
  onOpen?: (name: string) => void;
  /** The header's second row. */
  toolbar?: ComponentChildren;
  title?: ComponentChildren;
  label?: string;
  /** Without the search box and the legend, for a panel that shares another's state. */
  compact?: boolean;
  /** The root is at the bottom. */
  upward?: boolean;
  /** Each row holds the callers of the one before. */
  inverted?: boolean;
  rootName?: string;
  /** How many of the zoom's first names cannot be zoomed out of. */
  floor?: number;
}

export function FlamePanel(props: Props) {
  const { tree, placeholder, zoom, search, onZoom, onSearch, toolbar, title } = props;
  const shown = useMemo(
    () => (tree && startsWith(zoom, tree.path) ? subtree(tree, zoom) : tree),
    [tree, zoom],
  );
  const matches = useMemo(() => matcherFor(search), [search]);
  const Matched = tree?.comparison ? MatchedChange : MatchedShare;

  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey) return;
      if (event.key === "Escape") onZoom([]);
      if (event.key === "/") {
        event.preventDefault();
        input.current?.focus();
        input.current?.select();
      }
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [onZoom]);

  return (
    <section class="panel flame" aria-label={props.label ?? "Flame graph"}>
      <header>
        {title && <h2>{title}</h2>}
        <Breadcrumbs path={zoom} onZoom={onZoom} />
        {shown && matches && <Matched tree={shown} matches={matches} />}
        <input
          ref={input}
          type="search"
          aria-label="Search functions"
          placeholder="Search functions"
          title={'Part of a name, or a whole name in "quotes". Press / to come here.'}
          spellcheck={false}
          value={search}
          onInput={(event) => onSearch(event.currentTarget.value)}
        />
      </header>
      {toolbar && <div class="flame-toolbar">{toolbar}</div>}
      {!tree ? (
        placeholder
      ) : shown ? (
        <Picture tree={shown} matches={matches} onZoom={onZoom} />
      ) : (
        <NoSuchPath onZoom={onZoom} />
      )}
    </section>
  );
}

export function NoSuchPath({ onZoom }: Pick<Props, "onZoom">) {
  return (
    <Notice title="No samples have this call path">
      <p>
        <button onClick={() => onZoom([])}>Show the whole graph</button>
      </p>
    </Notice>
  );
}

function Picture(props: ComponentProps<typeof Graph>) {
  const { tree } = props;
  const negative = useMemo(
    () => [tree, ...tree.nodes].some(({ self, pruned }) => self < 0 || pruned < 0),
    [tree],
  );
  if (negative) {
    return (
      <Notice title="A flame graph cannot show negative values">
        <p>This profile has some, as the difference of two profiles does. Use smolder top.</p>
      </Notice>
    );
  }
  if (tree.value === 0) return <Notice title="No samples" />;
  return (
    <>
      <Graph {...props} />
      {tree.comparison ? <ChangeFooter tree={tree} /> : <Footer tree={tree} />}
    </>
  );
}

function MatchedShare({ tree, matches }: { tree: Tree; matches: Matcher }) {
  const { value, exact } = useMemo(() => measureMatches(tree, matches), [tree, matches]);
  const share = formatShare(value, tree.value);
  const scope = tree.path.length > 0 ? " of this view" : "";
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
          <strong>{share}</strong>
          {scope} matched
        </>
      )}
    </output>
  );
}

function Footer({ tree }: { tree: Tree }) {
  const theme = useTheme();
  const present = useMemo(() => new Set(tree.nodes.map(familyOf)), [tree]);
  const families = Object.values(FAMILIES).filter((family) => present.has(family));
  return (
    <footer>
      <span class="summary">
        <strong>{formatValue(tree.value, tree.unit)}</strong> <bdi>{tree.type}</bdi>
        {tree.path.length > 0 &&
          `, ${formatShare(tree.value, tree.total)} of ${formatValue(tree.total, tree.unit)}`}
      </span>
      <Legend keys={families.map((family) => [family.label, familyColor(family, theme)])} />
    </footer>
  );
}

function Legend({ keys }: { keys: [label: string, colour: string][] }) {
  return (
    <ul class="legend" aria-label="Colours">
      {keys.map(([label, background]) => (
        <li key={label}>
          <i style={{ background }} />
          {label}
        </li>
      ))}
    </ul>
  );
}

function Amounts({ tree, amounts }: { tree: Tree; amounts: Change["total"] }) {
  const share = formatGrowthShare(amounts, tree.comparison?.baseTotal ?? 0);
  return (
    <>
      <strong>{amounts.map((amount) => formatValue(amount, tree.unit)).join(" → ")}</strong>
      {share && ` (${share} of all)`}
    </>
  );
}

function MatchedChange({ tree, matches }: { tree: Tree; matches: Matcher }) {
  const amounts = useMemo(() => measureMatchedChange(tree, matches), [tree, matches]);
  return (
    <output class="matched">
      {amounts.some((amount) => amount > 0) ? (
        <>
          <Amounts tree={tree} amounts={amounts} /> matched
        </>
      ) : (
        "No match"
      )}
    </output>
  );
}

const SCALES = { none: "", rate: " per second", share: ", with NEW scaled to BASE's total" };

function ChangeFooter({ tree }: { tree: Tree }) {
  const theme = useTheme();
  const { change, comparison } = tree;
  if (!change || !comparison) return null;
  return (
    <footer>
      <span class="summary">
        <Amounts tree={tree} amounts={change.total} /> <bdi>{tree.type}</bdi>
        {SCALES[comparison.normalize]}. A frame is as wide as both sides together.
      </span>
      <Legend keys={changeLegend(theme)} />
      {comparison.notes.map((note) => (
        <span class="note" key={note}>
          {note}
        </span>
      ))}
    </footer>
  );
}
