// Where to look first: what changed, what each service costs, and the costliest functions of all.

import { useLayoutEffect, useRef } from "preact/hooks";
import type { Overview as Answer, ServiceSummary } from "../api/answers";
import { useRequest } from "../api/request";
import { overviewRoute, topRoute } from "../api/routes";
import { Sparkline } from "../chart/sparkline";
import { useTheme } from "../common/theme";
import { formatAge } from "../common/time";
import { formatCount, formatShare, formatValue } from "../common/units";
import { linkTo, usePlace } from "../controls/place";
import { NoProfiles } from "../controls/scope";
import { Pending } from "../controls/status";
import { FunctionCell } from "../controls/table";
import { languageColor } from "../flame/colors";
import { Releases } from "./releases";

const FLEET_FUNCTIONS = 15;
const SHOWN_VERSIONS = 2;
/** A service that has sent nothing for this long is said to have stopped. */
const QUIET_SECONDS = 120;

/** A list that is longer gets a field to narrow it. */
const LONG_LIST = 12;

/** So that Back returns to the same row. */
let lastScroll = 0;

export function Overview() {
  const { range, live, hasFiles } = usePlace();
  const request = useRequest(overviewRoute(range), live);
  const overview = request.data;
  const main = useRef<HTMLElement>(null);
  const isShown = overview !== undefined;
  useLayoutEffect(() => main.current?.scrollTo(0, lastScroll), [isShown]);
  if (!overview || overview.services.length === 0)
    return (
      <main>{overview ? <NoProfiles /> : <Pending request={request} what="the overview" />}</main>
    );
  return (
    <main
      ref={main}
      onScroll={(event) => (lastScroll = event.currentTarget.scrollTop)}
      class="page overview"
      aria-busy={request.loading}
    >
      {!hasFiles && <Releases />}
      <div class="row">
        <Services overview={overview} />
        {overview.cpu > 0 && <FleetFunctions />}
      </div>
    </main>
  );
}

function Services({ overview }: { overview: Answer }) {
  const { hasFiles, parameters, navigate } = usePlace();
  const find = parameters.get("find") ?? "";
  const listed = overview.services.filter(({ name }) =>
    name.toLowerCase().includes(find.toLowerCase()),
  );
  const title = hasFiles ? "Files" : "Services";
  return (
    <section class="panel services" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {overview.cpu > 0 && (
          <span class="muted">{formatValue(overview.cpu, "nanoseconds")} of CPU in all</span>
        )}
        {(find || overview.services.length > LONG_LIST) && (
          <input
            class="end"
            type="search"
            aria-label="Find by name"
            placeholder="Find by name"
            value={find}
            onInput={(event) => navigate({ find: event.currentTarget.value }, "replace")}
          />
        )}
      </header>
      <table class="listing">
        <thead>
          <tr>
            <th>{hasFiles ? "File" : "Service"}</th>
            <th class="cost">Cost</th>
            <th class="share">Share</th>
            {!hasFiles && (
              <>
                <th class="trend text">Over time</th>
                <th class="language text">Language</th>
                <th class="hosts">Hosts</th>
                <th class="versions text">Versions</th>
              </>
            )}
          </tr>
        </thead>
        <tbody>
          {listed.map((service) => (
            <ServiceRow key={service.name} service={service} overview={overview} />
          ))}
        </tbody>
      </table>
      {listed.length === 0 && <p class="hint more">No name matches.</p>}
      {overview.omitted > 0 && (
        <p class="hint more">{formatCount(overview.omitted, "cheaper service")} not listed.</p>
      )}
    </section>
  );
}

function ServiceRow({ service, overview }: { service: ServiceSummary; overview: Answer }) {
  const place = usePlace();
  const theme = useTheme();
  const { name, type, unit, total, languages, hosts, versions } = service;
  const isCpu = type === "cpu" && unit === "nanoseconds";
  const quiet = Date.now() / 1000 - service.last_seen;
  const moreVersions = service.version_count - SHOWN_VERSIONS;
  return (
    <tr>
      <td>
        <div class="service">
          <a
            class="cut strong"
            title={name}
            href={linkTo(place, "explore", { service: name }, "range")}
          >
            {name}
          </a>
          {place.live && quiet > QUIET_SECONDS && <span class="hint">seen {formatAge(quiet)}</span>}
        </div>
      </td>
      {isCpu ? (
        <>
          <td>{formatValue(total, unit)}</td>
          <td class="muted">{formatShare(total, overview.cpu)}</td>
        </>
      ) : (
        <td class="cut" colSpan={2} title={type}>
          {formatValue(total, unit)} <bdi class="muted">{type}</bdi>
        </td>
      )}
      {!place.hasFiles && (
        <>
          <td class="text">
            <Sparkline values={service.points} label={`${type} over time`} />
          </td>
          <td class="text cut" title={languages.join(", ")}>
            {languages.map((language) => (
              <span key={language} class="language">
                <i class="dot" style={{ background: languageColor(language, theme) }} />
                <bdi>{language}</bdi>
              </span>
            ))}
            {languages.length === 0 && <span class="muted">–</span>}
          </td>
          <td title={hosts.join("\n")}>{service.host_count || <span class="muted">–</span>}</td>
          <td class="text" title={versions.join("\n")}>
            <div class="chips">
              {versions.slice(0, SHOWN_VERSIONS).map((version) => (
                <bdi key={version} class="chip cut">
                  {version}
                </bdi>
              ))}
              {moreVersions > 0 && <span class="muted">+{moreVersions}</span>}
              {versions.length === 0 && <span class="muted">–</span>}
            </div>
          </td>
        </>
      )}
    </tr>
  );
}

function FleetFunctions() {
  const place = usePlace();
  const scope = { service: "", labels: "", type: "cpu", filters: {}, ...place.range };
  const request = useRequest(topRoute(scope, { limit: FLEET_FUNCTIONS }), place.live);
  const top = request.data;
  const link = (name: string) =>
    linkTo(
      place,
      "function",
      { fleet: "1", type: "cpu", group_by: "service", function: name },
      "range",
    );
  return (
    <section class="panel top" aria-label="Costliest functions">
      <header>
        <h2>Costliest functions</h2>
        <a
          class="end"
          href={linkTo(place, "explore", { fleet: "1", group_by: "service" }, "range")}
        >
          All in one graph
        </a>
      </header>
      {top ? (
        <table class="listing">
          <thead>
            <tr>
              <th>Function</th>
              <th title="CPU time in the function itself">Self</th>
              <th>Share</th>
            </tr>
          </thead>
          <tbody>
            {top.functions
              .filter(({ self }) => self > 0)
              .map((row) => (
                <tr key={row.name}>
                  <FunctionCell
                    frame={row}
                    href={link(row.name)}
                    bar={row.self / (top.functions[0]?.self ?? 1)}
                  />
                  <td>{formatValue(row.self, top.unit)}</td>
                  <td class="muted">{formatShare(row.self, top.total)}</td>
                </tr>
              ))}
          </tbody>
        </table>
      ) : (
        <Pending request={request} what="the functions" />
      )}
    </section>
  );
}
