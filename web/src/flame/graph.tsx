// The graph itself: a canvas the size of the view, held still over a scrolling area as tall as the
// deepest stack. Hovering moves an outline over the canvas and paints nothing.

import type { RefObject } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useTheme } from "../common/theme";
import { draw, type Viewport } from "./draw";
import { ROW_HEIGHT, boxAt, layOut, zoomTarget } from "./layout";
import type { Matcher } from "./search";
import { Tooltip, type Point } from "./tooltip";
import { encodePath, type Path, type Tree } from "./tree";

interface Props {
  tree: Tree;
  matches: Matcher | undefined;
  onZoom: (path: Path) => void;
}

function useViewport(element: RefObject<HTMLElement>): Viewport {
  const [viewport, setViewport] = useState({ width: 0, height: 0, ratio: devicePixelRatio });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return undefined;
    const measure = () =>
      setViewport({
        width: target.clientWidth,
        height: target.clientHeight,
        ratio: devicePixelRatio,
      });
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    // Moving to another screen changes the ratio but not the size.
    const resolution = matchMedia(`(resolution: ${viewport.ratio}dppx)`);
    resolution.addEventListener("change", measure);
    measure();
    return () => {
      observer.disconnect();
      resolution.removeEventListener("change", measure);
    };
  }, [element, viewport.ratio]);
  return viewport;
}

export function Graph({ tree, matches, onZoom }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const viewport = useViewport(scroller);
  const theme = useTheme();
  const [scrollTop, setScrollTop] = useState(0);
  // We keep the pointer rather than the frame under it, so the tooltip outlives a refresh.
  const [pointer, setPointer] = useState<Point>();
  const rows = useMemo(
    () => layOut(tree, viewport.width, matches),
    [tree, viewport.width, matches],
  );

  const zoom = useMemo(() => encodePath(tree.path), [tree.path]);
  useLayoutEffect(() => {
    scroller.current?.scrollTo(0, 0);
    setScrollTop(0);
  }, [zoom]);

  useLayoutEffect(() => {
    if (canvas.current) draw(canvas.current, viewport, { rows, scrollTop, theme, matches });
  }, [viewport, rows, scrollTop, theme, matches]);

  const boxUnder = ({ x, y }: Point) => {
    const origin = scroller.current?.getBoundingClientRect();
    return origin && boxAt(rows, x - origin.left, y - origin.top + scrollTop);
  };
  const hovered = pointer && boxUnder(pointer);

  return (
    <div
      class="graph"
      ref={scroller}
      onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
    >
      <div
        class={hovered ? "rows pointing" : "rows"}
        style={{ height: rows.length * ROW_HEIGHT }}
        onPointerMove={(event) => setPointer({ x: event.clientX, y: event.clientY })}
        onPointerLeave={() => setPointer(undefined)}
        onClick={(event) => {
          const box = boxUnder({ x: event.clientX, y: event.clientY });
          if (box) onZoom(zoomTarget(tree, box));
        }}
      >
        <canvas ref={canvas} role="img" aria-label={`Flame graph of ${tree.type}`} />
        {hovered && (
          <div
            class="outline"
            style={{
              left: hovered.left,
              top: hovered.row * ROW_HEIGHT,
              width: Math.max(2, hovered.width - 1),
              height: ROW_HEIGHT - 1,
            }}
          />
        )}
      </div>
      {hovered && <Tooltip tree={tree} box={hovered} pointer={pointer} />}
    </div>
  );
}
