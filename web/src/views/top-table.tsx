import { useEffect, useMemo, useState } from "preact/hooks";
import type { Top } from "../api/answers";
import { useRequest } from "../api/request";
import { topRoute, type Scope } from "../api/routes";
import { literalPattern } from "../api/selector";
import { Notice } from "../common/notice";
import { formatShare, formatValue } from "../common/units";
import { usePlace } from "../controls/place";
import { Pending } from "../controls/status";
import { FunctionCell, SortHeading } from "../controls/table";
import { matcherFor } from "../flame/search";
import { RatioCells, RatioHeadings } from "./ratios";
import { functionLinkStem } from "./scope-graph";

const ROWS = 200;
const TYPING_PAUSE_MS = 200;

function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(setSettled, TYPING_PAUSE_MS, text);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

/** The costliest functions. A search for part of a name lists those that match, however small. */
export function TopTable({ scope }: { scope: Scope }) {
  const { parameters, live, navigate } = usePlace();
  const search = useSettled(parameters.get("search") ?? "");
  const match = search && !/^".*"$/s.test(search) ? `(?i)${literalPattern(search)}` : "";
  const sort = ["total", "name"].find((name) => name === parameters.get("sort")) ?? "self";
  const request = useRequest(topRoute(scope, { limit: ROWS, sort, match }), live);
  const top = request.data;
  return (
    <section
      class="panel top"
      style={{ "--ratios": top?.ratios?.length ?? 0 }}
      aria-label="Functions"
      aria-busy={request.loading}
    >
      <header>
        <h2>Functions</h2>
        <span class="muted">{match ? "that match, " : ""}in all samples</span>
        <button class="quiet end" onClick={() => navigate({ spans: "span" })}>
          Spans
        </button>
      </header>
      {!top ? (
        <Pending request={request} what="the functions" />
      ) : top.functions.length === 0 ? (
        <Notice title={match ? "No function matches" : "No functions"} />
      ) : (
        <div class="scroll">
          <Table top={top} scope={scope} sort={sort} />
          {top.omitted > 0 && (
            <p class="hint more">{top.omitted.toLocaleString("en")} more. Search to find one.</p>
          )}
        </div>
      )}
    </section>
  );
}

function Table({ top, scope, sort }: { top: Top; scope: Scope; sort: string }) {
  const place = usePlace();
  const { navigate } = place;
  const search = place.parameters.get("search") ?? "";
  const stem = functionLinkStem(place, scope);
  // Every zoom changes the URL, and must not wait for these.
  const rows = useMemo(() => {
    const matches = matcherFor(search);
    const barred = sort === "total" ? "total" : "self";
    const largest = Math.max(...top.functions.map((row) => row[barred])) || 1;
    const share = (value: number) => (
      <td title={formatValue(value, top.unit)}>{formatShare(value, top.total)}</td>
    );
    return top.functions.map((row) => (
      <tr key={row.name} class={matches && !matches(row.name) ? "faded" : undefined}>
        <FunctionCell
          frame={row}
          href={stem + encodeURIComponent(row.name)}
          bar={row[barred] / largest}
          search={search}
          navigate={navigate}
        />
        {share(row.self)}
        {share(row.total)}
        <RatioCells top={top} row={row} of={barred} />
      </tr>
    ));
  }, [top, sort, search, stem, navigate]);
  const sorting = { sort, onSort: (column: string) => navigate({ sort: column }, "replace") };
  return (
    <table class="listing">
      <thead>
        <tr>
          <SortHeading label="Function" column="name" {...sorting} />
          <SortHeading
            label="Self"
            hint="In the function itself, with what it waited for"
            column="self"
            {...sorting}
          />
          <SortHeading label="Total" hint="With all that it calls" column="total" {...sorting} />
          <RatioHeadings top={top} of={sort === "total" ? "total" : "self"} />
        </tr>
      </thead>
      <tbody>{rows}</tbody>
    </table>
  );
}
