// How a request's lack of an answer is shown.

import type { Failure } from "../api/client";
import { staleness, type Request } from "../api/request";
import { Notice } from "../common/notice";
import { useShared } from "../common/shared";

export function sentence(words: string): string {
  return `${words.charAt(0).toUpperCase()}${words.slice(1)}${/[.?]$/.test(words) ? "" : "."}`;
}

function withRetry({ message, passing }: Failure): string {
  return `${sentence(message)}${passing ? " Trying again." : ""}`;
}

/** In place of `what`, while its request has no data. */
export function Pending({ request, what }: { request: Request<unknown>; what: string }) {
  if (!request.failure) return <Notice title={`Loading ${what}…`} tone="waiting" />;
  // Its field explains it, by the columns of what was typed.
  if (/^(query|base|where): column/.test(request.failure.message))
    return <Notice title="The selector has a mistake" />;
  return (
    <Notice title={`Could not load ${what}`} tone="error">
      <p>{withRetry(request.failure)}</p>
    </Notice>
  );
}

/** Beside the field or button that caused it. */
export function Fault({ failure }: { failure: Pick<Failure, "message"> | undefined }) {
  if (!failure) return null;
  return (
    <p class="fault" role="alert">
      {sentence(failure.message)}
    </p>
  );
}

/** Above data that could not be refreshed. */
export function StaleBanner() {
  const [failure] = useShared(staleness);
  if (!failure) return null;
  return (
    <div class="banner" role="alert">
      <strong>This may be out of date.</strong> {withRetry(failure)}
    </div>
  );
}
