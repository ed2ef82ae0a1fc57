// From an id or the list of spans to a flame graph, and how waits are shown in it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import path from "node:path";
import { test } from "node:test";
import { ROOT, expectText, serve, upload, visit } from "./harness";

const TRACE = "7d3e91b05c2f48a6b1e4d07a9c63f852";
const LONG_AGO = 20 * 86400;

function made(name: string) {
  const script = `import sys, made_waits; sys.stdout.buffer.write(made_waits.${name}())`;
  const cwd = path.join(ROOT, "tests/e2e");
  return new Uint8Array(
    execFileSync(process.env.PYTHON ?? "/usr/bin/python3", ["-Bc", script], { cwd }),
  );
}

test("a trace's link shows its wall time in every service, and leads to each span", async (t) => {
  const server = await serve(t);
  await upload(server, "checkout", made("checkout"), LONG_AGO);
  await upload(server, "ledger", made("ledger"), LONG_AGO);
  await visit(
    `${server.url}/trace/${TRACE.toUpperCase()}`,
    async (page) => {
      await expectText(page, ".summary", "1.09 s wall");
      assert.equal(page.url(), `${server.url}/#trace=${TRACE}`);
      await expectText(page, ".pauses", "Waiting lock 46.0% network 18.4%");
      await expectText(page, ".top tbody tr:first-child", "reserve lock 46.0% 46.0%");

      await page.getByRole("button", { name: "Spans" }).click();
      await page.getByRole("link", { name: "charge" }).click();
      await expectText(page, ".summary", "201 ms wall");
      await expectText(page, ".spans tbody bdi", "POST /pay charge post");
      await expectText(page, ".spans [aria-current] bdi", "charge");

      await page.getByLabel("Find an id").fill("f".repeat(16));
      await page.keyboard.press("Enter");
      await expectText(page, ".notice", /^No samples have this id .*shorter than the sampling/);

      await page.goto(`${server.url}/#service=checkout&type=wall&from=now-30d&spans=name`);
      await expectText(page, ".pauses", /\(idle threads 88.1%\)$/);
      await page.getByLabel("Idle threads").uncheck();
      await expectText(page, ".summary", "1.19 s wall");
      await page.getByRole("link", { name: "GET /" }).click();
      await expectText(page, ".summary", "120 ms wall");
      await page.getByText("Traces", { exact: true }).click();
      await expectText(page, ".spans tbody code", "c4a1f09b");
    },
    { requestsMayFail: true },
  );
});
