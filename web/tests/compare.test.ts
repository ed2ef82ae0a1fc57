// The overview and the comparisons, on profiles whose differences are known.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  clickFrame,
  download,
  expectText,
  pointAt,
  sendCpu,
  serve,
  upload,
  visit,
} from "./harness";

const BEFORE = "main;parse 2000\nmain;price;sort 2000\nmain;render 1000\n";
const AFTER = "main;parse 2010\nmain;price;sort 4000\nmain;render 500\n";

test("the overview ranks services and functions, and checks each release", async (t) => {
  const server = await serve(t);
  await sendCpu(server, "shop{version=1.9,host=a,language=python}", BEFORE, 2 * 86400);
  await sendCpu(server, "shop{version=1.10,host=a,language=python}", AFTER);
  await sendCpu(server, "shop{version=1.10,host=b,language=python}", AFTER);
  await sendCpu(server, "mail{version=1,language=ruby}", "main;parse 6000\nmain;send 3000", 600);
  await sendCpu(server, "mail{version=2,language=ruby}", "main;parse 6000\nmain;send 3000");
  await upload(server, "batch", "main 7\n");

  await visit(server.url, async (page) => {
    await expectText(
      page,
      ".services tbody",
      "mail 18.0 s 58.0% ruby – 2 1 shop 13.0 s 42.0% python 2 1.10 batch 7 samples – – –",
    );
    assert.equal(await page.locator(".services tbody tr:first-child .sparkline rect").count(), 2);
    await expectText(page, ".top tbody", /^parse 16.0 s 51.6% sort 8.00 s 25.8% /);
    await expectText(
      page,
      ".releases > ul",
      "shop 1.9 → 1.10 1 regression sort ▲ +40.0% Per replica ▲ +30.2% Compare " +
        "mail 1 → 2 No regression Per replica 0 Compare",
    );

    await page.getByRole("link", { name: "parse" }).click();
    await expectText(page, ".keys", "mail 12.0 s shop 4.02 s");
    await page.goBack();
    await page.getByRole("link", { name: "Compare the versions of shop" }).click();
    await expectText(
      page,
      ".verdict",
      "1 regression sort ▲ +40.0% Per replica 500 ms/s → 651 ms/s ▲ +30.2%",
    );
    await page.keyboard.press("1");
    await page.getByRole("link", { name: "shop", exact: true }).click();
    await expectText(page, ".summary", "13.0 s cpu");
  });
});

test("two versions are one click apart, as a graph, side by side and as a table", async (t) => {
  const server = await serve(t);
  await sendCpu(server, "shop{version=1}", BEFORE, 600);
  await sendCpu(server, "shop{version=2}", AFTER);
  await visit(`${server.url}/#service=shop`, async (page) => {
    await page.locator("a[href]", { hasText: "the previous version" }).click();
    await expectText(
      page,
      ".changes tbody",
      /^sort ▲ \+40.0% ▲ \+40.0% render ▼ −10.0% ▼ −10.0% parse ≈ \+0.2% /,
    );
    await page.getByLabel("Noise").uncheck();
    await expectText(page, ".changes tbody a", "sort render price main");
    await clickFrame(page, 2, 0.6, "price");
    await expectText(page, ".summary", /^200 ms → 400 ms \(\+40.0% of all\)/);
    assert.match(readFileSync(await download(page, "SVG", "The difference"), "utf8"), /▲ sort/);
    assert.equal(
      readFileSync(await download(page, "Folded", "BASE"), "utf8"),
      "main;price;sort 2000000000\n",
    );

    await page.getByRole("button", { name: "Side by side" }).click();
    await expectText(page, ".summary", "2.00 s cpu, 40.0% of 5.00 s 4.00 s cpu, 61.4% of 6.51 s");
    await pointAt(page, 1, 0.5, ".graph-holder:first-child");
    await expectText(page, ".tooltip", /^sort .*Total 2.00 s/);

    await page.getByRole("button", { name: "Table" }).click();
    await page.getByRole("button", { name: "Totals" }).click();
    await page.getByRole("button", { name: "Swap the sides" }).click();
    await page.reload();
    await expectText(
      page,
      ".changes tbody tr:first-child",
      "sort 4.00 s 2.00 s ▼ −30.7% 4.00 s 2.00 s ▼ −30.7%",
    );
    assert.equal(await page.getByLabel("BASE labels").inputValue(), 'version="2"');
  });
});

test("so are two hosts, and the hour before; an empty side is explained", async (t) => {
  const server = await serve(t);
  await sendCpu(server, "shop{host=a}", BEFORE, 1800);
  await sendCpu(server, "shop{host=a}", AFTER, 2 * 3600);
  await sendCpu(server, "shop{host=a}", BEFORE);
  await sendCpu(server, "shop{host=b}", AFTER);
  await visit(
    `${server.url}/#view=compare&service=shop`,
    async (page) => {
      await expectText(page, ".notice h2", "Choose what to compare with");
      assert.equal(await page.getByText("the previous version").getAttribute("href"), null);
      await page.getByRole("link", { name: "the hour before" }).click();
      await expectText(page, ".verdict .culprits", "sort ▲ +20.0%");
      await page.locator("a[href]", { hasText: "another host" }).click();
      await expectText(page, ".verdict .culprits", "sort ▲ +40.0%");
      assert.equal(await page.getByLabel("NEW labels").inputValue(), 'host="b"');

      await page.getByLabel("BASE labels").fill("host=c");
      await page.keyboard.press("Enter");
      await expectText(page, "main .notice", /^These cannot be compared BASE /);
    },
    { requestsMayFail: true },
  );
});

test("profiles without durations are compared by their shares", async (t) => {
  const server = await serve(t);
  await upload(server, "shop", "a 5000\nb 5000\n", 60, { version: "1" });
  await upload(server, "shop", "a 1400\nb 600\n", 30, { version: "2" });
  await visit(
    server.url,
    async (page) => {
      await expectText(page, ".releases .culprits", "a ▲ +20.0%");
      await page.getByRole("link", { name: "Compare the versions" }).click();
      await expectText(page, ".verdict", "1 regression a ▲ +20.0%");
      await expectText(page, "[aria-label=Scale] [aria-pressed=true]", "Shares");
    },
    { requestsMayFail: true },
  );
});
