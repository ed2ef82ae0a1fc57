/** In the window's coordinates. */
export interface Point {
  x: number;
  y: number;
}

export type Side = "above" | "below";

const MARGIN = 8;

/** Puts a fixed element `distance` to the right of a point, and on that side of it if there is room. */
export function placeNear(
  element: HTMLElement | null,
  { x, y }: Point,
  distance: number,
  side: Side,
): void {
  if (!element) return;
  const { offsetWidth, offsetHeight, style } = element;
  const left = Math.min(x + distance, innerWidth - offsetWidth - MARGIN);
  const [above, below] = [y - distance - offsetHeight, y + distance];
  const isBelow = (side === "below" || above < 0) && below + offsetHeight + MARGIN <= innerHeight;
  const top = isBelow ? below : above;
  style.translate = `${Math.round(Math.max(0, left))}px ${Math.round(Math.max(0, top))}px`;
}
