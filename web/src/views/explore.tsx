// One scope: its cost over time, its flame graph, and its functions.

import { exportAddress } from "../api/routes";
import { Download } from "../controls/download";
import { FrameSwitches, InvertSwitch } from "../controls/frame-switches";
import { usePlace } from "../controls/place";
import { ScopeBar, type Scoped } from "../controls/scope";
import { CompareShortcuts } from "./compare-shortcuts";
import { OverTime } from "./over-time";
import { ScopeGraph, useZoom } from "./scope-graph";
import { TopTable } from "./top-table";

export function Explore(scoped: Scoped) {
  const { scope } = scoped;
  const { hasFiles } = usePlace();
  const zoom = useZoom();
  const offer = {
    stem: `${scope.service || "all"}-${scope.type}`,
    address: (format: string) => exportAddress(scope, zoom, format),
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
      <ScopeBar {...scoped}>{!hasFiles && <CompareShortcuts scope={scope} />}</ScopeBar>
      <main class="column">
        {!hasFiles && <OverTime scope={scope} />}
        <div class="row">
          <ScopeGraph scope={scope} toolbar={toolbar} />
          <TopTable scope={scope} />
        </div>
      </main>
    </>
  );
}
