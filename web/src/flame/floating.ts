/** In the window's coordinates. */
export interface Point {
  x: number;
  y: number;
}

const MARGIN = 8;

/** Puts a fixed element `distance` below and to the right of a point, or wherever there is room. */
export function placeNear(element: HTMLElement | null, { x, y }: Point, distance: number): void {
  if (!element) return;
  const { offsetWidth, offsetHeight, style } = element;
  const left = Math.min(x + distance, innerWidth - offsetWidth - MARGIN);
  const fits = y + distance + offsetHeight + MARGIN <= innerHeight;
  const top = fits ? y + distance : y - distance - offsetHeight;
  style.translate = `${Math.round(Math.max(0, left))}px ${Math.round(Math.max(0, top))}px`;
}
