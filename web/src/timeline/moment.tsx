// What one thread was doing at the pointer, or at the keyboard's cursor.

import { useLayoutEffect, useRef } from "preact/hooks";
import { formatValue } from "../common/units";
import { placeNear, type Point } from "../flame/floating";
import { readable } from "../flame/names";
import type { Badge, Lane, Span, Timeline } from "./answer";
import { edgeOf, nameOf } from "./draw";
import { Key } from "./legend";
import { formatTime, shareOf } from "./spans";

const DISTANCE = 16;

export function titleOf({ thread, process, tid }: Lane): string {
  return readable(thread || (tid === undefined ? process || "All threads" : `Thread ${tid}`), 200);
}

/** The one that is there, or else the nearest within `reach`. */
export function badgeAt(badges: Badge[], time: number, reach: number): Badge | undefined {
  const distance = ({ from, to }: Span) => Math.max(from - time, time - to, 0);
  return badges
    .filter((badge) => distance(badge) <= reach)
    .sort((a, b) => distance(a) - distance(b))[0];
}

interface Props {
  timeline: Timeline;
  lane: Lane;
  time: number;
  /** How far in time a few pixels are. */
  reach: number;
  near: Point;
}

export function Moment({ timeline, lane, time, reach, near }: Props) {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => placeNear(element.current, near, DISTANCE, "below"));

  const column = Math.min(Math.floor(shareOf(time, timeline) * timeline.width), timeline.width - 1);
  const step = edgeOf(timeline, 1) - timeline.from;
  const activities = lane.activities.filter(({ percents }) => percents[column]);
  const inside = nameOf(timeline, lane.functions[column]);
  const regions = lane.regions.flatMap((row) => badgeAt(row, time, reach / 4) ?? []);
  const marker = badgeAt(lane.markers, time, reach);
  const row = (badge: Badge, key: string, value: string) => (
    <tr key={`${key} ${badge.from} ${badge.to} ${badge.name}`}>
      <th>
        <i class={key} />
        <bdi>{readable(nameOf(timeline, badge.name), 48)}</bdi>
        {badge.mixed && " and others"}
      </th>
      <td>{badge.count > 1 ? `${badge.count.toLocaleString("en")} times` : value}</td>
    </tr>
  );
  return (
    <div class="tooltip moment" role="tooltip" aria-live="polite" ref={element}>
      <strong>
        <bdi>{titleOf(lane)}</bdi> at {formatTime(time, step, timeline.to)}
      </strong>
      <p>
        {inside ? (
          <>
            Mostly in <bdi>{inside}</bdi>
          </>
        ) : (
          !activities.length && "No samples"
        )}
      </p>
      <table>
        <tbody>
          {activities.map((activity) => (
            <tr key={activity.name}>
              <th>
                <Key activity={activity} />
                {activity.waits && " (waiting)"}
              </th>
              <td>{activity.percents[column]}%</td>
            </tr>
          ))}
          {regions.map((badge) =>
            row(badge, "region-key", formatValue(badge.to - badge.from, "nanoseconds")),
          )}
          {marker && row(marker, "marker-key", formatTime(marker.from, step / 10, timeline.to))}
        </tbody>
      </table>
      <div class="tooltip-hints">
        <span>
          <b>Drag</b> for a flame graph
        </span>
        <span>
          <b>Ctrl+wheel</b> to zoom
        </span>
      </div>
    </div>
  );
}
