// One function: who calls it, what it calls, its cost over time, and its lines.

import { useMemo } from "preact/hooks";
import type { Sandwich } from "../api/answers";
import { useRequest } from "../api/request";
import { exportAddress, sandwichRoute, type Scope } from "../api/routes";
import { Notice } from "../common/notice";
import { formatShare, formatValue } from "../common/units";
import { Download } from "../controls/download";
import { FrameSwitches } from "../controls/frame-switches";
import { linkTo, usePlace } from "../controls/place";
import { ScopeBar, type Scoped } from "../controls/scope";
import { Pending, sentence } from "../controls/status";
import { FlamePanel } from "../flame/panel";
import { exactly } from "../flame/search";
import { useFlameState } from "../flame/state";
import { decodePath, encodePath } from "../flame/tree";
import { HotLines } from "./hot-lines";
import { OverTime } from "./over-time";
import { functionLink } from "./scope-graph";

export function FunctionView(scoped: Scoped) {
  const name = usePlace().parameters.get("function") ?? "";
  return (
    <>
      <ScopeBar {...scoped} />
      <Subject key={name} scope={scoped.scope} name={name} />
    </>
  );
}

function Subject({ scope, name }: { scope: Scope; name: string }) {
  const place = usePlace();
  const request = useRequest(sandwichRoute(scope, name), place.live);
  const sandwich = request.data;
  const found = sandwich?.function.name ?? name;
  const offer = {
    stem: `${scope.service || "all"}-${found}`,
    address: (format: string) => exportAddress(scope, { function: found }, format),
  };
  return (
    <main class="column" aria-busy={request.loading}>
      <header class="subject">
        <h2 class="cut" title={found}>
          {found}
        </h2>
        {sandwich && <Costs sandwich={sandwich} />}
        <FrameSwitches />
        <a class="button quiet" href={linkTo(place, "explore", { search: exactly(found) })}>
          Show in the whole graph
        </a>
        {sandwich && <Download offers={[offer]} />}
      </header>
      {sandwich ? (
        <>
          {!place.hasFiles && <OverTime scope={scope} name={found} />}
          <div class="row">
            <div class="column sandwich">
              <Half scope={scope} sandwich={sandwich} half="callers" />
              <Half scope={scope} sandwich={sandwich} half="callees" />
            </div>
            <HotLines scope={scope} name={found} />
          </div>
        </>
      ) : request.failure?.status === 404 ? (
        <Notice title="These samples do not have this function">
          <p>{sentence(request.failure.message)}</p>
        </Notice>
      ) : (
        <Pending request={request} what="the function" />
      )}
    </main>
  );
}

function Costs({ sandwich: { function: own, total, unit } }: { sandwich: Sandwich }) {
  const cost = (label: string, value: number) => (
    <div>
      <dt>{label}</dt>
      <dd>
        <strong>{formatShare(value, total)}</strong> {formatValue(value, unit)}
      </dd>
    </div>
  );
  return (
    <dl class="costs">
      {cost("Total", own.total)}
      {cost("Self", own.self)}
    </dl>
  );
}

interface HalfProps {
  scope: Scope;
  sandwich: Sandwich;
  /** Also the parameter that keeps its zoom. */
  half: "callers" | "callees";
}

function Half({ scope, sandwich, half }: HalfProps) {
  const place = usePlace();
  const { name } = sandwich.function;
  const beyond = place.parameters.get(half) ?? "";
  const zoom = useMemo(() => [name, ...decodePath(beyond)], [name, beyond]);
  const isCallers = half === "callers";
  const title = isCallers ? "Callers" : "Callees";
  return (
    <FlamePanel
      {...useFlameState(place.parameters, place.navigate)}
      tree={sandwich[half]}
      title={title}
      label={title}
      upward={isCallers}
      inverted={isCallers}
      compact={isCallers}
      floor={1}
      rootName={name}
      zoom={zoom}
      onZoom={(path) => place.navigate({ [half]: encodePath(path.slice(1)) })}
      onOpen={(other) => location.assign(functionLink(place, scope, other))}
    />
  );
}
