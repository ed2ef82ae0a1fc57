// The self-contained file that `smolder export --format html` writes. It holds the whole tree.

import { render } from "preact";
import { Brand } from "../common/brand";
import { useLocation } from "../common/location";
import { FlamePanel } from "../flame/panel";
import { useFlameState } from "../flame/state";
import type { Tree } from "../flame/tree";

/** What src/formats/html.c writes. */
interface Data {
  title: string;
  tree: Tree;
}

function Export({ title, tree }: Data) {
  const flame = useFlameState(...useLocation());
  return (
    <>
      <header class="top-bar">
        <Brand />
        <bdi class="title">{title}</bdi>
        <span class="hint">Click a frame to zoom in. Esc zooms out, and / searches.</span>
      </header>
      <main>
        <FlamePanel tree={tree} {...flame} />
      </main>
    </>
  );
}

const data = JSON.parse(document.getElementById("data")?.textContent ?? "") as Data;
if (data.title) document.title = `${data.title} · Smolder`;
document.body.replaceChildren();
render(<Export {...data} />, document.body);
