// Ranges of time as the URL and the API spell them, and what zooming does to one.

import type { Span } from "./answer";

const UNITS = new Map(
  Object.entries({ ns: 1, us: 1e3, ms: 1e6, s: 1e9, "": 1e9, m: 60e9, h: 3600e9 }),
);
/** In nanoseconds. */
const NARROWEST = 1000;

function readTime(text: string, fallback: number): number {
  if (!text) return fallback;
  const [, number = "", unit = "?"] = /^(\d*\.?\d+)([a-z]*)$/.exec(text) ?? [];
  return Math.round(Number(number) * (UNITS.get(unit) ?? NaN));
}

/** Undefined if it is empty, or is one of the rarer spellings that only the server reads. */
export function readSpan(text: string, duration: number): Span | undefined {
  const [first = "", last] = text.split("..");
  const [from, to] = [readTime(first, 0), Math.min(readTime(last ?? "?", duration), duration)];
  return from < to ? { from, to } : undefined;
}

export function writeSpan({ from, to }: Span): string {
  return [from, to].map((time) => `${(time / 1e9).toFixed(9).replace(/\.?0*$/, "")}s`).join("..");
}

/** The largest power of ten that is no more than `length`. */
function decade(length: number): number {
  return 10 ** Math.max(0, Math.floor(Math.log10(length)));
}

/** As round a time as can be told from it in a picture of `shown`. */
export function snap(time: number, shown: Span): number {
  const unit = decade((shown.to - shown.from) / 1000);
  return Math.min(Math.max(Math.round(time / unit) * unit, shown.from), shown.to);
}

/** Of that length from there, but within the profile. */
export function fit(from: number, length: number, duration: number): Span {
  const kept = Math.min(Math.max(length, NARROWEST), duration);
  const start = Math.min(Math.max(from, 0), duration - kept);
  const unit = decade(kept / 1000);
  return {
    from: Math.floor(start / unit) * unit,
    to: Math.min(Math.ceil((start + kept) / unit) * unit, duration),
  };
}

/** `factor` times as long, with `around` staying where it is. */
export function scaled(shown: Span, around: number, factor: number, duration: number): Span {
  return fit(around - (around - shown.from) * factor, (shown.to - shown.from) * factor, duration);
}

/** From 0 at its start to 1 at its end. */
export function shareOf(time: number, shown: Span): number {
  return (time - shown.from) / (shown.to - shown.from);
}

/** In the largest unit that suits `scale`, with enough digits to tell times `step` apart. */
export function formatTime(time: number, step: number, scale: number): string {
  const [size, unit] = scale >= 1e9 ? [1e9, "s"] : scale >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  return `${(time / size).toFixed(Math.max(0, Math.round(Math.log10(size / decade(step)))))} ${unit}`;
}

export function formatSpan({ from, to }: Span): string {
  return [from, to].map((time) => formatTime(time, (to - from) / 100, to)).join(" to ");
}

/** At most `most` round times within it. */
export function ticksOf(shown: Span, most: number): { time: number; label: string }[] {
  const least = (shown.to - shown.from) / Math.max(most, 1);
  const step = decade(least) * ([1, 2, 5].find((times) => times * decade(least) >= least) ?? 10);
  const ticks = [];
  for (let time = Math.ceil(shown.from / step) * step; time < shown.to; time += step)
    ticks.push({ time, label: formatTime(time, step, shown.to) });
  return ticks;
}
