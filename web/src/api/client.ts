// Calls to the server, with the key that was signed in with. Addresses are relative, so a proxy may
// add a prefix.

import { Shared } from "../common/shared";
import { recall, remember } from "../common/storage";

/** An address that answers with a `T`. */
export type Route<T> = string & { answer?: T };

export interface Failure {
  message: string;
  /** Whether asking again might work. */
  passing: boolean;
  /** The server's, if it answered. */
  status?: number;
}

export type Answer<T> = { data: T } | { failure: Failure };

const PATIENCE_MS = 60_000;
const UPLOAD_PATIENCE_MS = 300_000;

/** `refusal` is why the server wants a key, or another one. */
export const session = new Shared<{ key?: string | undefined; refusal?: Failure }>({
  key: recall("key"),
});

export function signIn(key: string, where: "tab" | "device"): void {
  remember("key", key, where);
  session.set({ key });
}

export function signOut(): void {
  remember("key", undefined);
  session.set({});
}

interface Call {
  /** In place of the session's. */
  key?: string;
  cancel?: AbortSignal;
  body?: Blob;
  headers?: Record<string, string>;
}

async function explain(body: Blob, status: number): Promise<Failure> {
  let message;
  try {
    message = (JSON.parse(await body.text()) as { error?: string }).error;
  } catch {
    // Something other than Smolder answered, such as a proxy.
  }
  message ??= `the server gave an unexpected answer (HTTP ${status})`;
  return { message, status, passing: status >= 500 || status === 429 };
}

export async function fetchFile(address: string, call: Call = {}): Promise<Answer<Blob>> {
  const { key = session.value.key, cancel, body } = call;
  const timeout = AbortSignal.timeout(body ? UPLOAD_PATIENCE_MS : PATIENCE_MS);
  let response, bytes;
  try {
    response = await fetch(address, {
      method: body ? "POST" : "GET",
      body,
      // The server then leaves asking for a key to us, and not to the browser.
      headers: {
        "X-Requested-With": "fetch",
        ...(key && { "X-Smolder-API-Key": key }),
        ...call.headers,
      },
      // A redirect would carry the key along.
      redirect: "error",
      signal: AbortSignal.any(cancel ? [cancel, timeout] : [timeout]),
    });
    bytes = await response.blob();
  } catch {
    const message = timeout.aborted ? "the server did not answer" : "the server cannot be reached";
    return { failure: { message, passing: true } };
  }
  if (response.ok) return { data: bytes };

  const failure = await explain(bytes, response.status);
  if (failure.status === 401 && !call.key && key === session.value.key && !session.value.refusal)
    session.set({ key, refusal: failure });
  return { failure };
}

export async function fetchJson<T>(route: Route<T>, call: Call = {}): Promise<Answer<T>> {
  const answer = await fetchFile(route, call);
  if ("failure" in answer) return answer;
  try {
    return { data: JSON.parse(await answer.data.text()) as T };
  } catch {
    return { failure: { message: "the server's answer is not JSON", passing: true } };
  }
}
