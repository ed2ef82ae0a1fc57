// Two scopes against each other. NEW is the page's own scope; BASE is NEW unless told otherwise.

import { useMemo } from "preact/hooks";
import type { Check, Normalization } from "../api/answers";
import { useRequest, type Request } from "../api/request";
import * as routes from "../api/routes";
import type { Scope, Sides } from "../api/routes";
import { Notice } from "../common/notice";
import { hasWaits } from "../common/units";
import { Download, type Offer } from "../controls/download";
import { FrameSwitches, IdleSwitch, InvertSwitch } from "../controls/frame-switches";
import { Segments } from "../controls/pickers";
import { usePlace } from "../controls/place";
import { TypePicker, type Scoped } from "../controls/scope";
import { SampleFilters } from "../controls/sample-filters";
import { Pending, sentence } from "../controls/status";
import { treeOfDiff } from "../flame/changes";
import { ChangesTable } from "./changes-table";
import { CompareShortcuts } from "./compare-shortcuts";
import { SidePickers, readBase } from "./compare-sides";
import { RequestedGraph, ScopeGraph, useZoom } from "./scope-graph";
import { Verdict } from "./verdict";

const LAYOUTS = [
  ["graph", "Difference"],
  ["sides", "Side by side"],
  ["table", "Table"],
] as const;

const SCALES = [
  ["rate", "Per second", "Each side in each second of each replica"],
  ["share", "Shares", "NEW scaled to BASE's total: for unlike loads or machines"],
  ["none", "Totals", "The values as they are: for two runs of the same work"],
] as const;

/** Unless the URL says how to scale: by rate, or by share where the profiles have no durations. */
function useCheck(base: Scope, next: Scope, differ: boolean): [Normalization, Request<Check>] {
  const { parameters, hasFiles, live } = usePlace();
  const chosen = SCALES.find(([name]) => name === parameters.get("normalize"))?.[0];
  const usual = chosen ?? (hasFiles ? "none" : "rate");
  const route = (normalize: Normalization) => routes.checkRoute({ base, next, normalize });
  const first = useRequest(differ ? route(usual) : undefined, live);
  const fallsBack = !chosen && usual === "rate" && first.failure?.status === 400;
  const second = useRequest(fallsBack ? route("share") : undefined, live);
  return fallsBack ? ["share", second] : [usual, first];
}

export function Compare(scoped: Scoped) {
  const { parameters, navigate, hasFiles } = usePlace();
  const next = scoped.scope;
  const base = readBase(parameters, next);
  const differ = (["service", "labels", "from", "to"] as const).some(
    (part) => base[part] !== next[part],
  );
  const [normalize, check] = useCheck(base, next, differ);
  const sides = { base, next, normalize };
  const layout = LAYOUTS.find(([name]) => name === parameters.get("layout"))?.[0] ?? "graph";
  const zoom = useZoom();

  const sideOffer = (heading: string, scope: Scope): Offer => ({
    heading,
    stem: `${scope.service || "all"}-${heading}`,
    formats: ["pprof", "folded", "svg"],
    address: (format) => routes.exportAddress(scope, zoom, format),
  });
  const offers: Offer[] = [
    {
      heading: "The difference",
      stem: `${next.service || "all"}-diff`,
      formats: ["svg", "html"],
      address: (format) => routes.diffPictureAddress(sides, zoom, format),
    },
    sideOffer("BASE", base),
    sideOffer("NEW", next),
  ];

  return (
    <>
      <div class="bar sides">
        <SidePickers base={base} {...scoped} />
        <div class="side-options">
          <div>
            <TypePicker {...scoped} />
            <SampleFilters scope={next} />
          </div>
          {!hasFiles && <CompareShortcuts scope={next} hosts />}
        </div>
      </div>
      {!differ ? (
        <main>
          <Notice title="Choose what to compare with">
            <p>
              {hasFiles
                ? "Give BASE another file. To add one, drop it on this page."
                : "Give BASE another version, host or time, or take one of the usual comparisons."}
            </p>
          </Notice>
        </main>
      ) : (
        <main class="column">
          <div class="tools">
            <Segments
              label="Layout"
              value={layout}
              options={LAYOUTS}
              onChange={(name) => navigate({ layout: name })}
            />
            <Segments
              label="Scale"
              value={normalize}
              options={SCALES}
              onChange={(name) => navigate({ normalize: name })}
            />
            {layout !== "table" && <InvertSwitch />}
            <FrameSwitches />
            {hasWaits(next.type) && <IdleSwitch />}
            <Download offers={offers} />
          </div>
          {check.data && <Verdict check={check.data} scope={next} busy={check.loading} />}
          {layout === "sides" ? (
            <div class="row">
              <ScopeGraph scope={base} title="BASE" label="BASE's flame graph" compact />
              <ScopeGraph scope={next} title="NEW" label="NEW's flame graph" />
            </div>
          ) : check.data ? (
            <div class="row">
              {layout === "graph" && <DiffGraph sides={sides} />}
              <ChangesTable sides={sides} wide={layout === "table"} />
            </div>
          ) : check.failure && !check.failure.passing ? (
            <Notice title="These cannot be compared">
              <p role="alert">{sentence(check.failure.message)}</p>
            </Notice>
          ) : (
            <Pending request={check} what="the comparison" />
          )}
        </main>
      )}
    </>
  );
}

function DiffGraph({ sides }: { sides: Sides }) {
  const request = useRequest(routes.diffTreeRoute(sides, useZoom()), usePlace().live);
  const tree = useMemo(() => request.data && treeOfDiff(request.data), [request.data]);
  return <RequestedGraph request={{ ...request, data: tree }} scope={sides.next} />;
}
