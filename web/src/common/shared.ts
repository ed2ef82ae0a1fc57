import { useLayoutEffect, useState } from "preact/hooks";

/** A value outside any component, which components may follow with `useShared`. */
export class Shared<T> {
  readonly listeners = new Set<(value: T) => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const listener of this.listeners) listener(value);
  }
}

export function useShared<T>(shared: Shared<T>): T {
  const [value, setValue] = useState(shared.value);
  useLayoutEffect(() => {
    shared.listeners.add(setValue);
    setValue(shared.value);
    return () => void shared.listeners.delete(setValue);
  }, [shared]);
  return value;
}
