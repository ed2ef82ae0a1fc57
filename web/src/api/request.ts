import { useEffect, useState } from "preact/hooks";
import { Shared } from "../common/shared";
import { fetchJson, type Failure, type Route } from "./client";

const REFRESH_MS = 3000;
/** A costly question is asked less often, so that an open tab never keeps the server busy. */
const REST_PER_WORK = 10;
const LONGEST_REST_MS = 120_000;

export interface Request<T> {
  /** The latest answer. While `loading`, it is that of the route before. */
  data?: T;
  /** With `data` too, it was a refresh that failed. */
  failure?: Failure;
  loading: boolean;
}

/** Why answers on the screen could not be refreshed, if any could not. */
export const staleness = new Shared<Failure[]>([]);

/** An upload raises it, and every request is made again. */
export const revision = new Shared(0);

/**
 * Asks for `route`, if there is one, and keeps asking if `live` or after a failure that may pass.
 * The pause starts when an answer comes, so a slow server is never asked twice at once. Hidden tabs
 * do not ask.
 */
export function useRequest<T>(route: Route<T> | undefined, live = false): Request<T> {
  const [latest, setLatest] = useState<{ route?: string; data?: T; failure?: Failure }>({});

  useEffect(() => {
    if (route === undefined) return undefined;
    const controller = new AbortController();
    const { signal } = controller;
    let timer: number | undefined;
    let turn = 0;

    const ask = async () => {
      clearTimeout(timer);
      const [own, start] = [++turn, performance.now()];
      const answer = await fetchJson(route, { cancel: signal });
      if (signal.aborted || own !== turn) return;
      const passing = "failure" in answer && answer.failure.passing;
      setLatest((before) => ({
        ...(passing && before.route === route && before),
        ...answer,
        route,
      }));
      const rest = Math.min(REST_PER_WORK * (performance.now() - start), LONGEST_REST_MS);
      if (live || passing)
        timer = window.setTimeout(askWhenVisible, Math.max(REFRESH_MS, passing ? 0 : rest));
    };
    const askWhenVisible = () => {
      if (!document.hidden) void ask();
      else document.addEventListener("visibilitychange", askWhenVisible, { once: true, signal });
    };

    void ask();
    revision.listeners.add(askWhenVisible);
    return () => {
      revision.listeners.delete(askWhenVisible);
      controller.abort();
      clearTimeout(timer);
    };
  }, [route, live]);

  const loading = route !== undefined && latest.route !== route;
  const current = route !== undefined && !loading;
  const stale = current && latest.data ? latest.failure : undefined;
  useEffect(() => {
    if (!stale) return undefined;
    staleness.set([...staleness.value, stale]);
    return () => staleness.set(staleness.value.filter((failure) => failure !== stale));
  }, [stale]);

  if (route === undefined) return { loading };
  return { data: latest.data, failure: current ? latest.failure : undefined, loading };
}
