// How a request's lack of an answer is shown.

import { Notice } from "../common/notice";
import type { Failure } from "./api";
import type { Request } from "./request";

function sentence({ message, passing }: Failure): string {
  return `${message.charAt(0).toUpperCase()}${message.slice(1)}.${passing ? " Trying again." : ""}`;
}

/** In place of `what`, while its request has no data. */
export function Pending({ request, what }: { request: Request<unknown>; what: string }) {
  if (!request.failure) return <Notice title={`Loading ${what}…`} tone="waiting" />;
  return (
    <Notice title={`Could not load ${what}`} tone="error">
      <p>{sentence(request.failure)}</p>
    </Notice>
  );
}

/** Above data that could not be refreshed. */
export function StaleBanner({ requests }: { requests: Request<unknown>[] }) {
  const failure = requests.find((request) => request.data && request.failure)?.failure;
  if (!failure) return null;
  return (
    <div class="banner" role="alert">
      <strong>This may be out of date.</strong> {sentence(failure)}
    </div>
  );
}
