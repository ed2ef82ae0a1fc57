import type { ComponentChildren } from "preact";

interface Props {
  title: string;
  tone?: "waiting" | "error";
  children?: ComponentChildren;
}

/** Stands where content would be, and says why there is none. */
export function Notice({ title, tone, children }: Props) {
  return (
    <div class={`notice ${tone ?? ""}`} role={tone === "error" ? "alert" : "status"}>
      <h2>{title}</h2>
      {children}
    </div>
  );
}
