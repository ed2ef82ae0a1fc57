// The page's logic that needs no browser: editing selectors, and turning series into lines.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Series } from "../src/api/answers";
import { labelValue, matchersOf, withLabel } from "../src/api/selector";
import { plotOf } from "../src/chart/lines";

test("a label is set, replaced and read back, whatever its value holds", () => {
  for (const value of [
    "",
    "a,b",
    'say "hi"',
    "back\\slash\\",
    "{x}",
    "it's",
    "`",
    "a\nb\t",
    " x ",
  ]) {
    const selector = withLabel('{host=~"a,b", version=old}', "version", value);
    assert.equal(matchersOf(selector).length, 2);
    assert.equal(labelValue(selector, "version"), value);
    assert.equal(withLabel(selector, "version"), 'host=~"a,b"');
  }
  assert.equal(labelValue("version!=1", "version"), undefined);
});

function seriesOf(groups: Record<string, [time: number, value: number, duration?: number][]>) {
  const series = Object.entries(groups).map(([name, points]) => ({
    name,
    points: points.map(([time, value, duration = 10]) => ({ time, value, duration })),
  }));
  return {
    type: "cpu",
    unit: "",
    from: 100,
    to: 140,
    step: 10,
    is_level: false,
    series,
  } satisfies Series;
}

test("amounts are per second, gaps stay gaps, and a step that is still filling is left out", () => {
  const answer = seriesOf({
    "": [
      [100, 50],
      [120, 70],
      [130, 20, 4],
    ],
  });
  assert.deepEqual(plotOf(answer, false).lines, [
    { name: "Total", values: [5, null, 7, 2], summary: 140 },
  ]);
  assert.deepEqual(plotOf(answer, true).lines, [
    { name: "Total", values: [5, null, 7, null], summary: 140 },
  ]);
  assert.deepEqual(plotOf({ ...answer, is_level: true }, true).lines[0]?.values, [
    50,
    null,
    70,
    20,
  ]);
});
