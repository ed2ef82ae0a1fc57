// One scope: its cost over time, its flame graph, and its functions.

import { exportAddress } from "../api/routes";
import { hasWaits } from "../common/units";
import { Download } from "../controls/download";
import { FrameSwitches, IdleSwitch, InvertSwitch } from "../controls/frame-switches";
import { Switch } from "../controls/pickers";
import { ALL_STORED, hasId, usePlace } from "../controls/place";
import { ScopeBar, type Scoped } from "../controls/scope";
import { CompareShortcuts } from "./compare-shortcuts";
import { OverTime } from "./over-time";
import { ScopeGraph, useZoom } from "./scope-graph";
import { SpanTable } from "./span-table";
import { TopTable } from "./top-table";

export function Explore(scoped: Scoped) {
  const { scope } = scoped;
  const { hasFiles, parameters, navigate } = usePlace();
  const hasTimes = !hasFiles && !(hasId(parameters) && scope.from === ALL_STORED.from);
  const hasChart = hasTimes && !parameters.has("hide_chart");
  const zoom = useZoom();
  const offer = {
    stem: `${scope.service || "all"}-${scope.type}`,
    address: (format: string) => exportAddress(scope, zoom, format),
  };
  const toolbar = (
    <>
      <InvertSwitch />
      <FrameSwitches />
      {hasWaits(scope.type) && <IdleSwitch />}
      {hasTimes && (
        <div class="switches">
          <Switch
            label="Chart"
            hint="Without it, deep stacks have more room"
            on={hasChart}
            onChange={(on) => navigate({ hide_chart: on ? "" : "true" })}
          />
        </div>
      )}
      <Download offers={[offer]} />
    </>
  );
  return (
    <>
      <ScopeBar {...scoped}>
        {!hasFiles && !hasId(parameters) && <CompareShortcuts scope={scope} />}
      </ScopeBar>
      <main class="column">
        {hasChart && <OverTime scope={scope} />}
        <div class="row">
          <ScopeGraph scope={scope} toolbar={toolbar} />
          {parameters.has("spans") ? <SpanTable scope={scope} /> : <TopTable scope={scope} />}
        </div>
      </main>
    </>
  );
}
