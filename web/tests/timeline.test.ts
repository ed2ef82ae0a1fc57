// The lanes of a file that has times, and the flame graph of a part of them.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { FAMILIES } from "../src/flame/colors";
import { fit, readSpan, ticksOf, writeSpan } from "../src/timeline/spans";
import { SMOLDER, download, eventually, expectText, scratchFolder, start, visit } from "./harness";

const WORKER = "<img src=x onerror=alert(1)>";

function trace(): string {
  const slice = (tid: number, name: string, from: number, to: number) => ({
    ph: "X",
    pid: 1,
    tid,
    name,
    ts: from * 1000,
    dur: (to - from) * 1000,
  });
  const events = [
    { ph: "M", pid: 1, tid: 1, name: "thread_name", args: { name: "main" } },
    { ph: "M", pid: 1, tid: 2, name: "thread_name", args: { name: WORKER } },
    slice(1, "parse", 0, 400),
    slice(1, "fetch", 400, 800),
    slice(1, "[wait: network]", 400, 800),
    slice(1, "[garbage collection]", 800, 1000),
    slice(2, "hash", 0, 500),
    { ph: "i", pid: 1, tid: 2, name: "done", ts: 500_000 },
  ];
  const file = path.join(scratchFolder(), "shop.json");
  writeFileSync(file, JSON.stringify(events));
  return file;
}

async function moveTo(page: Page, track: number, across: number) {
  const box = await page.locator(".lanes .track").nth(track).boundingBox();
  assert.ok(box);
  await page.mouse.move(box.x + across * box.width, box.y + 10);
}

/** Track 0 is the axis. */
async function drag(page: Page, track: number, from: number, to: number) {
  await moveTo(page, track, from);
  await page.mouse.down();
  await moveTo(page, track, to);
  await page.mouse.up();
}

const inUrl = (page: Page, name: string) =>
  new URLSearchParams(new URL(page.url()).hash.slice(1)).get(name);

test("a range of the lanes gives its flame graph, by pointer, keyboard and URL", async (t) => {
  const server = await start(t, SMOLDER, ["view", "--listen", "127.0.0.1:0", trace()]);
  await visit(server.url, async (page) => {
    const functions = ".panel.top tbody";
    await expectText(page, ".lane button", `main 1 ${WORKER} 2`);
    await expectText(
      page,
      ".timeline footer",
      "Running Any code 900 ms Garbage collection 200 ms Waiting Network 400 ms Marker",
    );
    const painted = await page
      .locator(".lane canvas")
      .first()
      .evaluate((canvas: HTMLCanvasElement) =>
        canvas
          .getContext("2d")
          ?.getImageData(canvas.width - 3, 4, 1, 1)
          .data.slice(0, 3)
          .reduce((sum, x) => sum * 256 + x, 0),
      );
    assert.equal(painted, FAMILIES.collector.light);
    await moveTo(page, 1, 0.6);
    await expectText(page, ".moment", /^main at 0\.600 s Mostly in fetch Network \(waiting\) 100%/);

    await drag(page, 0, 0.3, 0.45);
    await expectText(page, ".chosen", /^All threads, (299|300|301) ms to (449|450|451) ms/);
    await expectText(page, functions, /^(?=.*hash)(?=.*parse)(?=.*fetch)(?!.*garbage)/);
    await drag(page, 2, 0.1, 0.9);
    await expectText(page, functions, /^(?=.*hash)(?!.*parse)/);
    assert.equal(inUrl(page, "lane"), "pid=1,tid=2");
    const saved = JSON.parse(readFileSync(await download(page, "Firefox"), "utf8")) as {
      threads: { name: string }[];
    };
    assert.deepEqual(
      saved.threads.map(({ name }) => name),
      [WORKER, `${WORKER}: markers`],
    );

    await page.getByRole("button", { name: "Spans" }).click();
    await expectText(page, ".spans .notice", /^No spans/);
    await page.getByRole("button", { name: "Functions" }).click();

    await page.locator(".lanes").focus();
    await page.keyboard.press("Escape");
    await page.mouse.move(0, 0);
    for (const key of ["ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight", "Enter", "z"]) {
      await page.keyboard.press(key);
      await page.evaluate(() => new Promise(requestAnimationFrame));
    }
    assert.deepEqual(
      ["during", "lane", "zoom"].map((name) => inUrl(page, name)),
      ["0.02s..0.06s", "pid=1,tid=1", "0.02s..0.06s"],
    );
    await page.reload();
    await expectText(page, ".chosen", "main, 20.0 ms to 60.0 ms (40.0 ms)");
    await expectText(page, ".timeline footer", "Running Any code 80.0 ms");
    await expectText(page, functions, /^(?=.*parse)(?!.*hash)/);
    await page.goto(`${server.url}/#zoom=0.3s..0.7s&busiest_first=true`);
    await expectText(page, ".lane button", `${WORKER} 2 main 1`);
    await page.getByRole("button", { name: "Whole time" }).click();
    await eventually(async () => assert.match(await page.locator(".axis").innerText(), /0\.8 s/));
  });
});

test("ranges are spelt as the server reads them, and stay within the profile", () => {
  assert.equal(writeSpan({ from: 0, to: 10e9 + 1 }), "0s..10.000000001s");
  assert.equal(writeSpan({ from: 10e9, to: 100e9 }), "10s..100s");
  assert.deepEqual(readSpan("250ms..", 1e9), { from: 25e7, to: 1e9 });
  for (const text of ["", "1s", "2s..1s", "1constructor..2"])
    assert.equal(readSpan(text, 5e9), undefined);
  assert.deepEqual(fit(9e8, 4e8, 1e9), { from: 6e8, to: 1e9 });
  assert.deepEqual(
    ticksOf({ from: 1.04e9, to: 1.2e9 }, 4).map(({ label }) => label),
    ["1.05 s", "1.10 s", "1.15 s"],
  );
});
