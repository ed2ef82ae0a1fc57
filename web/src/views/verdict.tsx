// What `check` found, in a line.

import type { Change, Check, Comparison } from "../api/answers";
import type { Scope } from "../api/routes";
import { formatCount, formatSignedShare, formatValue } from "../common/units";
import { Icon } from "../controls/icon";
import { usePlace } from "../controls/place";
import { WaitTag } from "../controls/table";
import { functionLink } from "./scope-graph";

const NAMED = 3;

export function formatAmount(value: number, { unit, per }: Comparison): string {
  return formatValue(value, unit) + (per?.startsWith("second") && value !== 0 ? "/s" : "");
}

/** A change as a share of BASE's total. Its mark says what its colour says. */
export function Growth({ change }: { change: Change }) {
  const { share, noise } = change;
  if (share === null) return <span class="growth">new</span>;
  if (change.change === 0) return <span class="growth noise">0</span>;
  const [kind, mark] = noise ? ["noise", "≈"] : share > 0 ? ["grew", "▲"] : ["shrank", "▼"];
  return (
    <span class={`growth ${kind}`} title={noise ? "Within noise" : undefined}>
      {mark} {formatSignedShare(share)}
    </span>
  );
}

export function outcomeOf(check: Check): { kind: "failed" | "unsure" | "passed"; words: string } {
  if (check.passed && check.sensitivity > check.threshold)
    return { kind: "unsure", words: "Too few samples yet" };
  if (check.passed) return { kind: "passed", words: "No regression" };
  if (check.uniform) return { kind: "failed", words: "Costlier throughout" };
  return { kind: "failed", words: formatCount(check.regressions.length, "regression") };
}

export function Outcome({ check }: { check: Check }) {
  const { kind, words } = outcomeOf(check);
  return (
    <strong class={`outcome ${kind}`}>
      {kind === "passed" && <Icon name="check" />}
      {words}
    </strong>
  );
}

/** The functions that `check` named. `link` gives the address of one's own view. */
export function Culprits({ check, link }: { check: Check; link: (name: string) => string }) {
  const more = check.regressions.length - NAMED;
  return (
    <ul class="culprits">
      {check.regressions.slice(0, NAMED).map(({ name, total, waits }) => (
        <li key={name}>
          {name === "[all]" ? (
            <span>many small functions</span>
          ) : (
            <a class="cut" href={link(name)} title={name}>
              {name}
            </a>
          )}
          <WaitTag waits={waits} />
          <Growth change={total} />
        </li>
      ))}
      {more > 0 && <li class="muted">and {more} more</li>}
    </ul>
  );
}

export function Verdict({ check, scope, busy }: { check: Check; scope: Scope; busy: boolean }) {
  const place = usePlace();
  const { kind } = outcomeOf(check);
  const percent = (share: number) => `${Number((100 * share).toPrecision(2))}%`;
  const leftOut = check.notes.filter((note) => note.startsWith("waiting for"));
  return (
    <section class={`verdict ${kind}`} aria-label="Verdict" aria-busy={busy}>
      <Outcome check={check} />
      {kind === "failed" ? (
        <Culprits check={check} link={(name) => functionLink(place, scope, name)} />
      ) : (
        <p class="muted">
          {kind === "passed"
            ? `No function grew by more than ${percent(check.threshold)} of BASE's total and by more than noise.`
            : `Nothing stands out, but noise could hide a growth of ${percent(check.sensitivity)} of BASE's total.`}
        </p>
      )}
      {check.normalize !== "share" && (
        <span class="whole">
          <span class="muted">
            {check.per?.endsWith("replica") ? "Per replica" : "In all"}
            {leftOut.length > 0 && <abbr title={leftOut.join("\n")}>, at work</abbr>}
          </span>{" "}
          {formatAmount(check.total.base, check)} → {formatAmount(check.total.new, check)}{" "}
          <Growth change={check.total} />
        </span>
      )}
    </section>
  );
}
