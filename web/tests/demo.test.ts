// What a newcomer does after `make demo`: from the overview to the line that got slower.

import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { ROOT, canSample, eventually, expectText, scratchFolder, start, visit } from "./harness";

const skip = !canSample && "sampling with BPF needs root";

test("the demo's regression leads to its function and its line", { skip }, async (t) => {
  const settings = { SMOLDER_DATA: scratchFolder(), SMOLDER_LISTEN: "127.0.0.1:0" };
  const demo = await start(t, path.join(ROOT, "scripts/demo"), [], settings);
  await visit(demo.url, async (page) => {
    const service = (name: string) => `.services tr:has(a:text-is("${name}"))`;
    await expectText(page, service("search"), / python 1 2.3.1 2.3.0$/);
    await expectText(page, service("storefront"), / ruby /);
    await expectText(page, service("checkout"), / native 1 1.5.0 1.4.0$/);

    // The link freezes the range, so follow it once there are samples enough for all that follows.
    await expectText(page, service("checkout"), /^checkout ([2-9]|\d\d)\.\d+ s /);
    await expectText(
      page,
      ".releases li.failed",
      /^checkout 1.4.0 → 1.5.0 1 regression find_bin ▲/,
    );
    await page.getByRole("link", { name: "Compare the versions of checkout" }).click();
    await expectText(page, ".changes tbody tr:first-child", /^find_bin ▲/);
    await page.getByLabel("Search functions").fill('"reserve_stock"');
    await expectText(page, ".matched", /\(\+\d\d\.\d% of all\) matched$/);

    await page.locator(".verdict").getByRole("link", { name: "find_bin" }).click();
    await expectText(page, ".lines caption", /warehouse\.c/);
    await expectText(page, ".hottest .source", "for (bin = bins; bin->product != product; bin++)");
    await page.locator("[aria-label=Callers] .graph").focus();
    await page.keyboard.press("ArrowUp");
    await expectText(page, ".tooltip strong", "reserve_stock");

    await page.goto(`${demo.url}/#service=search`);
    await expectText(page, ".legend", /Python/);
    const legend = () => page.locator(".legend li").allInnerTexts();
    await page.getByLabel("Native").uncheck();
    await page.getByLabel("Kernel", { exact: true }).uncheck();
    await eventually(async () => {
      assert.deepEqual(
        (await legend()).filter((key) => /Python|Program|Library|Kernel/.test(key)),
        ["Python"],
      );
    });
  });
});
