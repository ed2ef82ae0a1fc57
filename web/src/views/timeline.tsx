// A file's threads over time, above the flame graph of the part that is chosen. The URL has the
// range that is shown as `zoom`, and the choice as `during` and `lane`.

import { useMemo, useRef } from "preact/hooks";
import { useRequest } from "../api/request";
import { exportAddress, timelineRoute, type Scope } from "../api/routes";
import { matchersOf } from "../api/selector";
import { Notice } from "../common/notice";
import { useTheme } from "../common/theme";
import { formatCount, formatValue } from "../common/units";
import { Download, type Offer } from "../controls/download";
import { FrameSwitches, InvertSwitch } from "../controls/frame-switches";
import { IconButton } from "../controls/icon";
import { Switch } from "../controls/pickers";
import { usePlace } from "../controls/place";
import { ScopeBar, type Scoped } from "../controls/scope";
import { Pending } from "../controls/status";
import { useViewport } from "../flame/viewport";
import type { Span, Timeline } from "../timeline/answer";
import { Lanes, type Choice } from "../timeline/lanes";
import { Legend } from "../timeline/legend";
import { titleOf } from "../timeline/moment";
import { formatSpan, readSpan, scaled, writeSpan } from "../timeline/spans";
import { ScopeGraph, useZoom } from "./scope-graph";
import { SpanTable } from "./span-table";
import { TopTable } from "./top-table";

const USUAL_LANES = 32;
/** With more, the server would give fewer lanes than the 128 that it then allows. */
const MOST_COLUMNS = 1000;
/** So that resizing the window does not ask at every pixel. */
const COLUMN_STEP = 50;
const PIXELS_PER_COLUMN = 1.5;

function Chosen({ timeline, choice }: { timeline: Timeline; choice: Choice }) {
  const { span } = choice;
  const lane = timeline.lanes.find(({ where }) => where === choice.lane);
  if (!span && !choice.lane)
    return <span class="muted">Drag along a thread, or along the axis for all of them</span>;
  return (
    <>
      <bdi>{lane ? titleOf(lane) : choice.lane || "All threads"}</bdi>
      {span && `, ${formatSpan(span)} (${formatValue(span.to - span.from, "nanoseconds")})`}
    </>
  );
}

function LeftOut({ timeline, onAll }: { timeline: Timeline; onAll: (() => void) | undefined }) {
  const { omitted, untimed } = timeline;
  const exiting = timeline.exiting.running + timeline.exiting.waiting;
  return (
    <>
      {omitted.lanes > 0 && (
        <span class="omitted">
          {formatCount(omitted.lanes, "more thread")}{" "}
          {omitted.running ? `ran ${formatValue(omitted.running, "nanoseconds")}` : "did not run"}.{" "}
          {onAll ? <button onClick={onAll}>Show more</button> : "Narrow by labels to see them."}
        </span>
      )}
      {exiting > 0 && <span>In no lane: {formatValue(exiting, "nanoseconds")} of exiting</span>}
      {untimed > 0 && <span>Not shown: {formatCount(untimed, "sample")} with no time</span>}
    </>
  );
}

function LanesPanel({ scope }: { scope: Scope }) {
  const { parameters, navigate } = usePlace();
  const ruler = useRef<HTMLDivElement>(null);
  const { width, ratio } = useViewport(ruler);
  const theme = useTheme();
  const zoom = parameters.get("zoom") ?? "";
  const showsAll = parameters.has("all_threads");
  const steps = Math.ceil(width / PIXELS_PER_COLUMN / COLUMN_STEP);
  const columns = Math.min(steps * COLUMN_STEP, MOST_COLUMNS);
  const route = timelineRoute(scope, zoom, columns, showsAll ? 0 : USUAL_LANES);
  const request = useRequest(width ? route : undefined);
  const isByCost = parameters.has("busiest_first");
  const timeline = useMemo(() => {
    const answer = request.data?.width ? request.data : undefined;
    if (!answer || !isByCost) return answer;
    return { ...answer, lanes: [...answer.lanes].sort((a, b) => b.running - a.running) };
  }, [request.data, isByCost]);

  const duration = timeline?.duration ?? 0;
  const shown = readSpan(zoom || "..", duration) ?? timeline ?? { from: 0, to: 0 };
  const choice = {
    span: readSpan(parameters.get("during") ?? "", duration),
    lane: parameters.get("lane") ?? "",
  };
  const onChoose = ({ span, lane }: Choice) =>
    navigate({ during: span ? writeSpan(span) : "", lane, path: "" });
  const onShow = (span: Span, how?: "replace") =>
    navigate({ zoom: span.to - span.from < duration ? writeSpan(span) : "" }, how);
  const scale = (factor: number) => {
    const { from, to } = choice.span ?? shown;
    const middle = Math.min(Math.max((from + to) / 2, shown.from), shown.to);
    onShow(scaled(shown, middle, factor, duration));
  };

  return (
    <section class="panel timeline" aria-label="Timeline" aria-busy={request.loading}>
      <header>
        <h2>Threads</h2>
        <span class="chosen">{timeline && <Chosen timeline={timeline} choice={choice} />}</span>
        {(choice.span ?? choice.lane) && (
          <button class="quiet" onClick={() => onChoose({ span: undefined, lane: "" })}>
            Clear
          </button>
        )}
        {choice.span && (
          <button class="quiet" onClick={() => choice.span && onShow(choice.span)}>
            Zoom to range
          </button>
        )}
        {zoom && (
          <button class="quiet" onClick={() => navigate({ zoom: "" })}>
            Whole time
          </button>
        )}
        {timeline && timeline.lanes.length > 1 && (
          <Switch
            label="Busiest first"
            on={isByCost}
            onChange={(on) => navigate({ busiest_first: on ? "true" : "" })}
          />
        )}
        {timeline && <IconButton icon="narrow" label="Zoom in" onClick={() => scale(0.5)} />}
        {timeline && <IconButton icon="widen" label="Zoom out" onClick={() => scale(2)} />}
      </header>
      <div class="ruler">
        <div ref={ruler} />
      </div>
      {timeline ? (
        <>
          <Lanes
            picture={{ timeline, shown, width, ratio, theme }}
            choice={choice}
            onChoose={onChoose}
            onShow={onShow}
          />
          <footer>
            <Legend timeline={timeline} />
            <LeftOut
              timeline={timeline}
              onAll={showsAll ? undefined : () => navigate({ all_threads: "true" })}
            />
          </footer>
        </>
      ) : request.data ? (
        <Notice title={request.data.untimed ? "These samples have no times" : "No samples"}>
          {request.data.untimed > 0 && (
            <p>
              Traces have them, and so do files from <code>smolder record --timeline</code>.
            </p>
          )}
        </Notice>
      ) : (
        <Pending request={request} what="the timeline" />
      )}
    </section>
  );
}

export function TimelineView(scoped: Scoped) {
  const { parameters } = usePlace();
  const { filters, service, type } = scoped.scope;
  const lane = parameters.get("lane");
  const where = [filters.where ?? "", lane ?? ""].flatMap(matchersOf).join(",");
  const scope = lane ? { ...scoped.scope, filters: { ...filters, where } } : scoped.scope;
  const zoom = useZoom();
  const offer: Offer = {
    stem: `${service || "all"}-${type}`,
    formats: ["firefox", "trace-event", "pprof", "folded", "svg", "html"],
    address: (format) => exportAddress(scope, zoom, format),
  };
  const toolbar = (
    <>
      <InvertSwitch />
      <FrameSwitches />
      <Download offers={[offer]} />
    </>
  );
  return (
    <>
      <ScopeBar {...scoped} />
      <main class="column">
        <LanesPanel scope={scoped.scope} />
        <div class="row">
          <ScopeGraph scope={scope} toolbar={toolbar} />
          {parameters.has("spans") ? <SpanTable scope={scope} /> : <TopTable scope={scope} />}
        </div>
      </main>
    </>
  );
}
