// The Explore view, against a real server.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import type { Page } from "playwright-core";
import {
  clickFrame,
  download,
  expectText,
  pointAt,
  scratchFolder,
  sendCpu,
  serve,
  smolder,
  upload,
  visit,
} from "./harness";
import { SHOP, deep, wide } from "./profiles";

async function chooseTime(page: Page, preset: string) {
  await page.getByRole("button", { name: /^Time/ }).click();
  await page.getByRole("button", { name: preset, exact: true }).click();
}

test("a service and a range are chosen, and a link brings them back", async (t) => {
  const server = await serve(t);
  await upload(server, "mail", "main;deliver 7\n");
  await upload(server, "shop", SHOP);
  await upload(server, "shop", "main;yesterday 100\n", 20 * 3600);

  await visit(`${server.url}/#view=explore`, async (page) => {
    await page.getByLabel("Service").selectOption("mail");
    await expectText(page, ".summary", "7 samples");
    await page.getByLabel("Service").selectOption("shop");
    await expectText(page, ".summary", "100 samples");
    await expectText(page, ".top tbody", /^sort 40.0% 40.0% hash 35.0% 35.0% /);

    await page.getByRole("row", { name: "hash" }).getByRole("button").press("Enter");
    await expectText(page, ".matched", "35.0% matched");
    await clickFrame(page, 2, 0.5, "price");
    await chooseTime(page, "Last 24 hours");
    await expectText(page, ".summary", "60 samples, 30.0% of 200");

    await page.reload();
    await expectText(page, ".breadcrumbs", "all main price");
    await expectText(page, ".summary", "60 samples, 30.0% of 200");
    await expectText(page, ".matched", "25.0% of this view matched");
    await page.goBack();
    await expectText(page, ".summary", "60 samples, 60.0% of 100");
    await page.getByRole("button", { name: "all", exact: true }).click();
    await expectText(page, ".summary", "100 samples");
  });
});

test("an empty page waits for data, then refreshes without losing zoom or tooltip", async (t) => {
  const server = await serve(t);
  await upload(server, "old", SHOP, 7200);
  await visit(`${server.url}/#view=explore`, async (page) => {
    await expectText(page, ".notice", /^No profiles in this range This page keeps checking/);
    await upload(server, "shop", SHOP);
    await clickFrame(page, 2, 0.5, "price");
    await pointAt(page, 1, 0.5);
    await expectText(page, ".tooltip", /^sort Total 40 /);

    await upload(server, "shop", SHOP, 20);
    await expectText(page, ".tooltip", /^sort Total 80 /);
    await expectText(page, ".breadcrumbs", "all main price");
  });
});

test("zooming asks again for what was pruned", async (t) => {
  const server = await serve(t);
  await upload(server, "wide", wide());
  await visit(`${server.url}/#search=needle`, async (page) => {
    await expectText(page, ".matched", "No match in the loaded frames");
    await expectText(page, ".top tbody", "needle <0.1% <0.1%");
    await clickFrame(page, 3, 0.97, "Smaller frames");
    await expectText(page, ".breadcrumbs", "all main wide");
    await expectText(page, ".matched", "0.2% of this view matched");
  });
});

test("a zoom works where its path cannot be sent: too long, or not UTF-8", async (t) => {
  const server = await serve(t);
  await upload(server, "deep", deep(3000));
  await upload(server, "latin1", Buffer.from("main;caf\xe9;leaf 1\nmain 1\n", "latin1"));
  await visit(`${server.url}/#service=deep`, async (page) => {
    await expectText(page, ".summary", "4 samples");
    await page.locator(".graph").evaluate((graph) => graph.scrollTo(0, graph.scrollHeight));
    await clickFrame(page, 3001, 0.5, "right");
    await page.reload();
    await expectText(page, ".summary", "3 samples, 75.0% of 4");

    await page.getByLabel("Service").selectOption("latin1");
    await clickFrame(page, 2, 0.25, "caf\ufffd");
    await page.reload();
    await expectText(page, ".summary", "1 samples, 50.0% of 2");
  });
});

test("the server sorts the table, so that it is of all functions", async (t) => {
  const server = await serve(t);
  await upload(server, "wide", wide());
  await visit(`${server.url}/#service=wide`, async (page) => {
    await expectText(page, ".top tbody", /^part_0 /);
    await expectText(page, ".top .more", "5,303 more. Search to find one.");
    await page.getByRole("button", { name: "Total" }).click();
    await expectText(page, ".top tbody", /^main 0% 100% big 0% 93.8% wide 0% 6.3% /);
    await page.getByRole("button", { name: "Function", exact: true }).click();
    await page.reload();
    await expectText(page, ".top tbody", /^big 0% 93.8% main 0% 100% needle /);
  });
});

test("labels are completed, from the keyboard or by a click, and a bad one is explained", async (t) => {
  const server = await serve(t);
  await sendCpu(server, "shop{host=a,version=1}", "main;work 100");
  await sendCpu(server, "shop{host=b,version=1}", "main;work 200");
  await sendCpu(server, "shop{host=b,version=2}", "main;work 400");
  await visit(
    `${server.url}/#service=shop`,
    async (page) => {
      const field = page.getByRole("combobox", { name: "Labels" });
      const options = ".dropdown [role=option]";
      await field.pressSequentially("ho");
      await expectText(page, options, "host 2 values");
      await field.press("ArrowDown");
      await field.press("Enter");
      await expectText(page, options, "b 600 ms a 100 ms");
      await field.press("ArrowUp");
      await field.press("Enter");
      await expectText(page, ".summary", "100 ms cpu");

      await field.fill('host="b", version=');
      await expectText(page, options, "2 400 ms 1 200 ms");
      await page.getByRole("option", { name: "1 200 ms" }).click();
      await expectText(page, ".summary", "200 ms cpu");
      assert.equal(await field.inputValue(), 'host="b", version="1"');

      await field.fill('host="b", version=~"("');
      await field.press("Enter");
      await expectText(page, ".selector-field [role=alert]", /column 20.*parenthesis/i);
      await expectText(page, ".summary", "200 ms cpu");
      await page.goBack();
      await expectText(page, ".summary", "100 ms cpu");
      await expectText(page, "[role=alert]", "");

      await page.goto(`${server.url}/#service=shop&labels=host`);
      await expectText(page, ".selector-field [role=alert]", /column 5/i);
    },
    { requestsMayFail: true },
  );
});

test("the chart is grouped by a label, and dragged to zoom", async (t) => {
  const server = await serve(t);
  await sendCpu(server, "shop{host=a}", "main;early 1000", 700);
  await sendCpu(server, "shop{host=a}", "main;late 2000", 200);
  await sendCpu(server, "shop{host=b}", "main;late 4000", 200);
  await visit(`${server.url}/#service=shop`, async (page) => {
    await expectText(page, ".keys", "Total 7.00 s");
    await page.getByLabel("Group by").selectOption("host");
    await expectText(page, ".keys", "a 3.00 s b 4.00 s");

    const plot = await page.locator(".u-over").boundingBox();
    assert.ok(plot);
    await page.mouse.move(plot.x + 0.6 * plot.width, plot.y + 20);
    await page.mouse.down();
    await page.mouse.move(plot.x + 0.9 * plot.width, plot.y + 20, { steps: 3 });
    await page.mouse.up();
    await page.mouse.move(0, 0);
    await expectText(page, ".summary", "6.00 s cpu");
    await expectText(page, ".keys", "a 2.00 s b 4.00 s");
    await expectText(page, ".live", "");

    await page.getByRole("button", { name: "b", exact: true }).click();
    await expectText(page, ".summary", "4.00 s cpu");
    await page.goBack();
    await page.goBack();
    await expectText(page, ".summary", "7.00 s cpu");
  });
});

test("the smallest groups share a line, for a function too", async (t) => {
  const server = await serve(t);
  for (let i = 1; i <= 8; i++) await sendCpu(server, `shop{host=h${i}}`, `a ${i}\nb ${18 - 2 * i}`);
  await visit(`${server.url}/#service=shop&group_by=host`, async (page) => {
    await expectText(page, ".keys", /^h1 17.0 ms .* h6 12.0 ms 2 more, together 21.0 ms$/);
    await page.getByRole("link", { name: "a", exact: true }).click();
    await expectText(page, ".keys", /^h3 3.00 ms .* h8 8.00 ms 2 more, together 3.00 ms$/);
  });
});

test("inverting and filters change the graph, and a download is of what is shown", async (t) => {
  const server = await serve(t);
  await upload(server, "shop", SHOP);
  await visit(
    `${server.url}/#service=shop`,
    async (page) => {
      await page.getByLabel("Invert").check();
      await clickFrame(page, 1, 0.5, "hash");
      await expectText(page, ".summary", /^35 samples.* 35.0% of 100/);
      const folded = readFileSync(await download(page, "Folded stacks"), "utf8");
      assert.deepEqual(folded.trim().split("\n").sort(), [
        "main;parse;hash 20",
        "main;price;hash 15",
      ]);

      await page.getByLabel("Invert").uncheck();
      await page.getByRole("button", { name: "More filters" }).click();
      await page.getByLabel("No stacks with").fill("(");
      await page.getByRole("button", { name: "Apply" }).click();
      await expectText(page, ".popover [role=alert]", /^Ignore: /);
      await page.getByLabel("No stacks with").fill("^parse$");
      await page.getByRole("button", { name: "Apply" }).click();
      await expectText(page, ".summary", "70 samples");

      const top = smolder("top", "--json", await download(page, "pprof"));
      assert.equal((JSON.parse(top) as { total: number }).total, 70);
      const picture = readFileSync(await download(page, "SVG picture"), "utf8");
      assert.match(picture, /<svg.*price/s);
      assert.doesNotMatch(picture, /parse/);
    },
    { requestsMayFail: true },
  );
});

test("a bad time, a stale link and a lost server are each explained", async (t) => {
  const data = scratchFolder();
  const server = await serve(t, "--data", data);
  await upload(server, "shop", SHOP);
  await visit(
    `${server.url}/#service=shop&path=main;gone`,
    async (page) => {
      await expectText(page, ".flame .notice h2", "No samples have this call path");
      await page.getByRole("button", { name: "Show the whole graph" }).click();
      await expectText(page, ".summary", "100 samples");

      await page.getByRole("button", { name: /^Time/ }).click();
      await page.getByLabel("From").fill("teatime");
      await page.getByRole("button", { name: "Apply" }).click();
      await expectText(page, "[role=alert]", /^From: .*teatime/);
      await page.keyboard.press("Escape");
      await page.goto(`${server.url}/#service=shop&to=noon`);
      await expectText(page, "[role=alert]", /Could not load .*noon/);
      await page.goBack();
      await expectText(page, ".summary", "100 samples");
      await expectText(page, ".top tbody", /^sort/);

      await server.stop();
      await expectText(page, "[role=alert]", /out of date.* cannot be reached/);
      await expectText(page, ".live", "");
      await expectText(page, ".summary", "100 samples");
      await serve(t, "--data", data, "--listen", new URL(server.url).host);
      await expectText(page, "[role=alert]", "");
      await expectText(page, ".live", "Live");
    },
    { requestsMayFail: true },
  );
});
