// The costliest spans, traces or names of spans, each of which leads to its flame graph.

import { useState } from "preact/hooks";
import type { Spans } from "../api/answers";
import { useRequest } from "../api/request";
import { spansRoute, type Scope } from "../api/routes";
import { withLabel } from "../api/selector";
import { Notice } from "../common/notice";
import { formatShare, formatValue } from "../common/units";
import { Segments } from "../controls/pickers";
import { ALL_STORED, linkTo, usePlace, writeFrom } from "../controls/place";
import { Pending } from "../controls/status";
import { readable } from "../flame/names";

const ROWS = 100;
const GROUPINGS = [
  ["span", "Spans"],
  ["trace", "Traces"],
  ["name", "By name"],
] as const;
/** A sender may label samples with any text, which only `where` can then ask for. */
const IDS = { span: /^[0-9a-f]{16}$/i, trace: /^([0-9a-f]{16}){1,2}$/i };

type Row = Spans["spans"][number];

/** The chosen row stays among the others, unless only its id keeps the question small. */
function listedScope(scope: Scope, by: Spans["by"], hasFiles: boolean): Scope {
  const { span = "", trace = "", where = "" } = scope.filters;
  if (by === "name")
    return { ...scope, filters: { ...scope.filters, where: withLabel(where, "span_name") } };
  const isBounded = hasFiles || scope.from !== ALL_STORED.from;
  const ids = {
    span: isBounded || trace ? "" : span,
    trace: isBounded && by === "trace" ? "" : trace,
  };
  return { ...scope, filters: { ...scope.filters, ...ids } };
}

export function SpanTable({ scope }: { scope: Scope }) {
  const { parameters, navigate, live, hasFiles } = usePlace();
  const by = GROUPINGS.find(([name]) => name === parameters.get("spans"))?.[0] ?? "span";
  // A span's own service is chosen for its graph, but its trace may have others.
  const service = scope.filters.trace && !parameters.has("service") ? "" : scope.service;
  const listed = listedScope({ ...scope, service }, by, hasFiles);
  const request = useRequest(spansRoute(listed, by, ROWS), live);
  const answer = request.data;
  return (
    <section class="panel top spans" aria-label="Spans" aria-busy={request.loading}>
      <header>
        <Segments
          label="List"
          value={by}
          options={GROUPINGS}
          onChange={(spans) => navigate({ spans })}
        />
        <button class="quiet end" onClick={() => navigate({ spans: "" })}>
          Functions
        </button>
      </header>
      <IdField />
      {!answer || request.failure ? (
        <Pending request={request} what="the spans" />
      ) : answer.spans.length === 0 ? (
        <Notice title={`No ${answer.by === "name" ? "named span" : answer.by}s`}>
          <p>Samples have them if their program publishes its trace context.</p>
        </Notice>
      ) : (
        <div class="scroll">
          <Table answer={answer} scope={scope} />
          <p class="hint more">
            {answer.omitted > 0 && `${answer.omitted.toLocaleString("en")} more. `}
            {answer.outside !== 0 && `${formatShare(answer.outside, answer.total)} is in none.`}
          </p>
        </div>
      )}
    </section>
  );
}

function IdField() {
  const [text, setText] = useState("");
  const find = () => {
    const id = text.trim();
    const ids = new URLSearchParams({ [IDS.span.test(id) ? "span" : "trace"]: id, spans: "span" });
    if (id) location.assign(`#${ids.toString()}`);
  };
  return (
    <form
      class="id-field"
      onSubmit={(event) => {
        event.preventDefault();
        find();
      }}
    >
      <input
        aria-label="Find an id"
        placeholder="Find a trace's or a span's id, in any service"
        spellcheck={false}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
    </form>
  );
}

/** The changes to the URL that choose the row. */
function choiceOf(row: Row, by: Spans["by"], { filters }: Scope): Record<string, string> {
  const where = filters.where ?? "";
  if (by === "name") return { where: withLabel(where, "span_name", row.name) };
  const id = row[`${by}_id`] ?? "";
  if (!IDS[by].test(id)) return { where: withLabel(where, `${by}_id`, id) };
  return { span: "", [by]: id };
}

/** The id of a trace from Zipkin or Jaeger may begin with 16 zeros. */
const abridge = (id: string) => readable(id.replace(/^(0{8})+(?=.{8})/, "")).slice(0, 8);

function Table({ answer, scope }: { answer: Spans; scope: Scope }) {
  const place = usePlace();
  const { by, spans, unit } = answer;
  const largest = spans[0]?.total ?? 1;
  const hasWaits = spans.some(({ waiting }) => waiting !== undefined);
  const kept = { spans: by, type: scope.type, from: place.hasFiles ? "" : writeFrom(scope.from) };
  return (
    <table class="listing">
      <thead>
        <tr>
          <th>{by === "trace" ? "Trace, by its costliest span" : "Span"}</th>
          {hasWaits && <th title="The share of its total that is off the CPU">Waiting</th>}
          <th>Total</th>
        </tr>
      </thead>
      <tbody>
        {spans.map((row) => {
          const id = row.span_id ?? row.trace_id;
          const choice = choiceOf(row, by, scope);
          const isChosen = Object.entries(choice).every(
            ([name, value]) => (scope.filters[name] ?? "") === value,
          );
          return (
            <tr key={id ?? row.name}>
              <td>
                <a
                  class="function"
                  style={{ "--share": `${(100 * row.total) / largest}%` }}
                  href={linkTo(place, "explore", { ...kept, ...choice })}
                  aria-current={isChosen ? "true" : undefined}
                  title={[row.name, row.span_id, row.trace_id].filter(Boolean).join("\n")}
                >
                  {row.name && <bdi class="cut">{readable(row.name)}</bdi>}
                  {id && <code>{row.name ? abridge(id) : readable(id).slice(0, 32)}</code>}
                </a>
              </td>
              {hasWaits && <td class="muted">{formatShare(row.waiting ?? 0, row.total)}</td>}
              <td title={formatShare(row.total, answer.total)}>{formatValue(row.total, unit)}</td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}
