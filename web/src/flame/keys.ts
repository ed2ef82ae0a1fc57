/** Whether a key that was pressed anywhere on the page is free to be a shortcut. */
export function isShortcut(event: KeyboardEvent): boolean {
  const { target, defaultPrevented, ctrlKey, metaKey, altKey, isComposing } = event;
  if (defaultPrevented || ctrlKey || metaKey || altKey || isComposing) return false;
  if (target instanceof Element && target.closest("input, textarea, select, [role=menu]"))
    return false;
  if (document.querySelector("dialog[open]")) return false;
  return !(CSS.supports("selector(:popover-open)") && document.querySelector(":popover-open"));
}
