// What changed: `check` between the last two versions of each service.

import type { Release } from "../api/answers";
import { useRequest } from "../api/request";
import { regressionsRoute } from "../api/routes";
import { formatCount } from "../common/units";
import { linkTo, usePlace } from "../controls/place";
import { Pending, sentence } from "../controls/status";
import { comparingVersions } from "./compare-shortcuts";
import { Culprits, Growth, Outcome, outcomeOf } from "./verdict";

/** The rest are folded away. */
const SHOWN = 4;
const CHECKED = { atFirst: 50, atMost: 500 };

export function Releases() {
  const { range, live, parameters, navigate } = usePlace();
  const checksAll = parameters.has("check_all");
  const request = useRequest(
    regressionsRoute(range, checksAll ? CHECKED.atMost : CHECKED.atFirst),
    live,
  );
  const answer = request.data;
  const releases = answer?.services ?? [];
  const folded = releases.slice(SHOWN);
  const failed = folded.filter(({ check }) => check?.passed === false).length;
  const list = (some: Release[]) => (
    <ul>
      {some.map((release) => (
        <ReleaseRow key={release.name} release={release} />
      ))}
    </ul>
  );
  return (
    <section class="panel releases" aria-label="What changed">
      <header>
        <h2>What changed</h2>
        <span class="muted">between each service's last two versions</span>
      </header>
      {!answer ? (
        <Pending request={request} what="the changes" />
      ) : releases.length === 0 ? (
        <p class="hint more">
          No service has had two versions yet. Give profiles a <code>version</code> label, and each
          release is checked against the one before it.
        </p>
      ) : (
        list(releases.slice(0, SHOWN))
      )}
      {folded.length > 0 && (
        <details>
          <summary>
            {folded.length} more,{" "}
            {failed > 0 ? (
              <strong class="outcome failed">{failed} with a regression</strong>
            ) : (
              "with no regression found"
            )}
          </summary>
          {list(folded)}
        </details>
      )}
      {answer && answer.omitted > 0 && (
        <p class="hint more">
          Not checked: {formatCount(answer.omitted, "service")} whose release is older.{" "}
          {request.loading
            ? "Checking…"
            : !checksAll && (
                <button onClick={() => navigate({ check_all: "true" })}>Check them too</button>
              )}
        </p>
      )}
    </section>
  );
}

function ReleaseRow({ release }: { release: Release }) {
  const place = usePlace();
  const { name: service, type, base, new: next, check, error } = release;
  const sides = comparingVersions(
    "",
    { ...base, name: base.version },
    { ...next, name: next.version },
  );
  const { labels, from, to } = sides;
  const functionLink = (name: string) =>
    linkTo(place, "function", { service, type, labels, from, to, function: name }, "range");
  return (
    <li class={check && outcomeOf(check).kind}>
      <bdi class="strong cut" title={service}>
        {service}
      </bdi>
      <span class="chips">
        <bdi class="chip cut">{base.version}</bdi>→<bdi class="chip cut">{next.version}</bdi>
      </span>
      {check ? <Outcome check={check} /> : <strong class="outcome unsure">Not checked</strong>}
      {check ? (
        <Culprits check={check} link={functionLink} />
      ) : (
        <span class="muted">{sentence(error ?? "")}</span>
      )}
      <span class="whole">
        {release.began_later && (
          <span class="chip later" title="This version's first hour passes the check">
            Began after the release
          </span>
        )}
        {check && check.normalize !== "share" && (
          <>
            <span class="muted">Per replica</span> <Growth change={check.total} />
          </>
        )}
      </span>
      <a
        class={check?.passed === false ? "button primary" : "button"}
        aria-label={`Compare the versions of ${service}`}
        href={linkTo(place, "compare", { service, type, ...sides }, "range")}
      >
        Compare
      </a>
    </li>
  );
}
