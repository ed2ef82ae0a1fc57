// A function's cost by source line, with the source where the server was given it.

import { useLayoutEffect, useRef } from "preact/hooks";
import type { Line, Lines } from "../api/answers";
import { useRequest } from "../api/request";
import { linesRoute, type Scope } from "../api/routes";
import { Notice } from "../common/notice";
import { formatShare, formatValue } from "../common/units";
import { usePlace } from "../controls/place";
import { Pending } from "../controls/status";
import { WaitTag } from "../controls/table";

/** Functions of one name may be in any number of files. */
const MOST_FILES = 20;

export function HotLines({ scope, name }: { scope: Scope; name: string }) {
  const request = useRequest(linesRoute(scope, name), usePlace().live);
  const answer = request.data;
  return (
    <section class="panel lines" aria-label="Lines" aria-busy={request.loading}>
      <header>
        <h2>Lines</h2>
        <span class="muted">as shares of this function's total</span>
      </header>
      {!answer ? (
        <Pending request={request} what="the lines" />
      ) : answer.has_lines ? (
        <Listing answer={answer} />
      ) : (
        <Notice title="No line numbers">
          <p>The profile's format holds none, or the program had no debug information.</p>
        </Notice>
      )}
    </section>
  );
}

/** The costliest file first. */
function byFile(lines: Line[]): [file: string, lines: Line[]][] {
  const files = new Map<string, Line[]>();
  for (const line of lines) {
    const own = files.get(line.file);
    if (own) own.push(line);
    else files.set(line.file, [line]);
  }
  const cost = (own: Line[]) => own.reduce((sum, line) => sum + line.total, 0);
  return [...files].sort((a, b) => cost(b[1]) - cost(a[1]));
}

/** The length of the indentation that all the lines share. */
function sharedIndent(lines: Line[]): number {
  const indents = lines.map(({ source = "" }) => source.search(/\S/)).filter((at) => at >= 0);
  return indents.reduce((a, b) => Math.min(a, b), Infinity);
}

function Listing({ answer }: { answer: Lines }) {
  const { about } = usePlace();
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const row = scroller.current?.querySelector<HTMLElement>(".hottest");
    if (row) scroller.current?.scrollTo(0, row.offsetTop - scroller.current.clientHeight / 2);
  }, []);

  const files = byFile(answer.lines);
  const hottest = answer.lines.reduce((a, b) => (b.total > a.total ? b : a));
  const hasSource = answer.lines.some(({ source }) => source !== undefined);
  const indent = sharedIndent(answer.lines);
  const whole = answer.function.total;
  const share = (value: number) => (
    <td title={formatValue(value, answer.unit)}>{value !== 0 && formatShare(value, whole)}</td>
  );
  return (
    <div class="scroll" ref={scroller} tabIndex={0}>
      {answer.stale_source && (
        <p class="banner">This is not the source that was profiled: it has too few lines.</p>
      )}
      {files.slice(0, MOST_FILES).map(([file, lines]) => (
        <table key={file}>
          <caption title={file}>
            <bdi>{file || "No known file"}</bdi>
            {answer.read_from?.[file]?.endsWith(file) === false && (
              <span class="hint">
                {" "}
                read from <bdi>{answer.read_from[file]}</bdi>
              </span>
            )}
          </caption>
          <thead>
            <tr>
              <th>Self</th>
              <th>Total</th>
              <th>Line</th>
              <th>{hasSource && "Source"}</th>
            </tr>
          </thead>
          <tbody>
            {lines.map((line, i) => {
              const follows = !hasSource || i === 0 || lines[i - 1]?.line === line.line - 1;
              return (
                <tr
                  key={line.line}
                  class={`${line === hottest ? "hottest" : ""} ${follows ? "" : "after-gap"} ${line.total === 0 ? "muted" : ""}`}
                >
                  {share(line.self)}
                  {share(line.total)}
                  <th scope="row">{line.line || "?"}</th>
                  <td class="source" style={{ "--share": `${(100 * line.total) / whole}%` }}>
                    {line.source?.slice(indent)}
                    <WaitTag waits={line.waits} />
                  </td>
                </tr>
              );
            })}
          </tbody>
        </table>
      ))}
      {files.length > MOST_FILES && (
        <p class="hint more">
          {files.length - MOST_FILES} more files have a function of this name.
        </p>
      )}
      {answer.cut_source && <p class="hint more">Some source was too long to show whole.</p>}
      {!hasSource && (
        <p class="hint more">
          {about.has_source ? "This file is under no" : "To see the source here, give the server"}{" "}
          <code>--source-path DIR</code>.
        </p>
      )}
    </div>
  );
}
