// Choosing the two sides of a comparison.

import type { Scope } from "../api/routes";
import { IconButton } from "../controls/icon";
import { readFrom, usePlace, writeFrom } from "../controls/place";
import { RangePicker } from "../controls/range-picker";
import { SeriesFields, choosing, type Scoped } from "../controls/scope";

/** What the URL does not say of BASE is as in NEW, except that no labels means none. */
export function readBase(parameters: URLSearchParams, next: Scope): Scope {
  const isSet = [...parameters.keys()].some((name) => name.startsWith("base_"));
  if (!isSet) return next;
  return {
    ...next,
    service: parameters.has("base_fleet") ? "" : (parameters.get("base_service") ?? next.service),
    labels: parameters.get("base_labels") ?? "",
    from: readFrom(parameters.get("base_from") ?? writeFrom(next.from)),
    to: parameters.get("base_to") ?? next.to,
  };
}

/** Says all of both sides, so that changing one never moves the other. */
function writing(base: Scope, next: Scope): Record<string, string> {
  const write = ({ service, labels, from, to }: Scope) => ({
    ...choosing(service),
    labels,
    from: writeFrom(from),
    to,
  });
  const ofBase = Object.entries(write(base)).map(
    ([name, value]) => [`base_${name}`, value] as const,
  );
  return { ...write(next), ...Object.fromEntries(ofBase) };
}

export function SidePickers({ base, scope: next, services }: Scoped & { base: Scope }) {
  const { navigate, hasFiles } = usePlace();
  const side = (name: string, scope: Scope, change: (changed: Scope) => void) => (
    <div class="side" role="group" aria-label={name}>
      <strong class="tag">{name}</strong>
      <SeriesFields
        side={name}
        scope={scope}
        services={services}
        onService={(service) => change({ ...scope, service, labels: "" })}
        onLabels={(labels) => change({ ...scope, labels })}
      />
      {!hasFiles && (
        <RangePicker
          label={`${name} time`}
          range={scope}
          onChange={(range) => change({ ...scope, ...range })}
        />
      )}
    </div>
  );
  return (
    <>
      <div class="both-sides">
        {side("BASE", base, (changed) => navigate(writing(changed, next)))}
        {side("NEW", next, (changed) => navigate(writing(base, changed)))}
      </div>
      <IconButton
        icon="swap"
        label="Swap the sides"
        onClick={() => navigate(writing(next, base))}
      />
    </>
  );
}
