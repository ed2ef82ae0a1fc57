// How each activity is drawn. Running is solid, in the colours of the flame graph below. Waiting is
// pale and patterned, and no two reasons share both colour and pattern, so colour is never the only
// sign of either.

import type { Theme } from "../common/theme";
import {
  FAMILIES,
  MODULE_SWATCHES,
  OTHER_MODULES,
  familyOf,
  swatchColor,
  type Swatch,
} from "../flame/colors";
import type { Activity } from "./answer";

type Pattern = "solid" | "plain" | "rising" | "falling" | "upright" | "dotted" | "crossed";

export interface Look {
  label: string;
  swatch: Swatch;
  pattern: Pattern;
}

const [ORANGE, BLUE, YELLOW, GREEN, VIOLET, PINK] = MODULE_SWATCHES;
const wait = (label: string, pattern: Pattern, swatch: Swatch = OTHER_MODULES): Look => ({
  label,
  swatch,
  pattern,
});

/** By the names of src/profile/waits.def. */
export const WAITS = new Map(
  Object.entries({
    other: wait("Other", "rising"),
    sleep: wait("Sleep", "plain"),
    event: wait("Event", "dotted"),
    stopped: wait("Stopped", "crossed"),
    lock: wait("Lock", "falling", PINK),
    disk: wait("Disk", "crossed", GREEN),
    network: wait("Network", "rising", BLUE),
    pipe: wait("Pipe", "upright", VIOLET),
    child: wait("Child process", "dotted", GREEN),
    "run queue": wait("Run queue", "upright", YELLOW),
    GIL: wait("GIL", "rising", ORANGE),
    GVL: wait("GVL", "falling", ORANGE),
  }),
);

export function lookOf({ name, waits }: Pick<Activity, "name" | "waits">): Look {
  if (waits) return WAITS.get(name) ?? wait(name, "falling");
  const family =
    name === "gc" ? FAMILIES.collector : familyOf({ name: "", kind: name, module: "" });
  const label = name === "native" ? "Native" : name === "unknown" ? "Any code" : family.label;
  return { label, swatch: family, pattern: "solid" };
}

const TILE = 6;
const STROKES: Partial<Record<Pattern, string>> = {
  rising: "M-1 1L1 -1M0 6L6 0M5 7L7 5",
  falling: "M-1 5L1 7M0 0L6 6M5 -1L7 1",
  upright: "M1.5 0V6M4.5 0V6",
  dotted: "M2 3H4",
  crossed: "M0 6L6 0M0 0L6 6",
};

const tiles = new Map<string, HTMLCanvasElement>();

function tileOf(colour: string, pattern: Pattern, ratio: number): HTMLCanvasElement {
  const key = `${colour} ${pattern} ${ratio}`;
  const known = tiles.get(key);
  if (known) return known;
  const tile = document.createElement("canvas");
  tile.width = tile.height = Math.round(TILE * ratio);
  const context = tile.getContext("2d");
  if (context) {
    context.scale(tile.width / TILE, tile.width / TILE);
    context.fillStyle = `${colour}47`;
    context.fillRect(0, 0, TILE, TILE);
    context.strokeStyle = colour;
    context.lineWidth = pattern === "dotted" ? 2 : 1.1;
    context.stroke(new Path2D(STROKES[pattern]));
  }
  tiles.set(key, tile);
  return tile;
}

/** For a canvas that is drawn on in the device's pixels. */
export function fillOf(context: CanvasRenderingContext2D, look: Look, theme: Theme, ratio: number) {
  const colour = swatchColor(look.swatch, theme);
  if (look.pattern === "solid") return colour;
  return context.createPattern(tileOf(colour, look.pattern, ratio), "repeat") ?? colour;
}
