import { useEffect, useState } from "preact/hooks";
import { get, type Failure, type Route } from "./api";

const REFRESH_MS = 3000;

export interface Request<T> {
  /** The latest answer. While `loading`, it is that of the route before. */
  data?: T;
  /** With `data` too, it was a refresh that failed. */
  failure?: Failure;
  loading: boolean;
}

/**
 * Asks for `route`, and keeps asking if `live` or after a failure that may pass. The pause starts
 * when an answer comes, so a slow server is never asked twice at once. Hidden tabs do not ask.
 */
export function useRequest<T>(route: Route<T>, live: boolean): Request<T> {
  const [latest, setLatest] = useState<{ route?: string; data?: T; failure?: Failure }>({});

  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    let timer: number | undefined;

    const ask = async () => {
      const answer = await get(route, signal);
      if (signal.aborted) return;
      const passing = "failure" in answer && answer.failure.passing;
      setLatest((before) => ({
        ...(passing && before.route === route && before),
        ...answer,
        route,
      }));
      if (live || passing) timer = window.setTimeout(askWhenVisible, REFRESH_MS);
    };
    const askWhenVisible = () => {
      if (!document.hidden) void ask();
      else document.addEventListener("visibilitychange", askWhenVisible, { once: true, signal });
    };

    void ask();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [route, live]);

  const loading = latest.route !== route;
  return { data: latest.data, failure: loading ? undefined : latest.failure, loading };
}
