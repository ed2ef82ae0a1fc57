// The columns that the table of functions gains from several perf events.

import type { Ratio, Top } from "../api/answers";

interface Props {
  top: Top;
  of: "self" | "total";
}

/** As the terminal has it. */
function formatRatio(ratio: Ratio, value: number | null | undefined): string {
  if (value === null || value === undefined) return "–";
  const [shown, suffix] = ratio.kind === "share" ? [100 * value, "%"] : [value, ""];
  if (shown >= 9999.5) return `>9999${suffix}`;
  return shown.toFixed(shown < 9.995 ? 2 : shown < 99.95 ? 1 : 0) + suffix;
}

function explain(ratio: Ratio, of: string): string {
  const under = ratio.kind === "per_thousand" ? `1,000 ${ratio.under}` : ratio.under;
  const whole = formatRatio(ratio, ratio.value);
  return `${ratio.over} over ${under}, in the function's ${of}; ${whole} in the whole`;
}

export function RatioHeadings({ top, of }: Props) {
  return (
    <>
      {top.ratios?.map((ratio) => (
        <th key={ratio.over} title={explain(ratio, of)}>
          {ratio.heading}
        </th>
      ))}
    </>
  );
}

export function RatioCells({ top, row, of }: Props & { row: Top["functions"][number] }) {
  return (
    <>
      {top.ratios?.map((ratio, i) => (
        <td key={ratio.over}>{formatRatio(ratio, row.ratios?.[i]?.[of])}</td>
      ))}
    </>
  );
}
