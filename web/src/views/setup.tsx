// How to send profiles here. It is also what an empty server shows.

import { useRef, useState } from "preact/hooks";
import { IconButton } from "../controls/icon";
import { Segments } from "../controls/pickers";
import { usePlace } from "../controls/place";
import { recipesFor } from "./recipes";

const COPIED_MS = 1500;

export function Setup() {
  const { about, parameters, navigate } = usePlace();
  const url = new URL(".", location.href).href.replace(/\/$/, "");
  const recipes = recipesFor(url, about.keys);
  const recipe = recipes.find(({ id }) => id === parameters.get("topic")) ?? recipes[0];
  if (!recipe) return null;
  const role = recipe.id === "mcp" ? "read" : "ingest";
  const isLocal = /^(localhost|127\.|\[::1\])/.test(location.hostname);
  return (
    <main class="page setup">
      <header>
        <h2>{about.last_seen === null ? "Send your first profile" : "Send profiles here"}</h2>
        {about.last_seen === null && (
          <p class="live" role="status">
            Nothing has arrived yet. This page will show the first profile that does.
          </p>
        )}
      </header>
      <Segments
        label="Way to connect"
        value={recipe.id}
        options={recipes.map(({ id, name }) => [id, name] as const)}
        onChange={(topic) => navigate({ topic })}
      />
      <section class="panel" aria-label={recipe.name}>
        <p>{recipe.summary}</p>
        {about.keys && (
          <Step
            words="This server asks for a key. Make one on its host, with the server's --data:"
            code={`export SMOLDER_API_KEY=$(smolder keys create --role ${role})`}
          />
        )}
        {recipe.steps.map((step) => (
          <Step key={step.words} {...step} />
        ))}
      </section>
      {isLocal && (
        <p class="hint">
          This address works only on this machine. For other hosts, create a key, and start the
          server with <code>--listen 0.0.0.0:4747</code>.
        </p>
      )}
    </main>
  );
}

function Step({ words, code }: { words: string; code: string }) {
  const [copied, setCopied] = useState(false);
  const block = useRef<HTMLPreElement>(null);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(code);
      setCopied(true);
      setTimeout(setCopied, COPIED_MS, false);
    } catch {
      // Over plain HTTP there is no clipboard, so leave it ready for the keyboard.
      if (block.current) getSelection()?.selectAllChildren(block.current);
    }
  };
  return (
    <div class="step">
      <h3>{words}</h3>
      <div class="snippet">
        <pre ref={block}>{code}</pre>
        <IconButton
          icon={copied ? "check" : "copy"}
          label={copied ? "Copied" : "Copy"}
          onClick={() => void copy()}
        />
      </div>
    </div>
  );
}
