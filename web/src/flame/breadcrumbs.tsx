import type { Path } from "./tree";

/** A long path shows its root and this many of its last names. */
const SHOWN = 4;

export function Breadcrumbs({ path, onZoom }: { path: Path; onZoom: (path: Path) => void }) {
  const hidden = path.length > SHOWN + 1 ? path.length - SHOWN : 0;
  const crumb = (label: string, length: number, title = label) => (
    <li key={length}>
      <button
        class="name"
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
        {crumb("all", 0, "The whole graph (Esc)")}
        {hidden > 0 && crumb(`${hidden.toLocaleString("en")} more`, hidden, path[hidden - 1])}
        {path.slice(hidden).map((name, i) => crumb(name, hidden + i + 1))}
      </ol>
    </nav>
  );
}
