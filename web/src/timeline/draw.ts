// One lane on a canvas: its activities, then a row for each depth of regions, then its markers.

import type { Theme } from "../common/theme";
import { PLAIN } from "../flame/colors";
import { readable } from "../flame/names";
import type { Badge, Lane, Span, Timeline } from "./answer";
import { fillOf, lookOf } from "./looks";
import { shareOf } from "./spans";

export const CODE_HEIGHT = 30;
export const ROW_HEIGHT = 15;
const LEAST_LABEL_WIDTH = 44;
const FONT_SIZE = 11;

export interface Picture {
  timeline: Timeline;
  /** It differs from the timeline's own range while a zoom loads. */
  shown: Span;
  width: number;
  ratio: number;
  theme: Theme;
}

/** Regions by depth, and then markers. */
export function rowsOf(lane: Lane): Badge[][] {
  return lane.markers.length ? [...lane.regions, lane.markers] : lane.regions;
}

export function heightOf(lane: Lane): number {
  return CODE_HEIGHT + ROW_HEIGHT * rowsOf(lane).length;
}

export function edgeOf({ from, to, width }: Timeline, column: number): number {
  return from + ((to - from) * column) / width;
}

export function nameOf(timeline: Timeline, place: number | undefined): string {
  return readable(timeline.names[place ?? 0] ?? "", 200);
}

/** Calls `take` for each run of columns that are `alike`. */
function eachRun(
  count: number,
  alike: (a: number, b: number) => boolean,
  take: (first: number, end: number) => void,
) {
  for (let [first, end] = [0, 1]; first < count; first = end++) {
    while (end < count && alike(first, end)) end++;
    take(first, end);
  }
}

/** Draws in the device's pixels, so that edges are sharp. */
class Painter {
  constructor(
    readonly context: CanvasRenderingContext2D,
    readonly picture: Picture,
  ) {
    context.font = `${FONT_SIZE * picture.ratio}px system-ui, sans-serif`;
    context.textBaseline = "middle";
  }

  x(time: number): number {
    const share = Math.min(Math.max(shareOf(time, this.picture.shown), -0.01), 1.01);
    return Math.round(share * this.context.canvas.width);
  }

  pixels(length: number): number {
    return Math.round(length * this.picture.ratio);
  }

  /** As much of `text` as fits between the two, which is nothing if that is too little to read. */
  cut(text: string, left: number, right: number): string {
    const room = right - left - this.pixels(12);
    if (right - left < this.pixels(LEAST_LABEL_WIDTH)) return "";
    const whole = this.context.measureText(text).width;
    if (whole <= room) return text;
    let kept = Math.floor((text.length * room) / whole);
    while (kept > 0 && this.context.measureText(`${text.slice(0, kept)}…`).width > room) kept--;
    return kept > 2 ? `${text.slice(0, kept)}…` : "";
  }

  activities(lane: Lane) {
    const { context, picture } = this;
    const { timeline, theme, ratio } = picture;
    const height = this.pixels(CODE_HEIGHT - 3);
    const floor = this.pixels(CODE_HEIGHT - 1);
    const level = (percent: number) => floor - Math.ceil((height * Math.min(percent, 100)) / 100);
    let below = new Array<number>(timeline.width).fill(0);
    for (const activity of lane.activities) {
      const [under, { percents }] = [below, activity];
      const over = under.map((percent, i) => percent + (percents[i] ?? 0));
      context.fillStyle = fillOf(context, lookOf(activity), theme, ratio);
      const alike = (a: number, b: number) => under[a] === under[b] && over[a] === over[b];
      eachRun(timeline.width, alike, (first, end) => {
        const [left, right] = [this.x(edgeOf(timeline, first)), this.x(edgeOf(timeline, end))];
        const top = level(over[first] ?? 0);
        context.fillRect(left, top, right - left, level(under[first] ?? 0) - top);
      });
      below = over;
    }
  }

  functions({ functions }: Lane) {
    const { context, picture } = this;
    const { timeline, theme } = picture;
    const middle = this.pixels(CODE_HEIGHT / 2);
    const alike = (a: number, b: number) => functions[a] === functions[b];
    eachRun(timeline.width, alike, (first, end) => {
      const left = Math.max(0, this.x(edgeOf(timeline, first)));
      const text = this.cut(
        nameOf(timeline, functions[first]),
        left,
        this.x(edgeOf(timeline, end)),
      );
      if (!text) return;
      const width = context.measureText(text).width + this.pixels(6);
      context.fillStyle = `${PLAIN[theme].faded.fill}d9`;
      context.fillRect(left + this.pixels(3), middle - this.pixels(7), width, this.pixels(14));
      context.fillStyle = PLAIN[theme].neutral.text;
      context.fillText(text, left + this.pixels(6), middle + this.pixels(0.5));
    });
  }

  regions(badges: Badge[], top: number) {
    const { context, picture } = this;
    const { fill, text } = PLAIN[picture.theme].marked;
    for (const badge of badges) {
      const [left, right] = [Math.max(0, this.x(badge.from)), this.x(badge.to)];
      context.fillStyle = fill;
      context.fillRect(left, top, Math.max(right - left - 1, 1), this.pixels(ROW_HEIGHT - 1));
      context.fillStyle = text;
      const label = this.cut(nameOf(picture.timeline, badge.name), left, right + this.pixels(6));
      context.fillText(label, left + this.pixels(3), top + this.pixels(ROW_HEIGHT / 2));
    }
  }

  markers(badges: Badge[], top: number) {
    const { context, picture } = this;
    const [middle, radius] = [top + this.pixels(ROW_HEIGHT / 2 - 0.5), this.pixels(4.5)];
    context.fillStyle = PLAIN[picture.theme].neutral.text;
    for (const [i, badge] of badges.entries()) {
      const x = this.x(badge.from);
      context.beginPath();
      context.moveTo(x - radius, middle);
      context.lineTo(x, middle - radius);
      context.lineTo(x + radius, middle);
      context.lineTo(x, middle + radius);
      context.fill();
      const next = this.x(badges[i + 1]?.from ?? picture.shown.to);
      const label = this.cut(nameOf(picture.timeline, badge.name), x + radius, next);
      context.fillText(label, x + radius + this.pixels(3), middle + this.pixels(0.5));
    }
  }
}

export function drawLane(canvas: HTMLCanvasElement, lane: Lane, picture: Picture): void {
  canvas.width = Math.round(picture.width * picture.ratio);
  canvas.height = Math.round(heightOf(lane) * picture.ratio);
  const context = canvas.getContext("2d");
  if (!context) return;
  const painter = new Painter(context, picture);
  painter.activities(lane);
  painter.functions(lane);
  for (const [row, badges] of rowsOf(lane).entries()) {
    const top = painter.pixels(CODE_HEIGHT + row * ROW_HEIGHT);
    if (badges === lane.markers) painter.markers(badges, top);
    else painter.regions(badges, top);
  }
}
