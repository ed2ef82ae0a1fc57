// A chart's colours. Neighbours differ in dashes too, so that hue is never the only sign.

import type { Theme } from "../common/theme";

interface Stroke extends Record<Theme, string> {
  dash: number[];
}

const LAST: Stroke = { light: "#8a847c", dark: "#8f8982", dash: [1, 3] };

const STROKES: Stroke[] = [
  { light: "#d2600f", dark: "#ff9d5c", dash: [] },
  { light: "#1668b3", dark: "#62aef5", dash: [] },
  { light: "#0b8a6a", dark: "#45c7a2", dash: [6, 3] },
  { light: "#33302d", dark: "#e6e2dd", dash: [] },
  { light: "#b2509a", dark: "#e291cf", dash: [2, 2] },
  { light: "#9a7d00", dark: "#e3cf4e", dash: [9, 3, 2, 3] },
];

export function strokeOf(index: number, theme: Theme): { color: string; dash: number[] } {
  const stroke = STROKES[index] ?? LAST;
  return { color: stroke[theme], dash: stroke.dash };
}

/** A canvas cannot read the style sheet's variables. */
export const AXES: Record<Theme, { text: string; grid: string }> = {
  light: { text: "#6b655e", grid: "#eeebe7" },
  dark: { text: "#a29b93", grid: "#2b2826" },
};
