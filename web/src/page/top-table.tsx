import { formatShare, formatValue } from "../common/units";
import { exactly, matcherFor } from "../flame/search";
import type { Top } from "./api";
import type { Request } from "./request";
import { Pending } from "./status";

interface Props {
  request: Request<Top>;
  search: string;
  onSearch: (search: string) => void;
}

export function TopTable({ request, search, onSearch }: Props) {
  return (
    <section class="panel top" aria-label="Top functions">
      <header>
        <h2>Top functions</h2>
        <span class="muted">by self, in all samples</span>
      </header>
      {request.data ? (
        <div class="scroll">
          <Table top={request.data} search={search} onSearch={onSearch} />
        </div>
      ) : (
        <Pending request={request} what="the functions" />
      )}
    </section>
  );
}

function Table({ top, search, onSearch }: { top: Top } & Omit<Props, "request">) {
  const matches = matcherFor(search);
  const largest = Math.max(1, top.functions[0]?.self ?? 0);
  const share = (value: number) => (
    <td title={formatValue(value, top.unit)}>{formatShare(value, top.total)}</td>
  );
  return (
    <table>
      <thead>
        <tr>
          <th>Function</th>
          <th title="In the function itself">Self</th>
          <th title="In the function and all that it calls">Total</th>
        </tr>
      </thead>
      <tbody>
        {top.functions.map(({ name, self, total }) => (
          <tr key={name} class={matches && (matches(name) ? "match" : "muted")}>
            <td style={{ "--share": `${(100 * self) / largest}%` }}>
              <button
                class="name"
                title={name}
                onClick={() => onSearch(search === exactly(name) ? "" : exactly(name))}
              >
                {name}
              </button>
            </td>
            {share(self)}
            {share(total)}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
