// The axis and the lanes, and what the pointer and the keyboard do to them. It knows nothing of
// servers or URLs.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { formatCount, formatValue } from "../common/units";
import type { Point } from "../flame/floating";
import { readable } from "../flame/names";
import type { Lane, Span } from "./answer";
import { CODE_HEIGHT, ROW_HEIGHT, drawLane, heightOf, type Picture } from "./draw";
import { Moment, badgeAt, titleOf } from "./moment";
import { fit, scaled, shareOf, snap, ticksOf } from "./spans";

/** Whose flame graph is shown. */
export interface Choice {
  span: Span | undefined;
  /** A lane's `where`, or "" for all. */
  lane: string;
}

interface Props {
  picture: Picture;
  choice: Choice;
  onChoose: (choice: Choice) => void;
  onShow: (span: Span, how?: "replace") => void;
}

/** Where the pointer or the keyboard's cursor is. */
interface Spot {
  time: number;
  /** Undefined on the axis. */
  lane: Lane | undefined;
  /** Among the lane's regions; negative above them. */
  row: number;
  near: Point;
}

const TICK_SPACING = 110;
const LABEL_ROOM = 60;
/** In pixels: less is a click. */
const LEAST_DRAG = 4;
const KEY_STEPS = 50;

function Strip({ lane, picture }: { lane: Lane; picture: Picture }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const { timeline, width, ratio, theme } = picture;
  const { from, to } = picture.shown;
  useLayoutEffect(() => {
    if (canvas.current)
      drawLane(canvas.current, lane, { timeline, shown: { from, to }, width, ratio, theme });
  }, [lane, timeline, from, to, width, ratio, theme]);
  return <canvas ref={canvas} style={{ height: heightOf(lane) }} />;
}

function between(a: number, b: number): Span {
  return { from: Math.min(a, b), to: Math.max(a, b) };
}

function Band({ span, shown, name }: { span: Span; shown: Span; name: string }) {
  const [left, right] = [shareOf(span.from, shown), shareOf(span.to, shown)];
  if (right < 0 || left > 1) return null;
  const percent = (share: number) => `${100 * Math.max(share, 0)}%`;
  return <div class={name} style={{ left: percent(left), right: percent(1 - right) }} />;
}

function describe({ process, pid, tid, running, waiting, deeper_regions }: Lane): string {
  const time = (value: number) => formatValue(value, "nanoseconds");
  return [
    readable(process, 200),
    pid !== undefined && `pid ${pid}`,
    tid !== undefined && `tid ${tid}`,
    `ran ${time(running)}`,
    waiting > 0 && `waited ${time(waiting)}`,
    deeper_regions > 0 && `${deeper_regions} regions lie too deep to show`,
  ]
    .filter(Boolean)
    .join(", ");
}

export function Lanes({ picture, choice, onChoose, onShow }: Props) {
  const { timeline, shown, width } = picture;
  const { lanes, duration } = timeline;
  const length = shown.to - shown.from;
  const reach = (LEAST_DRAG * length) / width;
  const holder = useRef<HTMLDivElement>(null);
  const [spot, setSpot] = useState<Spot>();
  const [dragged, setDragged] = useState<Choice>();
  const start = useRef<Spot>();
  /** Where the range that Shift and the arrows stretch began. */
  const anchor = useRef<number>();

  const boxes = () =>
    [...(holder.current?.querySelectorAll(".lane canvas") ?? [])].map((canvas) =>
      canvas.getBoundingClientRect(),
    );
  const spotOf = ({ clientX: x, clientY: y }: MouseEvent): Spot => {
    const axis = holder.current?.querySelector(".axis .track")?.getBoundingClientRect();
    const all = boxes();
    const place = axis && y >= axis.bottom ? all.findIndex(({ bottom }) => y <= bottom + 1) : -1;
    const time = snap(shown.from + ((x - (axis?.left ?? 0)) / width) * length, shown);
    const row = Math.floor((y - (all[place]?.top ?? y) - CODE_HEIGHT) / ROW_HEIGHT);
    return { time, lane: lanes[place], row, near: { x, y } };
  };
  const only = (lane: Lane | undefined) => (lane && lanes.length > 1 ? lane.where : "");
  const toggle = (lane: Lane) =>
    onChoose({ ...choice, lane: choice.lane === lane.where ? "" : lane.where });

  /** A drag that stays in one lane is about that thread alone. */
  const dragTo = (end: Spot): Choice | undefined => {
    const from = start.current;
    if (!from || Math.abs(end.near.x - from.near.x) < LEAST_DRAG || from.time === end.time)
      return undefined;
    const stays = from.lane?.where === end.lane?.where;
    return { span: between(from.time, end.time), lane: stays ? only(end.lane) : "" };
  };
  const click = ({ lane, row, time }: Spot): Choice => {
    const region = badgeAt(lane?.regions[row] ?? [], time, reach);
    return region ? { span: region, lane: only(lane) } : { span: undefined, lane: "" };
  };
  const isOnTrack = ({ target }: Event) => target instanceof Element && target.closest(".track");
  const stopDragging = () => {
    start.current = undefined;
    setDragged(undefined);
  };

  const onWheel = (event: WheelEvent) => {
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (event.ctrlKey || event.metaKey) {
      const factor = 2 ** Math.min(Math.max(event.deltaY / 200, -1), 1);
      onShow(scaled(shown, spotOf(event).time, factor, duration), "replace");
    } else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) {
      onShow(fit(shown.from + (sideways / width) * length, length, duration), "replace");
    } else {
      return;
    }
    event.preventDefault();
  };

  const moveCursor = (wanted: number, place: number, stretches: boolean) => {
    const isBeyond = wanted < shown.from || wanted > shown.to;
    const next = isBeyond ? fit(wanted - length / 2, length, duration) : shown;
    if (isBeyond) onShow(next, "replace");
    const time = snap(wanted, next);
    holder.current?.querySelectorAll(".lane")[place]?.scrollIntoView({ block: "nearest" });
    const box = boxes()[place];
    const near = { x: (box?.left ?? 0) + shareOf(time, next) * width, y: box?.bottom ?? 0 };
    setSpot({ time, lane: lanes[place], row: -1, near });
    anchor.current = stretches ? (anchor.current ?? spot?.time ?? shown.from) : undefined;
    if (anchor.current !== undefined && anchor.current !== time)
      onChoose({ ...choice, span: between(anchor.current, time) });
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.target !== holder.current || event.ctrlKey || event.metaKey || event.altKey) return;
    const time = Math.min(Math.max(spot?.time ?? shown.from, shown.from), shown.to);
    const place = lanes.findIndex(({ where }) => where === spot?.lane?.where);
    const [here, step] = [Math.max(place, 0), length / KEY_STEPS];
    const zoomIn = () => onShow(scaled(shown, time, 0.5, duration));
    const actions: Partial<Record<string, () => void>> = {
      ArrowLeft: () => moveCursor(time - step, here, event.shiftKey),
      ArrowRight: () => moveCursor(time + step, here, event.shiftKey),
      ArrowUp: () => moveCursor(time, Math.max(place - 1, 0), false),
      ArrowDown: () => moveCursor(time, Math.min(place + 1, lanes.length - 1), false),
      Enter: () => lanes[here] && toggle(lanes[here]),
      "+": zoomIn,
      "=": zoomIn,
      "-": () => onShow(scaled(shown, time, 2, duration)),
      z: () => onShow(choice.span ?? { from: 0, to: duration }),
      Escape: () => (start.current ? stopDragging() : onChoose({ span: undefined, lane: "" })),
    };
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  };

  const { span, lane: chosen } = dragged ?? choice;
  const cursor = spot && (
    <Band span={{ from: spot.time, to: spot.time }} shown={shown} name="hair" />
  );
  const band = span && <Band span={span} shown={shown} name="band" />;
  const pointed = lanes.find(({ where }) => where === spot?.lane?.where);
  const hasProcesses = lanes.some(({ pid, process }) => pid !== lanes[0]?.pid && process);
  return (
    <div
      class="lanes"
      ref={holder}
      tabIndex={0}
      role="group"
      aria-label="Threads over time. Arrows move, Shift and arrows choose a range, Enter chooses a thread"
      onKeyDown={onKeyDown}
      onWheel={onWheel}
      onBlur={() => setSpot(undefined)}
      onPointerLeave={() => setSpot(undefined)}
      onPointerCancel={stopDragging}
      onPointerDown={(event) => {
        if (event.button !== 0 || !isOnTrack(event)) return;
        start.current = spotOf(event);
        event.currentTarget.setPointerCapture(event.pointerId);
      }}
      onPointerMove={(event) => {
        const here = start.current || isOnTrack(event) ? spotOf(event) : undefined;
        anchor.current = undefined;
        setSpot(here);
        setDragged(here && dragTo(here));
      }}
      onPointerUp={(event) => {
        if (start.current) onChoose(dragTo(spotOf(event)) ?? click(start.current));
        stopDragging();
      }}
    >
      <div class="axis">
        <span class="muted">{formatCount(lanes.length, "thread")}</span>
        <div class="track">
          {ticksOf(shown, width / TICK_SPACING).map(({ time, label }) => (
            <span key={time} style={{ left: `${100 * shareOf(time, shown)}%` }}>
              {(1 - shareOf(time, shown)) * width > LABEL_ROOM && label}
            </span>
          ))}
          {band}
          {cursor}
        </div>
      </div>
      {lanes.map((lane) => {
        const isIn = !chosen || chosen === lane.where;
        const process = hasProcesses && lane.process !== lane.thread && readable(lane.process, 60);
        return (
          <div key={lane.where} class={isIn ? "lane" : "lane passed-over"}>
            <button
              class="name"
              tabIndex={-1}
              title={describe(lane)}
              aria-pressed={chosen === lane.where}
              onClick={() => toggle(lane)}
            >
              <bdi>
                {process && <span class="muted">{process} </span>}
                {titleOf(lane)}
              </bdi>
              <span class="muted">{lane.thread && lane.tid}</span>
            </button>
            <div class="track">
              <Strip lane={lane} picture={picture} />
              {isIn && band}
              {cursor}
            </div>
          </div>
        );
      })}
      {spot && pointed && !dragged && (
        <Moment
          timeline={timeline}
          lane={pointed}
          time={spot.time}
          reach={reach}
          near={spot.near}
        />
      )}
    </div>
  );
}
