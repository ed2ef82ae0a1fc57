// All state lives in the URL's fragment, so links can be shared and Back works. A fragment is never
// sent to the server, so it may be as long as the deepest zoom, and it works in a saved file too.

import { useCallback, useEffect, useMemo, useState } from "preact/hooks";

/** An empty string removes a parameter. */
type Changes = Record<string, string>;
/** "replace" is for changes that Back should skip, such as each letter of a search. */
export type Navigate = (changes: Changes, how?: "push" | "replace") => void;

export function useLocation(): [URLSearchParams, Navigate] {
  const [hash, setHash] = useState(location.hash);

  useEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener("popstate", follow);
    return () => removeEventListener("popstate", follow);
  }, []);

  const navigate = useCallback<Navigate>((changes, how = "push") => {
    const parameters = new URLSearchParams(location.hash.slice(1));
    const before = parameters.toString();
    for (const [name, value] of Object.entries(changes)) {
      if (value) parameters.set(name, value);
      else parameters.delete(name);
    }
    const after = parameters.toString();
    if (after === before) return;
    history[how === "push" ? "pushState" : "replaceState"](null, "", `#${after}`);
    setHash(location.hash);
  }, []);

  return [useMemo(() => new URLSearchParams(hash.slice(1)), [hash]), navigate];
}
