// The cost of a scope, or of one function in it, over time.

import { useMemo, useState } from "preact/hooks";
import type { Series } from "../api/answers";
import { useRequest } from "../api/request";
import { seriesRoute, volumeRoute, type Scope } from "../api/routes";
import { withLabel } from "../api/selector";
import { Chart } from "../chart/chart";
import { plotOf, type Line } from "../chart/lines";
import { strokeOf } from "../chart/strokes";
import { Notice } from "../common/notice";
import { useTheme } from "../common/theme";
import { formatSpan, writeInstant } from "../common/time";
import { formatRate, formatValue } from "../common/units";
import { IconButton } from "../controls/icon";
import { Picker } from "../controls/pickers";
import { usePlace } from "../controls/place";
import { choosing } from "../controls/scope";
import { Pending } from "../controls/status";

function formatter({ type, unit, is_level }: Series): (value: number) => string {
  return (value) => (is_level ? formatValue(value, unit) : formatRate(value, type, unit));
}

/** Twice as long, about the same middle, but never into the future. */
function widened({ from, to }: Series): Record<string, string> {
  const end = to + (to - from) / 2;
  const length = 2 * (to - from);
  if (end >= Date.now() / 1000) return { from: `now-${Math.ceil(length / 60)}m`, to: "now" };
  return { from: writeInstant(Math.max(0, end - length)), to: writeInstant(end) };
}

export function OverTime({ scope, name }: { scope: Scope; name?: string }) {
  const { parameters, navigate, live } = usePlace();
  const groupBy = parameters.get("group_by") ?? "";
  const request = useRequest(seriesRoute(scope, groupBy, name), live);
  const keys = useRequest(volumeRoute(scope), live).data?.labels?.map((label) => label.name) ?? [];
  const series = request.data;
  const plot = useMemo(() => series && plotOf(series, live), [series, live]);
  const [pointed, setPointed] = useState<number>();
  const time = pointed === undefined ? undefined : plot?.times[pointed];

  const narrow = (key: string, value: string) =>
    navigate(key === "service" ? choosing(value) : { labels: withLabel(scope.labels, key, value) });
  const amountOf = (answer: Series, { values, summary }: Line) => {
    if (pointed === undefined) return formatValue(summary, answer.unit);
    const value = values[pointed] ?? null;
    return value === null ? "no data" : formatter(answer)(value);
  };

  return (
    <section class="panel over-time" aria-label="Over time" aria-busy={request.loading}>
      {!series || !plot ? (
        <Pending request={request} what="the chart" />
      ) : plot.lines.length === 0 ? (
        <Notice title="No profiles in this range" />
      ) : (
        <Chart
          plot={plot}
          step={series.step}
          label={`${series.type} over time. Drag to choose a range.`}
          format={formatter(series)}
          onPoint={setPointed}
          onSelect={(from, to) => navigate({ from: writeInstant(from), to: writeInstant(to) })}
        />
      )}
      <aside>
        <header>
          <Picker
            label="Group by"
            value={groupBy}
            options={keys.filter((key) => key !== "service" || !scope.service)}
            empty="nothing"
            onChange={(key) => navigate({ group_by: key })}
          />
          {series && (
            <IconButton
              icon="widen"
              label="Widen the range"
              onClick={() => navigate(widened(series))}
            />
          )}
        </header>
        {series && plot && plot.lines.length > 0 && (
          <>
            <ul class="keys">
              {plot.lines.map((line, i) => {
                const { group_by: key } = series;
                const { labelValue: value } = line;
                return (
                  <li key={line.name}>
                    <Swatch index={i} />
                    {key !== undefined && value !== undefined ? (
                      <button
                        class="name"
                        title={`Narrow to ${line.name}`}
                        onClick={() => narrow(key, value)}
                      >
                        {line.name}
                      </button>
                    ) : (
                      <span class="cut">{line.name}</span>
                    )}
                    <span class="amount">{amountOf(series, line)}</span>
                  </li>
                );
              })}
            </ul>
            <p class="hint">
              {time !== undefined
                ? formatSpan(time, time + series.step)
                : `${series.is_level ? "The range's mean" : "In the whole range"}. Drag to zoom.`}
            </p>
          </>
        )}
      </aside>
    </section>
  );
}

function Swatch({ index }: { index: number }) {
  const { color, dash } = strokeOf(index, useTheme());
  return (
    <svg class="swatch" viewBox="0 0 16 4" aria-hidden="true">
      <path d="M0 2h16" stroke={color} stroke-width="2.5" stroke-dasharray={dash.join(" ")} />
    </svg>
  );
}
