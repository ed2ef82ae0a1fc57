// The trace or span that a view is narrowed to.

import type { Failure } from "../api/client";
import { Notice } from "../common/notice";
import { IconButton } from "./icon";
import { ID_FILTERS, usePlace } from "./place";
import { sentence } from "./status";

export function ChosenIds() {
  const { parameters, navigate } = usePlace();
  return (
    <>
      {ID_FILTERS.filter((name) => parameters.get(name)).map((name) => (
        <span class="chosen-id" key={name}>
          <span class="muted">{name === "trace" ? "Trace" : "Span"}</span>
          <code class="cut">{parameters.get(name)}</code>
          <IconButton
            icon="close"
            label={`Not only this ${name}`}
            onClick={() => navigate({ [name]: "", path: "" })}
          />
        </span>
      ))}
    </>
  );
}

export function IdNotFound({ failure }: { failure: Failure }) {
  const { navigate, live, parameters } = usePlace();
  const isMissing = failure.status === 404;
  return (
    <Notice title={isMissing ? "No samples have this id" : "That is not an id"}>
      <p>{sentence(failure.message)}</p>
      {isMissing && live && <p>This page keeps checking.</p>}
      <p class="buttons">
        {isMissing && parameters.has("from") && (
          <button onClick={() => navigate({ from: "", to: "" })}>Search all that is stored</button>
        )}
        <button onClick={() => navigate({ trace: "", span: "" })}>Show all samples</button>
      </p>
    </Notice>
  );
}
