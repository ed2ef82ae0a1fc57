// How each activity is drawn. Running is solid, in the colours of the flame graph below. Waiting is
// pale and patterned, and no two reasons share both colour and pattern, so colour is never the only
// sign of either. No pattern is upright, which would look like short bursts of running.

import type { Theme } from "../common/theme";
import {
  FAMILIES,
  MODULE_SWATCHES,
  OTHER_MODULES,
  familyOf,
  swatchColor,
  type Family,
  type Swatch,
} from "../flame/colors";
import type { Activity } from "./answer";

type Pattern = "solid" | "plain" | "rising" | "falling" | "level" | "dotted" | "crossed";

export interface Look {
  label: string;
  swatch: Swatch;
  pattern: Pattern;
}

const [ORANGE, BLUE, , GREEN, VIOLET, PINK] = MODULE_SWATCHES;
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
    pipe: wait("Pipe", "level", GREEN),
    child: wait("Child process", "dotted", GREEN),
    "run queue": wait("Run queue", "level", VIOLET),
    GIL: wait("GIL", "rising", ORANGE),
    GVL: wait("GVL", "falling", ORANGE),
  }),
);

const NOT_KINDS = new Map<string, Family>([
  ["gc", FAMILIES.collector],
  ["library", FAMILIES.library],
]);

export function lookOf({ name, waits }: Pick<Activity, "name" | "waits">): Look {
  if (waits) return WAITS.get(name) ?? wait(name, "falling");
  const family = NOT_KINDS.get(name) ?? familyOf({ name: "", kind: name, module: "" });
  const label = name === "unknown" ? "Any code" : family.label;
  return { label, swatch: family, pattern: "solid" };
}

const TILE = 6;
const STROKES: Partial<Record<Pattern, string>> = {
  rising: "M-1 1L1 -1M0 6L6 0M5 7L7 5",
  falling: "M-1 5L1 7M0 0L6 6M5 -1L7 1",
  level: "M0 3.5H6",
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
