import { useLayoutEffect, useRef } from "preact/hooks";
import { useTheme } from "../common/theme";
import { formatValue } from "../common/units";
import type { Activity, Timeline } from "./answer";
import { fillOf, lookOf } from "./looks";

const SIZE = 12;

export function Key({ activity }: { activity: Activity }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const theme = useTheme();
  const { name, waits } = activity;
  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    if (!context) return;
    const size = (context.canvas.width = context.canvas.height = SIZE * devicePixelRatio);
    context.fillStyle = fillOf(context, lookOf({ name, waits }), theme, devicePixelRatio);
    context.fillRect(0, 0, size, size);
  }, [name, waits, theme]);
  return (
    <>
      <canvas class="activity-key" ref={canvas} />
      {lookOf(activity).label}
    </>
  );
}

export function Legend({ timeline }: { timeline: Timeline }) {
  const { activities, lanes } = timeline;
  const group = (title: string, waits: boolean) => {
    const own = activities.filter((activity) => activity.waits === waits);
    return (
      own.length > 0 && (
        <ul class="legend" aria-label={title}>
          <li class="muted">{title}</li>
          {own.map((activity) => (
            <li key={activity.name}>
              <Key activity={activity} />{" "}
              <span class="muted">{formatValue(activity.total, "nanoseconds")}</span>
            </li>
          ))}
        </ul>
      )
    );
  };
  return (
    <>
      {group("Running", false)}
      {group("Waiting", true)}
      <ul class="legend" aria-label="The program's own">
        {lanes.some(({ regions }) => regions.length) && (
          <li>
            <i class="region-key" />
            Region
          </li>
        )}
        {lanes.some(({ markers }) => markers.length) && (
          <li>
            <i class="marker-key" />
            Marker
          </li>
        )}
      </ul>
    </>
  );
}
