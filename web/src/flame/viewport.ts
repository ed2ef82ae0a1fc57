import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Viewport } from "./draw";

export function useViewport(element: RefObject<HTMLElement>): Viewport {
  const [viewport, setViewport] = useState({ width: 0, height: 0, ratio: devicePixelRatio });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return undefined;
    const measure = () => {
      const [width, height, ratio] = [target.clientWidth, target.clientHeight, devicePixelRatio];
      setViewport((old) =>
        old.width === width && old.height === height && old.ratio === ratio
          ? old
          : { width, height, ratio },
      );
    };
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    // Moving to another screen changes the ratio but not the size.
    const resolution = matchMedia(`(resolution: ${viewport.ratio}dppx)`);
    resolution.addEventListener("change", measure);
    measure();
    return () => {
      observer.disconnect();
      resolution.removeEventListener("change", measure);
    };
  }, [element, viewport.ratio]);
  return viewport;
}
