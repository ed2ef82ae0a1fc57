type Scale = readonly (readonly [size: number, suffix: string])[];

const TIME: Scale = [
  [3600e9, " h"],
  [60e9, " min"],
  [1e9, " s"],
  [1e6, " ms"],
  [1e3, " µs"],
  [1, " ns"],
];
const BYTES: Scale = [
  [2 ** 40, " TiB"],
  [2 ** 30, " GiB"],
  [2 ** 20, " MiB"],
  [2 ** 10, " KiB"],
  [1, " B"],
];

/** Times and sizes get three significant digits; counts stay exact. */
export function formatValue(value: number, unit: string): string {
  const scale = unit === "nanoseconds" ? TIME : unit === "bytes" ? BYTES : undefined;
  if (!scale) {
    const count = value.toLocaleString("en");
    return ["count", "none", ""].includes(unit) ? count : `${count} ${unit}`;
  }
  const step = scale.find(([size]) => Math.abs(value) >= size);
  if (!step) return "0";
  const [size, suffix] = step;
  const scaled = value / size;
  const digits = size === 1 || Math.abs(scaled) >= 99.95 ? 0 : Math.abs(scaled) >= 9.995 ? 1 : 2;
  return scaled.toFixed(digits) + suffix;
}

/** Never rounds something to nothing, nor a part to the whole. */
export function formatShare(part: number, whole: number): string {
  if (part === 0 || whole === 0) return "0%";
  if (part === whole) return "100%";
  const percent = (100 * part) / whole;
  if (percent > 0 && percent < 0.05) return "<0.1%";
  if (percent >= 99.95 && percent < 100) return ">99.9%";
  return `${percent.toFixed(1)}%`;
}

/** A change as a share of something, with its sign. */
export function formatSignedShare(share: number): string {
  const percent = Math.abs(100 * share);
  return percent < 0.05 ? "0.0%" : `${share > 0 ? "+" : "−"}${percent.toFixed(1)}%`;
}

export function hasWaits(type: string): boolean {
  return type === "wall" || type === "offcpu";
}

/** An amount in each second. CPU time in a second is a number of cores, and waiting one of threads. */
export function formatRate(value: number, type: string, unit: string): string {
  if (value === 0) return "0";
  const rounded = (number: number) => Number(number.toPrecision(3));
  const noun = type === "cpu" ? "core" : hasWaits(type) ? "thread" : undefined;
  if (noun && unit === "nanoseconds") {
    const count = rounded(value / 1e9);
    return `${count.toLocaleString("en", { maximumSignificantDigits: 3 })} ${plural(noun, count)}`;
  }
  return `${formatValue(rounded(value), unit)}/s`;
}

export function plural(noun: string, count: number): string {
  return count === 1 ? noun : `${noun}s`;
}

export function formatCount(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${plural(noun, count)}`;
}
