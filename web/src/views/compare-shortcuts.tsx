// The usual comparisons, each a link.

import type { Version } from "../api/answers";
import { useRequest } from "../api/request";
import { versionsRoute, volumeRoute, type Scope } from "../api/routes";
import { labelValue, withLabel } from "../api/selector";
import { writeInstant } from "../common/time";
import { linkTo, usePlace, writeFrom } from "../controls/place";

/** The parameters that compare two versions, each over its latest hour with data. */
export function comparingVersions(labels: string, base: Version, next: Version) {
  return {
    labels: withLabel(labels, "version", next.name),
    from: writeInstant(next.from),
    to: writeInstant(next.to),
    base_labels: withLabel(labels, "version", base.name),
    base_from: writeInstant(base.from),
    base_to: writeInstant(base.to),
  };
}

interface ShortcutProps {
  label: string;
  hint: string;
  /** Without them there is nothing to compare with, and the hint says why. */
  changes: Record<string, string> | undefined;
}

function Shortcut({ label, hint, changes }: ShortcutProps) {
  const place = usePlace();
  return (
    <a
      class="button"
      role="link"
      aria-label={`Compare with ${label}`}
      aria-disabled={!changes}
      title={hint}
      href={changes && linkTo(place, "compare", changes)}
    >
      {label}
    </a>
  );
}

function PreviousVersion({ scope }: { scope: Scope }) {
  const { live } = usePlace();
  const everyVersion = { ...scope, labels: withLabel(scope.labels, "version") };
  const request = useRequest(scope.service ? versionsRoute(everyVersion) : undefined, live);
  const versions = (!request.loading && request.data?.versions) || [];
  const chosen = labelValue(scope.labels, "version");
  const index = chosen === undefined ? 0 : versions.findIndex(({ name }) => name === chosen);
  const [next, base] = [versions[index], versions[index + 1]];
  return (
    <Shortcut
      label="the previous version"
      hint={next && base ? `${base.name} → ${next.name}` : "No earlier version has profiles"}
      changes={next && base && comparingVersions(scope.labels, base, next)}
    />
  );
}

function AnotherHost({ scope }: { scope: Scope }) {
  const everyHost = { ...scope, labels: withLabel(scope.labels, "host") };
  const hosts = (useRequest(volumeRoute(everyHost, "host")).data?.values ?? [])
    .filter(({ name }) => name !== "")
    .sort((a, b) => b.total - a.total)
    .map(({ name }) => name);
  const next = labelValue(scope.labels, "host") ?? hosts[0];
  const others = hosts.filter((name) => name !== next);
  const base = others[Math.floor(others.length / 2)];
  const changes = {
    labels: withLabel(scope.labels, "host", next),
    base_labels: withLabel(scope.labels, "host", base),
  };
  return (
    <Shortcut
      label="another host"
      hint={base ? `${base}, of middling cost, and ${next}` : "No other host has profiles"}
      changes={base ? changes : undefined}
    />
  );
}

export function CompareShortcuts({ scope, hosts }: { scope: Scope; hosts?: boolean }) {
  const { from, labels } = scope;
  return (
    <div class="shortcuts">
      <span class="muted">Compare with</span>
      <div class="segments">
        <PreviousVersion scope={scope} />
        <Shortcut
          label="the hour before"
          hint="The hour that ends where this range begins"
          changes={
            from ? { base_labels: labels, base_from: writeFrom(""), base_to: from } : undefined
          }
        />
        {hosts && <AnotherHost scope={scope} />}
      </div>
    </div>
  );
}
