import { Icon } from "../controls/icon";
import { Popover } from "../controls/popover";

const KEYS = [
  [["1", "2", "3", "4"], "Go to that tab"],
  [["/"], "Search; Enter then goes from match to match"],
  [["←", "↑", "↓", "→"], "Move from frame to frame, once the graph has the focus"],
  [["Enter"], "Zoom into the frame"],
  [["Backspace"], "Zoom out by one"],
  [["Esc"], "Show the whole graph"],
  [["f"], "Open the frame's function"],
  [["Shift", "←", "→"], "Choose a range, once the timeline has the focus"],
  [["+", "-", "z"], "Zoom the timeline in, out, or to that range"],
  [["?"], "Show this list"],
] as const;

export function KeyList() {
  const face = (
    <>
      <Icon name="keyboard" />
      <span class="unseen">Keyboard</span>
    </>
  );
  return (
    <Popover label="Keyboard" class="quiet square key-list-button" face={face}>
      {() => (
        <dl class="key-list">
          {KEYS.map(([keys, action]) => (
            <div key={action}>
              <dt>
                {keys.map((key) => (
                  <kbd key={key}>{key}</kbd>
                ))}
              </dt>
              <dd>{action}</dd>
            </div>
          ))}
        </dl>
      )}
    </Popover>
  );
}
