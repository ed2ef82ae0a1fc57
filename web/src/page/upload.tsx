// Uploading files that are dropped anywhere on the page, or chosen with the button.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { fetchJson, type Answer } from "../api/client";
import { revision } from "../api/request";
import { uploadRoute } from "../api/routes";
import { withLabel } from "../api/selector";
import { formatCount, formatValue } from "../common/units";
import { Icon } from "../controls/icon";
import { Switch } from "../controls/pickers";
import { linkTo, usePlace } from "../controls/place";
import { Fault } from "../controls/status";

interface Item {
  file: File;
  /** Its idempotency key, so that trying again never counts it twice. */
  id: string;
}

function itemsOf(files: FileList | null | undefined): Item[] {
  return [...(files ?? [])].map((file) => ({
    file,
    id: crypto.getRandomValues(new Uint32Array(4)).join("-"),
  }));
}

/** Says whether files are being dragged over the page. */
function useDrop(onDrop: (items: Item[]) => void): boolean {
  const [over, setOver] = useState(false);
  useEffect(() => {
    const controller = new AbortController();
    const listen = (name: "dragover" | "dragleave" | "drop", act: (event: DragEvent) => void) => {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        act(event);
      };
      addEventListener(name, listener, { signal: controller.signal });
    };
    listen("dragover", () => setOver(true));
    listen("dragleave", ({ relatedTarget }) => setOver(relatedTarget !== null));
    listen("drop", ({ dataTransfer }) => {
      setOver(false);
      onDrop(itemsOf(dataTransfer?.files));
    });
    return () => controller.abort();
  }, [onDrop]);
  return over;
}

export function Upload() {
  const [items, setItems] = useState<Item[]>([]);
  const chooser = useRef<HTMLInputElement>(null);
  const over = useDrop(setItems);
  return (
    <>
      <button
        class="quiet"
        title="Or drop a file on the page"
        onClick={() => chooser.current?.click()}
      >
        <Icon name="upload" />
        Upload
      </button>
      <input
        ref={chooser}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          setItems(itemsOf(currentTarget.files));
          currentTarget.value = "";
        }}
      />
      {over && <div class="drop-zone">Drop a profile to upload it</div>}
      {items[0] && <UploadDialog key={items[0].id} items={items} onClose={() => setItems([])} />}
    </>
  );
}

function UploadDialog({ items, onClose }: { items: Item[]; onClose: () => void }) {
  const place = usePlace();
  const { about, hasFiles } = place;
  const firstName = items[0]?.file.name ?? "";
  const [service, setService] = useState(
    hasFiles ? firstName : firstName.replace(/(?<=.)\..*/s, ""),
  );
  const [version, setVersion] = useState("");
  const [ownTime, setOwnTime] = useState(false);
  const [busy, setBusy] = useState(false);
  const [fault, setFault] = useState<string>();
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);

  const [closed] = useState(() => new AbortController());
  useEffect(() => () => closed.abort(), [closed]);

  const send = async ({ file, id }: Item): Promise<Answer<{ type: string }>> => {
    if (file.size > about.max_upload_size) {
      const limit = formatValue(about.max_upload_size, "bytes");
      return {
        failure: { message: `it is larger than the server's limit of ${limit}`, passing: false },
      };
    }
    const route = uploadRoute({ service, version, time: ownTime ? "" : "now" });
    return fetchJson(route, {
      body: file,
      headers: { "Idempotency-Key": id },
      cancel: closed.signal,
    });
  };
  const submit = async () => {
    setBusy(true);
    let type = "";
    for (const [sent, item] of items.entries()) {
      const answer = await send(item);
      if (closed.signal.aborted) return;
      if ("failure" in answer) {
        const before = sent > 0 ? `. Before it, ${formatCount(sent, "file")} went through` : "";
        setFault(`could not upload ${item.file.name}: ${answer.failure.message}${before}`);
        setBusy(false);
        return;
      }
      type ||= answer.data.type;
    }
    revision.set(revision.value + 1);
    const labels = version && withLabel("", "version", version);
    const range = { from: ownTime ? "now-30d" : "", to: "" };
    location.assign(linkTo(place, "explore", { service, type, labels, ...range }, "range"));
    onClose();
  };

  return (
    <dialog ref={dialog} aria-label="Upload" onClose={onClose}>
      <form
        class="form"
        onSubmit={(event) => {
          event.preventDefault();
          void submit();
        }}
      >
        <h2>Upload {items.length === 1 ? "a profile" : `${items.length} profiles, as one`}</h2>
        <ul class="files">
          {items.map(({ file, id }) => (
            <li key={id}>
              <bdi class="cut">{file.name}</bdi>
              <span class="muted">{formatValue(file.size, "bytes")}</span>
            </li>
          ))}
        </ul>
        <label class="field">
          {hasFiles ? "Name" : "Service"}
          <input
            required
            value={service}
            onInput={(event) => setService(event.currentTarget.value)}
          />
        </label>
        {!hasFiles && (
          <>
            <label class="field">
              Version, if it has one
              <input value={version} onInput={(event) => setVersion(event.currentTarget.value)} />
            </label>
            <Switch
              label="File it under the time it was recorded, not now"
              on={ownTime}
              onChange={setOwnTime}
            />
          </>
        )}
        <Fault failure={fault === undefined ? undefined : { message: fault }} />
        <div class="buttons">
          <button class="primary" disabled={busy}>
            {busy ? "Uploading…" : "Upload"}
          </button>
          <button type="button" onClick={onClose}>
            Cancel
          </button>
        </div>
      </form>
    </dialog>
  );
}
