// Runs the built program and a real browser. `npm test` runs us in web/.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium, type BrowserContextOptions, type Page } from "playwright-core";
import { ROW_HEIGHT } from "../src/flame/layout";

export const ROOT = path.resolve("..");
export const SMOLDER = process.env.SMOLDER_BINARY ?? path.join(ROOT, "build/smolder");
const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 30_000);

/** CI runs as root, so there a test that cannot sample is a failure. */
export const canSample = process.getuid?.() === 0 || process.env.CI === "true";

let scratch: string | undefined;

/** Not in /tmp, since Ubuntu's Chromium is a snap that has its own. */
export function scratchFolder(): string {
  if (scratch === undefined) {
    const all = (scratch = mkdtempSync(path.join(ROOT, "build/browser-test-")));
    process.on("exit", () => rmSync(all, { recursive: true, force: true }));
  }
  return mkdtempSync(path.join(scratch, "part-"));
}

export function smolder(...args: string[]): string {
  return execFileSync(SMOLDER, args, { stdio: "pipe", encoding: "utf8" });
}

export interface Server {
  url: string;
  stop: () => Promise<void>;
}

/** Starts a program that prints its address as `smolder serve` does, and stops it after the test. */
export async function start(
  t: TestContext,
  program: string,
  args: string[],
  env = {},
): Promise<Server> {
  const child = spawn(program, args, { env: { ...process.env, ...env } });
  let messages = "";
  child.stderr.on("data", (bytes: Buffer) => (messages += bytes.toString()));
  const closed = once(child, "close");
  const stop = async () => {
    child.kill("SIGTERM");
    await closed;
  };
  t.after(stop);
  for await (const line of createInterface({ input: child.stdout })) {
    const url = /^listening on (\S+)/.exec(line)?.[1];
    if (!url) continue;
    child.stdout.resume();
    return { url, stop };
  }
  await closed;
  throw new Error(`${program} did not start: ${messages}`);
}

/** Later flags override the earlier. */
export function serve(t: TestContext, ...flags: string[]) {
  const usual = ["--data", scratchFolder(), "--listen", "127.0.0.1:0", "--retention=0"];
  return start(t, SMOLDER, ["serve", ...usual, ...flags]);
}

async function post(server: Server, route: string, query: Record<string, string>, body: BodyInit) {
  const address = `${server.url}/${route}?${new URLSearchParams(query).toString()}`;
  const response = await fetch(address, { method: "POST", body });
  assert.equal(response.status, 200, await response.text());
}

function secondsAgo(age: number): string {
  return String(Math.floor(Date.now() / 1000) - age);
}

/** Uploads a profile as of `age` seconds ago. Folded stacks are then `samples`, with no duration. */
export function upload(server: Server, service: string, profile: BodyInit, age = 30, labels = {}) {
  return post(server, "api/v1/profiles", { service, time: secondsAgo(age), ...labels }, profile);
}

/** Sends ten seconds of `cpu` for `name`, as in `shop{version=1}`. Each count is a millisecond. */
export function sendCpu(server: Server, name: string, folded: string, age = 30) {
  const times = { from: secondsAgo(age), until: secondsAgo(age - 10) };
  return post(server, "ingest", { name, sampleRate: "1000", ...times }, folded);
}

function findChromium(): string {
  const folders = (process.env.PATH ?? "").split(":");
  const found =
    process.env.CHROMIUM ??
    ["chromium", "chromium-browser", "google-chrome"]
      .flatMap((name) => folders.map((folder) => path.join(folder, name)))
      .find((file) => existsSync(file));
  assert.ok(found, "Chromium is not on the PATH; install it, or set CHROMIUM to its path");
  return found;
}

interface VisitOptions extends BrowserContextOptions {
  /** The test makes requests fail on purpose, which Chromium reports on the console. */
  requestsMayFail?: boolean;
}

/**
 * Opens `url` and takes `steps`. Every visit fails on a script error, a breach of the page's policy,
 * a dialog, or a request to anywhere else.
 */
export async function visit(
  url: string,
  steps: (page: Page) => Promise<void>,
  options: VisitOptions = {},
) {
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: ["--disable-gpu", "--disable-quic"],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, ...options });
    page.setDefaultTimeout(PATIENCE_MS);
    const home = url.startsWith("file:") ? url.replace(/#.*/, "") : `${new URL(url).origin}/`;
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => {
      faults.push(`dialog: ${dialog.message()}`);
      void dialog.dismiss();
    });
    page.on("request", (request) => {
      if (
        !request
          .url()
          .replace(/^blob:/, "")
          .startsWith(home)
      )
        faults.push(`request to ${request.url()}`);
    });
    page.on("console", (message) => {
      const expected = options.requestsMayFail && message.text().startsWith("Failed to load");
      if (message.type() === "error" && !expected) faults.push(message.text());
    });
    await page.goto(url);
    await steps(page);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

/** Tries until `check` stops throwing, for the page answers in its own time. */
export async function eventually(check: () => Promise<void>): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (Date.now() < deadline) {
    try {
      await check();
      return;
    } catch {
      await sleep(30);
    }
  }
  await check();
}

/** The elements' text, with each run of white space as one space, must come to be `expected`. */
export function expectText(page: Page, selector: string, expected: string | RegExp) {
  return eventually(async () => {
    const texts = await page.locator(selector).allInnerTexts();
    const text = texts.join(" ").replace(/\s+/g, " ").trim();
    if (typeof expected === "string") assert.equal(text, expected);
    else assert.match(text, expected);
  });
}

/** Points at a row of the graph as it is scrolled now, `across` of the way from the left. */
export async function pointAt(page: Page, row: number, across: number, panel = "body") {
  const box = await page.locator(`${panel} .rows`).boundingBox();
  assert.ok(box);
  await page.mouse.move(box.x + across * box.width, box.y + (row + 0.5) * ROW_HEIGHT);
}

/** Clicks there, once the frame there is `name`. */
export async function clickFrame(page: Page, row: number, across: number, name: string) {
  await pointAt(page, row, across);
  await expectText(page, ".tooltip strong", name);
  await page.mouse.down();
  await page.mouse.up();
  // The URL follows a zoom once that is painted.
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
}

/** What is painted near the top of that row of the canvas, as "r,g,b,a". */
export function colorAt(page: Page, row: number, across: number): Promise<string> {
  return page.locator(".rows canvas").evaluate(
    (canvas: HTMLCanvasElement, at) => {
      const [x, y] = [at.across * canvas.width, at.y * devicePixelRatio];
      return canvas.getContext("2d")?.getImageData(x, y, 1, 1).data.join() ?? "";
    },
    { across, y: row * ROW_HEIGHT + 2 },
  );
}

/** Chooses from the Download menu, and returns the file's path. */
export async function download(page: Page, format: string, group?: string): Promise<string> {
  await page.getByRole("button", { name: "Download", exact: true }).click();
  const menu = group ? page.getByRole("group", { name: group, exact: true }) : page;
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    menu.getByRole("button", { name: format }).click(),
  ]);
  const saved = path.join(scratchFolder(), file.suggestedFilename());
  await file.saveAs(saved);
  return saved;
}
