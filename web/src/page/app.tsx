// The frame round every view: it reads the selection from the URL, and offers the pickers.

import { useEffect } from "preact/hooks";
import { Brand } from "../common/brand";
import { useLocation } from "../common/location";
import { Notice } from "../common/notice";
import { servicesRoute, type Service } from "./api";
import { DEFAULT_RANGE, Picker, RangePicker } from "./controls";
import { Explore } from "./explore";
import { useRequest } from "./request";
import { Pending, StaleBanner } from "./status";

function costliest(services: Service[]): Service | undefined {
  return [...services].sort((a, b) => b.cpu - a.cpu)[0];
}

function chooseType(types: string[], wanted: string | null): string | undefined {
  return [wanted, "cpu"].find((type): type is string => types.includes(type ?? "")) ?? types[0];
}

export function App() {
  const [parameters, navigate] = useLocation();
  const range = {
    from: parameters.get("from") ?? DEFAULT_RANGE.from,
    to: parameters.get("to") ?? DEFAULT_RANGE.to,
  };
  const live = range.to === "now";

  const listing = useRequest(servicesRoute(range), live);
  const services = listing.data?.services ?? [];
  const service = parameters.get("service") ?? costliest(services)?.name;
  const types = services.find(({ name }) => name === service)?.types ?? [];
  const type = chooseType(types, parameters.get("type"));

  useEffect(() => {
    document.title = service === undefined ? "Smolder" : `${service} · Smolder`;
    // Once shown, a service stays chosen even if another grows costlier.
    if (service !== undefined) navigate({ service }, "replace");
  }, [service, navigate]);

  return (
    <>
      <header class="top-bar">
        <Brand />
        {service !== undefined && (
          <Picker
            label="Service"
            value={service}
            options={services.map(({ name }) => name)}
            onChange={(name) => navigate({ service: name, path: "" })}
          />
        )}
        {type !== undefined && (
          <Picker
            label="Type"
            value={type}
            options={types}
            onChange={(name) => navigate({ type: name })}
          />
        )}
        <RangePicker range={range} onChange={({ from, to }) => navigate({ from, to })} />
        {live && listing.data && !listing.failure && (
          <span class="live" title="Refreshes every few seconds while the range ends now">
            Live
          </span>
        )}
      </header>
      {service !== undefined && type !== undefined ? (
        <Explore
          // One service's frames never stand under another's name, even for a moment.
          key={`${type} ${service}`}
          selection={{ service, type, ...range }}
          live={live}
          listing={listing}
          parameters={parameters}
          navigate={navigate}
        />
      ) : (
        <>
          <StaleBanner requests={[listing]} />
          <main>
            {listing.data && !listing.loading ? (
              <NoProfiles service={service} live={live} />
            ) : (
              <Pending request={listing} what="the services" />
            )}
          </main>
        </>
      )}
    </>
  );
}

function NoProfiles({ service, live }: { service: string | undefined; live: boolean }) {
  const upload = new URL("api/v1/profiles?service=NAME", location.href);
  return (
    <Notice title={`No profiles ${service === undefined ? "" : "of this service "}in this range`}>
      <p>
        {live && "This page keeps checking, and will draw the first that arrives. "}
        For older ones, choose a longer range. To send one now:
      </p>
      <pre>
        sudo smolder record -- COMMAND{"\n"}
        curl --data-binary @smolder.pb.gz \{"\n"}
        {`  '${upload.href}'`}
      </pre>
    </Notice>
  );
}
