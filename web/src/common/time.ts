// Instants are Unix seconds, and are shown in the browser's own zone.

const CLOCK = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
const DAY_OF_YEAR = new Intl.DateTimeFormat("en", { dateStyle: "medium" });

function formatDay(date: Date): string {
  return (date.getFullYear() === new Date().getFullYear() ? DAY : DAY_OF_YEAR).format(date);
}

export function formatInstant(seconds: number): string {
  const date = new Date(seconds * 1000);
  return `${formatDay(date)}, ${CLOCK.format(date)}`;
}

export function formatSpan(from: number, to: number): string {
  const [start, end] = [new Date(from * 1000), new Date(to * 1000)];
  const sameDay = start.toDateString() === end.toDateString();
  return `${formatInstant(from)} – ${sameDay ? CLOCK.format(end) : formatInstant(to)}`;
}

export function formatAge(seconds: number): string {
  if (seconds < 90) return `${Math.max(0, Math.round(seconds))} s ago`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min ago`;
  if (seconds < 36 * 3600) return `${Math.round(seconds / 3600)} h ago`;
  return `${Math.round(seconds / 86400)} days ago`;
}

/** As RFC 3339, which a person can read in a link and edit. */
export function writeInstant(seconds: number): string {
  return new Date(Math.round(seconds) * 1000).toISOString().replace(".000", "");
}

/** Undefined unless the text is a fixed time, as opposed to one such as `now-1h`. */
export function readInstant(text: string): number | undefined {
  const seconds = /^\d+$/.test(text)
    ? Number(text)
    : /^\d{4}-\d\d-\d\dT.*(Z|[+-]\d\d:\d\d)$/i.test(text)
      ? Date.parse(text) / 1000
      : NaN;
  return Number.isNaN(new Date(seconds * 1000).getTime()) ? undefined : seconds;
}
