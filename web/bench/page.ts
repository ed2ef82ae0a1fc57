// Usage: page.mjs SMOLDER SPEEDSCOPE_FOLDER PROFILE EXPORTED_HTML
// Drives the browser for bench/page_cost.py, and prints the times as JSON. docs/performance.md says
// what is timed.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { chromium, type Page } from "playwright-core";
import { installProbe } from "./probe";

const [smolder = "", speedscope = "", profile = "", exported = ""] = process.argv.slice(2);
const ROUNDS = 3;
const HOVERS = 200;
/** Each is some clicks, ever deeper, and then Esc. */
const DIVES = 10;
const CLICKS = 3;
const PAUSE_MS = 40;
/** For some frames after it has drawn, Chromium holds a pointer's move until the next tick. */
const IDLE_MS = 160;
/** A frame begins when there is something to paint, so no time is spent waiting for a screen. */
const UNPACED = ["--disable-frame-rate-limit"];

const CHROMIUM =
  process.env.CHROMIUM ??
  ["chromium", "chromium-browser", "google-chrome"]
    .flatMap((name) => (process.env.PATH ?? "").split(":").map((it) => path.join(it, name)))
    .find((file) => existsSync(file));

const now = () => performance.timeOrigin + performance.now();

/** Each page has a browser of its own, already started, and with nothing cached. */
async function withPage<T>(flags: string[], steps: (page: Page) => Promise<T>): Promise<T> {
  const browser = await chromium.launch({
    executablePath: CHROMIUM,
    args: ["--disable-gpu", ...flags],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    page.setDefaultTimeout(300_000);
    await page.addInitScript(installProbe);
    await sleep(1000);
    return await steps(page);
  } finally {
    await browser.close();
  }
}

async function firstGraph(page: Page) {
  await page.waitForFunction(() => window.probe.firstCall, undefined, { polling: 250 });
}

async function timeSpeedscope(page: Page): Promise<number> {
  await page.goto(pathToFileURL(path.join(speedscope, "index.html")).href);
  await sleep(1000);
  await page.setInputFiles("#file", profile);
  await firstGraph(page);
  return page.evaluate(() => window.probe.firstCall - window.probe.fileGiven);
}

async function timeOpening(page: Page, url: string, began: number): Promise<number> {
  await page.goto(url);
  await firstGraph(page);
  return (await page.evaluate(() => window.probe.firstPainted)) - began;
}

async function withView<T>(page: Page, steps: (first: number) => Promise<T>): Promise<T> {
  const began = now();
  const view = spawn(smolder, ["view", profile, "--listen=127.0.0.1:0", "--no-open"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const closed = once(view, "close");
  try {
    for await (const line of createInterface({ input: view.stdout })) {
      const url = /^listening on (\S+)/.exec(line)?.[1];
      if (url) return await steps(await timeOpening(page, `${url}#view=explore`, began));
    }
    throw new Error("smolder view did not start");
  } finally {
    view.kill("SIGTERM");
    await closed;
  }
}

/** Returns a function that waits until the page has had all its answers, and has drawn them. */
function watchRequests(page: Page) {
  let waiting = 0;
  page.on("request", () => waiting++);
  page.on("requestfinished", () => waiting--);
  page.on("requestfailed", () => waiting--);
  return async () => {
    for (let quiet = 0; quiet < 4; quiet = waiting > 0 ? 0 : quiet + 1) await sleep(50);
  };
}

async function timeRedraws(page: Page, settle: () => Promise<void>) {
  const times = { hover: [] as number[], zoom: [] as number[], refine: [] as number[] };
  const timed = async (type: string, act: () => Promise<void>) => {
    await page.evaluate((it) => window.probe.expect(it), type);
    // Our own messages to the page must not fall within the time.
    await sleep(IDLE_MS);
    await act();
    await sleep(PAUSE_MS);
    return (await page.evaluate(() => window.probe.redraw)) ?? assert.fail();
  };
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  /** Moves to random places until the tooltip is one that is `wanted`. */
  const hover = async (wanted: RegExp, depth: number) => {
    const area = (await page.locator(".graph").boundingBox()) ?? assert.fail();
    for (let tries = 0; tries < 100; tries++) {
      const [x, y] = [area.x + random() * area.width, area.y + random() * depth * area.height];
      const { ms, tooltip } = await timed("pointermove", () => page.mouse.move(x, y));
      if (wanted.test(tooltip)) return ms;
    }
    throw new Error(`found no frame whose tooltip has ${wanted.source}`);
  };
  const zoom = async (type: string, act: () => Promise<void>) => {
    const { ms, repainted } = await timed(type, act);
    assert.ok(repainted, "a zoom was not drawn in the frame after it");
    times.zoom.push(ms);
    await settle();
    times.refine.push(await page.evaluate(() => window.probe.lastPainted - window.probe.lastInput));
  };

  await settle();
  await sleep(1000);
  for (let i = 0; i < HOVERS; i++) times.hover.push(await hover(/Total/, 1));
  for (let dive = 0; dive < DIVES; dive++) {
    // Frames near the root have the most beneath them, and so are the dearest to zoom to.
    for (let click = 0; click < CLICKS; click++) {
      await hover(/zoom in/, 0.25);
      await page.mouse.down();
      await zoom("click", () => page.mouse.up());
    }
    await zoom("keydown", () => page.keyboard.down("Escape"));
    await page.keyboard.up("Escape");
  }
  return times;
}

/** All that the page has fetched, but for the API's answers. */
async function loadedBytes(page: Page): Promise<number> {
  const urls = await page.evaluate(() => [
    location.origin + location.pathname,
    ...performance.getEntriesByType("resource").map(({ name }) => name),
    ...Array.from(document.querySelectorAll("link"), ({ href }) => href),
  ]);
  let bytes = 0;
  for (const url of new Set(urls.filter((it) => !it.includes("/api/"))))
    bytes += gzipSync(await (await fetch(url)).arrayBuffer()).length;
  return bytes;
}

const [first, peerFirst] = [[] as number[], [] as number[]];
for (let round = 0; round < ROUNDS; round++) {
  peerFirst.push(await withPage([], timeSpeedscope));
  first.push(await withPage([], (page) => withView(page, (time) => Promise.resolve(time))));
}
const served = await withPage(UNPACED, (page) => {
  const settle = watchRequests(page);
  return withView(page, async () => ({
    served: await timeRedraws(page, settle),
    bytes: await loadedBytes(page),
  }));
});
const file = await withPage(UNPACED, async (page) => {
  const settle = watchRequests(page);
  const exportFirst = await timeOpening(page, pathToFileURL(exported).href, now());
  return { exportFirst, exported: await timeRedraws(page, settle) };
});
console.log(JSON.stringify({ first, peerFirst, ...served, ...file }));
