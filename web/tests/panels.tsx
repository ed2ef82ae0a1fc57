// A page of flame panels with the options that an export does not use. panels.test.ts drives it.

import { render } from "preact";
import { useState } from "preact/hooks";
import { FlamePanel } from "../src/flame/panel";
import type { Path, Tree } from "../src/flame/tree";

export interface PanelsData {
  callers: Tree;
  /** The trees that a server would send, by the length of their path. */
  served: Tree[];
}

function Panels({ callers, served }: PanelsData) {
  const [search, onSearch] = useState("");
  const [opened, onOpen] = useState("");
  const [upper, setUpper] = useState<Path>(callers.path);
  const [lower, setLower] = useState<Path>([]);
  const [tree, setTree] = useState(served[0]);
  const shared = { search, onSearch, onOpen, colorBy: "language", onColorBy: () => {} } as const;
  return (
    <>
      <p>
        <output id="opened">{opened}</output>
        <button onClick={() => setTree(served[lower.length])}>Answer</button>
      </p>
      <main style={{ flexDirection: "column" }}>
        <FlamePanel
          {...shared}
          label="Callers"
          title="Callers"
          tree={callers}
          zoom={upper}
          onZoom={setUpper}
          floor={1}
          upward
          inverted
          compact
        />
        <FlamePanel
          {...shared}
          label="Served"
          tree={tree}
          zoom={lower}
          onZoom={setLower}
          toolbar={<textarea />}
        />
      </main>
    </>
  );
}

const data = JSON.parse(document.getElementById("data")?.textContent ?? "") as PanelsData;
render(<Panels {...data} />, document.body.appendChild(document.createElement("div")));
