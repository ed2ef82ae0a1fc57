// A frame's colour says what kind of code it is, or which module it is in. Its shade comes from its
// name, so it never changes between refreshes and neighbours differ.
//
// Colours that can meet in one graph differ in lightness, or along both the blue-yellow and the
// red-green axis, so that no colour blindness merges them. tests/colors.test.ts simulates that.

import type { Theme } from "../common/theme";
import type { Change, TreeNode } from "./tree";

export type ColorBy = "language" | "module";
export type Frame = Pick<TreeNode, "name" | "kind" | "module">;
export type LegendKey = [label: string, colour: string, title?: string];

export interface Paint {
  fill: string;
  text: string;
}

/** 0xRRGGBB */
type Colour = number;
export type Swatch = Record<Theme, Colour>;

export interface Family extends Swatch {
  label: string;
}

/** src/formats/svg.c has the same labels and light colours. */
export const FAMILIES = {
  python: { label: "Python", light: 0x80d3fb, dark: 0x78bff5 },
  ruby: { label: "Ruby", light: 0xffaacc, dark: 0xd89db0 },
  php: { label: "PHP", light: 0xabb5ff, dark: 0xa9b0fa },
  javascript: { label: "JavaScript", light: 0xa3d1ab, dark: 0x8fba98 },
  java: { label: "Java", light: 0x62d4c7, dark: 0x4cbfb2 },
  dotnet: { label: ".NET", light: 0xd2afdf, dark: 0xc8a3d9 },
  jit: { label: "Other JIT", light: 0x8cbecb, dark: 0x8dc5d1 },
  program: { label: "Program", light: 0xf09163, dark: 0xd68252 },
  library: { label: "Library", light: 0xf5d983, dark: 0xe7c681 },
  kernel: { label: "Kernel", light: 0x8092c6, dark: 0x7687ba },
  collector: { label: "Garbage collection", light: 0x1f6c58, dark: 0x1c6760 },
  waiting: { label: "Waiting", light: 0x884400, dark: 0x884411 },
  region: { label: "Region or marker", light: 0xeeffdd, dark: 0xcceebb },
  marker: { label: "Cut, lost or unnamed", light: 0x592578, dark: 0x743798 },
} as const satisfies Record<string, Family>;

/** For the heaviest modules, in order. */
export const MODULE_SWATCHES: readonly Swatch[] = [
  { light: 0xe8924b, dark: 0xcd8345 },
  { light: 0x5aa0e5, dark: 0x74d3f7 },
  { light: 0xf0d680, dark: 0xdeca82 },
  { light: 0x74a27d, dark: 0x6bc195 },
  { light: 0xc8c7ff, dark: 0xa29df5 },
  { light: 0xffa9d6, dark: 0xfaa2ca },
];
export const OTHER_MODULES: Family = { label: "Other modules", light: 0xb7b2ac, dark: 0x938e89 };

/** For the root and rests; for what a search passes over; and for a rest that hides a match. */
export const PLAIN: Record<Theme, Record<"neutral" | "faded" | "marked", Paint>> = {
  light: {
    neutral: { fill: "#eae7e3", text: "#211e1b" },
    faded: { fill: "#f3f1ee", text: "#6f6962" },
    marked: { fill: "#57514b", text: "#fffaf5" },
  },
  dark: {
    neutral: { fill: "#3d3936", text: "#eeebe7" },
    faded: { fill: "#2e2b29", text: "#9d968f" },
    marked: { fill: "#d6d0c9", text: "#211e1b" },
  },
};

function blend(from: Colour, to: Colour, share: number): Colour {
  const channel = (shift: number) =>
    Math.round(((from >> shift) & 255) * (1 - share) + ((to >> shift) & 255) * share) << shift;
  return channel(16) | channel(8) | channel(0);
}

function paintIn(colour: Colour): Paint {
  const dark = 30 * (colour >> 16) + 59 * ((colour >> 8) & 255) + 11 * (colour & 255) < 100 * 120;
  return { fill: `#${colour.toString(16).padStart(6, "0")}`, text: dark ? "#fffaf5" : "#1c1109" };
}

export function swatchColor(swatch: Swatch, theme: Theme): string {
  return paintIn(swatch[theme]).fill;
}

const MANAGED = ["python", "ruby", "php", "javascript", "java", "dotnet", "jit"] as const;
const MANAGED_FAMILIES = new Map<string, Family>(MANAGED.map((kind) => [kind, FAMILIES[kind]]));
/** Our name for it, V8's and stackprof's. */
const COLLECTORS = ["[garbage collection]", "(garbage collector)", "(garbage collection)"];

export function familyOf({ name, kind, module }: Frame): Family {
  if (COLLECTORS.includes(name)) return FAMILIES.collector;
  if (name.startsWith("[wait: ")) return FAMILIES.waiting;
  if (kind === "marker" && !name.startsWith("[")) return FAMILIES.region;
  if (kind === "kernel" || kind === "marker") return FAMILIES[kind];
  if (kind !== "native" && kind !== "unknown") return MANAGED_FAMILIES.get(kind) ?? FAMILIES.jit;
  const isLibrary = module.endsWith(".so") || module.includes(".so.") || module === "[vdso]";
  return isLibrary ? FAMILIES.library : FAMILIES.program;
}

/** As a graph that is coloured by language has it. */
export function colorOfFrame(frame: Frame, theme: Theme): string {
  return swatchColor(familyOf(frame), theme);
}

const LANGUAGES = new Map<string, Swatch>([
  ...MANAGED_FAMILIES,
  ...["node", "nodejs", "typescript"].map((name) => [name, FAMILIES.javascript] as const),
  ...["jvm", "kotlin", "scala"].map((name) => [name, FAMILIES.java] as const),
  ...[".net", "csharp"].map((name) => [name, FAMILIES.dotnet] as const),
  ...["go", "rust", "c", "c++", "cpp", "native"].map((name) => [name, FAMILIES.program] as const),
]);

/** The colour of that language's frames; grey for a language that we do not know. */
export function languageColor(language: string, theme: Theme): string {
  return swatchColor(LANGUAGES.get(language.toLowerCase()) ?? OTHER_MODULES, theme);
}

const SHADES = [0.05, 0, 0.025, 0.075, 0.1];
const shadesByColour = new Map<Colour, Paint[]>();

export function shadesOf(colour: Colour): Paint[] {
  const known = shadesByColour.get(colour);
  if (known) return known;
  const shades = SHADES.map((share) => paintIn(blend(colour, 0xffffff, share)));
  shadesByColour.set(colour, shades);
  return shades;
}

export function paintOf(swatch: Swatch, name: string, theme: Theme): Paint {
  let sum = 0;
  for (let i = Math.max(0, name.length - 24); i < name.length; i++)
    sum = (Math.imul(sum, 31) + name.charCodeAt(i)) >>> 0;
  return shadesOf(swatch[theme])[sum % SHADES.length] ?? paintIn(swatch[theme]);
}

/** Red against blue survives colour blindness, and what one side lacks differs in lightness too. */
const CHANGES: Record<
  Theme,
  Record<"appeared" | "grew" | "same" | "shrank" | "vanished", Colour>
> = {
  light: {
    appeared: 0xa5141f,
    grew: 0xf4735c,
    same: 0xe9e7e4,
    shrank: 0x5fa4e0,
    vanished: 0x1b5398,
  },
  dark: {
    appeared: 0xffa08c,
    grew: 0xbe3428,
    same: 0x3d3936,
    shrank: 0x2468ba,
    vanished: 0x96cbff,
  },
};

export function changeLegend(theme: Theme): LegendKey[] {
  const { appeared, grew, same, shrank, vanished } = CHANGES[theme];
  return [
    ["▲ Only in NEW", paintIn(appeared).fill],
    ["▲ Grew", paintIn(grew).fill],
    ["Same, or within noise", paintIn(same).fill],
    ["▼ Shrank", paintIn(shrank).fill],
    ["▼ Only in BASE", paintIn(vanished).fill],
  ];
}

/** src/formats/svg.c has the same rule. */
export function paintOfChange({ total: [base, next], noise }: Change, theme: Theme): Paint {
  const { appeared, grew, same, shrank, vanished } = CHANGES[theme];
  if (!noise && Math.min(base, next) === 0) return paintIn(next > base ? appeared : vanished);
  // Doubling, or halving, takes the full colour.
  const strength =
    next === base ? 0 : Math.min(1, (2 * Math.abs(next - base)) / Math.max(base, next));
  const share = noise ? 0.2 * strength : 0.3 + 0.7 * strength;
  return paintIn(blend(same, next > base ? grew : shrank, share));
}
