// The self-contained file that `export` and `diff` write as HTML. It holds the whole tree.

import { render } from "preact";
import { Brand } from "../common/brand";
import { useLocation } from "../common/location";
import { treeOfDiff, type Diff } from "../flame/changes";
import { FlamePanel } from "../flame/panel";
import { useFlameState } from "../flame/state";
import { startsWith, type Tree } from "../flame/tree";

/** What src/formats/html.c writes. */
type Data = { title: string } & ({ tree: Tree } | { diff: Diff });

function Export({ title, tree }: { title: string; tree: Tree }) {
  const flame = useFlameState(...useLocation());
  // A file that was exported with a path holds nothing above it.
  const zoom = startsWith(flame.zoom, tree.path) ? flame.zoom : tree.path;
  return (
    <>
      <header class="top-bar">
        <Brand />
        <bdi class="title">{title}</bdi>
        <span class="hint">
          Click a frame to zoom in. Esc zooms out, / searches, and arrows move.
        </span>
      </header>
      <main>
        <FlamePanel tree={tree} {...flame} zoom={zoom} floor={tree.path.length} />
      </main>
    </>
  );
}

const data = JSON.parse(document.getElementById("data")?.textContent ?? "") as Data;
if (data.title) document.title = `${data.title} · Smolder`;
document.body.replaceChildren();
const tree = "diff" in data ? treeOfDiff(data.diff) : data.tree;
render(<Export title={data.title} tree={tree} />, document.body);
