import { useEffect, useRef } from "preact/hooks";
import { signOut } from "../api/client";
import { staleness } from "../api/request";
import { Brand } from "../common/brand";
import { useShared } from "../common/shared";
import { chooseTheme, useTheme } from "../common/theme";
import { IconButton } from "../controls/icon";
import { linkTo, usePlace, type View } from "../controls/place";
import { RangePicker } from "../controls/range-picker";
import { KeyList } from "./key-list";
import { Upload } from "./upload";

const TABS = [
  ["overview", "Overview"],
  ["explore", "Explore"],
  ["compare", "Compare"],
  ["timeline", "Timeline"],
  ["setup", "Set-up"],
] as const;

export function TopBar({ view }: { view: View }) {
  const place = usePlace();
  const { about, hasFiles, range, live, navigate } = place;
  const isStale = useShared(staleness).length > 0;
  const other = useTheme() === "dark" ? "light" : "dark";
  const current = view === "function" ? "explore" : view;
  const tabs = TABS.filter(([name]) =>
    name === "timeline"
      ? about.timelines.length > 0
      : hasFiles
        ? name !== "setup"
        : about.last_seen !== null || name === "setup",
  );

  const bar = useRef<HTMLElement>(null);
  useEffect(() => {
    const onKey = ({ key, target, ctrlKey, metaKey, altKey }: KeyboardEvent) => {
      const isTyping =
        target instanceof Element && target.closest("input:not([type=checkbox]), select, dialog");
      if (isTyping || ctrlKey || metaKey || altKey) return;
      if (key === "?") bar.current?.querySelector<HTMLElement>(".key-list-button")?.click();
      if (/^\d$/.test(key))
        bar.current?.querySelectorAll<HTMLElement>("nav a")[Number(key) - 1]?.click();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);

  return (
    <header class="top-bar" ref={bar}>
      <Brand />
      <nav aria-label="Views">
        {tabs.map(([name, label]) => (
          <a
            key={name}
            href={name === view ? `#${place.parameters.toString()}` : linkTo(place, name)}
            aria-current={name === current ? "page" : undefined}
          >
            {label}
          </a>
        ))}
      </nav>
      {!hasFiles && view !== "setup" && (
        <>
          {live && !isStale && (
            <span class="live" title="Refreshes by itself while the range ends now">
              Live
            </span>
          )}
          {view !== "compare" && (
            <RangePicker
              label="Time"
              range={range}
              onChange={({ from, to }) => navigate({ from, to })}
            />
          )}
        </>
      )}
      <div class="utilities">
        <Upload />
        <KeyList />
        <IconButton
          icon={other === "dark" ? "moon" : "sun"}
          label={`Use the ${other} theme`}
          onClick={() => chooseTheme(other)}
        />
        {about.keys && (
          <button class="quiet" onClick={signOut}>
            Sign out
          </button>
        )}
      </div>
    </header>
  );
}
