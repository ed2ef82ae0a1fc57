import { useMemo } from "preact/hooks";
import type { Navigate } from "../common/location";
import { decodePath, encodePath, type Path } from "./tree";

/** A flame panel's zoom and search, kept in the URL as `path` and `search`. */
export function useFlameState(parameters: URLSearchParams, navigate: Navigate) {
  const path = parameters.get("path") ?? "";
  return {
    zoom: useMemo(() => decodePath(path), [path]),
    search: parameters.get("search") ?? "",
    onZoom: (zoom: Path) => navigate({ path: encodePath(zoom) }),
    onSearch: (search: string) => navigate({ search }, "replace"),
  };
}
