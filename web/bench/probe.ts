// Runs in a page before its own scripts, and times it from outside: the page has no hooks for this.

export interface Redraw {
  /** From the input event's own time to the end of the next frame's painting. */
  ms: number;
  /** What was on show when that frame was painted. */
  tooltip: string;
  repainted: boolean;
}

/** Times are in milliseconds since 1970. */
export interface Probe {
  fileGiven: number;
  /** The first call that draws a part of the graph, and the end of that frame's painting. */
  firstCall: number;
  firstPainted: Promise<number>;
  lastInput: number;
  lastPainted: number;
  redraw: Promise<Redraw> | undefined;
  /** Times the next event of that type, as `redraw`. */
  expect: (type: string) => void;
}

declare global {
  interface Window {
    probe: Probe;
  }
}

export function installProbe(): void {
  const now = () => performance.timeOrigin + performance.now();
  // A task that a frame's callback queues is run once that frame has been painted.
  const afterPaint = (before = () => {}) =>
    new Promise<number>((resolve) =>
      requestAnimationFrame(() => {
        before();
        const { port1, port2 } = new MessageChannel();
        port1.onmessage = () => resolve(now());
        port2.postMessage(0);
      }),
    );
  const watch = (owner: object, name: string, onCall: (first: unknown) => void) => {
    const original = Reflect.get(owner, name) as (...args: unknown[]) => unknown;
    Reflect.set(owner, name, function (this: unknown, ...args: unknown[]) {
      onCall(args[0]);
      return original.apply(this, args);
    });
  };

  let paints = 0;
  let onFirstPainted: (time: Promise<number>) => void;
  const probe: Probe = (window.probe = {
    fileGiven: 0,
    firstCall: 0,
    firstPainted: new Promise((resolve) => (onFirstPainted = resolve)),
    lastInput: 0,
    lastPainted: 0,
    redraw: undefined,
    expect: (type) => {
      probe.redraw = new Promise((resolve) => {
        const time = ({ timeStamp }: Event) => {
          const [began, paintsBefore] = [performance.timeOrigin + timeStamp, paints];
          const shown = { tooltip: "", repainted: false };
          probe.lastInput = began;
          void afterPaint(() => {
            shown.tooltip = document.querySelector(".tooltip")?.textContent ?? "";
            shown.repainted = paints > paintsBefore;
          }).then((ended) => resolve({ ms: ended - began, ...shown }));
        };
        addEventListener(type, time, { capture: true, once: true });
      });
    },
  });

  const noteGraph = () => {
    if (probe.firstCall) return;
    probe.firstCall = now();
    onFirstPainted(afterPaint());
  };
  addEventListener("change", () => (probe.fileGiven = now()), true);
  watch(WebGLRenderingContext.prototype, "drawArrays", () => probe.fileGiven && noteGraph());
  watch(CanvasRenderingContext2D.prototype, "fillText", (text) => text === "main" && noteGraph());
  watch(CanvasRenderingContext2D.prototype, "clearRect", () => {
    paints++;
    void afterPaint().then((time) => (probe.lastPainted = time));
  });
}
