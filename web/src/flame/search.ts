import type { Tree } from "./tree";

export type Matcher = (name: string) => boolean;

/** The search for one function alone. */
export function exactly(name: string): string {
  return `"${name}"`;
}

/** Text matches any part of a name, in any case. In double quotes it is one whole name. */
export function matcherFor(search: string): Matcher | undefined {
  if (search === "") return undefined;
  if (/^".*"$/s.test(search)) return (name) => name === search.slice(1, -1);
  const part = search.toLowerCase();
  return (name) => name.toLowerCase().includes(part);
}

export interface Matched {
  /** Each sample counts once, however many of its frames match. */
  value: number;
  /** False if frames that were pruned might match too. */
  exact: boolean;
}

export function measureMatches(tree: Tree, matches: Matcher): Matched {
  const root = tree.path.at(-1);
  if (root !== undefined && matches(root)) return { value: tree.value, exact: true };

  const matched = { value: 0, exact: tree.pruned === 0 };
  let countedBelow = Infinity;
  for (const node of tree.nodes) {
    if (node.depth > countedBelow) continue;
    if (matches(node.name)) {
      matched.value += node.total;
      countedBelow = node.depth;
    } else {
      matched.exact &&= node.pruned === 0;
      countedBelow = Infinity;
    }
  }
  return matched;
}
