// The frame round every view. It learns what kind of server this is, and asks for a key if it must.

import { useEffect, useState } from "preact/hooks";
import type { About } from "../api/answers";
import { session } from "../api/client";
import { useRequest } from "../api/request";
import { aboutRoute } from "../api/routes";
import { Brand } from "../common/brand";
import { useLocation } from "../common/location";
import { useShared } from "../common/shared";
import { PlaceContext, readRange, readView, type View } from "../controls/place";
import { WithScope } from "../controls/scope";
import { Pending, StaleBanner } from "../controls/status";
import { Compare } from "../views/compare";
import { Explore } from "../views/explore";
import { FunctionView } from "../views/function";
import { Overview } from "../views/overview";
import { Setup } from "../views/setup";
import { TimelineView } from "../views/timeline";
import { SignIn } from "./sign-in";
import { TopBar } from "./top-bar";

const VIEWS: Record<View, { title: string; body: preact.VNode }> = {
  overview: { title: "Overview", body: <Overview /> },
  explore: { title: "Explore", body: <WithScope View={Explore} /> },
  function: { title: "Function", body: <WithScope View={FunctionView} /> },
  compare: { title: "Compare", body: <WithScope View={Compare} /> },
  timeline: { title: "Timeline", body: <WithScope View={TimelineView} /> },
  setup: { title: "Set-up", body: <Setup /> },
};

export function App() {
  const { key, refusal } = useShared(session);
  if (refusal) return <SignIn refusal={key ? refusal : undefined} />;
  return <Connected key={key} />;
}

function Connected() {
  const [isEmpty, setEmpty] = useState(false);
  const request = useRequest(aboutRoute, isEmpty);
  const about = request.data;
  useEffect(() => setEmpty(about?.last_seen === null), [about]);

  if (about) return <Views about={about} />;
  if (request.failure?.status === 403 && session.value.key)
    return <SignIn refusal={request.failure} />;
  return (
    <>
      <header class="top-bar">
        <Brand />
      </header>
      <main>
        <Pending request={request} what="Smolder" />
      </main>
    </>
  );
}

function Views({ about }: { about: About }) {
  const [parameters, navigate] = useLocation();
  const range = readRange(parameters, about);
  const view = about.last_seen === null ? "setup" : readView(parameters, about);
  const hasFiles = about.mode === "view";
  const place = { about, hasFiles, parameters, navigate, range, live: range.to === "now" };

  const subjects = view === "overview" || view === "setup" ? [] : ["function", "service"];
  const title = [...subjects.map((name) => parameters.get(name)), VIEWS[view].title, "Smolder"];
  useEffect(() => {
    document.title = title.filter(Boolean).join(" · ");
  });

  return (
    <PlaceContext.Provider value={place}>
      <TopBar view={view} />
      <StaleBanner />
      {VIEWS[view].body}
    </PlaceContext.Provider>
  );
}
