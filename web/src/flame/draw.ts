// Paints the rows that are in view. It works in device pixels, so edges are sharp at any zoom.

import type { Theme } from "../common/theme";
import { markOf } from "./changes";
import { PLAIN, paintOf, paintOfChange, type Paint } from "./colors";
import { ROW_HEIGHT, changeOf, type Box, type Rows } from "./layout";
import type { Matcher } from "./search";

export interface Viewport {
  width: number;
  height: number;
  /** Device pixels to a CSS pixel. */
  ratio: number;
}

export interface Scene {
  rows: Rows;
  scrollTop: number;
  theme: Theme;
  matches: Matcher | undefined;
}

const FONT_SIZE = 12;
const PADDING = 4;
const NARROWEST_LABEL = 28;

function paintFor(box: Box, { theme, matches }: Scene): Paint {
  if (box.role === "root")
    return box.change && !matches ? paintOfChange(box.change, theme) : PLAIN[theme].neutral;
  if (box.role === "rest")
    return PLAIN[theme][box.hidesMatch ? "marked" : matches ? "faded" : "neutral"];
  return matches && !matches(box.node.name) ? PLAIN[theme].faded : paintOf(box.node, theme);
}

function labelFor(box: Box): string {
  return box.role === "frame" ? box.node.name : box.role === "root" ? box.name : "smaller frames";
}

/** Returns a function that cuts text to a width. It measures each character only once. */
function textFitter(context: CanvasRenderingContext2D) {
  const widths = new Map<string, number>();
  const measure = (character: string) => {
    const width = widths.get(character) ?? context.measureText(character).width;
    widths.set(character, width);
    return width;
  };
  return (text: string, room: number): string => {
    const roomIfCut = room - measure("…");
    let used = 0;
    let kept = 0;
    for (const character of text) {
      used += measure(character);
      if (used > room) return kept > 1 ? `${text.slice(0, kept)}…` : "";
      if (used <= roomIfCut) kept += character.length;
    }
    return text;
  };
}

export function draw(canvas: HTMLCanvasElement, viewport: Viewport, scene: Scene): void {
  const context = canvas.getContext("2d");
  if (!context) return;
  const device = (length: number) => Math.round(length * viewport.ratio);
  // Setting the size also clears the canvas.
  canvas.width = device(viewport.width);
  canvas.height = device(viewport.height);
  canvas.style.width = `${canvas.width / viewport.ratio}px`;
  canvas.style.height = `${canvas.height / viewport.ratio}px`;
  context.font = `${FONT_SIZE * viewport.ratio}px system-ui, sans-serif`;
  const fit = textFitter(context);
  const gap = Math.max(1, Math.floor(viewport.ratio));

  const first = Math.max(0, Math.floor(scene.scrollTop / ROW_HEIGHT));
  const end = Math.ceil((scene.scrollTop + viewport.height) / ROW_HEIGHT);
  for (const box of scene.rows.slice(first, end).flat()) {
    const y = box.row * ROW_HEIGHT - scene.scrollTop;
    const [left, top] = [device(box.left), device(y)];
    const width = Math.max(1, device(box.left + box.width) - left - gap);
    const paint = paintFor(box, scene);

    context.fillStyle = paint.fill;
    context.beginPath();
    context.roundRect(left, top, width, device(y + ROW_HEIGHT) - top - gap, device(2));
    context.fill();

    if (box.width >= NARROWEST_LABEL) {
      const label = fit(markOf(changeOf(box)) + labelFor(box), width - device(2 * PADDING));
      context.fillStyle = paint.text;
      context.fillText(
        label,
        left + device(PADDING),
        top + device((ROW_HEIGHT + FONT_SIZE) / 2 - 2),
      );
    }
  }
}
