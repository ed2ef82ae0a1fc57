// The pickers in the top bar.

import { useState } from "preact/hooks";
import type { Range } from "./api";

export const DEFAULT_RANGE: Range = { from: "now-15m", to: "now" };

const PRESETS = new Map([
  ["now-1m", "Last minute"],
  ["now-5m", "Last 5 minutes"],
  ["now-15m", "Last 15 minutes"],
  ["now-1h", "Last hour"],
  ["now-6h", "Last 6 hours"],
  ["now-24h", "Last 24 hours"],
  ["now-7d", "Last 7 days"],
  ["now-30d", "Last 30 days"],
]);

interface PickerProps {
  label: string;
  value: string;
  options: string[];
  onChange: (value: string) => void;
}

/** The value is always offered, even if a link or an earlier range brought it. */
export function Picker({ label, value, options, onChange }: PickerProps) {
  const sorted = [...new Set([value, ...options])].sort((a, b) => a.localeCompare(b));
  return (
    <label>
      <span>{label}</span>
      <select value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {sorted.map((option) => (
          <option key={option} value={option}>
            {option}
          </option>
        ))}
      </select>
    </label>
  );
}

interface RangeProps {
  range: Range;
  onChange: (range: Range) => void;
}

export function RangePicker({ range, onChange }: RangeProps) {
  const [editing, setEditing] = useState(false);
  const custom = editing || range.to !== "now" || !PRESETS.has(range.from);
  return (
    <>
      <label>
        <span>Time</span>
        <select
          value={custom ? "" : range.from}
          onChange={({ currentTarget: { value } }) => {
            setEditing(value === "");
            if (value !== "") onChange({ from: value, to: "now" });
          }}
        >
          {[...PRESETS].map(([from, label]) => (
            <option key={from} value={from}>
              {label}
            </option>
          ))}
          <option value="">Custom</option>
        </select>
      </label>
      {custom && <RangeForm key={`${range.from} ${range.to}`} range={range} onChange={onChange} />}
    </>
  );
}

/** The server reads the times, and explains any that it cannot. */
function RangeForm({ range, onChange }: RangeProps) {
  const [draft, setDraft] = useState(range);
  const field = (label: string, name: keyof Range) => (
    <label>
      <span>{label}</span>
      <input
        required
        spellcheck={false}
        title="now, now-2h, 2025-06-30T14:00:00Z or Unix seconds"
        value={draft[name]}
        onInput={(event) => setDraft({ ...draft, [name]: event.currentTarget.value })}
      />
    </label>
  );
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        onChange({ from: draft.from.trim(), to: draft.to.trim() });
      }}
    >
      {field("From", "from")}
      {field("To", "to")}
      <button>Apply</button>
    </form>
  );
}
