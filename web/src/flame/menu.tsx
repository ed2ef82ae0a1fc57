// A frame's menu, and the long press that opens it on a touch screen.

import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { placeNear, type Point } from "./floating";
import { readable } from "./names";

export interface MenuItem {
  label: string;
  key?: string;
  act: () => void;
}

interface Props {
  name: string;
  items: MenuItem[];
  near: Point;
  onClose: () => void;
}

export function FrameMenu({ name, items, near, onClose }: Props) {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    placeNear(element.current, near, 2, "below");
    element.current?.querySelector("button")?.focus({ preventScroll: true });
  }, [near]);

  useEffect(() => {
    const closeIfOutside = ({ target }: Event) => {
      if (!(target instanceof Node && element.current?.contains(target))) onClose();
    };
    const events = ["pointerdown", "wheel", "resize"];
    for (const type of events) addEventListener(type, closeIfOutside, true);
    return () => events.forEach((type) => removeEventListener(type, closeIfOutside, true));
  }, [onClose]);

  const choose = (item: MenuItem) => {
    item.act();
    onClose();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const buttons = [...(element.current?.querySelectorAll("button") ?? [])];
    const at = buttons.findIndex((button) => button === document.activeElement);
    const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
    const item =
      event.ctrlKey || event.metaKey ? undefined : items.find((it) => it.key === event.key);
    if (next !== undefined) buttons.at(next % buttons.length)?.focus();
    else if (item) choose(item);
    else if (["Escape", "Tab", "/"].includes(event.key)) onClose();
    else return;
    event.preventDefault();
  };

  return (
    <div
      class="frame-menu"
      role="menu"
      tabIndex={-1}
      aria-label={readable(name, 200)}
      ref={element}
      onKeyDown={onKeyDown}
      onContextMenu={(event) => event.preventDefault()}
    >
      <p dir="auto" aria-hidden="true">
        {readable(name, 120)}
      </p>
      {items.map((item) => (
        <button
          key={item.label}
          role="menuitem"
          tabIndex={-1}
          aria-keyshortcuts={item.key}
          onPointerMove={(event) => event.currentTarget.focus()}
          onClick={() => choose(item)}
        >
          {item.label}
          {item.key && <span aria-hidden="true">{item.key}</span>}
        </button>
      ))}
    </div>
  );
}

const LONG_PRESS_MS = 500;

/** Some browsers send no contextmenu for a touch. A touch that scrolls is cancelled. */
export function useLongPress(onPress: (point: Point) => void) {
  const timer = useRef<number>();
  const pressed = useRef(false);
  const cancel = () => clearTimeout(timer.current);
  useEffect(() => cancel, []);
  return {
    onPointerDown: ({ pointerType, clientX: x, clientY: y }: PointerEvent) => {
      cancel();
      pressed.current = false;
      if (pointerType === "mouse") return;
      timer.current = window.setTimeout(() => {
        pressed.current = true;
        onPress({ x, y });
      }, LONG_PRESS_MS);
    },
    onPointerUp: cancel,
    onPointerCancel: cancel,
    // Lifting the finger would be a click.
    onTouchEnd: (event: TouchEvent) => {
      if (pressed.current && event.cancelable) event.preventDefault();
    },
  };
}

/** A page on plain HTTP has no navigator.clipboard, unless it is on this machine. */
export function copyText(text: string): void {
  if (isSecureContext) {
    navigator.clipboard.writeText(text).catch(() => copyByCommand(text));
  } else {
    copyByCommand(text);
  }
}

function copyByCommand(text: string) {
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  addEventListener("copy", fill);
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- nothing else works there
  document.execCommand("copy");
  removeEventListener("copy", fill);
}
