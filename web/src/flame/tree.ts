// The call tree as /api/v1/tree sends it and an exported file holds it, and paths into it.

/** How a node differs between two profiles. */
export interface Change {
  total: readonly [base: number, next: number];
  self: readonly [base: number, next: number];
  /** Chance could explain the change of the total. */
  noise: boolean;
}

export interface TreeNode {
  name: string;
  /** 0 for the children of the tree's own root. */
  depth: number;
  total: number;
  self: number;
  /** The value of the children that were left out. */
  pruned: number;
  kind: string;
  module: string;
  inlined: boolean;
  change?: Change | undefined;
}

/** Amounts by what was waited for, the largest first. */
export type Waits = Record<string, number>;

export interface Tree {
  type: string;
  unit: string;
  /** Of the whole profile, whatever the path. */
  total: number;
  /** The tree's root, which `value`, `self` and `pruned` describe. */
  path: Path;
  /** The path begins with every call of a function, and not at the top. */
  merged?: boolean;
  value: number;
  self: number;
  pruned: number;
  /** Parts of `total`. `idle` is the part of the waits in which threads had no work. */
  waits?: Waits;
  idle?: number;
  gc?: number;
  /** In pre-order. */
  nodes: TreeNode[];
  /** Both are set in a differential graph; see changes.ts. */
  change?: Change | undefined;
  /** `scale` follows the type's name, and says how the sides were scaled. */
  comparison?: { scale: string; notes: string[]; baseTotal: number };
}

/** Function names, from the outermost caller. */
export type Path = readonly string[];

export function encodePath(path: Path): string {
  return path.map((name) => name.replace(/[\\;]/g, "\\$&")).join(";");
}

export function decodePath(text: string): Path {
  if (text === "") return [];
  const path = [];
  let name = "";
  for (let i = 0; i < text.length; i++) {
    if (text[i] === ";") {
      path.push(name);
      name = "";
    } else {
      name += text.charAt(text[i] === "\\" ? ++i : i);
    }
  }
  return [...path, name];
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.length <= path.length && prefix.every((name, i) => name === path[i]);
}
