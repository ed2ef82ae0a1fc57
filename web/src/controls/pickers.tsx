// Choosing one of a few things.

interface PickerProps {
  label: string;
  value: string;
  options: string[];
  /** What the value "" reads as, if it is on offer. */
  empty?: string;
  onChange: (value: string) => void;
}

/** The value is always offered, even if a link or an earlier range brought it. */
export function Picker({ label, value, options, empty, onChange }: PickerProps) {
  const sorted = [...new Set([value, ...options])].filter(Boolean);
  sorted.sort((a, b) => a.localeCompare(b));
  return (
    <label class="picker">
      <span>{label}</span>
      <select
        aria-label={label}
        value={value}
        onChange={(event) => onChange(event.currentTarget.value)}
      >
        {empty !== undefined && <option value="">{empty}</option>}
        {sorted.map((option) => (
          <option key={option} value={option}>
            {option}
          </option>
        ))}
      </select>
    </label>
  );
}

interface SegmentsProps<T> {
  label: string;
  value: T;
  options: readonly (readonly [value: T, name: string, hint?: string])[];
  onChange: (value: T) => void;
}

export function Segments<T extends string>({ label, value, options, onChange }: SegmentsProps<T>) {
  return (
    <div class="segments" role="group" aria-label={label}>
      {options.map(([option, name, hint]) => (
        <button
          key={option}
          title={hint}
          aria-pressed={option === value}
          onClick={() => onChange(option)}
        >
          {name}
        </button>
      ))}
    </div>
  );
}

interface SwitchProps {
  label: string;
  hint?: string;
  on: boolean;
  onChange: (on: boolean) => void;
}

export function Switch({ label, hint, on, onChange }: SwitchProps) {
  return (
    <label class="switch" title={hint}>
      <input
        type="checkbox"
        checked={on}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      {label}
    </label>
  );
}
