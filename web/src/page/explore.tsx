// One service's flame graph, beside its costliest functions.

import type { Navigate } from "../common/location";
import { FlamePanel, NoSuchPath } from "../flame/panel";
import { useFlameState } from "../flame/state";
import { topRoute, treeRoute, type Selection } from "./api";
import { useRequest, type Request } from "./request";
import { Pending, StaleBanner } from "./status";
import { TopTable } from "./top-table";

interface Props {
  selection: Selection;
  live: boolean;
  /** The request for the services, whose failures share our banner. */
  listing: Request<unknown>;
  parameters: URLSearchParams;
  navigate: Navigate;
}

export function Explore({ selection, live, listing, parameters, navigate }: Props) {
  const flame = useFlameState(parameters, navigate);
  const tree = useRequest(treeRoute(selection, flame.zoom), live);
  const top = useRequest(topRoute(selection), live);
  return (
    <>
      <StaleBanner requests={[tree, top, listing]} />
      <main class="explore" aria-busy={tree.loading || top.loading}>
        <FlamePanel
          tree={tree.data}
          placeholder={
            tree.failure?.status === 404 && flame.zoom.length > 0 ? (
              <NoSuchPath onZoom={flame.onZoom} />
            ) : (
              <Pending request={tree} what="the flame graph" />
            )
          }
          {...flame}
        />
        <TopTable request={top} search={flame.search} onSearch={flame.onSearch} />
      </main>
    </>
  );
}
