// The filters on samples and function names, which are needed less often than labels are.

import { useState } from "preact/hooks";
import { fetchJson, type Failure } from "../api/client";
import { topRoute, type Scope } from "../api/routes";
import { Icon } from "./icon";
import { SAMPLE_FILTERS, usePlace } from "./place";
import { Popover } from "./popover";
import { SelectorField } from "./selector-field";
import { Fault } from "./status";

const EXPRESSIONS = [
  ["focus", "Only stacks with a function that matches"],
  ["ignore", "No stacks with a function that matches"],
  ["hide", "Hide the functions that match"],
] as const;
const DURING = ["during", "Only this part of the timeline"] as const;

export function SampleFilters({ scope }: { scope: Scope }) {
  const count = SAMPLE_FILTERS.filter((name) => scope.filters[name]).length;
  const face = (
    <>
      More filters
      {count > 0 && <span class="count">{count}</span>}
      <Icon name="chevron" />
    </>
  );
  return (
    <Popover label="More filters" face={face}>
      {(close) => <FilterForm scope={scope} close={close} />}
    </Popover>
  );
}

function FilterForm({ scope, close }: { scope: Scope; close: () => void }) {
  const { navigate, about } = usePlace();
  const fields = about.timelines.includes(scope.service) ? [...EXPRESSIONS, DURING] : EXPRESSIONS;
  const [draft, setDraft] = useState<Record<string, string>>(
    Object.fromEntries(fields.map(([name]) => [name, scope.filters[name] ?? ""])),
  );
  const [failure, setFailure] = useState<Failure>();
  const apply = async () => {
    // An empty range, so that the server only checks the expressions.
    const trial = { ...scope, labels: "", from: "0", to: "0", filters: draft };
    const answer = await fetchJson(topRoute(trial, { limit: 1 }));
    if ("failure" in answer) {
      setFailure(answer.failure);
      return;
    }
    navigate({ ...draft, path: "" });
    close();
  };
  return (
    <form
      class="form wide"
      onSubmit={(event) => {
        event.preventDefault();
        void apply();
      }}
    >
      <div class="field">
        Samples' own labels
        <SelectorField
          label="Samples' own labels"
          placeholder='such as thread="worker"'
          kind="sample"
          scope={scope}
          value={scope.filters.where ?? ""}
          onChange={(where) => navigate({ where })}
        />
      </div>
      {fields.map(([name, label]) => (
        <label key={name} class="field">
          {label}
          <input
            class="code"
            spellcheck={false}
            placeholder={name === "during" ? "such as 1.5s..2s" : "regular expression"}
            value={draft[name]}
            onInput={(event) => setDraft({ ...draft, [name]: event.currentTarget.value })}
          />
        </label>
      ))}
      <Fault failure={failure} />
      <div class="buttons">
        <button class="primary">Apply</button>
        <button
          type="button"
          onClick={() => {
            navigate(Object.fromEntries(SAMPLE_FILTERS.map((name) => [name, ""])));
            close();
          }}
        >
          Clear all
        </button>
      </div>
    </form>
  );
}
