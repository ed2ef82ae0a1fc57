import { useMemo } from "preact/hooks";
import type { Navigate } from "../common/location";
import type { ColorBy } from "./colors";
import { decodePath, encodePath, type Path } from "./tree";

/** A flame panel's state, kept in the URL as `path`, `search` and `color`. */
export function useFlameState(parameters: URLSearchParams, navigate: Navigate) {
  const path = parameters.get("path") ?? "";
  const colorBy: ColorBy = parameters.get("color") === "module" ? "module" : "language";
  return {
    colorBy,
    zoom: useMemo(() => decodePath(path), [path]),
    search: parameters.get("search") ?? "",
    onZoom: (zoom: Path) => navigate({ path: encodePath(zoom) }),
    onSearch: (search: string) => navigate({ search }, "replace"),
    onColorBy: (by: ColorBy) => navigate({ color: by === "module" ? by : "" }, "replace"),
  };
}
