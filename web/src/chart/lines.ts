// From the API's series to the lines of a chart: one value, or a gap, for each step.

import type { Series } from "../api/answers";

export interface Line {
  name: string;
  /** Of the label that the series are grouped by, if the line is of one value of it. */
  labelValue?: string;
  /** Amounts are per second, so that they do not depend on the step. */
  values: (number | null)[];
  /** The amounts' sum, or the levels' mean. */
  summary: number;
}

export interface Plot {
  /** The start of each step. */
  times: number[];
  lines: Line[];
}

type Point = Series["series"][number]["points"][number];

/**
 * The range may begin within its first step. And a profile is filed under its start but arrives
 * after its end, so the last steps of a live range are still filling. Drawn, both would be a fall.
 */
function settled(points: Point[], { from, to, step, is_level }: Series, live: boolean): Point[] {
  const isPartial = (point: Point, i: number) => {
    const isFirst = point.time === from;
    const isEdge = point.time + step + (live ? Math.max(step, 15) : 0) > to;
    const neighbour = isFirst ? points[i + 1] : isEdge && i === points.length - 1 && points[i - 1];
    return neighbour && point.duration < 0.9 * neighbour.duration;
  };
  return is_level ? points : points.filter((point, i) => !isPartial(point, i));
}

export function plotOf(answer: Series, live: boolean): Plot {
  const { from, to, step, is_level, group_by } = answer;
  const times = Array.from({ length: Math.ceil((to - from) / step) }, (_, i) => from + i * step);
  const lineOf = (name: string, points: Point[], part: "value" | "self" = "value"): Line => {
    const values: (number | null)[] = times.map(() => null);
    for (const point of settled(points, answer, live)) {
      const i = Math.min(times.length - 1, Math.round((point.time - from) / step));
      values[i] = (point[part] ?? 0) / (is_level ? 1 : step);
    }
    const sum = points.reduce((total, point) => total + (point[part] ?? 0), 0);
    return { name, values, summary: is_level ? sum / points.length : sum };
  };

  const lines = answer.series.flatMap(({ name, others, points }): Line[] => {
    if (others) return [lineOf(`${others} more, together`, points)];
    if (group_by) return [{ ...lineOf(name || `no ${group_by}`, points), labelValue: name }];
    const hasSelf = points[0]?.self !== undefined;
    return [lineOf("Total", points), ...(hasSelf ? [lineOf("Self", points, "self")] : [])];
  });
  return { times, lines };
}
