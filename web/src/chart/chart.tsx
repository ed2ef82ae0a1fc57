// Lines over time, drawn by uPlot. Dragging across them chooses a range.

import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { useTheme, type Theme } from "../common/theme";
import type { Plot } from "./lines";
import { AXES, strokeOf } from "./strokes";

interface Props {
  plot: Plot;
  step: number;
  label: string;
  format: (value: number) => string;
  /** With the index of the step under the pointer. */
  onPoint: (index: number | undefined) => void;
  /** With the bounds of the whole steps that were dragged over. */
  onSelect: (from: number, to: number) => void;
}

const FONT = "11px system-ui, sans-serif";
const DAY = 86400;

/** The text of a tick, by the least time between ticks. */
const TICKS = [
  [365 * DAY, uPlot.fmtDate("{YYYY}")],
  [DAY, uPlot.fmtDate("{MMM} {D}")],
  [3 * 3600, uPlot.fmtDate("{WWW} {HH}:{mm}")],
  [60, uPlot.fmtDate("{HH}:{mm}")],
  [0, uPlot.fmtDate("{HH}:{mm}:{ss}")],
] as const;

function nameTicks(_: uPlot, ticks: number[]): string[] {
  const [first = 0, second = first] = ticks;
  const format = TICKS.find(([least]) => second - first >= least * 0.9)?.[1];
  return ticks.map((tick) => format?.(new Date(tick * 1000)) ?? "");
}

/** A point with a gap on both sides has no line to show it. */
function lonePoints(chart: uPlot, index: number): number[] {
  const values = Array.from(chart.data[index] ?? []);
  const has = (i: number) => typeof values[i] === "number";
  return values.map((_, i) => i).filter((i) => has(i) && !has(i - 1) && !has(i + 1));
}

function optionsFor(count: number, theme: Theme, latest: { current: Props }): uPlot.Options {
  const { text, grid } = AXES[theme];
  const axis = {
    stroke: text,
    font: FONT,
    ticks: { show: false },
    grid: { stroke: grid, width: 1 },
  };
  const bounds = (): [number, number] => {
    const { plot, step } = latest.current;
    return [plot.times[0] ?? 0, (plot.times.at(-1) ?? 0) + step];
  };
  const select = (chart: uPlot) => {
    const { left, width } = chart.select;
    if (width < 3) return;
    const { step, onSelect } = latest.current;
    const [start, end] = bounds();
    const steps = (x: number) => (chart.posToVal(x, "x") - start) / step;
    const to = Math.min(end, start + Math.ceil(steps(left + width)) * step);
    onSelect(start + Math.max(0, Math.floor(steps(left))) * step, to);
    chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  };
  return {
    width: 0,
    height: 0,
    padding: [10, 28, 2, 0],
    legend: { show: false },
    cursor: {
      y: false,
      drag: { x: true, y: false, setScale: false },
      bind: { dblclick: () => null },
    },
    scales: {
      x: { range: bounds },
      y: { range: (_, least, most) => [Math.min(0, least), most > 0 ? most * 1.1 : 1] },
    },
    axes: [
      { ...axis, size: 24, gap: 6, space: 80, values: nameTicks },
      {
        ...axis,
        size: 84,
        gap: 6,
        space: 22,
        values: (_, ticks) => ticks.map(latest.current.format),
      },
    ],
    series: [
      {},
      ...Array.from({ length: count }, (_, i): uPlot.Series => {
        const { color, dash } = strokeOf(i, theme);
        return {
          stroke: color,
          dash: dash.map((length) => length * devicePixelRatio),
          width: 1.6,
          fill: count === 1 ? `${color}1c` : undefined,
          points: { show: false, size: 5, fill: color, filter: lonePoints },
        };
      }),
    ],
    hooks: {
      setSelect: [select],
      setCursor: [(chart) => latest.current.onPoint(chart.cursor.idx ?? undefined)],
    },
  };
}

export function Chart(props: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const chart = useRef<uPlot>();
  const latest = useRef(props);
  latest.current = props;
  const theme = useTheme();
  const { plot, step, label } = props;
  const count = plot.lines.length;

  useLayoutEffect(() => {
    const element = holder.current;
    if (!element) return undefined;
    const size = () => ({ width: element.clientWidth, height: element.clientHeight });
    const made = new uPlot({ ...optionsFor(count, theme, latest), ...size() }, undefined, element);
    const observer = new ResizeObserver(() => made.setSize(size()));
    observer.observe(element);
    chart.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [count, theme]);

  useLayoutEffect(() => {
    const middles = plot.times.map((time) => time + step / 2);
    chart.current?.setData([middles, ...plot.lines.map(({ values }) => values)]);
  }, [plot, step, theme]);

  return <div class="chart" ref={holder} role="img" aria-label={label} />;
}
