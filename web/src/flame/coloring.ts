// Which colour each frame of a tree has, and the legend that says so.

import { useLayoutEffect, useMemo } from "preact/hooks";
import { Shared, useShared } from "../common/shared";
import type { Theme } from "../common/theme";
import {
  FAMILIES,
  MODULE_SWATCHES,
  OTHER_MODULES,
  changeLegend,
  familyOf,
  swatchColor,
  type ColorBy,
  type Family,
  type Frame,
  type LegendKey,
  type Swatch,
} from "./colors";
import { readable } from "./names";
import type { Tree } from "./tree";
import { perTree } from "./view";

export interface Coloring {
  swatchOf: (frame: Frame) => Swatch;
  legend: (theme: Theme) => LegendKey[];
}

/** The module that has each of MODULE_SWATCHES. */
export type Owners = readonly (string | undefined)[];

const familiesIn = perTree(({ nodes }) => {
  const families = new Set<Family>();
  for (const node of nodes) families.add(familyOf(node));
  return families;
});

/** Interpreted code has no module, so its language stands for one. */
function moduleOf(frame: Frame): string {
  if (frame.module) return frame.module;
  return frame.kind === "native" || frame.kind === "unknown" ? "" : familyOf(frame).label;
}

/** A module weighs as much as its frames cover of the graph. */
const weighModules = perTree(({ nodes }) => {
  const weights = new Map<string, number>();
  for (const node of nodes) {
    if (node.kind === "marker") continue;
    const module = moduleOf(node);
    weights.set(module, (weights.get(module) ?? 0) + node.total);
  }
  return weights;
});

/**
 * Gives the free colours to the heaviest modules that have none. If `mayTake`, a module also takes
 * the colour of one that has under half its weight, a margin that a refresh does not cross and
 * recross.
 */
export function assignModules(before: Owners, tree: Tree, mayTake: boolean): Owners {
  const weights = weighModules(tree);
  const owners = MODULE_SWATCHES.map((_, slot) => before[slot]);
  const heaviest = [...weights].sort((a, b) => b[1] - a[1]).slice(0, owners.length);
  for (const [module, weight] of heaviest) {
    if (owners.includes(module)) continue;
    const held = owners.map((owner) => (owner === undefined ? -1 : (weights.get(owner) ?? 0)));
    const least = Math.min(...held);
    if (least < 0 || (mayTake && 2 * least < weight)) owners[held.indexOf(least)] = module;
  }
  return owners.every((owner, slot) => owner === before[slot]) ? before : owners;
}

function keyOf(family: Family, theme: Theme): LegendKey {
  return [family.label, swatchColor(family, theme)];
}

function byLanguage(tree: Tree): Coloring {
  const legend = (theme: Theme) =>
    tree.comparison
      ? changeLegend(theme)
      : Object.values(FAMILIES)
          .filter((family) => familiesIn(tree).has(family))
          .map((family) => keyOf(family, theme));
  return { swatchOf: familyOf, legend };
}

function byModule(tree: Tree, owners: Owners): Coloring {
  const swatchOf = (frame: Frame) =>
    frame.kind === "marker"
      ? familyOf(frame)
      : (MODULE_SWATCHES[owners.indexOf(moduleOf(frame))] ?? OTHER_MODULES);
  const legend = (theme: Theme) => {
    const weights = weighModules(tree);
    const keys = MODULE_SWATCHES.flatMap((swatch, slot): LegendKey[] => {
      const module = owners[slot];
      if (module === undefined || !weights.has(module)) return [];
      const file = module.slice(module.lastIndexOf("/") + 1) || module || "No module";
      return [[readable(file, 40), swatchColor(swatch, theme), readable(module)]];
    });
    if (weights.size > keys.length) keys.push(keyOf(OTHER_MODULES, theme));
    for (const family of [FAMILIES.waiting, FAMILIES.region, FAMILIES.marker])
      if (familiesIn(tree).has(family)) keys.push(keyOf(family, theme));
    return keys;
  };
  return { swatchOf, legend };
}

// Every panel on the page shares these, so that one legend is true of them all.
const pageOwners = new Shared<Owners>([]);

/** Only a panel that `leads` can change a module's colour: one with a legend, and not zoomed. */
export function useColoring(tree: Tree, colorBy: ColorBy, leads: boolean): Coloring {
  const owners = useShared(pageOwners);
  const modules = colorBy === "module" && !tree.comparison;
  useLayoutEffect(() => {
    if (modules) pageOwners.set(assignModules(pageOwners.value, tree, leads));
  }, [tree, modules, leads]);
  return useMemo(
    () => (modules ? byModule(tree, owners) : byLanguage(tree)),
    [tree, modules, owners],
  );
}
