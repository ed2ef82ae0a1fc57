// The differential flame graph, as HTML and as SVG.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { clickFrame, colorAt, expectText, pointAt, scratchFolder, smolder, visit } from "./harness";
import { MARKUP } from "./profiles";

/** Beneath main, by width: came 1/8, grew 1/4, same 1/4, shrank 1/4, went 1/8. */
const BASE = "main;grew;inner 100\nmain;same 199\nmain;shrank 300\nmain;went 200\n";
const NEW = "main;came 200\nmain;grew;inner 300\nmain;same 201\nmain;shrank 100\n";

function compared(base: string, next: string, extension: string): string {
  const folder = scratchFolder();
  const at = (name: string) => path.join(folder, name);
  writeFileSync(at("base"), base);
  writeFileSync(at("new"), next);
  smolder("diff", at("base"), at("new"), "-o", at(`out.${extension}`));
  return pathToFileURL(at(`out.${extension}`)).href;
}

test("a difference is red and blue, shows what vanished, zooms and searches", () =>
  visit(compared(BASE, NEW, "html"), async (page) => {
    await expectText(page, ".legend", /Only in NEW.*Grew.*noise.*Shrank.*Only in BASE/);
    const colours = await Promise.all([0.1, 0.3, 0.8, 0.97].map((x) => colorAt(page, 2, x)));
    assert.deepEqual(colours, [
      "165,20,31,255",
      "244,115,92,255",
      "95,164,224,255",
      "27,83,152,255",
    ]);
    await pointAt(page, 2, 0.95);
    await expectText(page, ".tooltip", /^went BASE NEW Change Of all Total 200 0 -200 -25.0%/);
    await pointAt(page, 2, 0.5);
    await expectText(page, ".tooltip", /^same .* Within noise Click/);

    await clickFrame(page, 2, 0.3, "grew");
    await expectText(page, ".summary", /^100 → 300 \(\+25.0% of all\) samples/);
    await page.keyboard.press("Escape");
    await page.getByRole("searchbox").fill("ran");
    await expectText(page, ".matched", "300 → 100 (-25.0% of all) matched");
  }));

test("an SVG's labels stay text, and stay inside their frames", () =>
  visit(compared(BASE, `${NEW}main;${MARKUP};${"W語".repeat(300)} 500\n`, "svg"), async (page) => {
    assert.equal(await page.locator("img, script").count(), 0);
    const overhangs = await page.locator("g:has(text)").evaluateAll((groups) =>
      groups.map((group) => {
        const right = (tag: string) => group.querySelector(tag)?.getBoundingClientRect().right ?? 0;
        return right("text") - right("rect");
      }),
    );
    assert.equal(overhangs.length, 10);
    assert.ok(Math.max(...overhangs) <= 0, overhangs.join());
  }));
