import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

interface Props {
  /** What the button shows. */
  face: ComponentChildren;
  /** The name of what opens. */
  label: string;
  class?: string;
  /** Made afresh each time that it opens. */
  children: (close: () => void) => ComponentChildren;
}

const MARGIN = 8;

/** A button, and a panel that opens beneath it, above everything else. */
export function Popover({ face, label, class: kind, children }: Props) {
  const [open, setOpen] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  const panel = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    if (!button.current || !panel.current) return;
    button.current.popoverTargetElement = panel.current;
    const { left, bottom } = button.current.getBoundingClientRect();
    const furthest = innerWidth - panel.current.offsetWidth - MARGIN;
    panel.current.style.left = `${Math.max(MARGIN, Math.min(left, furthest))}px`;
    panel.current.style.top = `${bottom + 4}px`;
    panel.current.style.maxHeight = `${innerHeight - bottom - 4 - MARGIN}px`;
  }, [open]);

  const close = () => panel.current?.hidePopover();
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Escape" || !open || event.defaultPrevented) return;
    event.preventDefault(); // or a flame graph would zoom out as well
    close();
  };
  return (
    <div class="popover-holder" onKeyDown={onKeyDown}>
      <button type="button" ref={button} class={kind} aria-expanded={open} title={label}>
        {face}
      </button>
      <div
        ref={panel}
        class="popover"
        popover="auto"
        role="dialog"
        aria-label={label}
        onToggle={(event) => setOpen(event.newState === "open")}
      >
        {open && children(close)}
      </div>
    </div>
  );
}
