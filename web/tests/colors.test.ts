// The palette, as it looks with each kind of colour blindness, and the SVG writer's copy of it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  FAMILIES,
  MODULE_SWATCHES,
  OTHER_MODULES,
  PLAIN,
  colorOfFrame,
  languageColor,
  paintOfChange,
  shadesOf,
  swatchColor,
  type Paint,
  type Swatch,
} from "../src/flame/colors";
import { WAITS, lookOf } from "../src/timeline/looks";

const THEMES = ["light", "dark"] as const;

/** On linear RGB, from Machado, Oliveira and Fernandes (2009), at full severity. */
// prettier-ignore
const VISIONS = {
  normal: [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
  protanopia: [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
  deuteranopia: [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.01182, 0.04294, 0.968881]],
  tritanopia: [[1.255528, -0.076749, -0.178779], [-0.078411, 0.930809, 0.147602], [0.004733, 0.691367, 0.3039]],
};
/** The two steps to Ottosson's Oklab, in which a difference of about 0.02 can just be seen. */
// prettier-ignore
const [TO_CONES, TO_OKLAB] = [
  [[0.412221, 0.536333, 0.051446], [0.211903, 0.6807, 0.107397], [0.088302, 0.281719, 0.629979]],
  [[0.210454, 0.793618, -0.004072], [1.977998, -2.428592, 0.450594], [0.025904, 0.782772, -0.808676]],
];

const dot = (a: number[], b: number[]) => a.reduce((sum, x, i) => sum + x * (b[i] ?? NaN), 0);
const apply = (matrix: number[][], vector: number[]) => matrix.map((row) => dot(row, vector));

function linear(colour: string): number[] {
  return [1, 3, 5]
    .map((at) => parseInt(colour.slice(at, at + 2), 16) / 255)
    .map((x) => (x <= 0.04045 ? x / 12.92 : ((x + 0.055) / 1.055) ** 2.4));
}

function distance(a: Paint, b: Paint, vision: number[][]): number {
  const [first = [], second = []] = [a, b].map(({ fill }) => {
    const seen = apply(vision, linear(fill)).map((x) => Math.min(1, Math.max(0, x)));
    return apply(TO_OKLAB, apply(TO_CONES, seen).map(Math.cbrt));
  });
  return Math.hypot(...first.map((x, i) => x - (second[i] ?? NaN)));
}

/** Every shade of each must be `least` from every shade of the others. */
function assertApart(
  swatches: Swatch[],
  least: number,
  visions: Record<string, number[][]> = VISIONS,
) {
  for (const theme of THEMES) {
    const groups = [...swatches.map((swatch) => shadesOf(swatch[theme])), [PLAIN[theme].neutral]];
    for (const [name, vision] of Object.entries(visions))
      for (const [i, group] of groups.entries())
        for (const a of group)
          for (const b of groups.slice(i + 1).flat()) {
            const apart = distance(a, b, vision);
            assert.ok(apart >= least, `${a.fill} and ${b.fill} are ${apart} apart with ${name}`);
          }
  }
}

const { program, library, kernel, collector, waiting, marker, ...languages } = FAMILIES;

test("a language is told from all that meets it in a graph, with any colour blindness", () => {
  for (const language of Object.values(languages))
    assertApart([language, program, library, kernel, collector, waiting, marker], 0.05);
  assertApart(Object.values(FAMILIES), 0.05, { normal: VISIONS.normal });
});

test("modules are told apart with any colour blindness", () =>
  assertApart([...MODULE_SWATCHES, OTHER_MODULES, waiting, marker], 0.05));

test("running code has one colour in a lane and in the flame graph", () => {
  const inLane = (name: string) => lookOf({ name, waits: false }).swatch;
  assert.equal(inLane("native"), FAMILIES.program);
  assert.equal(inLane("library"), FAMILIES.library);
  assertApart([FAMILIES.library, lookOf({ name: "run queue", waits: true }).swatch], 0.05);
});

test("every wait has a look, and those of one pattern are told apart with any colour blindness", () => {
  const source = readFileSync("../src/profile/waits.def", "utf8");
  const reasons = [...source.matchAll(/"\[wait: (.*)\]"/g)].map(([, reason]) => reason);
  assert.deepEqual([...WAITS.keys()].sort(), reasons.sort());
  const looks = [...WAITS.values()];
  for (const pattern of new Set(looks.map((look) => look.pattern)))
    assertApart(
      looks.filter((look) => look.pattern === pattern).map((look) => look.swatch),
      0.05,
    );
});

test("every label has a contrast of 4.5 to 1", () => {
  for (const theme of THEMES) {
    const swatches = [...Object.values(FAMILIES), ...MODULE_SWATCHES, OTHER_MODULES];
    const changes = Array.from({ length: 250 }, (_, next) =>
      [false, true].map((noise) =>
        paintOfChange({ total: [100, next], self: [0, 0], noise }, theme),
      ),
    );
    const paints = [
      ...swatches.flatMap((swatch) => shadesOf(swatch[theme])),
      ...Object.values(PLAIN[theme]),
      ...changes.flat(),
      paintOfChange({ total: [0, 1], self: [0, 0], noise: false }, theme),
    ];
    for (const { fill, text } of paints) {
      const lights = [fill, text].map((it) => dot(linear(it), [0.2126, 0.7152, 0.0722]) + 0.05);
      const contrast = Math.max(...lights) / Math.min(...lights);
      assert.ok(contrast >= 4.5, `${text} on ${fill} is ${contrast}`);
    }
  }
});

test("a language's label has the colour of its frames", () => {
  const ofKind = (kind: string) => colorOfFrame({ name: "f", kind, module: "" }, "dark");
  assert.equal(languageColor("nodejs", "dark"), ofKind("javascript"));
  assert.equal(languageColor("Go", "dark"), ofKind("native"));
  assert.equal(languageColor("constructor", "dark"), swatchColor(OTHER_MODULES, "dark"));
});

test("the SVG writer has the light theme's families", () => {
  const source = readFileSync("../src/formats/svg.c", "utf8");
  assert.deepEqual(
    [...source.matchAll(/\] = \{0x(\w{6}), "(.*)"\}/g)].map(([, fill, label]) => [
      label,
      `#${fill ?? ""}`,
    ]),
    Object.values(FAMILIES).map((family) => [family.label, swatchColor(family, "light")]),
  );
});
