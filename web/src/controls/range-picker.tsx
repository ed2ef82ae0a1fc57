import { useState } from "preact/hooks";
import { fetchJson, type Failure } from "../api/client";
import { servicesRoute, type Range } from "../api/routes";
import { formatInstant, formatSpan, readInstant } from "../common/time";
import { Icon } from "./icon";
import { ALL_STORED } from "./place";
import { Popover } from "./popover";
import { Fault } from "./status";

const PRESETS = new Map([
  ["now-1m", "minute"],
  ["now-5m", "5 minutes"],
  ["now-15m", "15 minutes"],
  ["now-1h", "hour"],
  ["now-6h", "6 hours"],
  ["now-24h", "24 hours"],
  ["now-7d", "7 days"],
  ["now-30d", "30 days"],
]);

function describeTime(text: string): string {
  const instant = readInstant(text);
  return instant === undefined ? text : formatInstant(instant);
}

export function describeRange({ from, to }: Range): string {
  if (from === "") {
    const later = PRESETS.get(to);
    return `The hour before ${later ? `the last ${later}` : describeTime(to)}`;
  }
  if (from === ALL_STORED.from && to === ALL_STORED.to) return "All that is stored";
  const preset = PRESETS.get(from);
  if (to === "now" && preset) return `Last ${preset}`;
  const [start, end] = [readInstant(from), readInstant(to)];
  if (start !== undefined && end !== undefined) return formatSpan(start, end);
  return `${describeTime(from)} – ${describeTime(to)}`;
}

interface Props {
  label: string;
  range: Range;
  onChange: (range: Range) => void;
}

export function RangePicker({ label, range, onChange }: Props) {
  const face = (
    <>
      <Icon name="clock" />
      <span class="unseen">{label}:</span>
      <span class="cut">{describeRange(range)}</span>
      <Icon name="chevron" />
    </>
  );
  return (
    <Popover label={label} class="range" face={face}>
      {(close) => {
        const choose = (chosen: Range) => {
          close();
          onChange(chosen);
        };
        return (
          <div class="range-choices">
            <div class="menu">
              {[...PRESETS].map(([from, name]) => (
                <button
                  key={from}
                  aria-current={range.to === "now" && range.from === from}
                  onClick={() => choose({ from, to: "now" })}
                >
                  Last {name}
                </button>
              ))}
            </div>
            <RangeForm range={range} onChange={choose} />
          </div>
        );
      }}
    </Popover>
  );
}

/** The server reads the times, and explains any that it cannot. */
function RangeForm({ range, onChange }: Omit<Props, "label">) {
  const [draft, setDraft] = useState({ from: range.from, to: range.to });
  const [failure, setFailure] = useState<Failure>();
  const submit = async () => {
    const typed = { from: draft.from.trim(), to: draft.to.trim() };
    const answer = await fetchJson(servicesRoute(typed));
    if ("failure" in answer) setFailure(answer.failure);
    else onChange(typed);
  };
  const field = (label: string, name: keyof Range) => (
    <label class="field">
      {label}
      <input
        required
        spellcheck={false}
        value={draft[name]}
        onInput={(event) => setDraft({ ...draft, [name]: event.currentTarget.value })}
      />
    </label>
  );
  return (
    <form
      class="form"
      onSubmit={(event) => {
        event.preventDefault();
        void submit();
      }}
    >
      {field("From", "from")}
      {field("To", "to")}
      <p class="hint">
        Such as <code>now-2h</code>, <code>2026-06-30T14:00:00Z</code>, or Unix seconds.
      </p>
      <Fault failure={failure} />
      <button class="primary">Apply</button>
    </form>
  );
}
