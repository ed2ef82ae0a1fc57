// A flame graph with its breadcrumbs, search and legend. It knows nothing of servers or URLs: the
// page and the exported file each give it a tree, and keep its zoom and search.

import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Notice } from "../common/notice";
import { Breadcrumbs } from "./breadcrumbs";
import { useColoring } from "./coloring";
import type { ColorBy } from "./colors";
import { Graph, type Cursor, type GraphProps } from "./graph";
import { isShortcut } from "./keys";
import { readable } from "./names";
import { findHits, matcherFor, rankMatches, type Hits } from "./search";
import { Footer, Matched } from "./summary";
import { encodePath, startsWith, type Path, type Tree } from "./tree";
import { nearestView, pathTo, perTree, viewOf, type View } from "./view";

interface Props {
  /** Rooted at `zoom` or at one of its callers. Any other is shown as it is, while one loads. */
  tree: Tree | undefined;
  /** Shown while there is no tree. */
  placeholder?: ComponentChildren;
  zoom: Path;
  search: string;
  colorBy: ColorBy;
  onZoom: (path: Path) => void;
  onSearch: (search: string) => void;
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

/** A zoom is painted first and reported after, so it never waits for the URL or the rest of the page. */
function useZoom(given: Path, report: (path: Path) => void): [Path, (path: Path) => void] {
  const [unreported, setUnreported] = useState<Path>();
  useEffect(() => {
    if (!unreported) return;
    report(unreported);
    setUnreported((latest) => (latest === unreported ? undefined : latest));
    // eslint-disable-next-line react-hooks/exhaustive-deps -- once for each zoom
  }, [unreported]);
  const path = unreported ?? given;
  const text = encodePath(path);
  // eslint-disable-next-line react-hooks/exhaustive-deps -- an equal path must not be laid out again
  return [useMemo(() => path, [text]), setUnreported];
}

/** Each is at most a few thousand nodes, and the outermost is always kept. */
const MOST_KEPT = 16;

/**
 * The best view of `zoom` that is at hand. We keep the trees of the zooms that led here, so that
 * zooming out is drawn at once too, and refined when the new tree comes.
 */
function useView(tree: Tree | undefined, zoom: Path, inverted: boolean): View | undefined {
  const kept = useRef<{ inverted: boolean; trees: Tree[] }>({ inverted, trees: [] });
  return useMemo(() => {
    const leadsHere = (it: Tree) =>
      it.type === tree?.type && it.path.length < tree.path.length && startsWith(tree.path, it.path);
    const outer = kept.current.inverted === inverted ? kept.current.trees.filter(leadsHere) : [];
    if (outer.length > MOST_KEPT) outer.splice(1, 1);
    kept.current = { inverted, trees: tree ? [...outer, tree] : [] };
    if (!tree) return undefined;
    if (startsWith(zoom, tree.path)) return viewOf(tree, zoom);
    return (
      outer
        .map((it) => viewOf(it, zoom))
        .filter(Boolean)
        .at(-1) ?? viewOf(tree, tree.path)
    );
  }, [tree, zoom, inverted]);
}

function useHits(tree: Tree | undefined, search: string): Hits | undefined {
  const hitsIn = useMemo(() => {
    const matches = matcherFor(search);
    return matches && perTree((it) => findHits(it, matches));
  }, [search]);
  return tree && hitsIn?.(tree);
}

/** The match after the cursor's, by width; the widest if the cursor is on none. */
function nextMatch(view: View, hits: Hits, cursor: Cursor | undefined, by: 1 | -1) {
  const ranked = rankMatches(view, hits);
  const current = cursor && viewOf(view.tree, cursor.path);
  const rank = current ? ranked.indexOf(current.first - 1) : -1;
  const next = ranked.at(rank < 0 ? 0 : (rank + by) % ranked.length);
  return next === undefined ? undefined : { path: pathTo(view, next) };
}

export function FlamePanel(props: Props) {
  const { tree, search, onSearch, onOpen, title, toolbar } = props;
  const { label = "Flame graph", compact = false, inverted = false, floor = 0 } = props;
  const [zoom, onZoom] = useZoom(props.zoom, props.onZoom);
  const view = useView(tree, zoom, inverted);
  const hits = useHits(view?.tree, search);
  const [cursor, setCursor] = useState<Cursor>();
  const scroller = useRef<HTMLDivElement>(null);
  const input = useRef<HTMLInputElement>(null);

  const rootName = props.rootName ?? zoom[floor - 1] ?? "all";
  // The header goes by the reported zoom, so that it always agrees with the URL.
  const zoomedInto = props.zoom.length > floor ? props.zoom.at(-1) : undefined;
  const zoomOut = () => onZoom(zoom.slice(0, floor));

  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (!isShortcut(event)) return;
      if (event.key === "Escape" && zoom.length > floor) zoomOut();
      if (
        event.key === "/" &&
        !compact &&
        input.current === document.querySelector(".flame-search")
      ) {
        event.preventDefault();
        input.current?.focus();
        input.current?.select();
      }
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  });

  const onSearchKey = (event: KeyboardEvent) => {
    if (event.isComposing) return;
    if (event.key === "Enter" && view && hits)
      setCursor(nextMatch(view, hits, cursor, event.shiftKey ? -1 : 1));
    else if (event.key === "ArrowDown") scroller.current?.focus();
    else return;
    event.preventDefault();
  };

  return (
    <section
      class="panel flame"
      aria-label={label}
      onFocusOut={({ currentTarget, relatedTarget }) => {
        const stays = relatedTarget instanceof Element && currentTarget.contains(relatedTarget);
        if (!stays) setCursor(undefined);
      }}
    >
      <header>
        {title && <h2>{title}</h2>}
        <Breadcrumbs path={props.zoom} floor={floor} rootName={rootName} onZoom={onZoom} />
        {onOpen && zoomedInto !== undefined && (
          <button
            class="flame-open"
            title={`The callers, callees and lines of ${readable(zoomedInto, 200)}`}
            onClick={() => onOpen(zoomedInto)}
          >
            Open function
          </button>
        )}
        {view && hits && <Matched view={view} hits={hits} />}
        {!compact && (
          <input
            ref={input}
            class="flame-search"
            type="search"
            aria-label="Search functions"
            placeholder="Search functions"
            title={
              'Part of a name, or a whole name in "quotes". Press / to come here, and Enter for the next match.'
            }
            spellcheck={false}
            value={search}
            onInput={(event) => {
              setCursor(undefined);
              onSearch(event.currentTarget.value);
            }}
            onKeyDown={onSearchKey}
          />
        )}
      </header>
      {toolbar && <div class="flame-toolbar">{toolbar}</div>}
      {!tree ? (
        props.placeholder
      ) : !view ? (
        <MissingPath pruned={nearestView(tree, zoom).pruned > 0} onZoom={zoomOut} />
      ) : view.index.hasNegative ? (
        <Notice title="A flame graph cannot show negative values">
          <p>This profile has some, as the difference of two profiles does. Use smolder top.</p>
        </Notice>
      ) : view.value === 0 ? (
        <Notice title="No samples" />
      ) : (
        <Picture
          {...{ view, hits, label, floor, scroller, cursor, compact, onZoom, onSearch, onOpen }}
          rootName={view.path.length > floor ? (view.path.at(-1) ?? "") : rootName}
          upward={props.upward ?? false}
          reading={!inverted ? "callees" : floor > 0 || tree.merged ? "callers" : "leaves"}
          onCursor={setCursor}
          colorBy={props.colorBy}
          onColorBy={props.onColorBy}
        />
      )}
    </section>
  );
}

export function NoSuchPath({ onZoom }: Pick<Props, "onZoom">) {
  return <MissingPath pruned={false} onZoom={() => onZoom([])} />;
}

/** A path that was pruned may yet come with the next tree. */
function MissingPath({ pruned, onZoom }: { pruned: boolean; onZoom: () => void }) {
  return (
    <Notice
      title={
        pruned ? "This call path is not among the loaded frames" : "No samples have this call path"
      }
      tone={pruned ? "waiting" : undefined}
    >
      <p>
        <button onClick={onZoom}>Show the whole graph</button>
      </p>
    </Notice>
  );
}

type PictureProps = Omit<GraphProps, "coloring"> &
  Required<Pick<Props, "compact" | "colorBy" | "onColorBy">>;

function Picture(props: PictureProps) {
  const { view, compact, floor } = props;
  const leads = !compact && view.tree.path.length <= floor;
  const coloring = useColoring(view.tree, props.colorBy, leads);
  return (
    <>
      <Graph {...props} coloring={coloring} />
      <Footer {...props} coloring={coloring} />
    </>
  );
}
