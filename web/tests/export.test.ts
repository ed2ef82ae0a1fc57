// The self-contained file, and through it the flame graph that the page shares.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import {
  clickFrame,
  colorAt,
  eventually,
  expectText,
  pointAt,
  scratchFolder,
  smolder,
  visit,
} from "./harness";
import { MARKUP, SHOP, deep, wide } from "./profiles";

function exported(folded: string): string {
  const folder = scratchFolder();
  const [input, output] = [path.join(folder, "in.folded"), path.join(folder, "out.html")];
  writeFileSync(input, folded);
  smolder("export", input, "-o", output);
  return pathToFileURL(output).href;
}

test("an export zooms, goes back, and searches", () =>
  visit(exported(SHOP), async (page) => {
    await pointAt(page, 2, 0.5);
    await expectText(page, ".tooltip", "price Total 60 60.0% Self 5 5.0%");
    await pointAt(page, 2, 0.95);
    await expectText(page, ".tooltip", "");

    await page.keyboard.press("/");
    await page.keyboard.type("HASH");
    await expectText(page, ".matched", "35.0% matched");
    assert.equal(await colorAt(page, 2, 0.1), await colorAt(page, 2, 0.5), "the rest is faded");
    assert.notEqual(await colorAt(page, 3, 0.1), await colorAt(page, 2, 0.1));

    await clickFrame(page, 2, 0.5, "price");
    await expectText(page, ".breadcrumbs", "all main price");
    await expectText(page, ".matched", "25.0% of this view matched");
    await expectText(page, ".summary", "60 samples, 60.0% of 100");
    await clickFrame(page, 1, 0.5, "sort");
    await expectText(page, ".breadcrumbs", "all main price sort");

    await page.goBack();
    await expectText(page, ".breadcrumbs", "all main price");
    await clickFrame(page, 0, 0.5, "price");
    await expectText(page, ".breadcrumbs", "all main");
    await page.keyboard.press("Escape");
    await expectText(page, ".breadcrumbs", "all");
  }));

test("an export is not pruned", () =>
  visit(`${exported(wide())}#search=needle`, (page) =>
    expectText(page, ".matched", "<0.1% matched"),
  ));

test("markup in an export's names stays text, and its policy refuses other scripts", () =>
  visit(exported(`main;${MARKUP};leaf 1\n`), async (page) => {
    await clickFrame(page, 2, 0.5, MARKUP);
    await page.reload();
    await expectText(page, ".breadcrumbs [aria-current]", MARKUP);
    assert.equal(await page.locator("img").count(), 0);
    const policy = await page.locator("meta[http-equiv]").getAttribute("content");
    assert.match(
      policy ?? "",
      /^default-src 'none'; script-src 'sha256-[^']+'; style-src 'sha256-/,
    );
  }));

test("a stack 5,000 deep scrolls under a canvas the size of the view, sharp on a dense screen", () =>
  visit(
    exported(deep(5000)),
    async (page) => {
      await page.locator(".graph").evaluate((graph) => graph.scrollTo(0, graph.scrollHeight));
      await pointAt(page, 5001, 0.1);
      await expectText(page, ".tooltip strong", "left");
      const pixels = await page
        .locator("canvas")
        .evaluate((it: HTMLCanvasElement) => [it.width, it.height]);
      const view = await page.locator(".graph").evaluate((it) => [it.clientWidth, it.clientHeight]);
      assert.deepEqual(
        pixels,
        view.map((length) => 2 * length),
      );
      assert.notEqual(await colorAt(page, 10, 0.5), "0,0,0,0");

      await clickFrame(page, 5001, 0.5, "right");
      await expectText(
        page,
        ".breadcrumbs",
        "all 4,997 more level_4998 level_4999 level_5000 right",
      );
    },
    { deviceScaleFactor: 2 },
  ));

test("a marker is explained and stands out, in whichever theme the system has", () =>
  visit(exported("[truncated];work 1\nmain;work 1\n"), async (page) => {
    await pointAt(page, 1, 0.25);
    await expectText(page, ".tooltip", /^\[truncated\] Not a function/);
    const green = async (row: number, across: number) =>
      Number((await colorAt(page, row, across)).split(",")[1]);
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme });
      await eventually(async () =>
        assert.equal((await green(0, 0.5)) < 128, colorScheme === "dark"),
      );
      assert.ok((await green(1, 0.25)) < (await green(1, 0.75)) - 60, "darker than a function");
    }
  }));

test("negative values get a message, not a misleading graph", () =>
  visit(exported("main;grew 5\nmain;shrank -3\n"), (page) =>
    expectText(page, ".notice h2", "A flame graph cannot show negative values"),
  ));
