// Paints the rows that are in view. It works in device pixels, so edges are sharp at any zoom.

import type { Theme } from "../common/theme";
import { Bars } from "./bars";
import { markOf } from "./changes";
import type { Coloring } from "./coloring";
import { PLAIN, paintOf, paintOfChange, type Paint } from "./colors";
import { createFitter, isPlain, type Fitter } from "./labels";
import { ROW_HEIGHT, changeOf, type Box, type Rows } from "./layout";
import type { Hits } from "./search";

export interface Viewport {
  width: number;
  height: number;
  /** Device pixels to a CSS pixel. */
  ratio: number;
}

export interface Scene {
  rows: Rows;
  /** How far the graph is scrolled from its root. */
  offset: number;
  upward: boolean;
  theme: Theme;
  coloring: Coloring;
  hits: Hits | undefined;
}

const FONT_SIZE = 12;
const PADDING = 4;
const NARROWEST_LABEL = 30;

/** The top of a row, from the top of the view. */
export function topOf(row: number, offset: number, height: number, upward: boolean): number {
  return upward ? height - (row + 1) * ROW_HEIGHT + offset : row * ROW_HEIGHT - offset;
}

function paintFor(box: Box, { theme, coloring, hits }: Scene): Paint {
  if (box.role === "root")
    return box.change && !hits ? paintOfChange(box.change, theme) : PLAIN[theme].neutral;
  if (box.role === "rest")
    return PLAIN[theme][box.hidesMatch ? "marked" : hits ? "faded" : "neutral"];
  const { node, at } = box;
  if (hits && !hits.within(at, at + 1)) return PLAIN[theme].faded;
  if (node.change) return paintOfChange(node.change, theme);
  // Frames without a label share one shade, so their names need not be read.
  return paintOf(coloring.swatchOf(node), box.width < NARROWEST_LABEL ? "" : node.name, theme);
}

function setFont(context: CanvasRenderingContext2D, ratio: number) {
  context.font = `${FONT_SIZE * ratio}px system-ui, sans-serif`;
  // Kerning and ligatures would make a label's width differ from the sum of its characters'.
  context.fontKerning = "none";
  context.textRendering = "optimizeSpeed";
}

const fitters = new Map<number, Fitter>();

function fitterFor(ratio: number): Fitter {
  const known = fitters.get(ratio);
  if (known) return known;
  const ruler = document.createElement("canvas").getContext("2d");
  if (ruler) setFont(ruler, ratio);
  const fitter = createFitter((text) => ruler?.measureText(text).width ?? Infinity);
  fitters.set(ratio, fitter);
  return fitter;
}

function labelFor(box: Box, room: number, fit: Fitter, markWidth: number): string {
  // A part of these words would read as a function's name.
  if (box.role === "rest")
    return ["smaller frames", "…"].find((words) => fit(words, room) === words) ?? "";
  const name = box.role === "frame" ? box.node.name : box.name;
  const mark = markOf(changeOf(box));
  return mark + fit(name, mark ? room - markWidth : room);
}

export function draw(canvas: HTMLCanvasElement, viewport: Viewport, scene: Scene): void {
  const context = canvas.getContext("2d");
  if (!context) return;
  const { ratio } = viewport;
  const device = (length: number) => Math.round(length * ratio);
  const [fullWidth, fullHeight] = [device(viewport.width), device(viewport.height)];
  // Setting the size allocates the pixels again and forgets the font, which is slow to set.
  const size = `${fullWidth} ${fullHeight} ${ratio}`;
  if (canvas.dataset.size !== size) {
    canvas.dataset.size = size;
    [canvas.width, canvas.height] = [fullWidth, fullHeight];
    canvas.style.width = `${fullWidth / ratio}px`;
    canvas.style.height = `${fullHeight / ratio}px`;
    setFont(context, ratio);
  }
  context.clearRect(0, 0, fullWidth, fullHeight);
  const fit = fitterFor(ratio);
  const markWidth = Math.max(context.measureText("▲ ").width, context.measureText("▼ ").width);
  const gap = Math.max(1, Math.floor(ratio));
  const [padding, baseline] = [device(PADDING), device((ROW_HEIGHT + FONT_SIZE) / 2 - 2)];

  const drawLabel = (label: string, left: number, top: number, width: number, height: number) => {
    const room = width - 2 * padding;
    if (isPlain(label)) {
      context.fillText(label, left + padding, top + baseline, room);
      return;
    }
    // Accents can be stacked to any height. The isolate puts an ellipsis where its script ends.
    context.save();
    context.beginPath();
    context.rect(left, top, width, height);
    context.clip();
    context.fillText(`\u2068${label}\u2069`, left + padding, top + baseline, room);
    context.restore();
  };

  const first = Math.max(0, Math.floor(scene.offset / ROW_HEIGHT));
  const end = Math.ceil((scene.offset + viewport.height) / ROW_HEIGHT);
  const lines = scene.rows.slice(first, end).map((boxes, line) => {
    const y = topOf(first + line, scene.offset, viewport.height, scene.upward);
    return { boxes, top: device(y), height: device(y + ROW_HEIGHT) - device(y) - gap };
  });
  if (lines.length === 0 || fullWidth === 0) return;
  const bars = new Bars(fullWidth, lines.length);
  const labels: ({ label: string; color: string } & Record<
    "left" | "top" | "width" | "height",
    number
  >)[] = [];
  lines.forEach(({ boxes, top, height }, line) => {
    for (const box of boxes) {
      const left = device(box.left);
      const width = Math.max(1, device(box.left + box.width) - left - gap);
      const paint = paintFor(box, scene);
      bars.add(line, left, width, paint.fill);
      const label =
        box.width >= NARROWEST_LABEL && labelFor(box, width - 2 * padding, fit, markWidth);
      if (label) labels.push({ label, color: paint.text, left, top, width, height });
    }
  });
  bars.paint(context, lines);
  let ink = "";
  for (const { label, color, left, top, width, height } of labels) {
    if (color !== ink) context.fillStyle = ink = color;
    drawLabel(label, left, top, width, height);
  }
}
