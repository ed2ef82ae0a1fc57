import type { Change, Tree } from "./tree";
import type { View } from "./view";

export type Matcher = (name: string) => boolean;

/** The search for one function alone. */
export function exactly(name: string): string {
  return `"${name}"`;
}

/** Text matches any part of a name, in any case. In double quotes it is one whole name. */
export function matcherFor(search: string): Matcher | undefined {
  if (search === "") return undefined;
  if (/^".*"$/s.test(search)) {
    const whole = search.slice(1, -1);
    return (name) => name === whole;
  }
  const part = search.toLowerCase();
  return (name) => name.toLowerCase().includes(part);
}

/** A search of one tree. Each name is read once, so a zoom reads none. */
export interface Hits {
  matches: Matcher;
  /** Whether any node from `first` up to `end` matches. */
  within: (first: number, end: number) => boolean;
}

export function findHits({ nodes }: Tree, matches: Matcher): Hits {
  const before = new Int32Array(nodes.length + 1);
  let count = 0;
  nodes.forEach(({ name }, at) => (before[at + 1] = matches(name) ? ++count : count));
  return { matches, within: (first, end) => before[first] !== before[end] };
}

export interface Matched {
  /** Each sample counts once, however many of its frames match. */
  value: number;
  /** The same for each side of a comparison. */
  sides: Change["total"];
  /** False if frames that were pruned might match too. */
  exact: boolean;
}

export function measureMatches(view: View, { matches, within }: Hits): Matched {
  const root = view.path.at(-1);
  if (root !== undefined && matches(root))
    return { value: view.value, sides: view.change?.total ?? [0, 0], exact: true };

  const { tree, index, end } = view;
  let [value, base, next, exact] = [0, 0, 0, view.pruned === 0];
  for (let at = view.first; at < end;) {
    const after = index.ends[at] ?? end;
    if (within(at, at + 1)) {
      const sides = tree.comparison && tree.nodes[at]?.change?.total;
      value += index.totals[at] ?? 0;
      base += sides?.[0] ?? 0;
      next += sides?.[1] ?? 0;
      at = after;
    } else if (exact && index.hasPruned) {
      exact = tree.nodes[at++]?.pruned === 0;
    } else {
      at = within(at, after) ? at + 1 : after;
    }
  }
  return { value, sides: [base, next], exact };
}

/** The nodes of the view that match, widest first. */
export function rankMatches({ index: { totals }, first, end }: View, { within }: Hits): number[] {
  const found = [];
  for (let at = first; at < end; at++) if (within(at, at + 1)) found.push(at);
  return found.sort((a, b) => (totals[b] ?? 0) - (totals[a] ?? 0));
}
