// Chooses the text that fits in a frame.

import { graphemesOf, readable, shorterForms } from "./names";

export type Measure = (text: string) => number;
export type Fitter = (name: string, room: number) => string;

const MOST_REMEMBERED = 20_000;

/** Whether each character takes its own width, from left to right, within the row's height. */
export function isPlain(text: string): boolean {
  return /^[ -~…▲▼]*$/.test(text);
}

function remembered<T>(compute: (text: string) => T): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => {
    let result = results.get(text);
    if (result === undefined) {
      if (results.size >= MOST_REMEMBERED) results.clear();
      results.set(text, (result = compute(text)));
    }
    return result;
  };
}

/** `measure` is slow, so plain text is measured a character at a time, and each only once. */
export function createFitter(measure: Measure): Fitter {
  const measureOnce = remembered(measure);
  const ascii = Array.from({ length: 127 }, (_, code) =>
    code < 32 ? 0 : measure(String.fromCharCode(code)),
  );
  const widthAt = (text: string, at: number) =>
    ascii[text.charCodeAt(at)] ?? measureOnce(text.charAt(at));
  const widthOf = (text: string) => {
    if (!isPlain(text)) return measureOnce(text);
    let width = 0;
    for (let i = 0; i < text.length; i++) width += widthAt(text, i);
    return width;
  };
  const sized = (text: string) => ({ text, width: widthOf(text) });
  const wholeOf = remembered((name) => sized(readable(name)));
  const formsOf = remembered((name) => shorterForms(name).map(sized));
  const graphemesOnce = remembered(graphemesOf);

  const cutPlain = (text: string, room: number) => {
    let kept = 0;
    for (let used = measureOnce("…"); kept < text.length; kept++)
      if ((used += widthAt(text, kept)) > room) break;
    // A Latin letter or two says nothing, where one ideograph may.
    return kept >= 3 ? `${text.slice(0, kept)}…` : "";
  };
  const cutShaped = (text: string, room: number) => {
    const graphemes = graphemesOnce(text);
    const cut = (count: number) => `${graphemes.slice(0, count).join("")}…`;
    // No visible character is narrower than a pixel.
    let [low, high] = [0, Math.min(graphemes.length, Math.floor(room))];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (measureOnce(cut(middle)) <= room) low = middle;
      else high = middle - 1;
    }
    return low > 0 ? cut(low) : "";
  };

  return (name, room) => {
    const whole = wholeOf(name);
    if (whole.width <= room) return whole.text;
    const forms = formsOf(name);
    const fitting = forms.find(({ width }, i) => i < forms.length - 1 && width <= room);
    const own = forms.at(-1)?.text ?? "";
    return fitting?.text ?? (isPlain(own) ? cutPlain : cutShaped)(own, room);
  };
}
