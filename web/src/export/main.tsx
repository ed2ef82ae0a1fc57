// The self-contained file that `smolder export --format html` writes. It holds the whole tree.

import { render } from "preact";
import { Brand } from "../common/brand";
import { useLocation } from "../common/location";
import { FlamePanel } from "../flame/panel";
import { useFlameState } from "../flame/state";
import type { Tree } from "../flame/tree";

function Export({ tree }: { tree: Tree }) {
  const flame = useFlameState(...useLocation());
  return (
    <>
      <header class="top-bar">
        <Brand />
        <span class="muted">Click a frame to zoom in. Esc zooms out, and / searches.</span>
      </header>
      <main>
        <FlamePanel tree={tree} {...flame} />
      </main>
    </>
  );
}

const tree = JSON.parse(document.getElementById("tree")?.textContent ?? "") as Tree;
document.body.replaceChildren();
render(<Export tree={tree} />, document.body);
