// Where the user is: the URL, read as a view and a scope, and links from there to other places.

import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { About } from "../api/answers";
import type { Range } from "../api/routes";
import type { Navigate } from "../common/location";

export const VIEWS = ["overview", "explore", "function", "compare", "timeline", "setup"] as const;
export type View = (typeof VIEWS)[number];

/** Parameters that choose samples and frames. They have the same names in the API. */
export const SAMPLE_FILTERS = ["where", "focus", "ignore", "hide", "during"] as const;
export const FRAME_FILTERS = ["hide_native", "hide_kernel", "hide_inlined", "hide_idle"] as const;
export const ID_FILTERS = ["trace", "span"] as const;

/** The range in which an id is looked for, unless the URL has one. */
export const ALL_STORED: Range = { from: "0", to: "now" };

const RANGE = ["from", "to"];
const SCOPE = [
  ...RANGE,
  ...["service", "fleet", "type", "labels", "group_by", "color", "hide_chart"],
  ...SAMPLE_FILTERS,
  ...FRAME_FILTERS,
];

export interface Place {
  about: About;
  /** The profiles are files that `smolder view` was given, so times mean little. */
  hasFiles: boolean;
  parameters: URLSearchParams;
  navigate: Navigate;
  range: Range;
  /** The range ends now. */
  live: boolean;
}

export const PlaceContext = createContext<Place | undefined>(undefined);

export function usePlace(): Place {
  const place = useContext(PlaceContext);
  if (!place) throw new Error("usePlace is for components inside the app");
  return place;
}

export function hasId(parameters: URLSearchParams): boolean {
  return ID_FILTERS.some((name) => parameters.get(name));
}

/** A URL cannot hold an empty `from`, so there the hour before `to` is spelt "hour". */
export const readFrom = (from: string) => (from === "hour" ? "" : from);
export const writeFrom = (from: string) => from || "hour";

export function readRange(parameters: URLSearchParams, about: About): Range {
  if (about.mode === "view") return { from: "0", to: "2200-01-01T00:00:00Z" };
  const usual = hasId(parameters) ? ALL_STORED.from : "now-15m";
  return { from: readFrom(parameters.get("from") ?? usual), to: parameters.get("to") ?? "now" };
}

export function readView(parameters: URLSearchParams, about: About): View {
  const named = VIEWS.find((view) => view === parameters.get("view"));
  const oneFile = Object.keys(about.default_types).length === 1;
  const implied =
    oneFile || ["service", "path", "search", ...ID_FILTERS].some((name) => parameters.has(name));
  if (named === "function" && !parameters.get("function")) return "explore";
  if (!named && oneFile && !hasId(parameters) && about.timelines.length > 0) return "timeline";
  return named ?? (implied ? "explore" : "overview");
}

/** A link to another view, of the same scope unless told, or of only the same time. */
export function linkTo(
  { parameters }: Place,
  view: View,
  changes: Record<string, string> = {},
  keep: "scope" | "range" = "scope",
): string {
  const ids = view === "explore" || view === "function" ? ID_FILTERS : [];
  const names = keep === "scope" ? [...SCOPE, ...ids] : RANGE;
  const kept = [...parameters].filter(([name]) => names.includes(name));
  const all = Object.entries<string>({ view, ...Object.fromEntries(kept), ...changes });
  return `#${new URLSearchParams(all.filter(([, value]) => value)).toString()}`;
}
