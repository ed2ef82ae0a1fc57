// A flame panel that asks the server for its tree, and again at each zoom.

import type { ComponentProps } from "preact";
import { useRequest, type Request } from "../api/request";
import { treeRoute, type Scope, type Zoom } from "../api/routes";
import { linkTo, usePlace, writeFrom, type Place } from "../controls/place";
import { choosing } from "../controls/scope";
import { Pending } from "../controls/status";
import { FlamePanel, NoSuchPath } from "../flame/panel";
import { useFlameState } from "../flame/state";
import type { Tree } from "../flame/tree";

type Extras = Partial<
  Pick<ComponentProps<typeof FlamePanel>, "title" | "label" | "toolbar" | "compact">
>;

export function useZoom(): Zoom {
  const { parameters, navigate } = usePlace();
  return { path: useFlameState(parameters, navigate).zoom, invert: parameters.has("invert") };
}

/** A link that lacks only the function, which is cheap to add for each row of a table. */
export function functionLinkStem(place: Place, scope: Scope): string {
  const { service, labels, from, to } = scope;
  const range: Record<string, string> =
    from === place.range.from && to === place.range.to ? {} : { from: writeFrom(from), to };
  const where = scope.filters.where ?? "";
  return `${linkTo(place, "function", { ...choosing(service), labels, where, ...range })}&function=`;
}

export function functionLink(place: Place, scope: Scope, name: string): string {
  return functionLinkStem(place, scope) + encodeURIComponent(name);
}

/** `scope` is where its frames' own views are looked up. */
export function RequestedGraph({
  request,
  scope,
  ...extras
}: Extras & { request: Request<Tree>; scope: Scope }) {
  const place = usePlace();
  const flame = useFlameState(place.parameters, place.navigate);
  const isStalePath = request.failure?.status === 404 && flame.zoom.length > 0;
  return (
    <div class="graph-holder" aria-busy={request.loading}>
      <FlamePanel
        tree={request.data}
        placeholder={
          isStalePath ? (
            <NoSuchPath onZoom={flame.onZoom} />
          ) : (
            <Pending request={request} what="the flame graph" />
          )
        }
        inverted={place.parameters.has("invert")}
        onOpen={(name) => location.assign(functionLink(place, scope, name))}
        {...flame}
        {...extras}
      />
    </div>
  );
}

export function ScopeGraph({ scope, ...extras }: Extras & { scope: Scope }) {
  const request = useRequest(treeRoute(scope, useZoom()), scope.to === "now");
  return <RequestedGraph request={request} scope={scope} {...extras} />;
}
