// What a newcomer sees after `make demo`.

import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { ROOT, eventually, expectText, scratchFolder, start, visit } from "./harness";

// CI runs as root, so there a test that cannot run is a failure.
const skip =
  process.getuid?.() !== 0 && process.env.CI !== "true" && "sampling with BPF needs root";

test("the demo's page draws the example's real functions", { skip }, async (t) => {
  const settings = { SMOLDER_DATA: scratchFolder(), SMOLDER_LISTEN: "127.0.0.1:0" };
  const demo = await start(t, path.join(ROOT, "scripts/demo"), [], settings);
  await visit(demo.url, async (page) => {
    await expectText(page, ".summary", /s cpu$/);
    assert.equal(await page.getByLabel("Service").inputValue(), "checkout");
    await expectText(page, ".top tbody", /best_voucher_use/);
    await expectText(page, ".legend", /^Program Library/);

    await page.getByLabel("Search functions").fill('"handle_checkout"');
    await eventually(async () => {
      const share = parseFloat(await page.locator(".matched strong").innerText());
      assert.ok(share > 50, `handle_checkout has ${share}%`);
    });
  });
});
