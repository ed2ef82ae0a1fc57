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
  const widthOf = (text: string) => {
    if (!isPlain(text)) return measureOnce(text);
    let width = 0;
    for (let i = 0; i < text.length; i++)
      width += ascii[text.charCodeAt(i)] ?? measureOnce(text.charAt(i));
    return width;
  };
  const sized = (text: string) => ({ text, width: widthOf(text) });
  const wholeOf = remembered((name) => sized(readable(name)));
  const formsOf = remembered((name) => shorterForms(name).map(sized));
  const unitsOf = remembered((text) => (isPlain(text) ? text : graphemesOf(text)));

  const cutEnd = (text: string, room: number) => {
    const units = unitsOf(text);
    const cut = (count: number) => {
      const kept = units.slice(0, count);
      return `${typeof kept === "string" ? kept : kept.join("")}…`;
    };
    // No visible character is narrower than a pixel.
    let [low, high] = [0, Math.min(units.length, Math.floor(room))];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (widthOf(cut(middle)) <= room) low = middle;
      else high = middle - 1;
    }
    // A Latin letter or two says nothing, where one ideograph may.
    return low >= (typeof units === "string" ? 3 : 1) ? cut(low) : "";
  };

  return (name, room) => {
    const whole = wholeOf(name);
    if (whole.width <= room) return whole.text;
    const forms = formsOf(name);
    const fitting = forms.find(({ width }, i) => i < forms.length - 1 && width <= room);
    return fitting?.text ?? cutEnd(forms.at(-1)?.text ?? "", room);
  };
}
