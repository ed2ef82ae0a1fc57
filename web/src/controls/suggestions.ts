// What a selector field offers: the keys of labels, or the values of one.

import { useRequest } from "../api/request";
import { infoRoute, volumeRoute, type Scope } from "../api/routes";
import { formatCount, formatValue } from "../common/units";

export interface Suggestion {
  text: string;
  note: string;
}

/** A series' labels say where it came from; a sample's say which thread or span it is of. */
export type LabelKind = "series" | "sample";

/** Without a scope it asks nothing. Undefined until the answer has come. */
export function useSuggestions(
  kind: LabelKind,
  scope: Scope | undefined,
  key: string | undefined,
): Suggestion[] | undefined {
  const volume = useRequest(scope && kind === "series" ? volumeRoute(scope, key) : undefined);
  const info = useRequest(scope && kind === "sample" ? infoRoute(scope) : undefined);
  const ofKey = (text: string, count: number) => ({ text, note: formatCount(count, "value") });

  if (volume.data && !volume.loading) {
    const { labels, values = [], unit } = volume.data;
    const keys = labels?.filter(({ name }) => name !== "service" || !scope?.service);
    return (
      keys?.map(({ name, values }) => ofKey(name, values)) ??
      values
        .filter(({ name }) => name !== "")
        .sort((a, b) => b.total - a.total)
        .map(({ name, total }) => ({ text: name, note: formatValue(total, unit) }))
    );
  }
  if (info.data && !info.loading) {
    const { labels, unit } = info.data;
    if (key === undefined) return labels.map((label) => ofKey(label.key, label.count));
    const values = labels.find((label) => label.key === key)?.values ?? [];
    return values.map(({ value, total }) => ({ text: value, note: formatValue(total, unit) }));
  }
  return undefined;
}
