// The part of a tree that a zoom shows. It copies nothing, and finding it reads only the siblings
// along its path, so a zoom costs the same in a tree of any size.

import { startsWith, type Change, type Path, type Tree, type TreeNode } from "./tree";

/** What a walk needs of each node, packed so that it can skip those that it does not draw. */
export interface Index {
  /** Where each node's descendants end, and so where its next sibling is. */
  ends: Int32Array;
  totals: Float64Array;
  hasPruned: boolean;
  hasNegative: boolean;
}

export interface View {
  tree: Tree;
  index: Index;
  path: Path;
  /** The node at the path, unless that is the tree's own root. */
  node: TreeNode | undefined;
  value: number;
  self: number;
  pruned: number;
  change: Change | undefined;
  /** The range of the tree's nodes that is beneath the path. */
  first: number;
  end: number;
}

/** Remembers what `compute` says of each tree, for as long as the tree is kept. */
export function perTree<T>(compute: (tree: Tree) => T): (tree: Tree) => T {
  const results = new WeakMap<Tree, T>();
  return (tree) => {
    const result = results.get(tree) ?? compute(tree);
    results.set(tree, result);
    return result;
  };
}

const indexOf = perTree(({ nodes, self, pruned }): Index => {
  const index = {
    ends: new Int32Array(nodes.length).fill(nodes.length),
    totals: new Float64Array(nodes.length),
    hasPruned: pruned !== 0,
    hasNegative: self < 0 || pruned < 0,
  };
  const open: number[] = [];
  nodes.forEach((node, at) => {
    while (open.length > node.depth) index.ends[open.pop() ?? 0] = at;
    open.push(at);
    index.totals[at] = node.total;
    index.hasPruned ||= node.pruned !== 0;
    index.hasNegative ||= node.self < 0 || node.pruned < 0;
  });
  return index;
});

/** The view at `path`, or at as much of it as the tree has. `path` must start with the tree's. */
export function nearestView(tree: Tree, path: Path): View {
  const index = indexOf(tree);
  let [first, end, depth] = [0, tree.nodes.length, tree.path.length];
  let node: TreeNode | undefined;
  for (; depth < path.length; depth++) {
    let at = first;
    while (at < end && tree.nodes[at]?.name !== path[depth]) at = index.ends[at] ?? end;
    if (at >= end) break;
    [node, first, end] = [tree.nodes[at], at + 1, index.ends[at] ?? end];
  }
  const { self, pruned, change } = node ?? tree;
  const value = node?.total ?? tree.value;
  return { tree, index, path: path.slice(0, depth), node, value, self, pruned, change, first, end };
}

/** Undefined if the tree has no such node. */
export function viewOf(tree: Tree, path: Path): View | undefined {
  const view = startsWith(path, tree.path) ? nearestView(tree, path) : undefined;
  return view?.path.length === path.length ? view : undefined;
}

/** The whole path of the node at `target`, which must be in the view. */
export function pathTo({ tree, index, path, first }: View, target: number): Path {
  const names = [...path];
  for (let at = first; at <= target;) {
    const end = index.ends[at] ?? Infinity;
    if (end > target) names.push(tree.nodes[at++]?.name ?? "");
    else at = end;
  }
  return names;
}
