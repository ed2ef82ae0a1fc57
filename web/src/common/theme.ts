// Light or dark: the system's, unless one was chosen. That is a taste and no part of a view, so the
// browser keeps it and the URL does not.

import { useEffect, useState } from "preact/hooks";
import { recall, remember } from "./storage";

export type Theme = "light" | "dark";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<(theme: Theme) => void>();
let chosen = recall("theme");

function systemTheme(): Theme {
  return prefersDark.matches ? "dark" : "light";
}

function currentTheme(): Theme {
  return chosen === "light" || chosen === "dark" ? chosen : systemTheme();
}

function applyTheme() {
  document.documentElement.dataset.theme = currentTheme();
  for (const listener of listeners) listener(currentTheme());
}

/** Choosing the system's theme is to follow the system again. */
export function chooseTheme(theme: Theme): void {
  chosen = theme === systemTheme() ? undefined : theme;
  remember("theme", chosen);
  applyTheme();
}

export function useTheme(): Theme {
  const [theme, setTheme] = useState(currentTheme);
  useEffect(() => {
    listeners.add(setTheme);
    return () => void listeners.delete(setTheme);
  }, []);
  return theme;
}

prefersDark.addEventListener("change", applyTheme);
applyTheme();
