// Saving a view as a file. It is fetched, since a plain link would not carry the key.

import { useState } from "preact/hooks";
import { fetchFile, type Failure } from "../api/client";
import { Icon } from "./icon";
import { Popover } from "./popover";
import { Fault } from "./status";

const FORMATS = {
  pprof: { name: "pprof", extension: "pb.gz" },
  folded: { name: "Folded stacks", extension: "folded" },
  svg: { name: "SVG picture", extension: "svg" },
  html: { name: "HTML page", extension: "html" },
  firefox: { name: "Firefox Profiler", extension: "firefox.json" },
  "trace-event": { name: "Perfetto", extension: "trace.json" },
};

type Format = keyof typeof FORMATS;
const USUAL_FORMATS: Format[] = ["pprof", "folded", "svg", "html"];

export interface Offer {
  /** Needed where there are several. */
  heading?: string;
  /** The file's name, without its extension. */
  stem: string;
  formats?: Format[];
  address: (format: Format) => string;
}

/** The browser has begun to save it well before then. */
const KEPT_MS = 60_000;

function save(bytes: Blob, name: string) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEPT_MS);
}

export function Download({ offers }: { offers: Offer[] }) {
  const face = (
    <>
      <Icon name="download" />
      Download
    </>
  );
  return (
    <Popover label="Download this view" class="quiet" face={face}>
      {(close) => <Menu offers={offers} close={close} />}
    </Popover>
  );
}

function Menu({ offers, close }: { offers: Offer[]; close: () => void }) {
  const [busy, setBusy] = useState(false);
  const [failure, setFailure] = useState<Failure>();
  const download = async ({ stem, address }: Offer, format: Format) => {
    setBusy(true);
    const answer = await fetchFile(address(format));
    setBusy(false);
    if ("failure" in answer) {
      setFailure(answer.failure);
      return;
    }
    const safe = stem.replace(/[^\p{L}\p{N}._-]+/gu, "_").slice(0, 60);
    save(answer.data, `${safe}.${FORMATS[format].extension}`);
    close();
  };
  return (
    <div class="menu">
      {offers.map((offer) => (
        <div key={offer.heading} role="group" aria-label={offer.heading}>
          {offer.heading && <h3>{offer.heading}</h3>}
          {(offer.formats ?? USUAL_FORMATS).map((format) => (
            <button key={format} disabled={busy} onClick={() => void download(offer, format)}>
              {FORMATS[format].name} <span class="muted">.{FORMATS[format].extension}</span>
            </button>
          ))}
        </div>
      ))}
      {busy && <p class="hint">Preparing the file…</p>}
      <Fault failure={failure} />
    </div>
  );
}
