// One scope: its cost over time, its flame graph, and its functions.

import { exportAddress } from "../api/routes";
import { Download } from "../controls/download";
import { FrameSwitches, InvertSwitch } from "../controls/frame-switches";
import { Switch } from "../controls/pickers";
import { usePlace } from "../controls/place";
import { ScopeBar, type Scoped } from "../controls/scope";
import { CompareShortcuts } from "./compare-shortcuts";
import { OverTime } from "./over-time";
import { ScopeGraph, useZoom } from "./scope-graph";
import { TopTable } from "./top-table";

export function Explore(scoped: Scoped) {
  const { scope } = scoped;
  const { hasFiles, parameters, navigate } = usePlace();
  const hasChart = !hasFiles && !parameters.has("hide_chart");
  const zoom = useZoom();
  const offer = {
    stem: `${scope.service || "all"}-${scope.type}`,
    address: (format: string) => exportAddress(scope, zoom, format),
  };
  const toolbar = (
    <>
      <InvertSwitch />
      <FrameSwitches />
      {!hasFiles && (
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
      <ScopeBar {...scoped}>{!hasFiles && <CompareShortcuts scope={scope} />}</ScopeBar>
      <main class="column">
        {hasChart && <OverTime scope={scope} />}
        <div class="row">
          <ScopeGraph scope={scope} toolbar={toolbar} />
          <TopTable scope={scope} />
        </div>
      </main>
    </>
  );
}
