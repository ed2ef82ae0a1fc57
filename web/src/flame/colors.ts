// A frame's hue says what kind of code it is; its shade comes from its name, so it never changes
// between refreshes and neighbours differ.

import type { Theme } from "../common/theme";
import type { Change, TreeNode } from "./tree";

export type ColorBy = "language" | "module";

export interface Paint {
  fill: string;
  text: string;
}

type Frame = Pick<TreeNode, "name" | "kind" | "module">;

type Tone = readonly [saturation: number, lightness: number];

interface Family extends Record<Theme, Tone> {
  label: string;
  hue: number;
  /** How far a module may move the hue, either way. */
  spread: number;
}

export const FAMILIES = {
  program: { label: "Program", hue: 20, spread: 9, light: [92, 75], dark: [72, 62] },
  library: { label: "Library", hue: 47, spread: 7, light: [84, 71], dark: [58, 57] },
  jit: { label: "Interpreted or JIT", hue: 152, spread: 10, light: [45, 72], dark: [36, 56] },
  kernel: { label: "Kernel", hue: 208, spread: 8, light: [72, 79], dark: [48, 63] },
  marker: { label: "Cut, lost or unnamed", hue: 285, spread: 0, light: [55, 42], dark: [65, 48] },
} as const satisfies Record<string, Family>;

/** For the root and rests; for what a search passes over; and for a rest that hides a match. */
export const PLAIN: Record<Theme, Record<"neutral" | "faded" | "marked", Paint>> = {
  light: {
    neutral: { fill: "#e4e0db", text: "#211e1b" },
    faded: { fill: "#f0eeeb", text: "#736d66" },
    marked: { fill: "#57514b", text: "#fffaf5" },
  },
  dark: {
    neutral: { fill: "#3d3936", text: "#eeebe7" },
    faded: { fill: "#292625", text: "#968f88" },
    marked: { fill: "#d6d0c9", text: "#211e1b" },
  },
};

export function familyOf({ kind, module }: Frame): Family {
  if (kind === "kernel" || kind === "marker") return FAMILIES[kind];
  if (kind !== "native" && kind !== "unknown") return FAMILIES.jit;
  return /\.so(\.[\d.]+)?$|^\[vdso\]$/.test(module) ? FAMILIES.library : FAMILIES.program;
}

/** Between -1 and 1, and always the same for the same text. */
function scatter(text: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < Math.min(text.length, 200); i++) {
    hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  }
  return Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) / 2 ** 31;
}

export function familyColor(family: Family, theme: Theme, turn = 0, shade = 0): string {
  const [saturation, lightness] = family[theme];
  return `hsl(${family.hue + turn * family.spread} ${saturation}% ${lightness + shade * 4}%)`;
}

export function colorOfFrame(frame: Frame, theme: Theme): string {
  return familyColor(familyOf(frame), theme);
}

export function languageColor(language: string, theme: Theme): string {
  const isNative = ["go", "rust", "c", "native"].includes(language);
  return familyColor(FAMILIES[isNative ? "program" : "jit"], theme);
}

type Colour = readonly [red: number, green: number, blue: number];

/** Red against blue survives colour blindness, and what one side lacks differs in lightness too. */
const CHANGES: Record<
  Theme,
  Record<"appeared" | "grew" | "same" | "shrank" | "vanished", Colour>
> = {
  light: {
    appeared: [165, 20, 31],
    grew: [244, 115, 92],
    same: [233, 231, 228],
    shrank: [95, 164, 224],
    vanished: [27, 83, 152],
  },
  dark: {
    appeared: [255, 160, 140],
    grew: [190, 52, 40],
    same: [61, 57, 54],
    shrank: [36, 104, 186],
    vanished: [150, 203, 255],
  },
};

export function changeLegend(theme: Theme): [label: string, colour: string][] {
  const { appeared, grew, same, shrank, vanished } = CHANGES[theme];
  return [
    ["▲ Only in NEW", paintIn(appeared).fill],
    ["▲ Grew", paintIn(grew).fill],
    ["Same, or within noise", paintIn(same).fill],
    ["▼ Shrank", paintIn(shrank).fill],
    ["▼ Only in BASE", paintIn(vanished).fill],
  ];
}

function paintIn([red, green, blue]: Colour): Paint {
  const dark = 0.3 * red + 0.59 * green + 0.11 * blue < 120;
  return { fill: `rgb(${red} ${green} ${blue})`, text: dark ? "#fffaf5" : "#1c1109" };
}

/** src/formats/svg.c has the same rule. */
export function paintOfChange({ total: [base, next], noise }: Change, theme: Theme): Paint {
  const { appeared, grew, same, shrank, vanished } = CHANGES[theme];
  if (!noise && Math.min(base, next) === 0) return paintIn(next > base ? appeared : vanished);
  // Doubling, or halving, takes the full colour.
  const strength =
    next === base ? 0 : Math.min(1, (2 * Math.abs(next - base)) / Math.max(base, next));
  const share = noise ? 0.2 * strength : 0.3 + 0.7 * strength;
  const full = next > base ? grew : shrank;
  const channel = (i: 0 | 1 | 2) => Math.round(same[i] + (full[i] - same[i]) * share);
  return paintIn([channel(0), channel(1), channel(2)]);
}

export function paintOf(node: TreeNode, theme: Theme): Paint {
  if (node.change) return paintOfChange(node.change, theme);
  const family = familyOf(node);
  return {
    fill: familyColor(family, theme, scatter(node.module || node.name), scatter(node.name)),
    // A marker is the one dark frame, so it stands out even to those who cannot tell hues apart.
    text: family === FAMILIES.marker ? "#fffaf5" : "#1c1109",
  };
}
