// What the browser keeps for us. It may refuse to keep anything, and the page works all the same.

const PREFIX = "smolder.";

export function recall(name: string): string | undefined {
  try {
    const key = PREFIX + name;
    return sessionStorage.getItem(key) ?? localStorage.getItem(key) ?? undefined;
  } catch {
    return undefined;
  }
}

/** Undefined forgets it. */
export function remember(
  name: string,
  value: string | undefined,
  where: "tab" | "device" = "device",
) {
  try {
    const key = PREFIX + name;
    sessionStorage.removeItem(key);
    localStorage.removeItem(key);
    if (value !== undefined) (where === "tab" ? sessionStorage : localStorage).setItem(key, value);
  } catch {
    // It lasts until the page is closed.
  }
}
