// The server's routes and their answers. Addresses are relative, so a proxy may add a prefix.

import { encodePath, type Path, type Tree } from "../flame/tree";

export interface Range {
  from: string;
  to: string;
}

/** The samples that a view is about. */
export interface Selection extends Range {
  service: string;
  type: string;
}

export interface Service {
  name: string;
  types: string[];
  cpu: number;
  last_seen: number;
}

export interface Top {
  type: string;
  unit: string;
  total: number;
  functions: { name: string; self: number; total: number }[];
}

/** An address that answers with a `T`. */
export type Route<T> = string & { answer?: T };

const TREE_NODES = 4000;
const TOP_FUNCTIONS = 100;
/** Proxies commonly refuse a request line of over 8 KiB. */
const LONGEST_PATH = 6000;
const PATIENCE_MS = 60_000;

function address(name: string, parameters: Record<string, string>): string {
  return `api/v1/${name}?${new URLSearchParams(parameters).toString()}`;
}

function selecting({ service, type, from, to }: Selection) {
  return { query: `{service="${service.replace(/["\\]/g, "\\$&")}"}`, type, from, to };
}

export function servicesRoute({ from, to }: Range): Route<{ services: Service[] }> {
  return address("services", { from, to });
}

export function topRoute(selection: Selection): Route<Top> {
  return address("top", { ...selecting(selection), limit: String(TOP_FUNCTIONS) });
}

/**
 * The path is cut where it grows too long for an address, or at a name whose bytes JSON could not
 * carry. The flame panel finds the rest of it in the answer.
 */
export function treeRoute(selection: Selection, path: Path): Route<Tree> {
  let length = 0;
  const cut = path.findIndex((name) => {
    length += new URLSearchParams({ "": `${encodePath([name])};` }).toString().length;
    return length > LONGEST_PATH || name.includes("\ufffd") || name.includes("\0");
  });
  const sent = cut < 0 ? path : path.slice(0, cut);
  return address("tree", {
    ...selecting(selection),
    path: encodePath(sent),
    limit: String(TREE_NODES + path.length - sent.length),
  });
}

export interface Failure {
  message: string;
  /** Whether asking again might work. */
  passing: boolean;
  /** The server's, if it answered. */
  status?: number;
}

export type Answer<T> = { data: T } | { failure: Failure };

export async function get<T>(route: Route<T>, cancel: AbortSignal): Promise<Answer<T>> {
  const timeout = AbortSignal.timeout(PATIENCE_MS);
  let response, text;
  try {
    response = await fetch(route, { signal: AbortSignal.any([cancel, timeout]) });
    text = await response.text();
  } catch {
    const message = timeout.aborted ? "the server did not answer" : "the server cannot be reached";
    return { failure: { message, passing: true } };
  }

  const { ok, status } = response;
  let message;
  try {
    if (ok) return { data: JSON.parse(text) as T };
    message = (JSON.parse(text) as { error?: string }).error;
  } catch {
    // Something other than Smolder answered, such as a proxy.
  }
  message ??= `the server gave an unexpected answer (HTTP ${status})`;
  return { failure: { message, status, passing: status >= 500 || status === 429 } };
}
