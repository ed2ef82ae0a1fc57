// The functions that changed between two sides.

import type { Changes } from "../api/answers";
import { useRequest } from "../api/request";
import { changesRoute, type Sides } from "../api/routes";
import { Notice } from "../common/notice";
import { Switch } from "../controls/pickers";
import { usePlace } from "../controls/place";
import { Pending } from "../controls/status";
import { FunctionCell, SortHeading } from "../controls/table";
import { matcherFor } from "../flame/search";
import { functionLinkStem } from "./scope-graph";
import { Growth, formatAmount } from "./verdict";

const ROWS = 500;

interface Props {
  sides: Sides;
  /** With no graph beside it, it has room for both sides' values. */
  wide: boolean;
}

export function ChangesTable({ sides, wide }: Props) {
  const { parameters, navigate, live } = usePlace();
  const request = useRequest(changesRoute(sides, ROWS), live);
  const changes = request.data;
  const showsNoise = !parameters.has("hide_noise");
  const rows = changes?.functions.filter(
    ({ self, total }) => showsNoise || !self.noise || !total.noise,
  );
  return (
    <section
      class={`panel changes ${wide ? "wide" : "top"}`}
      aria-label="Changes"
      aria-busy={request.loading}
    >
      <header>
        <h2>Changes</h2>
        <span class="muted cut">as shares of BASE</span>
        <Switch
          label="≈ Noise"
          hint="List the functions whose change chance could explain"
          on={showsNoise}
          onChange={(on) => navigate({ hide_noise: on ? "" : "true" })}
        />
      </header>
      {!changes || !rows ? (
        <Pending request={request} what="the changes" />
      ) : rows.length === 0 ? (
        <Notice title={showsNoise ? "No function changed" : "No change is beyond noise"} />
      ) : (
        <div class="scroll">
          <Table changes={{ ...changes, functions: rows }} sides={sides} wide={wide} />
          {changes.omitted > 0 && (
            <p class="hint more">
              {changes.omitted.toLocaleString("en")} more, whose self changed less, are not listed.
            </p>
          )}
          {wide &&
            changes.notes.map((note) => (
              <p key={note} class="hint more">
                {note}
              </p>
            ))}
        </div>
      )}
    </section>
  );
}

function Table({ changes, sides, wide }: Props & { changes: Changes }) {
  const place = usePlace();
  const search = wide ? undefined : (place.parameters.get("search") ?? "");
  const matches = matcherFor(search ?? "");
  const [inBase, inNew] = [
    functionLinkStem(place, sides.base),
    functionLinkStem(place, sides.next),
  ];
  const sort =
    (["total", "name"] as const).find((name) => name === place.parameters.get("sort")) ?? "self";
  const rows = [...changes.functions].sort((a, b) =>
    sort === "name"
      ? a.name.localeCompare(b.name)
      : Math.abs(b[sort].change) - Math.abs(a[sort].change),
  );
  const sorting = { sort, onSort: (column: string) => place.navigate({ sort: column }, "replace") };
  const headings = (column: string, label: string) => (
    <>
      {wide && <th>{label} in BASE</th>}
      {wide && <th>in NEW</th>}
      <SortHeading label={wide ? "Change" : label} column={column} {...sorting} />
    </>
  );
  const cells = (change: (typeof rows)[number]["self"]) => (
    <>
      {wide && <td class="muted">{formatAmount(change.base, changes)}</td>}
      {wide && <td>{formatAmount(change.new, changes)}</td>}
      <td>
        <Growth change={change} />
      </td>
    </>
  );
  return (
    <table class="listing">
      <thead>
        <tr>
          <SortHeading label="Function" column="name" {...sorting} />
          {headings("self", "Self")}
          {headings("total", "Total")}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={row.name} class={matches && !matches(row.name) ? "faded" : undefined}>
            <FunctionCell
              frame={row}
              href={(row.total.new > 0 ? inNew : inBase) + encodeURIComponent(row.name)}
              search={search}
              navigate={place.navigate}
            />
            {cells(row.self)}
            {cells(row.total)}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
