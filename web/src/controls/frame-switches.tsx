import { Switch } from "./pickers";
import { usePlace } from "./place";

const KINDS = [
  ["hide_native", "Native", "Frames of programs and libraries, as opposed to interpreted ones"],
  ["hide_kernel", "Kernel", "Frames in the kernel"],
  ["hide_inlined", "Inlined", "Functions that a compiler merged into their callers"],
] as const;

/** A zoom names frames that may then be gone, so each of these leaves it. */
const NO_ZOOM = { path: "", callers: "", callees: "" };

export function FrameSwitches() {
  const { parameters, navigate } = usePlace();
  return (
    <div class="switches" role="group" aria-label="Frames to show">
      <span class="muted">Show</span>
      {KINDS.map(([name, label, hint]) => (
        <Switch
          key={name}
          label={label}
          hint={`${hint}. A hidden frame's time goes to its caller.`}
          on={!parameters.has(name)}
          onChange={(on) => navigate({ [name]: on ? "" : "true", ...NO_ZOOM })}
        />
      ))}
    </div>
  );
}

export function IdleSwitch() {
  const { parameters, navigate } = usePlace();
  return (
    <div class="switches">
      <Switch
        label="Idle threads"
        hint="The waits of threads that have no work, such as those of a pool or an event loop"
        on={!parameters.has("hide_idle")}
        onChange={(on) => navigate({ hide_idle: on ? "" : "true", ...NO_ZOOM })}
      />
    </div>
  );
}

export function InvertSwitch() {
  const { parameters, navigate } = usePlace();
  return (
    <Switch
      label="Invert"
      hint="Start from the functions that were running, with their callers beneath"
      on={parameters.has("invert")}
      onChange={(on) => navigate({ invert: on ? "true" : "", ...NO_ZOOM })}
    />
  );
}
