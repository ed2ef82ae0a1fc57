import { readable, shorterForms } from "./names";
import type { Path } from "./tree";

/** A long path shows its root and this many of its last names. */
const SHOWN = 4;
/** In characters. A longer name loses its arguments and qualifiers first. */
const LONGEST = 28;
const LONGEST_CURRENT = 56;

interface Props {
  path: Path;
  /** The root is the path's first `floor` names. */
  floor: number;
  rootName: string;
  onZoom: (path: Path) => void;
}

function shorten(name: string, isCurrent: boolean): string {
  const longest = isCurrent ? LONGEST_CURRENT : LONGEST;
  const forms = [readable(name), ...(name.length > longest ? shorterForms(name) : [])];
  return forms.find((form) => form.length <= longest) ?? forms.at(-1) ?? "";
}

export function Breadcrumbs({ path, floor, rootName, onZoom }: Props) {
  const hidden = path.length - floor > SHOWN + 1 ? path.length - floor - SHOWN : 0;
  const first = floor + hidden;
  const crumb = (label: string, length: number, title: string) => (
    <li key={length} class={length <= first ? "kept" : undefined}>
      <button
        class="name"
        dir="auto"
        title={title}
        aria-current={length === path.length ? "location" : undefined}
        onClick={() => onZoom(path.slice(0, length))}
      >
        {label}
      </button>
    </li>
  );
  return (
    <nav class="breadcrumbs" aria-label="Zoom">
      <ol>
        {crumb(shorten(rootName, path.length === floor), floor, "The whole graph (Esc)")}
        {hidden > 0 &&
          crumb(`${hidden.toLocaleString("en")} more`, first, readable(path[first - 1] ?? ""))}
        {path
          .slice(first)
          .map((name, i) =>
            crumb(shorten(name, first + i + 1 === path.length), first + i + 1, readable(name)),
          )}
      </ol>
    </nav>
  );
}
