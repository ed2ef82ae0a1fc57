// The graph itself: a canvas the size of the view, held still over a scrolling area as tall as the
// deepest stack. The pointer and the cursor move an outline over the canvas, and paint nothing.

import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useTheme } from "../common/theme";
import type { Coloring } from "./coloring";
import { findSpot, functionAt, spotOf, step, type Move, type Spot } from "./cursor";
import { draw, topOf } from "./draw";
import { factsOf, sentenceOf, type Reading } from "./facts";
import type { Point } from "./floating";
import { isShortcut } from "./keys";
import { ROW_HEIGHT, boxAt, layOut, type Box } from "./layout";
import { FrameMenu, copyText, useLongPress, type MenuItem } from "./menu";
import { exactly, type Hits } from "./search";
import { Tooltip } from "./tooltip";
import { encodePath, type Path } from "./tree";
import type { View } from "./view";
import { useViewport } from "./viewport";

/** Each key that moves the cursor makes a new one, even where the path is the same. */
export interface Cursor {
  path: Path;
}

export interface GraphProps {
  view: View;
  hits: Hits | undefined;
  coloring: Coloring;
  label: string;
  rootName: string;
  floor: number;
  upward: boolean;
  reading: Reading;
  scroller: RefObject<HTMLDivElement>;
  cursor: Cursor | undefined;
  onCursor: (cursor: Cursor | undefined) => void;
  onZoom: (path: Path) => void;
  onSearch: (search: string) => void;
  onOpen: ((name: string) => void) | undefined;
}

const KEYS_HELP = "Arrows move between frames, Enter zooms in, and Backspace zooms out.";

function moveOf(key: string, upward: boolean): Move | undefined {
  const [up, down] = upward ? (["outward", "inward"] as const) : (["inward", "outward"] as const);
  return ({ ArrowUp: up, ArrowDown: down, ArrowLeft: "left", ArrowRight: "right" } as const)[key];
}

function Outline({ box, upward, kind }: { box: Box; upward: boolean; kind: string }) {
  const y = upward ? -box.row * ROW_HEIGHT - 1 : box.row * ROW_HEIGHT;
  const [width, height] = [Math.max(3, box.width - 1), ROW_HEIGHT - 1];
  return (
    <div class={kind} style={{ translate: `${Math.round(box.left)}px ${y}px`, width, height }} />
  );
}

export function Graph(props: GraphProps) {
  const { view, hits, coloring, rootName, floor, upward, reading, scroller, cursor } = props;
  const { onCursor, onZoom, onSearch, onOpen } = props;
  const canvas = useRef<HTMLCanvasElement>(null);
  const viewport = useViewport(scroller);
  const theme = useTheme();
  const [offset, setOffset] = useState(0);
  // We keep the pointer rather than the frame under it, so the tooltip outlives a refresh.
  const [pointer, setPointer] = useState<Point>();
  // The cursor's tooltip goes when the pointer moves, and comes back with the next key.
  const [silenced, setSilenced] = useState<Cursor>();
  const [menu, setMenu] = useState<{ spot: Spot; name: string; near: Point }>();
  const rows = useMemo(
    () => layOut(view, viewport.width, rootName, hits),
    [view, viewport.width, rootName, hits],
  );
  const focused = useMemo(() => cursor && findSpot(view, rows, cursor.path), [view, rows, cursor]);

  // An upward graph scrolls from its bottom, where scrollTop is 0, through negative values.
  const scrolled = () => Math.abs(scroller.current?.scrollTop ?? 0);
  const scrollTo = (distance: number) => {
    if (distance === scrolled()) return;
    scroller.current?.scrollTo(0, upward ? -distance : distance);
    setOffset(scrolled());
  };
  const zoom = useMemo(() => encodePath(view.path), [view.path]);
  const last = useRef({ zoom, cursor });
  useLayoutEffect(() => {
    const zoomed = zoom !== last.current.zoom;
    if (zoomed && offset !== 0) scrollTo(0);
    if (focused && (zoomed || cursor !== last.current.cursor)) {
      const [near, far] = [focused.box.row - 1, focused.box.row + 2];
      const least = far * ROW_HEIGHT - viewport.height;
      scrollTo(Math.max(0, least, Math.min(scrolled(), near * ROW_HEIGHT)));
    }
    last.current = { zoom, cursor };
  });

  useLayoutEffect(() => {
    // If we have only just scrolled, the next render has the right offset.
    const isCurrent = offset === 0 || offset === Math.abs(scroller.current?.scrollTop ?? 0);
    if (canvas.current && isCurrent)
      draw(canvas.current, viewport, { rows, offset, upward, theme, coloring, hits });
  }, [scroller, viewport, rows, offset, upward, theme, coloring, hits]);

  const spotUnder = ({ x, y }: Point) => {
    const origin = scroller.current?.getBoundingClientRect();
    if (!origin) return undefined;
    const distance = upward ? origin.top + viewport.height - y : y - origin.top;
    const box = boxAt(rows, x - origin.left, distance + offset);
    return box && spotOf(view, box);
  };
  const pointAt = ({ left, width, row }: Box): Point => {
    const origin = scroller.current?.getBoundingClientRect() ?? { left: 0, top: 0 };
    const top = topOf(row, offset, viewport.height, upward);
    return {
      x: origin.left + left + Math.min(width / 2, 40),
      y: origin.top + top + ROW_HEIGHT / 2,
    };
  };
  const hovered = pointer && spotUnder(pointer);

  /** Into a frame, into the caller of a rest, or out of the root. */
  const targetOf = ({ box, path }: Spot) => {
    const target = box.role === "root" ? path.slice(0, -1) : path;
    return target.length >= floor && target.length !== view.path.length ? target : undefined;
  };
  const zoomAt = (spot: Spot | undefined) => {
    const target = spot && targetOf(spot);
    if (target) onZoom(target);
  };
  /** A sandwich's own function is open already. */
  const openerOf = (spot: Spot | undefined) => {
    const name = spot && functionAt(spot);
    const canOpen = onOpen && name !== undefined && spot && spot.path.length > floor;
    return canOpen ? () => onOpen(name) : undefined;
  };
  const openMenu = (spot: Spot | undefined, near: Point) => {
    const name = spot && functionAt(spot);
    if (spot && name !== undefined) setMenu({ spot, name, near });
    return name !== undefined;
  };
  const itemsOf = (spot: Spot, name: string): MenuItem[] => {
    const open = openerOf(spot);
    const label = spot.box.role === "root" ? "Zoom out" : "Zoom in";
    return [
      ...(targetOf(spot) ? [{ label, act: () => zoomAt(spot) }] : []),
      ...(open ? [{ label: "Open function", key: "f", act: open }] : []),
      { label: "Search for it", act: () => onSearch(exactly(name)) },
      { label: "Copy name", act: () => copyText(name) },
    ];
  };
  const longPress = useLongPress((point) => openMenu(spotUnder(point), point));

  // Whichever of the pointer and the keyboard was used last, in whichever panel, has the tooltip.
  const openHovered = useRef<() => void>();
  openHovered.current = menu ? undefined : openerOf(hovered);
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (/^(Arrow|Tab$|Enter$|Backspace$)/.test(event.key)) setPointer(undefined);
      if (event.key !== "f" || !openHovered.current || !isShortcut(event)) return;
      event.preventDefault();
      openHovered.current();
    };
    addEventListener("keydown", onKey, true);
    return () => removeEventListener("keydown", onKey, true);
  }, []);
  useEffect(() => {
    if (!cursor) return undefined;
    const silence = () => setSilenced(cursor);
    addEventListener("pointermove", silence, { once: true });
    return () => removeEventListener("pointermove", silence);
  }, [cursor]);

  const onKeyDown = (event: KeyboardEvent) => {
    if (!isShortcut(event)) return;
    const spot = focused ?? spotOf(view, rows[0][0]);
    const move = moveOf(event.key, upward);
    if (move) {
      const box = step(rows, spot, move);
      onCursor({ path: box ? spotOf(view, box).path : spot.path });
    } else if (event.key === "Enter") {
      if (spot.box.role !== "root") zoomAt(spot);
    } else if (event.key === "Backspace") {
      zoomAt(spotOf(view, rows[0][0]));
    } else if (event.key === "f") {
      openerOf(spot)?.();
    } else if (event.key === "ContextMenu" || (event.key === "F10" && event.shiftKey)) {
      const chosen = hovered ?? spot;
      openMenu(chosen, pointAt(chosen.box));
    } else {
      return;
    }
    event.preventDefault();
  };

  const tooltipOf = (spot: Spot, near: Point, byKey: boolean) => {
    const hints: [string, string][] = [];
    const isRoot = spot.box.role === "root";
    const zoomKey = !byKey ? "Click" : isRoot ? "Backspace" : "Enter";
    if (targetOf(spot)) hints.push([zoomKey, isRoot ? "zoom out" : "zoom in"]);
    if (openerOf(spot)) hints.push(["F", "open function"]);
    if (functionAt(spot) !== undefined) hints.push([byKey ? "Shift+F10" : "Right-click", "more"]);
    const facts = factsOf(view, spot, reading);
    // The cursor mostly moves away from the root, so its tooltip keeps out of that way.
    const side = byKey && !upward ? "above" : "below";
    return (
      <Tooltip
        tree={view.tree}
        box={spot.box}
        facts={facts}
        hints={hints}
        near={near}
        side={side}
      />
    );
  };
  const outlined = menu?.spot ?? hovered;

  return (
    <>
      <div
        class={upward ? "graph upward" : "graph"}
        ref={scroller}
        tabIndex={0}
        role="application"
        aria-label={`${props.label} of ${view.tree.type}`}
        aria-description={KEYS_HELP + (onOpen ? " F opens the function." : "")}
        onScroll={() => setOffset(scrolled())}
        onKeyDown={onKeyDown}
        onFocus={({ currentTarget }) => {
          if (!cursor && !menu && currentTarget.matches(":focus-visible"))
            onCursor({ path: view.path });
        }}
      >
        <div
          class={hovered ? "rows pointing" : "rows"}
          style={{ height: rows.length * ROW_HEIGHT }}
          {...longPress}
          onPointerMove={(event) => setPointer({ x: event.clientX, y: event.clientY })}
          onPointerLeave={() => setPointer(undefined)}
          onClick={({ clientX: x, clientY: y }) => {
            // Another frame comes under the pointer, and it was not pointed at.
            setPointer(undefined);
            onCursor(undefined);
            zoomAt(spotUnder({ x, y }));
          }}
          onContextMenu={(event) => {
            const point = { x: event.clientX, y: event.clientY };
            if (openMenu(spotUnder(point), point)) event.preventDefault();
          }}
        >
          <canvas ref={canvas} aria-hidden="true" />
          {outlined && <Outline box={outlined.box} upward={upward} kind="outline" />}
          {focused && <Outline box={focused.box} upward={upward} kind="outline cursor" />}
        </div>
      </div>
      {menu ? (
        <FrameMenu
          name={menu.name}
          items={itemsOf(menu.spot, menu.name)}
          near={menu.near}
          onClose={() => {
            scroller.current?.focus({ preventScroll: true });
            setMenu(undefined);
          }}
        />
      ) : hovered ? (
        tooltipOf(hovered, pointer, false)
      ) : (
        focused && cursor !== silenced && tooltipOf(focused, pointAt(focused.box), true)
      )}
      <p class="flame-spoken" aria-live="polite">
        {focused && sentenceOf(view.tree, focused, factsOf(view, focused, reading))}
      </p>
    </>
  );
}
