// The address of each question.

import type { Diff } from "../flame/changes";
import { encodePath, type Path, type Tree } from "../flame/tree";
import type { Timeline } from "../timeline/answer";
import type * as answers from "./answers";
import type { Route } from "./client";
import { matchersOf, quote } from "./selector";

/** An empty `from` is an hour before `to`. */
export interface Range {
  from: string;
  to: string;
}

/** Which profiles a view is about. */
export interface Scope extends Range {
  /** "" for every service. */
  service: string;
  /** A selector, as it was typed. */
  labels: string;
  type: string;
  /** Which of their samples and frames, under the API's names. */
  filters: Record<string, string>;
}

export interface Sides {
  base: Scope;
  next: Scope;
  normalize: answers.Normalization;
}

/** Which part of a flame graph, and which way up. */
export interface Zoom {
  path: Path;
  invert: boolean;
}

type Parameters = Record<string, string | number | boolean | undefined>;

const TREE_NODES = 4000;
/** As many as can be told apart. The smaller ones share one more line. */
const CHART_GROUPS = 6;
const SOURCE_CONTEXT = 3;
/** Proxies commonly refuse a request line of over 8 KiB. */
const LONGEST_PATH = 6000;

function address(name: string, parameters: Parameters = {}): string {
  const given = Object.entries(parameters).filter(([, value]) => value || value === 0);
  const query = new URLSearchParams(given.map(([key, value]) => [key, String(value)]));
  return `api/v1/${name}?${query.toString()}`;
}

function selectorOf({ service, labels }: Pick<Scope, "service" | "labels">): string {
  return `{${[...(service ? [`service=${quote(service)}`] : []), ...matchersOf(labels)].join(",")}}`;
}

function profilesOf(scope: Scope): Parameters {
  return { query: selectorOf(scope), type: scope.type, from: scope.from, to: scope.to };
}

function samplesOf(scope: Scope): Parameters {
  return { ...profilesOf(scope), ...scope.filters };
}

function comparing({ base, next, normalize }: Sides): Parameters {
  const { from: base_from, to: base_to } = base;
  return { ...samplesOf(next), base: selectorOf(base), base_from, base_to, normalize };
}

/**
 * The path is cut where it grows too long for an address, or at a name whose bytes JSON could not
 * carry. The flame panel finds the rest of it in the answer.
 */
function sendable(path: Path): Path {
  let length = 0;
  const cut = path.findIndex((name) => {
    length += new URLSearchParams({ "": `${encodePath([name])};` }).toString().length;
    return length > LONGEST_PATH || name.includes("\ufffd") || name.includes("\0");
  });
  return cut < 0 ? path : path.slice(0, cut);
}

function drawing({ path, invert }: Zoom): Parameters {
  const sent = sendable(path);
  return { path: encodePath(sent), invert, limit: TREE_NODES + path.length - sent.length };
}

export const aboutRoute: Route<answers.About> = address("about");

export function servicesRoute(
  { from, to }: Range,
  ids: { trace?: string; span?: string } = {},
): Route<{ services: answers.Service[] }> {
  return address("services", { from, to, trace: ids.trace, span: ids.span });
}

export function overviewRoute({ from, to }: Range): Route<answers.Overview> {
  return address("overview", { from, to });
}

export function regressionsRoute({ from, to }: Range, limit: number): Route<answers.Regressions> {
  return address("regressions", { from, to, limit });
}

export function versionsRoute(scope: Scope): Route<{ versions: answers.Version[] }> {
  return address("versions", { query: selectorOf(scope), type: scope.type });
}

/** The labels' keys; or with `key`, its values. */
export function volumeRoute(scope: Scope, key?: string): Route<answers.Volume> {
  return address("volume", { ...profilesOf(scope), key });
}

/** Costs the server nothing, and fails if the selector is wrong, with a column of this very text. */
export function selectorTrialRoute(selector: string): Route<unknown> {
  return address("types", { query: selector, from: 0, to: 0 });
}

export function infoRoute(scope: Scope): Route<answers.Info> {
  return address("info", { ...profilesOf(scope), limit: 100 });
}

export function topRoute(
  scope: Scope,
  listing: { limit: number; sort?: string; match?: string },
): Route<answers.Top> {
  return address("top", { ...samplesOf(scope), ...listing });
}

export function spansRoute(scope: Scope, by: string, limit: number): Route<answers.Spans> {
  return address("spans", { ...samplesOf(scope), by, limit });
}

export function treeRoute(scope: Scope, zoom: Zoom): Route<Tree> {
  return address("tree", { ...samplesOf(scope), ...drawing(zoom) });
}

/** `shown` is a range such as "1s..2s", or "" for the whole. Lanes are of whole stacks. */
export function timelineRoute(
  scope: Scope,
  shown: string,
  width: number,
  limit: number,
): Route<Timeline> {
  const filters = Object.entries(scope.filters).filter(([name]) => !name.startsWith("hide"));
  return address("timeline", {
    ...profilesOf(scope),
    ...Object.fromEntries(filters),
    during: shown,
    width,
    limit,
  });
}

export function seriesRoute(scope: Scope, groupBy: string, name?: string): Route<answers.Series> {
  return address("series", {
    ...samplesOf(scope),
    group_by: groupBy,
    function: name,
    align: true,
    limit: CHART_GROUPS,
  });
}

export function sandwichRoute(scope: Scope, name: string): Route<answers.Sandwich> {
  return address("sandwich", { ...samplesOf(scope), function: name, limit: TREE_NODES });
}

export function linesRoute(scope: Scope, name: string): Route<answers.Lines> {
  return address("lines", { ...samplesOf(scope), function: name, context: SOURCE_CONTEXT });
}

export function checkRoute(sides: Sides): Route<answers.Check> {
  return address("check", comparing(sides));
}

export function changesRoute(sides: Sides, limit: number): Route<answers.Changes> {
  return address("diff", { ...comparing(sides), limit });
}

export function diffTreeRoute(sides: Sides, zoom: Zoom): Route<Diff> {
  return address("diff", { ...comparing(sides), ...drawing(zoom), format: "tree" });
}

export function exportAddress(scope: Scope, part: Zoom | { function: string }, format: string) {
  const chosen = "path" in part ? { ...drawing(part), limit: undefined } : part;
  return address("export", { ...samplesOf(scope), ...chosen, format });
}

export function diffPictureAddress(sides: Sides, zoom: Zoom, format: string): string {
  return address("diff", { ...comparing(sides), ...drawing(zoom), limit: undefined, format });
}

export function uploadRoute(parameters: {
  service: string;
  version: string;
  time: string;
}): Route<{ type: string }> {
  return address("profiles", parameters);
}
