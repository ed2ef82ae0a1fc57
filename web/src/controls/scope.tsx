// Reading a view's scope from the URL, and the controls that change it.

import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import type { Service } from "../api/answers";
import { useRequest } from "../api/request";
import { servicesRoute, type Scope } from "../api/routes";
import { Notice } from "../common/notice";
import { ChosenIds, IdNotFound } from "./chosen-ids";
import { Picker } from "./pickers";
import { FRAME_FILTERS, ID_FILTERS, SAMPLE_FILTERS, hasId, linkTo, usePlace } from "./place";
import { SampleFilters } from "./sample-filters";
import { SelectorField } from "./selector-field";
import { Pending } from "./status";

export interface Scoped {
  scope: Scope;
  /** All that have a profile in the range. */
  services: Service[];
}

const USUAL_TYPES = ["cpu", "wall", "samples", "inuse_space", "alloc_space"];

function typesOf(services: Service[], name: string): string[] {
  const chosen = services.filter((service) => name === "" || service.name === name);
  return [...new Set(chosen.flatMap(({ types }) => types))];
}

/** Gives `View` the scope, once the server has said what there is to choose from. */
export function WithScope({ View }: { View: (props: Scoped) => ComponentChildren }) {
  const { about, parameters, navigate, range, live } = usePlace();
  const names: readonly string[] = [...SAMPLE_FILTERS, ...ID_FILTERS, ...FRAME_FILTERS];
  const filters = Object.fromEntries([...parameters].filter(([name]) => names.includes(name)));
  const isOfId = hasId(parameters);
  const listing = useRequest(servicesRoute(range, filters), live);
  const services = listing.data?.services ?? [];
  const costliest = [...services].sort((a, b) => b.cpu - a.cpu)[0]?.name;
  const usualService = isOfId && services.length > 1 ? "" : costliest;
  const service = parameters.has("fleet") ? "" : (parameters.get("service") ?? usualService);

  useEffect(() => {
    // Once shown, a service stays chosen even if another grows costlier.
    if (service && !isOfId) navigate({ service }, "replace");
  }, [service, isOfId, navigate, parameters]);

  if (isOfId && listing.failure && [400, 404].includes(listing.failure.status ?? 0))
    return (
      <main>
        <IdNotFound failure={listing.failure} />
      </main>
    );

  if (!listing.data)
    return (
      <main>
        <Pending request={listing} what="the services" />
      </main>
    );
  if (service === undefined)
    return (
      <main>
        <NoProfiles />
      </main>
    );

  const types = typesOf(services, service);
  // A request is as slow as its wall time.
  const hasWall = isOfId && services.every((each) => each.types.includes("wall"));
  const preferred = [hasWall ? "wall" : undefined, about.default_types[service], ...USUAL_TYPES];
  const usual = preferred.find((name) => types.some((own) => own === name)) ?? types[0];
  const type = parameters.get("type") ?? usual;
  const labels = parameters.get("labels") ?? "";
  return (
    <View
      // One service's frames never stand under another's name, even for a moment.
      key={`${type} ${service}`}
      scope={{ service, labels, type: type ?? "cpu", filters, ...range }}
      services={services}
    />
  );
}

export function NoProfiles() {
  const place = usePlace();
  const last = place.about.last_seen;
  const latest = last === null ? undefined : { from: String(last - 899), to: String(last + 1) };
  return (
    <Notice title="No profiles in this range">
      <p>{place.live && "This page keeps checking, and will show the first that arrives."}</p>
      <p class="buttons">
        {latest && (
          <button onClick={() => place.navigate(latest)}>Go to the latest profiles</button>
        )}
        <a class="button" href={linkTo(place, "setup")}>
          Send some
        </a>
      </p>
    </Notice>
  );
}

interface ServiceProps extends Scoped {
  onService: (service: string) => void;
  onLabels: (labels: string) => void;
  /** Tells two sets of these apart. */
  side?: string;
}

/** Which series: a service, and labels. */
export function SeriesFields({ scope, services, onService, onLabels, side }: ServiceProps) {
  const { hasFiles } = usePlace();
  const noun = hasFiles ? "file" : "service";
  const titled = hasFiles ? "File" : "Service";
  return (
    <>
      <Picker
        label={side ? `${side} ${noun}` : titled}
        value={scope.service}
        options={services.map(({ name }) => name)}
        empty={`All ${noun}s`}
        onChange={onService}
      />
      {!hasFiles && (
        <SelectorField
          label={side ? `${side} labels` : "Labels"}
          placeholder="Narrow by version, host or any label"
          kind="series"
          scope={scope}
          value={scope.labels}
          onChange={onLabels}
        />
      )}
    </>
  );
}

export function TypePicker({ scope, services }: Scoped) {
  const { navigate } = usePlace();
  return (
    <Picker
      label="Type"
      value={scope.type}
      options={typesOf(services, scope.service)}
      onChange={(type) => navigate({ type })}
    />
  );
}

/** The changes to the URL that choose a service, or all of them. */
export function choosing(service: string): Record<string, string> {
  return { service, fleet: service ? "" : "1" };
}

export function ScopeBar({ children, ...scoped }: Scoped & { children?: ComponentChildren }) {
  const { navigate, hasFiles } = usePlace();
  const { scope, services } = scoped;
  const onService = (service: string) => {
    const keepsType = typesOf(services, service).includes(scope.type);
    navigate({
      ...choosing(service),
      labels: "",
      path: "",
      during: "",
      lane: "",
      zoom: "",
      ...(!keepsType && { type: "" }),
    });
  };
  return (
    <div class="bar">
      <SeriesFields {...scoped} onService={onService} onLabels={(labels) => navigate({ labels })} />
      {hasFiles && (
        <SelectorField
          label="Labels"
          placeholder="Narrow by thread or any label"
          kind="sample"
          scope={scope}
          value={scope.filters.where ?? ""}
          onChange={(where) => navigate({ where })}
        />
      )}
      <TypePicker {...scoped} />
      <SampleFilters scope={scope} />
      <ChosenIds />
      {children}
    </div>
  );
}
