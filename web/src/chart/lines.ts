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

/** As many as can be told apart. The smaller groups share one more. */
export const MOST_LINES = 6;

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
  const { from, to, step, is_level } = answer;
  const times = Array.from({ length: Math.ceil((to - from) / step) }, (_, i) => from + i * step);
  const lineOf = (name: string, groups: Series["series"], part: "value" | "self" = "value") => {
    const values: (number | null)[] = times.map(() => null);
    let sum = 0;
    for (const { points } of groups) {
      for (const point of points) sum += point[part] ?? 0;
      for (const point of settled(points, answer, live)) {
        const i = Math.min(times.length - 1, Math.round((point.time - from) / step));
        values[i] = (values[i] ?? 0) + (point[part] ?? 0) / (is_level ? 1 : step);
      }
    }
    const steps = values.filter((value) => value !== null).length;
    return { name, values, summary: is_level ? sum / Math.max(1, steps) : sum };
  };

  if (answer.series.length === 0) return { times, lines: [] };
  if (answer.group_by === undefined) {
    const lines = [lineOf("Total", answer.series)];
    if (answer.series[0]?.points[0]?.self !== undefined)
      lines.push(lineOf("Self", answer.series, "self"));
    return { times, lines };
  }

  const ranked = answer.series
    .map((group) => ({ group, line: lineOf(group.name || `no ${answer.group_by}`, [group]) }))
    .sort((a, b) => b.line.summary - a.line.summary);
  const rest = ranked.splice(MOST_LINES).map(({ group }) => group);
  // By name, so that a line keeps its colour when another overtakes it.
  ranked.sort((a, b) => a.group.name.localeCompare(b.group.name, "en", { numeric: true }));
  const lines: Line[] = ranked.map(({ group, line }) => ({ ...line, labelValue: group.name }));
  if (rest.length > 0) lines.push(lineOf(`${rest.length} more, together`, rest));
  return { times, lines };
}
