// Light or dark: the system's, unless one was chosen. That is a taste and no part of a view, so the
// browser keeps it and the URL does not.

import { Shared, useShared } from "./shared";
import { recall, remember } from "./storage";

export type Theme = "light" | "dark";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const shown = new Shared<Theme>("light");
let chosen = recall("theme");

function systemTheme(): Theme {
  return prefersDark.matches ? "dark" : "light";
}

function applyTheme() {
  const theme = chosen === "light" || chosen === "dark" ? chosen : systemTheme();
  document.documentElement.dataset.theme = theme;
  shown.set(theme);
}

/** Choosing the system's theme is to follow the system again. */
export function chooseTheme(theme: Theme): void {
  chosen = theme === systemTheme() ? undefined : theme;
  remember("theme", chosen);
  applyTheme();
}

export function useTheme(): Theme {
  return useShared(shown);
}

prefersDark.addEventListener("change", applyTheme);
applyTheme();
